//! Ranges of addresses, which may overlap, and what each belongs to.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::sections::Bytes;
use crate::scratch::{Scratch, Stored};

/// By their starts.
pub(super) struct Ranges(Stored<Entry>);

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Entry {
    start: u64,
    end: u64,
    /// The highest end so far.
    reach: u64,
    value: usize,
}

impl Ranges {
    /// Leaves out those that start before `lowest`.
    pub(super) fn new(ranges: Vec<(Range<u64>, usize)>, lowest: u64, scratch: &Scratch) -> Self {
        let live = ranges.into_iter().filter(|(range, _)| range.start >= lowest);
        let entry = |(Range { start, end }, value)| Entry { start, end, reach: 0, value };
        let mut sorted: Vec<_> = live.map(entry).collect();
        // Of several that start together, the one that came first is found first.
        sorted.reverse();
        sorted.sort_by_key(|entry| entry.start);
        let mut highest = 0;
        for entry in &mut sorted {
            highest = entry.end.max(highest);
            entry.reach = highest;
        }
        Self(scratch.store(sorted))
    }

    /// The one that starts last comes first.
    pub(super) fn containing(&self, address: u64) -> impl Iterator<Item = usize> {
        let after = self.0.partition_point(|entry| entry.start <= address);
        let near = self.0[..after].iter().rev().take_while(move |it| address < it.reach);
        near.filter(move |it| address < it.end).map(|it| it.value)
    }
}

/// As many as can be read.
pub(super) fn collect(
    mut ranges: gimli::Result<gimli::RangeIter<Bytes>>,
) -> impl Iterator<Item = Range<u64>> {
    std::iter::from_fn(move || ranges.as_mut().ok()?.next().ok()?.map(|it| it.begin..it.end))
}

#[test]
fn a_search_finds_what_a_pass_over_all_ranges_does() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..200 {
        let range = |at| {
            let start = random.u64(..100);
            (start..start + random.u64(..6).pow(3), at)
        };
        let all: Vec<_> = (0..20).map(range).collect();
        let ranges = Ranges::new(all.clone(), 10, &Scratch::default());
        for address in 0..230 {
            let live = all.iter().filter(|it| it.0.start >= 10 && it.0.contains(&address));
            let mut found: Vec<usize> = ranges.containing(address).collect();
            found.sort_unstable();
            assert_eq!(found, live.map(|it| it.1).collect::<Vec<_>>());
        }
    }
}
