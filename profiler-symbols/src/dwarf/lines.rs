//! A unit's table of lines, and its source files.

use std::path::PathBuf;

use bytemuck::{Pod, Zeroable};

use super::entry::Unit;
use super::ranges::Ranges;
use crate::scratch::{Scratch, Stored};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Position {
    /// The number of the file.
    pub(super) file: u32,
    pub(super) line: u32,
    /// Tells apart the blocks of a line, in a way of the compiler's own.
    pub(super) discriminator: u32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed(4))]
struct Row {
    address: u64,
    position: Position,
}

pub(super) struct Lines {
    /// Each with its number.
    sequences: Ranges,
    /// Where the rows of each start, and where those of the last end.
    borders: Stored<usize>,
    rows: Stored<Row>,
}

impl Position {
    /// The part of LLVM's discriminator by which it looks up samples. It comes first, in 1, 7 or
    /// 14 bits, and what follows counts the copies that unrolling has made.
    pub(super) fn base_discriminator(self) -> u16 {
        let bits = (self.discriminator >> 1) as u16;
        match (self.discriminator & 1 == 1, bits & 0x20 != 0) {
            (true, _) => 0,
            (false, false) => bits & 0x1f,
            (false, true) => (bits >> 1) & 0xfe0 | bits & 0x1f,
        }
    }
}

impl Lines {
    pub(super) fn read(unit: &Unit, first_instruction: u64, scratch: &Scratch) -> Self {
        let (mut sequences, mut borders, mut all) = (Vec::new(), vec![0], Vec::<Row>::new());
        let mut rows = unit.parsed.line_program.clone().map(|program| program.rows());
        while let Some(Ok(Some((_, row)))) = rows.as_mut().map(|rows| rows.next_row()) {
            let (address, first) = (row.address(), borders[sequences.len()]);
            if !row.end_sequence() {
                // Of several rows for one address, the last holds.
                if all.len() > first {
                    all.pop_if(|last| { last.address } == address);
                }
                let line = row.line().map_or(0, |line| line.get() as u32);
                let (file, discriminator) = (row.file_index() as u32, row.discriminator() as u32);
                all.push(Row { address, position: Position { file, line, discriminator } });
            } else if let Some(start) = all.get(first).map(|first| first.address) {
                sequences.push((start..address, sequences.len()));
                borders.push(all.len());
            }
        }
        let sequences = Ranges::new(sequences, first_instruction, scratch);
        Self { sequences, borders: scratch.store(borders), rows: scratch.store(all) }
    }

    pub(super) fn at(&self, address: u64) -> Option<Position> {
        let number = self.sequences.containing(address).next()?;
        let rows = &self.rows[self.borders[number]..self.borders[number + 1]];
        let row = rows[..rows.partition_point(|row| { row.address } <= address)].last()?;
        Some(row.position)
    }
}

pub(super) fn path(unit: &Unit, number: u64) -> Option<String> {
    let header = unit.parsed.line_program.as_ref()?.header();
    let file = header.file(number)?;
    // Folder 0 is the one in which the compiler ran.
    let folder = file.directory(header).filter(|_| file.directory_index() != 0);
    let own = folder.into_iter().chain([file.path_name()]);
    let parts =
        unit.parsed.comp_dir.into_iter().chain(own.flat_map(|it| unit.reader().attr_string(it)));
    let path: PathBuf = parts.map(|part| part.to_string_lossy().into_owned()).collect();
    Some(path.to_string_lossy().into_owned())
}
