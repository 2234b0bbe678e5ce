//! Finds one exported symbol through the dynamic linker's hash table, in a few short reads.

use object::LittleEndian;
use object::elf::{self, Sym64};

use crate::elf::read_array;
use crate::source::u32_at;
use crate::{Elf, Source, SymbolTable};

/// Linkers aim at a handful of symbols a bucket.
const LONGEST_CHAIN: u64 = 256;

impl Elf {
    /// Whether the file defines `name` for other files to use.
    pub fn exports(&self, source: &impl Source, name: &str) -> bool {
        match self.section(".gnu.hash") {
            _ if self.arch.is_none() => false,
            Some(table) => self.hashed_export(source, table.offset, name).is_some(),
            None => SymbolTable::read(self, source, ".dynsym")
                .is_ok_and(|symbols| symbols.named(name).is_some()),
        }
    }

    fn hashed_export(&self, source: &impl Source, table: u64, name: &str) -> Option<()> {
        let entry = |at: u64| u32_at(&source.bytes(at, 4).ok()?, 0).map(u64::from);
        let header = source.bytes(table, 16).ok()?;
        let [buckets, first_hashed, filter_words] =
            [0, 4, 8].map(|at| u32_at(&header, at).map_or(0, u64::from));
        let hash = u64::from(elf::gnu_hash(name.as_bytes()));
        let first_bucket = table.checked_add(16 + 8 * filter_words)?;
        let first = entry(first_bucket.checked_add(4 * hash.checked_rem(buckets)?)?)?;
        let chain = first_bucket.checked_add(4 * (buckets + first.checked_sub(first_hashed)?))?;
        for link in 0..LONGEST_CHAIN {
            let its_hash = entry(chain.checked_add(4 * link)?)?;
            if its_hash | 1 == hash | 1 && self.defines(source, first + link, name).is_some() {
                return Some(());
            }
            if its_hash & 1 != 0 {
                break;
            }
        }
        None
    }

    fn defines(&self, source: &impl Source, index: u64, name: &str) -> Option<()> {
        let symbols = self.section(".dynsym")?;
        let at = symbols.offset.checked_add(index * size_of::<Sym64<LittleEndian>>() as u64)?;
        let symbol = *read_array::<Sym64<LittleEndian>>(source, at, 1).ok()?.first()?;
        let names = self.sections.get(symbols.link as usize)?;
        let at = names.offset.checked_add(symbol.st_name.get(LittleEndian).into())?;
        let found = source.bytes(at, name.len() as u64 + 1).ok()?;
        let is_defined = symbol.st_shndx.get(LittleEndian) != elf::SHN_UNDEF;
        (is_defined && found.strip_suffix(&[0]) == Some(name.as_bytes())).then_some(())
    }
}
