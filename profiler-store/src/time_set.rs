//! A set of times, as spans that do not overlap.

use std::collections::BTreeMap;

#[derive(Default)]
pub(crate) struct TimeSet {
    /// The end of each span, by its start.
    spans: BTreeMap<i64, i64>,
    length: i64,
    /// Spans that are at most this far apart are joined, with the time between them.
    seam: i64,
}

impl TimeSet {
    pub(crate) fn with_seam(seam: i64) -> Self {
        Self { seam, ..Self::default() }
    }

    pub(crate) fn insert(&mut self, mut start: i64, mut end: i64) {
        while let Some((&from, &to)) =
            self.spans.range(..=end.saturating_add(self.seam)).next_back()
            && to >= start.saturating_sub(self.seam)
        {
            self.spans.remove(&from);
            self.length = self.length.saturating_sub(to.saturating_sub(from));
            start = start.min(from);
            end = end.max(to);
        }
        self.spans.insert(start, end);
        self.length = self.length.saturating_add(end.saturating_sub(start));
    }

    pub(crate) fn length(&self) -> i64 {
        self.length
    }

    /// How much of the time from `start` to `end` is in the set.
    pub(crate) fn length_within(&self, start: i64, end: i64) -> i64 {
        let touching = self.spans.range(..end).rev().take_while(|&(_, &to)| to > start);
        let parts = touching.map(|(&from, &to)| to.min(end).saturating_sub(from.max(start)));
        parts.fold(0, i64::saturating_add)
    }

    pub(crate) fn contains(&self, start: i64, end: i64) -> bool {
        self.spans.range(..=start).next_back().is_some_and(|(_, &to)| to >= end)
    }
}
