//! Writing a blob of samples.

use std::hash::Hash;

use foldhash::HashMap;

use super::{Entry, SECTION_ENTRIES, checksum};
use crate::codec::Codec;
use crate::error::Result;
use crate::varint;

#[derive(Default)]
pub(crate) struct Encoder {
    section: Vec<Entry>,
    blob: Vec<u8>,
}

impl Encoder {
    /// Entries must come in order of stack.
    pub(crate) fn push(&mut self, entry: Entry) -> Result<()> {
        self.section.push(entry);
        if self.section.len() == SECTION_ENTRIES { self.close_section() } else { Ok(()) }
    }

    pub(crate) fn finish(mut self) -> Result<Vec<u8>> {
        if !self.section.is_empty() {
            self.close_section()?;
        }
        self.blob.extend(checksum(&self.blob));
        Ok(self.blob)
    }

    /// Few label sets and few costs occur, so entries point into a palette of each. That keeps
    /// nanoseconds exact at about a byte an entry, however the period moved.
    fn close_section(&mut self) -> Result<()> {
        let entries = &self.section;
        let (label_sets, label_column) = palette(entries.iter().map(|entry| entry.labels));
        let (costs, cost_column) =
            palette(entries.iter().map(|entry| (entry.cost.count, entry.cost.value)));
        let sizes = [entries.len(), label_sets.len(), costs.len()].map(|size| size as u64);
        let palettes = (sizes.into_iter())
            .chain(differences(label_sets.into_iter()))
            .chain(differences(costs.iter().map(|&(count, _)| count)))
            .chain(differences(costs.iter().map(|&(_, value)| value)));
        let stacks = differences(entries.iter().map(|entry| entry.stack));
        // Compressed apart, each column gets a code of its own.
        for column in [varint::encode(palettes), varint::encode(stacks), label_column, cost_column]
        {
            let packed = Codec::Samples.compress(&column)?;
            varint::put(&mut self.blob, packed.len() as u64);
            self.blob.extend(packed);
        }
        self.section.clear();
        Ok(())
    }
}

/// The distinct values in order, and the place of each value among them.
fn palette<T: Copy + Ord + Hash>(values: impl Iterator<Item = T> + Clone) -> (Vec<T>, Vec<u8>) {
    let mut places: HashMap<T, u64> = HashMap::default();
    for value in values.clone() {
        places.insert(value, 0);
    }
    let mut distinct: Vec<T> = places.keys().copied().collect();
    distinct.sort_unstable();
    places.extend(distinct.iter().copied().zip(0..));
    (distinct, varint::encode(values.map(|value| places[&value])))
}

fn differences(numbers: impl Iterator<Item = u64>) -> impl Iterator<Item = u64> {
    numbers.scan(0, |last, number| Some(number.wrapping_sub(std::mem::replace(last, number))))
}
