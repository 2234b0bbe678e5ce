//! Reads the tables in which HotSpot describes its own structures, and its flags through them.

use std::cell::RefCell;

use foldhash::HashMap;

use crate::image::Image;
use crate::memory::Memory;

const PREFIX: &str = "gHotSpotVM";
/// Real tables have up to some 1,500 entries.
const MOST_ENTRIES: u64 = 10_000;
/// Far above the size of any entry, and of any structure that is read whole.
pub(super) const LARGEST_STRUCTURE: u64 = 1024;
const LONGEST_NAME: u64 = 128;
const PAGE: u64 = 4096;
const MOST_PAGES: usize = 1024;

/// The linker's addresses of the variables that lead to the tables, by their names after the prefix.
pub(super) struct Exports(pub(super) HashMap<String, u64>);

pub(super) struct VmStructs {
    /// By type and field: its offset, or its address if it is static.
    fields: HashMap<(String, String), u64>,
    sizes: HashMap<String, u64>,
}

/// Memory that is read a page at a time, for the thousands of short strings of the tables.
pub(super) struct Paged<'a> {
    memory: &'a dyn Memory,
    pages: RefCell<HashMap<u64, Option<Vec<u8>>>>,
}

impl Exports {
    pub(super) fn of(image: &Image) -> Self {
        let own = image.exports.defined().filter_map(|symbol| {
            let name = symbol.name.strip_prefix(PREFIX.as_bytes())?;
            Some((String::from_utf8_lossy(name).into_owned(), symbol.address))
        });
        Self(own.take(64).collect())
    }
}

impl VmStructs {
    pub(super) fn read(memory: &dyn Memory, exports: &Exports, bias: u64) -> Option<Self> {
        let exported = |name: &str| memory.word(exports.0.get(name)?.wrapping_add(bias), 0);
        let name = |entry, column| memory.c_string(memory.word(entry, column)?, LONGEST_NAME);
        let column = |name| exported(&format!("StructEntry{name}Offset"));
        let [of_type, field, is_static, offset, address] =
            ["TypeName", "FieldName", "IsStatic", "Offset", "Address"].map(column);
        // An entry without a type's name ends a table.
        let fields = entries(exported("Structs")?, exported("StructEntryArrayStride")?);
        let fields = fields.map_while(|entry| {
            let value = if memory.u32(entry, is_static?)? != 0 { address } else { offset };
            Some(((name(entry, of_type?)?, name(entry, field?)?), memory.word(entry, value?)?))
        });
        let (of_type, size) =
            (exported("TypeEntryTypeNameOffset")?, exported("TypeEntrySizeOffset")?);
        let sizes = entries(exported("Types")?, exported("TypeEntryArrayStride")?)
            .map_while(|entry| Some((name(entry, of_type)?, memory.word(entry, size)?)));
        Some(Self { fields: fields.collect(), sizes: sizes.collect() })
    }

    /// The address of a static field. `types` are those that have had it, with `|` between them.
    pub(super) fn address(&self, types: &str, field: &str) -> Option<u64> {
        types.split('|').find_map(|it| self.fields.get(&(it.to_owned(), field.to_owned())).copied())
    }

    pub(super) fn offset(&self, types: &str, field: &str) -> Option<u64> {
        self.address(types, field).filter(|&offset| offset < LARGEST_STRUCTURE)
    }

    pub(super) fn size(&self, types: &str) -> Option<u64> {
        let size = types.split('|').find_map(|it| self.sizes.get(it).copied());
        size.filter(|size| (1..=LARGEST_STRUCTURE).contains(size))
    }

    /// Whether a `-XX:+` flag is on, however it was given.
    pub(super) fn is_on(&self, memory: &dyn Memory, name: &str) -> Option<bool> {
        const FLAG: &str = "JVMFlag|Flag";
        let first = memory.word(self.address(FLAG, "flags")?, 0)?;
        let count = memory.word(self.address(FLAG, "numFlags")?, 0)?;
        let (its_name, value) = (self.offset(FLAG, "_name")?, self.offset(FLAG, "_addr")?);
        let is_it = |&flag: &u64| {
            let found =
                memory.word(flag, its_name).and_then(|it| memory.c_string(it, LONGEST_NAME));
            found.as_deref() == Some(name)
        };
        let flag = entries(first, self.size(FLAG)?).take(count.try_into().ok()?).find(is_it)?;
        Some(memory.array(memory.word(flag, value)?, 0)? != [0])
    }
}

fn entries(first: u64, stride: u64) -> impl Iterator<Item = u64> {
    let count = if (1..=LARGEST_STRUCTURE).contains(&stride) { MOST_ENTRIES } else { 0 };
    (0..count).map(move |number| first.wrapping_add(number * stride))
}

impl<'a> Paged<'a> {
    pub(super) fn new(memory: &'a dyn Memory) -> Self {
        Self { memory, pages: RefCell::default() }
    }
}

impl Memory for Paged<'_> {
    fn read(&self, address: u64, bytes: &mut [u8]) -> Option<()> {
        let mut pages = self.pages.borrow_mut();
        let (start, offset) = (address / PAGE * PAGE, (address % PAGE) as usize);
        if offset + bytes.len() > PAGE as usize || pages.len() >= MOST_PAGES {
            return self.memory.read(address, bytes);
        }
        let page = pages.entry(start).or_insert_with(|| self.memory.bytes(start, PAGE)).as_ref()?;
        bytes.copy_from_slice(&page[offset..][..bytes.len()]);
        Some(())
    }

    fn is_forbidden(&self) -> bool {
        self.memory.is_forbidden()
    }

    fn now(&self) -> u64 {
        self.memory.now()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::{Garbage, seeded, words};

    proptest! {
        #![proptest_config(seeded(16))]

        #[test]
        fn fuzz_garbage_gives_no_flag_in_a_bounded_number_of_reads(words in words()) {
            let columns = ["TypeName", "FieldName", "IsStatic", "Offset", "Address"].map(|it| format!("StructEntry{it}Offset"));
            let others = ["Structs", "StructEntryArrayStride", "Types", "TypeEntryArrayStride", "TypeEntryTypeNameOffset", "TypeEntrySizeOffset"];
            let names = columns.into_iter().chain(others.map(String::from));
            let exports = Exports(names.zip((0..).step_by(8)).collect());
            let memory = Garbage::new(words);
            let tables = VmStructs::read(&memory, &exports, 0);
            prop_assert_eq!(tables.and_then(|it| it.is_on(&memory, "PreserveFramePointer")), None);
            prop_assert!(memory.reads.get() < 15 * MOST_ENTRIES);
        }
    }
}
