//! A source's cost over time, by label, in few enough points to draw.

use std::collections::BTreeMap;
use std::ffi::OsStr;

use jiff::{SignedDuration, Timestamp};
use profiler_model::{Cost, Unit, label};
use profiler_store::{Point, Selection, Source, Store, TimeRange};
use serde::Serialize;

use crate::error::{Error, Result};
use crate::labels::{self, LabelValue};
use crate::needs::Needs;
use crate::query::Query;
use crate::resolve::{self, SLACK};
use crate::stored;

/// More colours than this cannot be told apart.
const MOST_SERIES: usize = 8;
/// With `focus` or `ignore`, the stacks of each point are read.
const MOST_FILTERED_POINTS: usize = 60;

#[derive(Debug, Serialize)]
pub struct Timeline {
    pub unit: Unit,
    /// The label whose values are the series.
    pub by: String,
    /// The recording's ID; none for a time range.
    pub recording: Option<String>,
    #[serde(flatten)]
    pub range: TimeRange,
    /// Whether the source reaches the present, and so still grows.
    pub live: bool,
    /// The label's most expensive values.
    pub series: Vec<LabelValue>,
    /// By `pid`: the name of each series' process.
    pub names: BTreeMap<String, String>,
    /// How many other values the label has.
    pub left_out: usize,
    /// Where nothing was recorded.
    pub gaps: Vec<TimeRange>,
    pub points: Vec<TimelinePoint>,
}

#[derive(Debug, PartialEq, Serialize)]
pub struct TimelinePoint {
    #[serde(flatten)]
    pub span: TimeRange,
    /// The cost of each of the timeline's series.
    pub costs: Vec<f64>,
    /// The cost of all other values together.
    pub other: f64,
}

impl Query {
    /// In about `most_points` points or fewer. Unless stacks are selected, it reads only totals.
    pub fn timeline(&self, source: &OsStr, key: &str, most_points: usize) -> Result<Timeline> {
        let asked_at = Timestamp::now();
        let (store, selection) = stored::selection(self, source)?.ok_or(Error::NoTimeline)?;
        let most_points =
            if self.selects_stacks() { most_points.min(MOST_FILTERED_POINTS) } else { most_points };
        let mut windows = store.timeline(&selection, key, most_points)?;
        let spans: Vec<_> = windows.iter().map(|window| window.span).collect();
        let (recording, range, live) = match &selection.source {
            &Source::Range(range) => (None, range, asked_at.duration_since(range.end) < SLACK),
            Source::Recording(recording) => {
                let end = spans.iter().map(|span| span.end).max().unwrap_or(recording.start);
                let range = selection.within.unwrap_or(TimeRange { start: recording.start, end });
                (Some(recording.id.clone()), range, recording.running && selection.within.is_none())
            }
        };

        let steps = i32::try_from(most_points.max(1)).unwrap_or(i32::MAX);
        let step = range.end.duration_since(range.start) / steps;
        let spans = divide(&spans, step);
        if self.selects_stacks() {
            // A range that is shorter than its windows holds the middle of none.
            let is_snapped = !windows.iter().any(|window| holds_middle(range, window));
            windows.clear();
            for span in
                spans.iter().filter(|it| is_snapped || it.start < range.end && it.end > range.start)
            {
                let own =
                    TimeRange { start: span.start.max(range.start), end: span.end.min(range.end) };
                let span = if is_snapped { *span } else { own };
                windows.extend(self.filtered_point(&store, &selection, span, key)?);
            }
        }

        let mut series = labels::values_in(&windows);
        let left_out = series.len().saturating_sub(MOST_SERIES);
        series.truncate(MOST_SERIES);
        let pids = series.iter().filter(|_| key == label::PID);
        let names = pids
            .filter_map(|pid| {
                Some((pid.name.clone(), process_name(&store, &selection, &pid.name)?))
            })
            .collect();

        let blank = |span| TimelinePoint { span, costs: vec![0.0; series.len()], other: 0.0 };
        let mut points: Vec<_> = spans.into_iter().map(blank).collect();
        for window in &windows {
            for (value, cost) in &window.totals {
                let at = series.iter().position(|one| one.name == *value);
                spread(&mut points, window.span, at, cost.value as f64);
            }
        }
        Ok(Timeline {
            unit: Unit::Nanoseconds,
            by: key.to_owned(),
            recording,
            range,
            live,
            series,
            names,
            left_out,
            gaps: gaps(&points, range, step, live),
            points,
        })
    }

    /// The totals of the stacks that pass the filters, in the windows whose middle is in `span`.
    fn filtered_point(
        &self,
        store: &Store,
        selection: &Selection,
        span: TimeRange,
        key: &str,
    ) -> Result<Option<Point>> {
        let windows =
            match store.timeline(&resolve::part(selection, span), key, 1).map_err(Error::from) {
                Err(error) if error.is_empty_selection() => return Ok(None),
                windows => windows?,
            };
        let own = || windows.iter().filter(|window| holds_middle(span, window)).map(|it| it.span);
        let Some((start, end)) = own().map(|it| it.start).min().zip(own().map(|it| it.end).max())
        else {
            return Ok(None);
        };
        let recording = match &selection.source {
            Source::Recording(recording) => Some(recording.id.as_str()),
            Source::Range(_) => None,
        };
        let labels: String =
            selection.filters.iter().map(|(key, value)| format!("@{key}={value}")).collect();
        let source = resolve::word(recording, Some(span)) + &labels;
        let needs =
            Needs { labels: Some(vec![key.to_owned()]), every_frame: true, ..Needs::default() };
        let mut totals = BTreeMap::<String, Cost>::new();
        match self.sum(source.as_ref(), &needs) {
            Ok(summed) => {
                for sample in summed.profile.samples() {
                    let value = summed.profile.label(sample.labels, key).unwrap_or_default();
                    *totals.entry(value.to_owned()).or_default() += sample.cost;
                }
            }
            Err(error) if error.is_empty_selection() => {}
            Err(error) => return Err(error),
        }
        Ok(Some(Point { span: TimeRange { start, end }, totals: totals.into_iter().collect() }))
    }
}

/// By this rule the store gives each window to one of several neighbouring ranges.
fn holds_middle(range: TimeRange, window: &Point) -> bool {
    let TimeRange { start, end } = window.span;
    (range.start..range.end).contains(&(start + end.duration_since(start) / 2))
}

fn process_name(store: &Store, selection: &Selection, pid: &str) -> Option<String> {
    let mut own = selection.clone();
    own.filters.push((label::PID.to_owned(), pid.to_owned()));
    let names = labels::values_in(&store.timeline(&own, label::COMM, 1).ok()?);
    Some(names.into_iter().next()?.name)
}

/// Cuts the time that windows cover at their own edges, into spans of `step` or more where it can.
/// Windows come in order of start, and those of several recorders may overlap.
fn divide(windows: &[TimeRange], step: SignedDuration) -> Vec<TimeRange> {
    let mut edges: Vec<_> =
        windows.iter().flat_map(|one| [(one.start, 1), (one.end, -1)]).collect();
    edges.sort();
    let mut spans = Vec::new();
    let mut open = 0;
    let mut start = None;
    for (at, &(time, change)) in edges.iter().enumerate() {
        open += change;
        let from = *start.get_or_insert(time);
        let next = edges.get(at + 1).map(|&(next, _)| next.duration_since(time));
        let is_gap = open == 0 && next.is_none_or(|length| length > step);
        if time > from && (is_gap || time.duration_since(from) >= step) {
            spans.push(TimeRange { start: from, end: time });
            start = Some(time);
        }
        if is_gap {
            start = None;
        }
    }
    spans
}

/// Shares a window's cost among the points that it overlaps.
fn spread(points: &mut [TimelinePoint], window: TimeRange, series: Option<usize>, cost: f64) {
    let first = points.partition_point(|point| point.span.end <= window.start);
    for point in points[first..].iter_mut().take_while(|point| point.span.start < window.end) {
        let (start, end) = (point.span.start.max(window.start), point.span.end.min(window.end));
        let part = TimeRange { start, end }.length().div_duration_f64(window.length());
        let sum = series.map_or(&mut point.other, |at| &mut point.costs[at]);
        *sum += if part.is_finite() { (cost * part).round() } else { cost };
    }
}

fn gaps(
    points: &[TimelinePoint],
    range: TimeRange,
    step: SignedDuration,
    live: bool,
) -> Vec<TimeRange> {
    let starts = [range.start].into_iter().chain(points.iter().map(|point| point.span.end));
    let ends = points.iter().map(|point| point.span.start).chain([range.end]);
    // The window that a recorder is still filling is no gap.
    let filling =
        points.last().filter(|_| live).map(|last| last.span.length() + SLACK.unsigned_abs());
    let is_gap = |gap: &TimeRange| {
        let is_filling = gap.end == range.end && filling.is_some_and(|most| gap.length() <= most);
        gap.end.duration_since(gap.start) > step && !is_filling
    };
    starts.zip(ends).map(|(start, end)| TimeRange { start, end }).filter(is_gap).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn span(start: i64, end: i64) -> TimeRange {
        let [start, end] = [start, end].map(|second| Timestamp::from_second(second).unwrap());
        TimeRange { start, end }
    }

    #[test]
    fn overlapping_windows_add_up_and_a_pause_is_a_gap() {
        let (windows, step) =
            ([span(0, 10), span(5, 15), span(40, 50)], SignedDuration::from_secs(1));
        let blank = |span| TimelinePoint { span, costs: Vec::new(), other: 0.0 };
        let mut points: Vec<_> = divide(&windows, step).into_iter().map(blank).collect();
        windows.iter().for_each(|&window| spread(&mut points, window, None, 100.0));
        let found: Vec<_> = points.iter().map(|point| (point.span, point.other)).collect();
        let expected =
            [(span(0, 5), 50.0), (span(5, 10), 100.0), (span(10, 15), 50.0), (span(40, 50), 100.0)];
        assert_eq!(found, expected);
        assert_eq!(gaps(&points, span(0, 58), step, false), [span(15, 40), span(50, 58)]);
        assert_eq!(gaps(&points, span(0, 58), step, true), [span(15, 40)]);
    }

    #[test]
    fn short_windows_are_joined_up_to_the_step() {
        let windows: Vec<_> = (0..1000).map(|at| span(at, at + 1)).collect();
        let expected: Vec<_> = (0..10).map(|at| span(at * 100, at * 100 + 100)).collect();
        assert_eq!(divide(&windows, SignedDuration::from_secs(100)), expected);
    }
}
