//! A window's samples as OTLP has them: one for each stack, label set and span, in a fixed order.
//!
//! The store may drop a window's events while it is half sent. So the place that sending has
//! reached is counted in steps that do not depend on them: each tick of CPU time is one, and so is
//! each sum of another type.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use foldhash::HashMap;
use profiler_model::{Cost, Event, LabelSetId, Profile, Sample, SampleType, Series};
use profiler_model::{SeriesId, Span, StackId};

use super::attributes::Described;
use crate::conventions::TypeNames;

/// Of one sum. It is one step, and so must fit into one request.
const MOST_LINKS: usize = 1000;

pub(super) struct Row {
    pub(super) stack: StackId,
    pub(super) labels: LabelSetId,
    pub(super) span: Option<Span>,
    pub(super) cost: Cost,
    /// Of its ticks, if it is CPU time and the store still has them all.
    pub(super) times: Vec<u64>,
    pub(super) steps: u64,
}

/// The rows of one resource and one sample type.
pub(super) struct Group<'a> {
    pub(super) series: &'a Series,
    pub(super) names: TypeNames,
    /// Any of its label sets, which all describe the same resource.
    pub(super) labels: LabelSetId,
    pub(super) rows: Vec<Row>,
}

/// `described` is by label set. The groups of one resource follow each other.
pub(super) fn groups<'a>(window: &'a Profile, described: &[Described]) -> Vec<Group<'a>> {
    let mut events = HashMap::<(SeriesId, StackId, LabelSetId), Vec<Event>>::default();
    for event in window.events.iter() {
        if event.span.is_some() || is_ticks(&window.all_series()[event.series.index()]) {
            events.entry((event.series, event.stack, event.labels)).or_default().push(event);
        }
    }
    let mut samples = BTreeMap::<_, Vec<Sample>>::new();
    for (id, series) in window.series_ids().zip(window.all_series()) {
        let mut by_set = BTreeMap::<LabelSetId, Vec<Sample>>::new();
        series.samples().for_each(|sample| by_set.entry(sample.labels).or_default().push(sample));
        for (set, own) in by_set {
            samples.entry((&described[set.index()].resource, id)).or_default().extend(own);
        }
    }
    let group = |((_, id), samples): ((_, SeriesId), Vec<Sample>)| {
        let series = &window.all_series()[id.index()];
        let events_of =
            |it: &Sample| events.get(&(id, it.stack, it.labels)).map_or(&[][..], |it| it);
        let has_times = samples.iter().all(|it| events_of(it).len() as u64 == it.cost.count);
        let rows_of = |sample: &Sample| match is_ticks(series) {
            true if has_times => tick_rows(sample, events_of(sample)),
            true => vec![Row::of(sample, None, sample.cost, sample.cost.count)],
            false => sum_rows(sample, events_of(sample)),
        };
        let rows: Vec<Row> = samples.iter().flat_map(rows_of).collect();
        Some(Group { series, names: TypeNames::of(series)?, labels: rows.first()?.labels, rows })
    };
    samples.into_iter().filter_map(group).collect()
}

/// Whether a series goes out as counts of samples.
pub(super) fn is_ticks(series: &Series) -> bool {
    *series.sample_type() == SampleType::CPU
}

fn by_span(events: &[Event]) -> impl Iterator<Item = (Option<Span>, Cost, Vec<u64>)> {
    let mut all = BTreeMap::<_, (Option<Span>, Cost, Vec<u64>)>::new();
    for event in events {
        let (span, cost, times) =
            all.entry(event.span.map(|span| (span.trace_id, span.span_id))).or_default();
        *span = event.span;
        *cost += Cost { count: 1, value: event.weight };
        times.push(event.time.max(0).unsigned_abs());
    }
    all.into_values()
}

fn tick_rows(sample: &Sample, events: &[Event]) -> Vec<Row> {
    let row = |(span, cost, mut times): (_, Cost, Vec<u64>)| {
        times.sort_unstable();
        Row { times, ..Row::of(sample, span, cost, cost.count) }
    };
    by_span(events).map(row).collect()
}

/// `events` are those that have a span. The rest of the sum has no link.
fn sum_rows(sample: &Sample, events: &[Event]) -> Vec<Row> {
    let (mut rows, mut rest) = (Vec::new(), sample.cost.value);
    let mut spans: Vec<_> = by_span(events).collect();
    spans.sort_by_key(|(_, cost, _)| Reverse(cost.value));
    for (span, cost, _) in spans.into_iter().take(MOST_LINKS) {
        let value = cost.value.min(rest);
        rest -= value;
        rows.push(Row::of(sample, span, Cost { value, ..cost }, 0));
    }
    if rest > 0 {
        rows.push(Row::of(sample, None, Cost { count: 0, value: rest }, 0));
    }
    if let Some(last) = rows.last_mut() {
        last.steps = 1;
    }
    rows
}

impl Row {
    fn of(sample: &Sample, span: Option<Span>, cost: Cost, steps: u64) -> Self {
        Self { stack: sample.stack, labels: sample.labels, span, cost, times: Vec::new(), steps }
    }
}

impl Group<'_> {
    /// Drops the rows of the first `steps` steps, and returns how many of those it had.
    pub(super) fn skip(&mut self, steps: u64) -> u64 {
        let mut left = steps;
        self.rows.retain_mut(|row| {
            if left == 0 {
                return true;
            }
            let done = left.min(row.steps);
            left -= done;
            row.steps -= done;
            // Only a row of ticks has several steps.
            let value = row.cost.value / row.cost.count.max(1) * row.steps;
            row.cost = Cost { count: row.steps, value };
            row.times.drain(..row.times.len().min(done as usize));
            row.steps > 0
        });
        steps - left
    }
}
