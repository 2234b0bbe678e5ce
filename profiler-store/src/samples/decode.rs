//! Reading a blob of samples, a section at a time.

use profiler_model::Cost;

use super::columns::{self, running_sums};
use super::entry::{Entry, SECTION_ENTRIES};
use crate::error::{Problem, Result};
use crate::varint::Numbers;

/// Three numbers of ten bytes for each entry, and the sizes.
const MAX_COLUMN_BYTES: u64 = (SECTION_ENTRIES as u64 + 1) * 30;

/// Changes a label set, or rejects it.
pub(crate) trait Relabel: FnMut(u64) -> Result<Option<u64>> {}
impl<F: FnMut(u64) -> Result<Option<u64>>> Relabel for F {}

/// A position in a blob. Entries are decoded only as they are visited, so that the sections of a
/// hundred blobs fit the processor's cache together.
#[derive(Default)]
pub(super) struct Decoder<'a> {
    /// The sections after the one that is open.
    sections: &'a [u8],
    label_sets: Vec<Option<u64>>,
    costs: Vec<Cost>,
    /// The columns of stacks, label sets and costs, each with how many of its bytes have been read.
    columns: [(Vec<u8>, usize); 3],
    /// How many entries of the open section have not been visited, and the stack of the first.
    left: u64,
    stack: u64,
}

/// Calls `visit` with every entry of `blob`.
pub(crate) fn for_each(blob: &[u8], visit: impl FnMut(Entry)) -> Result<()> {
    for_each_relabelled(blob, &mut |labels| Ok(Some(labels)), visit)
}

pub(crate) fn for_each_relabelled(
    blob: &[u8],
    relabel: &mut impl Relabel,
    visit: impl FnMut(Entry),
) -> Result<()> {
    Decoder::new(blob, relabel)?.read_through(u64::MAX, relabel, visit)
}

/// Calls `visit` with each label set of `blob`, at least once. It reads only the palettes.
pub(crate) fn for_each_label_set(
    blob: &[u8],
    mut visit: impl FnMut(u64) -> Result<()>,
) -> Result<()> {
    let (mut sections, mut palettes) = (columns::verify(blob)?, Vec::new());
    while !sections.is_empty() {
        unpack(&mut sections, &mut palettes)?;
        let mut numbers = Numbers(&palettes);
        let [_, label_sets, _] = [numbers.expect()?, numbers.expect()?, numbers.expect()?];
        running_sums(&mut numbers, label_sets).try_for_each(&mut visit)?;
        for _ in 0..3 {
            columns::take_packed(&mut sections)?;
        }
    }
    Ok(())
}

impl<'a> Decoder<'a> {
    pub(super) fn new(blob: &'a [u8], relabel: &mut impl Relabel) -> Result<Self> {
        let mut decoder = Self { sections: columns::verify(blob)?, ..Self::default() };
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
        self.left = len;
        self.stack = first_stack;
        *read = stacks.len() - numbers.0.len();
        Ok(())
    }
}

fn unpack(sections: &mut &[u8], column: &mut Vec<u8>) -> Result<()> {
    columns::take(sections, MAX_COLUMN_BYTES, column)
}
