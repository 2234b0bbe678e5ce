//! The binary of a runtime: its symbols, and the first values of its variables.

use std::ops::Range;

use profiler_binary::{Elf, Source, SymbolTable};

pub(crate) struct Image<'a> {
    pub(crate) exports: SymbolTable,
    file: &'a dyn File,
}

/// A binary, whatever its bytes are read from.
pub(crate) trait File {
    fn bytes_at(&self, address: u64, len: u64) -> Option<Vec<u8>>;

    fn symbols(&self, section: &str) -> SymbolTable;

    fn section(&self, name: &str) -> Option<Range<u64>>;
}

impl<S: Source> File for (&Elf, &S) {
    fn bytes_at(&self, address: u64, len: u64) -> Option<Vec<u8>> {
        self.0.bytes_at(self.1, address, len).ok()
    }

    fn symbols(&self, section: &str) -> SymbolTable {
        SymbolTable::read(self.0, self.1, section).unwrap_or_default()
    }

    fn section(&self, name: &str) -> Option<Range<u64>> {
        self.0.section(name).map(|it| it.address..it.address.saturating_add(it.size))
    }
}

impl<'a> Image<'a> {
    pub(crate) fn new(file: &'a dyn File) -> Self {
        Self { exports: file.symbols(".dynsym"), file }
    }

    pub(crate) fn address_of(&self, name: &str) -> Option<u64> {
        Some(self.exports.named(name)?.address)
    }

    /// A variable that starts as 0 takes no room in the file.
    pub(crate) fn i32_at(&self, address: u64) -> i32 {
        let bytes = self.file.bytes_at(address, 4).and_then(|bytes| bytes.try_into().ok());
        bytes.map_or(0, i32::from_le_bytes)
    }

    /// The addresses of a function or a variable. It need not be exported.
    pub(crate) fn extent(&self, name: &str) -> Option<Range<u64>> {
        let place = |table: &SymbolTable| {
            table.named(name).map(|it| it.address..it.address.saturating_add(it.size))
        };
        place(&self.exports).or_else(|| place(&self.file.symbols(".symtab")))
    }

    /// The first bytes of a variable, up to `limit`. It need not be exported.
    pub(crate) fn contents(&self, name: &str, limit: u64) -> Option<Vec<u8>> {
        let Range { start, end } = self.extent(name)?;
        self.file.bytes_at(start, (end - start).min(limit))
    }

    /// Empty if there is none.
    pub(crate) fn section(&self, name: &str) -> Range<u64> {
        self.file.section(name).unwrap_or_default()
    }

    /// The `len` bytes that follow the first `prefix` among the constants.
    pub(crate) fn after_constant(&self, prefix: &[u8], len: u64) -> Option<Vec<u8>> {
        const PIECE: u64 = 256 << 10;
        const MOST_PIECES: usize = 256;
        self.section(".rodata").step_by(PIECE as usize).take(MOST_PIECES).find_map(|start| {
            let piece = self.file.bytes_at(start, PIECE + prefix.len() as u64)?;
            let after = memchr::memmem::find(&piece, prefix)? + prefix.len();
            self.file.bytes_at(start.checked_add(after as u64)?, len)
        })
    }
}
