//! The binary of a runtime: its symbols, and the first values of its variables.

use profiler_binary::{Elf, Source, SymbolTable};

pub(crate) struct Image<'a> {
    pub(crate) exports: SymbolTable,
    file: &'a dyn File,
}

/// A binary, whatever its bytes are read from.
pub(crate) trait File {
    fn bytes_at(&self, address: u64, len: u64) -> Option<Vec<u8>>;

    fn symbols(&self, section: &str) -> SymbolTable;
}

impl<S: Source> File for (&Elf, &S) {
    fn bytes_at(&self, address: u64, len: u64) -> Option<Vec<u8>> {
        self.0.bytes_at(self.1, address, len).ok()
    }

    fn symbols(&self, section: &str) -> SymbolTable {
        SymbolTable::read(self.0, self.1, section).unwrap_or_default()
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

    /// The first bytes of a variable, up to `limit`. It need not be exported.
    pub(crate) fn contents(&self, name: &str, limit: u64) -> Option<Vec<u8>> {
        let place = |table: &SymbolTable| table.named(name).map(|it| (it.address, it.size));
        let (address, size) =
            place(&self.exports).or_else(|| place(&self.file.symbols(".symtab")))?;
        self.file.bytes_at(address, size.min(limit))
    }
}
