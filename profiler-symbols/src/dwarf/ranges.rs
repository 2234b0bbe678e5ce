//! Ranges of addresses, which may overlap, and what each belongs to.

use std::ops::Range;

use super::sections::Bytes;

pub(super) struct Ranges<T> {
    /// By their starts. Each has the highest end so far.
    sorted: Vec<(Range<u64>, u64, T)>,
}

impl<T> Ranges<T> {
    /// Leaves out those that start before `lowest`.
    pub(super) fn new(ranges: Vec<(Range<u64>, T)>, lowest: u64) -> Self {
        let live = ranges.into_iter().filter(|(range, _)| range.start >= lowest);
        let mut sorted: Vec<_> = live.map(|(range, value)| (range, 0, value)).collect();
        // Of several that start together, the one that came first is found first.
        sorted.reverse();
        sorted.sort_by_key(|(range, ..)| range.start);
        let mut highest = 0;
        for (range, so_far, _) in &mut sorted {
            highest = range.end.max(highest);
            *so_far = highest;
        }
        Self { sorted }
    }

    /// The one that starts last comes first.
    pub(super) fn containing(&self, address: u64) -> impl Iterator<Item = &T> {
        let after = self.sorted.partition_point(|(range, ..)| range.start <= address);
        let near = self.sorted[..after].iter().rev().take_while(move |it| address < it.1);
        near.filter(move |it| address < it.0.end).map(|it| &it.2)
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
        let ranges = Ranges::new(all.clone(), 10);
        for address in 0..230 {
            let live = all.iter().filter(|it| it.0.start >= 10 && it.0.contains(&address));
            let mut found: Vec<usize> = ranges.containing(address).copied().collect();
            found.sort_unstable();
            assert_eq!(found, live.map(|it| it.1).collect::<Vec<_>>());
        }
    }
}
