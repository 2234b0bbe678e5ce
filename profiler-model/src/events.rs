//! Single samples with their times, in columns. Their sums are in the series too.

use jiff::Timestamp;

use crate::table::{LabelSetId, SeriesId, StackId};

/// The OpenTelemetry span in which a thread was working.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Span {
    pub trace_id: [u8; 16],
    pub span_id: [u8; 8],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Event {
    pub time: Timestamp,
    pub tid: u32,
    pub series: SeriesId,
    pub stack: StackId,
    pub labels: LabelSetId,
    /// In the unit of its series.
    pub weight: u64,
    pub span: Option<Span>,
}

#[derive(Clone, Debug, Default)]
pub struct Events {
    times: Vec<Timestamp>,
    tids: Vec<u32>,
    series: Vec<SeriesId>,
    stacks: Vec<StackId>,
    labels: Vec<LabelSetId>,
    weights: Vec<u64>,
    /// This column ends with the last event that has a span, since most recordings have none.
    spans: Vec<Option<Span>>,
}

impl Events {
    pub fn push(&mut self, event: Event) {
        if event.span.is_some() {
            self.spans.resize(self.times.len(), None);
            self.spans.push(event.span);
        }
        self.times.push(event.time);
        self.tids.push(event.tid);
        self.series.push(event.series);
        self.stacks.push(event.stack);
        self.labels.push(event.labels);
        self.weights.push(event.weight);
    }

    pub fn is_empty(&self) -> bool {
        self.times.is_empty()
    }

    /// In the order in which they were pushed.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Event> {
        (0..self.times.len()).map(|at| Event {
            time: self.times[at],
            tid: self.tids[at],
            series: self.series[at],
            stack: self.stacks[at],
            labels: self.labels[at],
            weight: self.weights[at],
            span: self.spans.get(at).copied().flatten(),
        })
    }
}
