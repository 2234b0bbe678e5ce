//! A unit's table of lines, and its source files.

use std::path::PathBuf;

use super::entry::Unit;
use super::ranges::Ranges;

#[derive(Clone, Copy)]
pub(super) struct Position {
    /// The number of the file.
    pub(super) file: u32,
    pub(super) line: u32,
    /// Tells apart the blocks of a line, in a way of the compiler's own.
    pub(super) discriminator: u32,
}

struct Row {
    address: u64,
    position: Position,
}

pub(super) struct Lines {
    sequences: Ranges<Box<[Row]>>,
    /// By their numbers.
    paths: Vec<String>,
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
    pub(super) fn read(unit: &Unit, first_instruction: u64) -> Self {
        let (mut sequences, mut sequence) = (Vec::new(), Vec::<Row>::new());
        let mut rows = unit.parsed.line_program.clone().map(|program| program.rows());
        while let Some(Ok(Some((_, row)))) = rows.as_mut().map(|rows| rows.next_row()) {
            let address = row.address();
            if !row.end_sequence() {
                // Of several rows for one address, the last holds.
                sequence.pop_if(|last| last.address == address);
                let line = row.line().map_or(0, |line| line.get() as u32);
                let (file, discriminator) = (row.file_index() as u32, row.discriminator() as u32);
                sequence.push(Row { address, position: Position { file, line, discriminator } });
            } else if let Some(start) = sequence.first().map(|first| first.address) {
                sequences.push((start..address, sequence.drain(..).collect()));
            }
        }
        let count = rows.map_or(0, |rows| rows.header().file_names().len() as u64 + 1);
        let paths = (0..count).map(|number| path(unit, number).unwrap_or_default()).collect();
        Self { sequences: Ranges::new(sequences, first_instruction), paths }
    }

    pub(super) fn at(&self, address: u64) -> Option<Position> {
        let rows = self.sequences.containing(address).next()?;
        let row = rows[..rows.partition_point(|row| row.address <= address)].last()?;
        Some(row.position)
    }

    pub(super) fn path(&self, file: u32) -> String {
        self.paths.get(file as usize).cloned().unwrap_or_default()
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
