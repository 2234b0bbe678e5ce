//! Writing a blob of samples.

use super::columns::{self, differences, palette};
use super::entry::{Combine, Entry, SECTION_ENTRIES};
use crate::error::Result;
use crate::varint;

#[derive(Default)]
pub(crate) struct Encoder {
    section: Vec<Entry>,
    blob: Vec<u8>,
}

/// Entries must come in order of stack.
pub(crate) fn encode(entries: impl IntoIterator<Item = Entry>) -> Result<Vec<u8>> {
    let mut encoder = Encoder::default();
    entries.into_iter().try_for_each(|entry| encoder.push(entry))?;
    encoder.finish()
}

pub(crate) fn encode_unordered(entries: Vec<Entry>, combine: Combine) -> Result<Vec<u8>> {
    encode(in_order(entries, combine))
}

/// One entry for each stack and label set, in order of those.
pub(crate) fn in_order(mut entries: Vec<Entry>, combine: Combine) -> Vec<Entry> {
    entries.sort_unstable_by_key(|entry| (entry.stack, entry.labels));
    entries.dedup_by(|next, kept| {
        let is_same = (next.stack, next.labels) == (kept.stack, kept.labels);
        if is_same {
            combine.apply(&mut kept.cost, next.cost);
        }
        is_same
    });
    entries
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
        Ok(columns::seal(self.blob))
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
            columns::put(&mut self.blob, &column)?;
        }
        self.section.clear();
        Ok(())
    }
}
