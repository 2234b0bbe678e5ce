//! Reading a blob of samples, a section at a time.

use profiler_model::Cost;

use super::{Entry, SECTION_ENTRIES, checksum};
use crate::codec::Codec;
use crate::error::{Problem, Result};
use crate::varint::Numbers;

/// Three numbers of ten bytes for each entry, and the sizes.
const MAX_COLUMN_BYTES: u64 = (SECTION_ENTRIES as u64 + 1) * 30;

#[derive(Default)]
pub(super) struct Decoder {
    columns: [Vec<u8>; 4],
}

/// Calls `visit` with every entry of `blob`.
pub(crate) fn for_each(blob: &[u8], mut visit: impl FnMut(Entry)) -> Result<()> {
    let (mut decoder, mut entries) = (Decoder::default(), Vec::new());
    let mut sections = Decoder::sections(blob)?;
    while !sections.is_empty() {
        decoder.read_section(&mut sections, &mut |labels| Ok(Some(labels)), &mut entries)?;
        entries.iter().copied().for_each(&mut visit);
    }
    Ok(())
}

impl Decoder {
    pub(super) fn sections(blob: &[u8]) -> Result<&[u8]> {
        match blob.split_last_chunk() {
            Some((sections, &sum)) if sum == checksum(sections) => Ok(sections),
            _ => Err(Problem::damaged("a window fails its checksum")),
        }
    }

    /// Takes the first section off `sections`, into `entries`. `relabel` may change or reject a
    /// label set.
    pub(super) fn read_section(
        &mut self,
        sections: &mut &[u8],
        relabel: &mut impl FnMut(u64) -> Result<Option<u64>>,
        entries: &mut Vec<Entry>,
    ) -> Result<()> {
        self.unpack(sections)?;
        let [mut palettes, mut stacks, mut label_column, mut cost_column] =
            self.columns.each_ref().map(|column| Numbers(column));
        let [len, label_sets, costs] = [palettes.expect()?, palettes.expect()?, palettes.expect()?];
        let label_sets = running_sums(&mut palettes, label_sets).map(relabel);
        let label_sets = label_sets.collect::<Result<Vec<_>>>()?;
        let counts: Vec<u64> = running_sums(&mut palettes, costs).collect();
        let costs: Vec<Cost> = (running_sums(&mut palettes, costs).zip(counts))
            .map(|(value, count)| Cost { count, value })
            .collect();

        entries.clear();
        let mut stack = 0u64;
        for _ in 0..len {
            let next = stack.checked_add(stacks.expect()?);
            let labels = label_sets.get(label_column.expect()? as usize);
            let cost = costs.get(cost_column.expect()? as usize);
            let (Some(next), Some(&labels), Some(&cost)) = (next, labels, cost) else {
                return Err(Problem::damaged("a sample points outside its palette"));
            };
            stack = next;
            entries.extend(labels.map(|labels| Entry { stack, labels, cost }));
        }
        Ok(())
    }

    fn unpack(&mut self, sections: &mut &[u8]) -> Result<()> {
        for column in &mut self.columns {
            let mut numbers = Numbers(sections);
            let len = numbers.expect()? as usize;
            let (packed, rest) = (numbers.0.split_at_checked(len))
                .ok_or_else(|| Problem::damaged("a section is cut short"))?;
            Codec::Samples.decompress(packed, MAX_COLUMN_BYTES, column)?;
            *sections = rest;
        }
        Ok(())
    }
}

fn running_sums(numbers: &mut Numbers, len: u64) -> impl Iterator<Item = u64> {
    numbers.take(len as usize).scan(0u64, |sum, difference| {
        *sum = sum.wrapping_add(difference);
        Some(*sum)
    })
}
