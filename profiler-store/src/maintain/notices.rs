//! What upkeep has deleted or spared, for the log.

use std::time::Duration;

use crate::range::describe_length;
use crate::time;
use crate::window::WindowRow;

#[derive(Default)]
pub(crate) struct Notices {
    pub(super) too_old: Deleted,
    pub(super) no_room: Deleted,
    /// The size limit took detail before its time.
    pub(super) lost_detail: Once,
    /// The recording has more events than it may keep.
    pub(super) lost_events: Once,
    /// The clock alone would have history deleted.
    pub(super) spared: Once,
}

#[derive(Default)]
pub(super) struct Deleted {
    span: Option<(i64, i64)>,
    duration: Duration,
    samples: u64,
}

/// A condition that lasts, and is told only when it is first met.
#[derive(Default)]
pub(super) struct Once {
    pub(super) is_met: bool,
    is_told: bool,
}

impl Notices {
    pub(crate) fn merge(&mut self, other: Self) {
        self.too_old.merge(other.too_old);
        self.no_room.merge(other.no_room);
        self.lost_detail.is_met |= other.lost_detail.is_met;
        self.lost_events.is_met |= other.lost_events.is_met;
        self.spared.is_met |= other.spared.is_met;
    }

    pub(crate) fn take(&mut self) -> impl Iterator<Item = String> + use<> {
        let lines = [
            self.too_old.take("it is past the age limit"),
            self.no_room.take("the store is at its size limit"),
            self.lost_detail.take("the store is at its size limit, so old history loses detail early"),
            self.lost_events.take(
                "single samples have filled a tenth of the store's size limit, so the oldest windows keep only their sums",
            ),
            self.spared.take(
                "by the clock, some history is long past the age limit; it is kept for up to a week of recording, in case the clock is wrong",
            ),
        ];
        lines.into_iter().flatten()
    }
}

impl Deleted {
    pub(super) fn add(&mut self, window: &WindowRow) {
        self.merge(Self {
            span: Some((window.start, window.end)),
            duration: time::duration(window.duration),
            samples: window.count,
        });
    }

    fn merge(&mut self, other: Self) {
        let spans = self.span.into_iter().chain(other.span);
        self.span = spans.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
        self.duration = self.duration.saturating_add(other.duration);
        self.samples = self.samples.saturating_add(other.samples);
    }

    fn take(&mut self, why: &str) -> Option<String> {
        let Self { span, duration, samples } = std::mem::take(self);
        let (start, end) = span?;
        let (length, span) = (describe_length(duration), time::span(start, end));
        Some(format!("deleted {length} of history ({samples} samples) from {span}: {why}"))
    }
}

impl Once {
    fn take(&mut self, line: &str) -> Option<String> {
        let is_news = self.is_met && !self.is_told;
        self.is_told |= is_news;
        is_news.then(|| line.to_owned())
    }
}
