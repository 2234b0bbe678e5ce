//! Single samples and waits with their times, in columns. Their sums are in the series too.

use std::ops::Range;

use crate::table::{LabelSetId, SeriesId, StackId};

/// How many events a reader holds at once: some 400 MB while they are being read.
pub const MOST_EVENTS: usize = 3_000_000;

/// The OpenTelemetry span in which a thread was working.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Span {
    pub trace_id: [u8; 16],
    pub span_id: [u8; 8],
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum EventKind {
    /// A sample, which does not say what its thread did since the one before.
    #[default]
    Sample,
    SampleAfterPause,
    /// Since its last sample, the thread has not blocked, or only for a small part of the time.
    SampleWithoutPause,
    /// One wait, which begins at the event's time and lasts for its weight.
    Wait,
    /// The same for a wait that began before its range, or this many milliseconds before its window.
    RestOfWait(u32),
    /// The sum of about this many waits of under a millisecond, around the event's time.
    ShortWaits(u32),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Event {
    /// In nanoseconds since 1970. perf counts from its machine's boot.
    pub time: i64,
    pub tid: u32,
    pub kind: EventKind,
    pub series: SeriesId,
    pub stack: StackId,
    pub labels: LabelSetId,
    /// In the unit of its series.
    pub weight: u64,
    pub span: Option<Span>,
}

#[derive(Clone, Debug, Default)]
pub struct Events {
    times: Vec<i64>,
    tids: Vec<u32>,
    kinds: Vec<EventKind>,
    series: Vec<SeriesId>,
    stacks: Vec<StackId>,
    labels: Vec<LabelSetId>,
    weights: Vec<u64>,
    /// This column ends with the last event that has a span, since most recordings have none.
    spans: Vec<Option<Span>>,
}

/// How often threads waited in one place, and for how long at most, in nanoseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct WaitCount {
    /// A wait counts where it begins.
    pub count: u64,
    /// 0 if each took under a millisecond, and none was timed by itself.
    pub longest: u64,
}

impl WaitCount {
    pub fn merge(&mut self, other: Self) {
        self.count = self.count.saturating_add(other.count);
        self.longest = self.longest.max(other.longest);
    }
}

impl EventKind {
    pub fn is_wait(self) -> bool {
        matches!(self, Self::Wait | Self::RestOfWait(_) | Self::ShortWaits(_))
    }

    /// Whether its weight is the length of one stretch of time. Other events lie at an instant.
    pub fn lasts(self) -> bool {
        matches!(self, Self::Wait | Self::RestOfWait(_))
    }

    /// What an event of this kind and weight adds to the count of its waits.
    pub fn wait_count(self, weight: u64) -> WaitCount {
        let (count, longest) = match self {
            Self::Wait => (1, weight),
            Self::RestOfWait(before) => (0, weight.saturating_add(1_000_000 * u64::from(before))),
            Self::ShortWaits(count) => (count.into(), 0),
            _ => (0, 0),
        };
        WaitCount { count, longest }
    }

    /// The kind, time and weight of the part of an event that lies in `range`.
    pub fn clip(self, time: i64, weight: u64, range: &Range<i64>) -> Option<(Self, i64, u64)> {
        if !self.lasts() {
            return range.contains(&time).then_some((self, time, weight));
        }
        let start = time.max(range.start);
        let end = time.saturating_add_unsigned(weight).min(range.end);
        let kind = if start > time { Self::RestOfWait(0) } else { self };
        (start < end).then(|| (kind, start, end.abs_diff(start)))
    }
}

impl Event {
    pub fn end(&self) -> i64 {
        self.time.saturating_add_unsigned(if self.kind.lasts() { self.weight } else { 0 })
    }

    /// The part of it that lies in `range`.
    pub fn within(self, range: &Range<i64>) -> Option<Self> {
        let (kind, time, weight) = self.kind.clip(self.time, self.weight, range)?;
        Some(Self { kind, time, weight, ..self })
    }
}

impl Events {
    /// Its series must have a sample with its stack and labels: see [`crate::Profile::add_event`].
    pub fn push(&mut self, event: Event) {
        if event.span.is_some() {
            self.spans.resize(self.times.len(), None);
            self.spans.push(event.span);
        }
        self.times.push(event.time);
        self.tids.push(event.tid);
        self.kinds.push(event.kind);
        self.series.push(event.series);
        self.stacks.push(event.stack);
        self.labels.push(event.labels);
        self.weights.push(event.weight);
    }

    pub fn len(&self) -> usize {
        self.times.len()
    }

    pub fn is_empty(&self) -> bool {
        self.times.is_empty()
    }

    #[inline]
    pub fn get(&self, at: usize) -> Event {
        Event {
            time: self.times[at],
            tid: self.tids[at],
            kind: self.kinds[at],
            series: self.series[at],
            stack: self.stacks[at],
            labels: self.labels[at],
            weight: self.weights[at],
            span: self.spans.get(at).copied().flatten(),
        }
    }

    pub(crate) fn times(&self) -> &[i64] {
        &self.times
    }

    /// In the order in which they were pushed.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Event> + Clone {
        (0..self.times.len()).map(|at| self.get(at))
    }

    /// From the first event to just after the last.
    pub fn extent(&self) -> Option<Range<i64>> {
        let ends = self.iter().map(|event| event.end().max(event.time.saturating_add(1)));
        Some(*self.times.iter().min()?..ends.max()?)
    }
}
