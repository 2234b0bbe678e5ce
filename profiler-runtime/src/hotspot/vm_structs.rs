//! Reads the tables in which HotSpot describes its own structures, and its flags through them.

use crate::runtime::Target;

/// Real tables have up to some 1,500 entries.
const MOST_ENTRIES: u64 = 10_000;
/// Far above the size of any entry.
const LARGEST_STRIDE: u64 = 1024;

pub(super) struct VmStructs<'a>(pub(super) &'a dyn Target);

impl VmStructs<'_> {
    /// The value of a `-XX:+` flag, however it was given.
    pub(super) fn bool_flag(&self, name: &str) -> Option<bool> {
        // JDK 11 renamed the type.
        let (flag_type, size) =
            ["JVMFlag", "Flag"].into_iter().find_map(|it| Some((it, self.size_of(it)?)))?;
        let field = |field, column| self.field(flag_type, field, column);
        let first = self.word(field("flags", "Address")?)?;
        let count = self.word(field("numFlags", "Address")?)?;
        let (name_offset, value_offset) = (field("_name", "Offset")?, field("_addr", "Offset")?);
        let flag = entries(first, size)
            .take(count.try_into().ok()?)
            .find(|flag| self.points_to_text(flag.wrapping_add(name_offset), name))?;
        let mut value = [0];
        self.0.read(self.word(flag.wrapping_add(value_offset))?, &mut value)?;
        Some(value != [0])
    }

    fn size_of(&self, type_name: &str) -> Option<u64> {
        let entry = self.entry("Type", &[("TypeName", type_name)])?;
        self.word(entry.wrapping_add(self.exported("gHotSpotVMTypeEntrySizeOffset")?))
    }

    /// `column` is `Address` for a static field, and `Offset` for any other.
    fn field(&self, type_name: &str, field: &str, column: &str) -> Option<u64> {
        let entry = self.entry("Struct", &[("TypeName", type_name), ("FieldName", field)])?;
        self.word(
            entry.wrapping_add(self.exported(&format!("gHotSpotVMStructEntry{column}Offset"))?),
        )
    }

    /// The address of the entry of a table that has these texts in these columns.
    fn entry(&self, table: &str, wanted: &[(&str, &str)]) -> Option<u64> {
        let layout = |what: &str| self.exported(&format!("gHotSpotVM{table}Entry{what}"));
        let locate = |&(column, text)| Some((layout(&format!("{column}Offset"))?, text));
        let wanted: Vec<(u64, &str)> = wanted.iter().map(locate).collect::<Option<_>>()?;
        let type_name = layout("TypeNameOffset")?;
        entries(self.exported(&format!("gHotSpotVM{table}s"))?, layout("ArrayStride")?)
            // An entry without a type's name ends the table.
            .take_while(|entry| self.word(entry.wrapping_add(type_name)).is_some_and(|it| it != 0))
            .find(|entry| {
                wanted.iter().all(|&(at, text)| self.points_to_text(entry.wrapping_add(at), text))
            })
    }

    fn exported(&self, symbol: &str) -> Option<u64> {
        self.word(self.0.address_of(symbol)?)
    }

    fn word(&self, address: u64) -> Option<u64> {
        let mut word = [0; 8];
        self.0.read(address, &mut word)?;
        Some(u64::from_ne_bytes(word))
    }

    fn points_to_text(&self, pointer: u64, text: &str) -> bool {
        let mut found = vec![0; text.len() + 1];
        self.word(pointer).and_then(|address| self.0.read(address, &mut found)).is_some()
            && found.strip_suffix(&[0]) == Some(text.as_bytes())
    }
}

fn entries(first: u64, stride: u64) -> impl Iterator<Item = u64> {
    let count = if (1..=LARGEST_STRIDE).contains(&stride) { MOST_ENTRIES } else { 0 };
    (0..count).map(move |number| first.wrapping_add(number * stride))
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    /// Memory that is these words over and over, and counts its reads.
    struct Garbage(Vec<u64>, Cell<u64>);

    impl Target for Garbage {
        fn read(&self, address: u64, bytes: &mut [u8]) -> Option<()> {
            self.1.set(self.1.get() + 1);
            let word = self.0[(address / 8) as usize % self.0.len()].to_ne_bytes();
            bytes.iter_mut().zip(word.iter().cycle()).for_each(|(byte, &from)| *byte = from);
            Some(())
        }

        fn address_of(&self, symbol: &str) -> Option<u64> {
            Some(symbol.len() as u64 * 8)
        }
    }

    proptest! {
        #![proptest_config(Config { cases: 32, rng_seed: RngSeed::Fixed(97), failure_persistence: None, ..Config::default() })]

        #[test]
        fn garbage_gives_no_answer_in_a_bounded_number_of_reads(
            words in prop::collection::vec(prop_oneof![any::<u64>(), 0..64_u64], 1..40)
        ) {
            let memory = Garbage(words, Cell::new(0));
            prop_assert_eq!(VmStructs(&memory).bool_flag("PreserveFramePointer"), None);
            prop_assert!(memory.1.get() < 10 * MOST_ENTRIES);
        }
    }
}
