//! The samples of a blob, summed by label set.

use foldhash::HashMap;
use profiler_model::Cost;

use super::decode::for_each;
use super::encode::encode;
use super::entry::Entry;
use crate::error::Result;

/// The cost of each label set, in order of ID.
pub(crate) fn totals(blob: &[u8]) -> Result<Vec<(u64, Cost)>> {
    let mut sums = HashMap::<u64, Cost>::default();
    for_each(blob, |entry| *sums.entry(entry.labels).or_default() += entry.cost)?;
    let mut sums: Vec<_> = sums.into_iter().collect();
    sums.sort_unstable_by_key(|&(labels, _)| labels);
    Ok(sums)
}

/// The totals as a blob of samples that all have the empty stack.
pub(crate) fn encode_totals(blob: &[u8]) -> Result<Vec<u8>> {
    encode(totals(blob)?.into_iter().map(|(labels, cost)| Entry { stack: 0, labels, cost }))
}
