//! A unit's table of lines, and its source files.

use std::path::PathBuf;

use super::entry::Unit;
use super::ranges::Ranges;

struct Row {
    address: u64,
    file: u32,
    line: u32,
}

pub(super) struct Lines {
    sequences: Ranges<Box<[Row]>>,
    /// By their numbers.
    paths: Vec<String>,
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
                sequence.push(Row { address, file: row.file_index() as u32, line });
            } else if let Some(start) = sequence.first().map(|first| first.address) {
                sequences.push((start..address, sequence.drain(..).collect()));
            }
        }
        let count = rows.map_or(0, |rows| rows.header().file_names().len() as u64 + 1);
        let paths = (0..count).map(|number| path(unit, number).unwrap_or_default()).collect();
        Self { sequences: Ranges::new(sequences, first_instruction), paths }
    }

    /// The number of the file, and the line.
    pub(super) fn at(&self, address: u64) -> Option<(u32, u32)> {
        let rows = self.sequences.containing(address).next()?;
        let row = rows[..rows.partition_point(|row| row.address <= address)].last()?;
        Some((row.file, row.line))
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
