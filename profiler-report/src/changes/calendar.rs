//! The slices of a history by day and hour, and how long a change must hold among them.

use std::ops::Range;

use jiff::tz::TimeZone;
use profiler_model::Slice;
pub(super) use profiler_model::time::{DAY, HOUR, timestamp};

pub(super) const WEEK: i64 = 7 * DAY;

/// What `Calendar::lasting` is divided by, to give how long a change must have held.
#[derive(Clone, Copy)]
pub(super) enum Hold {
    Ended = 1,
    GoingOn = 2,
    SinceRelease = 8,
}

#[derive(Clone)]
pub(super) struct Calendar<'a> {
    pub(super) slices: &'a [Slice],
    /// The hour of each slice by the local clock, which cron jobs and people follow. It counts from 1970.
    pub(super) hours: Vec<i64>,
    /// The length of most slices.
    pub(super) step: i64,
    pub(super) recorded: i64,
    /// A change that has ended must have held for this long.
    pub(super) lasting: i64,
    /// In the calendar of one service, when it got a new build or label.
    pub(super) releases: Vec<i64>,
}

impl<'a> Calendar<'a> {
    pub(super) fn new(slices: &'a [Slice], zone: &TimeZone) -> Self {
        let hour = |slice: &Slice| {
            let middle = slice.span.start.midpoint(slice.span.end);
            let offset = i64::from(zone.to_offset(timestamp(middle)).seconds()) * 1_000_000_000;
            middle.saturating_add(offset).div_euclid(HOUR)
        };
        let mut lengths: Vec<_> = slices.iter().map(|it| it.span.end - it.span.start).collect();
        lengths.sort_unstable();
        let recorded = slices.iter().map(|slice| slice.recorded).sum();
        Self {
            slices,
            hours: slices.iter().map(hour).collect(),
            step: lengths.get(lengths.len() / 2).map_or(1, |&length| length.max(1)),
            recorded,
            lasting: DAY.min(recorded / 4),
            releases: Vec::new(),
        }
    }

    /// Whether there are days enough to tell what is usual at each hour.
    pub(super) fn has_days(&self) -> bool {
        (HOUR..DAY / 2).contains(&self.step) && self.recorded >= 3 * DAY
    }

    /// Whether `length` is this part of `lasting`. Recorders miss a moment here and there.
    pub(super) fn is_enough(&self, length: i64, part: Hold) -> bool {
        length >= self.lasting / part as i64 / 50 * 49
    }

    pub(super) fn has_release_near(&self, time: i64) -> bool {
        self.releases.iter().any(|release| (release - time).abs() <= self.step)
    }

    /// The slices whose middle is in `span`.
    pub(super) fn within(&self, span: &Range<i64>) -> Range<usize> {
        let first =
            |time| self.slices.partition_point(|it| it.span.start.midpoint(it.span.end) < time);
        first(span.start)..first(span.end)
    }
}
