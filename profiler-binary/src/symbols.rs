//! The raw symbol tables, for the questions that are not "what is at this address?".

use object::LittleEndian;
use object::elf::{self, Sym64};

use crate::elf::read_array;
use crate::source::text_at;
use crate::{Elf, Result, Source};

#[derive(Default)]
pub struct SymbolTable {
    entries: Vec<Sym64<LittleEndian>>,
    names: Vec<u8>,
}

#[derive(Clone, Copy, Debug)]
pub struct Symbol<'a> {
    pub name: &'a [u8],
    pub address: u64,
    pub size: u64,
    pub is_weak: bool,
}

impl SymbolTable {
    /// Reads `.symtab` or `.dynsym`. The table is empty where there is none.
    pub fn read(elf: &Elf, source: &impl Source, section: &str) -> Result<Self> {
        let table = elf.section(section).filter(|_| elf.arch.is_some());
        let Some((table, names)) =
            table.and_then(|table| Some((table, elf.sections.get(table.link as usize)?)))
        else {
            return Ok(Self::default());
        };
        let count = table.size / size_of::<Sym64<LittleEndian>>() as u64;
        Ok(Self { entries: read_array(source, table.offset, count)?, names: names.read(source)? })
    }

    /// The functions that the file defines.
    pub fn functions(&self) -> impl Iterator<Item = Symbol<'_>> {
        let is_defined_function = |entry: &&Sym64<_>| {
            entry.st_type() == elf::STT_FUNC && entry.st_shndx.get(LittleEndian) != elf::SHN_UNDEF
        };
        self.entries.iter().filter(is_defined_function).map(|entry| self.symbol(entry))
    }

    /// The functions, and the symbols without a type, which assemblers give to routines and labels.
    pub fn code(&self) -> impl Iterator<Item = Symbol<'_>> {
        let may_be_code = |entry: &&Sym64<_>| {
            matches!(entry.st_type(), elf::STT_FUNC | elf::STT_NOTYPE)
                && (1..elf::SHN_LORESERVE).contains(&entry.st_shndx.get(LittleEndian))
        };
        self.entries.iter().filter(may_be_code).map(|entry| self.symbol(entry))
    }

    /// The functions and variables that the file defines.
    pub fn defined(&self) -> impl Iterator<Item = Symbol<'_>> {
        let is_defined = |entry: &&Sym64<_>| entry.st_shndx.get(LittleEndian) != elf::SHN_UNDEF;
        self.entries.iter().filter(is_defined).map(|entry| self.symbol(entry))
    }

    pub fn named(&self, name: &str) -> Option<Symbol<'_>> {
        self.defined().find(|symbol| symbol.name == name.as_bytes())
    }

    /// Whether any symbol's name, defined here or not, starts so.
    pub fn mentions(&self, prefix: &str) -> bool {
        self.entries.iter().any(|entry| self.symbol(entry).name.starts_with(prefix.as_bytes()))
    }

    pub(crate) fn get(&self, index: usize) -> Option<Symbol<'_>> {
        self.entries.get(index).map(|entry| self.symbol(entry))
    }

    /// The exported name of the `ifunc` whose resolver lies at `address`.
    pub(crate) fn resolved_by(&self, address: u64) -> Option<Symbol<'_>> {
        let resolvers = self.entries.iter().filter(|entry| entry.st_type() == elf::STT_GNU_IFUNC);
        let aliases =
            resolvers.map(|entry| self.symbol(entry)).filter(|symbol| symbol.address == address);
        aliases.min_by_key(Symbol::obscurity)
    }

    fn symbol(&self, entry: &Sym64<LittleEndian>) -> Symbol<'_> {
        Symbol {
            name: text_at(&self.names, entry.st_name.get(LittleEndian) as usize),
            address: entry.st_value.get(LittleEndian),
            size: entry.st_size.get(LittleEndian),
            is_weak: entry.st_bind() == elf::STB_WEAK,
        }
    }
}

impl Symbol<'_> {
    /// Orders the names of one function: `free` before `cfree` before `__libc_free`.
    pub fn obscurity(&self) -> (usize, usize) {
        (self.name.iter().take_while(|&&byte| byte == b'_').count(), self.name.len())
    }
}
