//! A range of time in equal columns, and the time that an event takes up in it.

use std::ops::Range;

use profiler_model::Event;

pub struct Grid {
    /// In nanoseconds since 1970. Not empty.
    pub range: Range<i64>,
    pub columns: usize,
}

impl Grid {
    /// In nanoseconds.
    pub(super) fn step(&self) -> f64 {
        self.range.end.abs_diff(self.range.start) as f64 / self.columns as f64
    }

    /// The columns that an event covers, as fractions. A sample lies in the middle of its interval.
    pub(super) fn extent(&self, event: &Event, interval: u64) -> Option<Range<f64>> {
        let length = if event.kind.is_wait() { event.weight } else { interval } as f64;
        let offset = event.time.saturating_sub(self.range.start) as f64;
        let start = if event.kind.is_wait() { offset } else { offset - length / 2.0 };
        let [start, end] = [start, start + length]
            .map(|time| (time / self.step()).clamp(0.0, self.columns as f64));
        (start < end).then_some(start..end)
    }
}

/// Each column that `extent` touches, with how much of it.
pub(super) fn parts(extent: Range<f64>) -> impl Iterator<Item = (usize, f64)> {
    (extent.start as usize..extent.end.ceil() as usize).map(move |column| {
        (column, extent.end.min(column as f64 + 1.0) - extent.start.max(column as f64))
    })
}
