//! Reading a blob of samples, a section at a time.

use profiler_model::Cost;

use super::{Entry, SECTION_ENTRIES, checksum};
use crate::codec::Codec;
use crate::error::{Problem, Result};
use crate::varint::Numbers;

/// Three numbers of ten bytes for each entry, and the sizes.
const MAX_COLUMN_BYTES: u64 = (SECTION_ENTRIES as u64 + 1) * 30;

/// Changes a label set, or rejects it.
pub(crate) trait Relabel: FnMut(u64) -> Result<Option<u64>> {}
impl<F: FnMut(u64) -> Result<Option<u64>>> Relabel for F {}

/// A place in a blob. Entries are decoded only as they are visited, so that the sections of a
/// hundred blobs fit the processor's cache together.
#[derive(Default)]
pub(super) struct Decoder<'a> {
    /// Those after the one that is open.
    sections: &'a [u8],
    label_sets: Vec<Option<u64>>,
    costs: Vec<Cost>,
    /// Of stacks, label sets and costs, each with how many of its bytes have been read.
    columns: [(Vec<u8>, usize); 3],
    /// How many entries of the open section have not been visited, and the stack of the first.
    left: u64,
    stack: u64,
}

/// Calls `visit` with every entry of `blob`.
pub(crate) fn for_each(blob: &[u8], visit: impl FnMut(Entry)) -> Result<()> {
    let keep = &mut |labels| Ok(Some(labels));
    Decoder::new(blob, keep)?.read_through(u64::MAX, keep, visit)
}

impl<'a> Decoder<'a> {
    pub(super) fn new(blob: &'a [u8], relabel: &mut impl Relabel) -> Result<Self> {
        let mut decoder = match blob.split_last_chunk() {
            Some((sections, &sum)) if sum == checksum(sections) => {
                Self { sections, ..Self::default() }
            }
            _ => return Err(Problem::damaged("a window fails its checksum")),
        };
        decoder.open_section(relabel)?;
        Ok(decoder)
    }

    pub(super) fn next_stack(&self) -> Option<u64> {
        (self.left > 0).then_some(self.stack)
    }

    /// Visits the next entries, up to those of `last_stack`.
    pub(super) fn read_through(
        &mut self,
        last_stack: u64,
        relabel: &mut impl Relabel,
        mut visit: impl FnMut(Entry),
    ) -> Result<()> {
        while self.next_stack().is_some_and(|stack| stack <= last_stack) {
            self.read_in_section(last_stack, &mut visit)?;
            self.open_section(relabel)?;
        }
        Ok(())
    }

    fn read_in_section(&mut self, last_stack: u64, visit: &mut impl FnMut(Entry)) -> Result<()> {
        let [mut stacks, mut label_sets, mut costs] =
            self.columns.each_ref().map(|(column, read)| Numbers(&column[*read..]));
        while self.left > 0 && self.stack <= last_stack {
            let labels = self.label_sets.get(label_sets.expect()? as usize);
            match labels.zip(self.costs.get(costs.expect()? as usize)) {
                Some((&Some(labels), &cost)) => visit(Entry { stack: self.stack, labels, cost }),
                Some((None, _)) => {}
                None => return Err(Problem::damaged("a sample points outside its palette")),
            }
            self.left -= 1;
            if self.left > 0 {
                self.stack = self.stack.saturating_add(stacks.expect()?);
            }
        }
        let unread = [stacks, label_sets, costs].map(|numbers| numbers.0.len());
        for ((column, read), unread) in self.columns.iter_mut().zip(unread) {
            *read = column.len() - unread;
        }
        Ok(())
    }

    /// Goes on to the next section, if this one is done with.
    fn open_section(&mut self, relabel: &mut impl Relabel) -> Result<()> {
        if self.left > 0 || self.sections.is_empty() {
            return Ok(());
        }
        let mut palettes = Vec::new();
        unpack(&mut self.sections, &mut palettes)?;
        for (column, read) in &mut self.columns {
            unpack(&mut self.sections, column)?;
            *read = 0;
        }
        let mut palettes = Numbers(&palettes);
        let [len, label_sets, costs] = [palettes.expect()?, palettes.expect()?, palettes.expect()?];
        self.label_sets =
            running_sums(&mut palettes, label_sets).map(relabel).collect::<Result<_>>()?;
        let counts: Vec<u64> = running_sums(&mut palettes, costs).collect();
        self.costs = (running_sums(&mut palettes, costs).zip(counts))
            .map(|(value, count)| Cost { count, value })
            .collect();

        let (stacks, read) = &mut self.columns[0];
        let mut numbers = Numbers(stacks);
        let first_stack = numbers.expect()?;
        if len == 0 || first_stack < self.stack {
            return Err(Problem::damaged("a section is empty or out of order"));
        }
        (self.left, self.stack, *read) = (len, first_stack, stacks.len() - numbers.0.len());
        Ok(())
    }
}

/// Takes one column off `sections`.
fn unpack(sections: &mut &[u8], column: &mut Vec<u8>) -> Result<()> {
    let mut numbers = Numbers(sections);
    let len = numbers.expect()? as usize;
    let (packed, rest) = (numbers.0.split_at_checked(len))
        .ok_or_else(|| Problem::damaged("a section is cut short"))?;
    *sections = rest;
    Codec::Samples.decompress(packed, MAX_COLUMN_BYTES, column)
}

fn running_sums(numbers: &mut Numbers, len: u64) -> impl Iterator<Item = u64> {
    numbers.take(len as usize).scan(0u64, |sum, difference| {
        *sum = sum.wrapping_add(difference);
        Some(*sum)
    })
}
