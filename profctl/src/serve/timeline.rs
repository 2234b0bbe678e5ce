//! A source's cost over time, by label, in few enough points to draw.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use profiler_model::{Unit, label};
use profiler_store::{Source, TimeRange};
use serde::Serialize;
use serde_json::json;

use super::failure::{Failure, Result};
use super::labels::dearest_first;
use super::params::Params;
use super::routes::Reply;
use super::viewer::Viewer;
use crate::source;

/// More colours than this cannot be told apart.
const MOST_SERIES: usize = 8;
/// How late a recorder may be with a window, and how long ago a range may end to be live.
const SLACK: SignedDuration = SignedDuration::from_secs(2);

#[derive(Debug, PartialEq, Serialize)]
struct Point {
    #[serde(flatten)]
    span: TimeRange,
    /// By series.
    costs: Vec<f64>,
    /// Of all other values.
    other: f64,
}

pub(super) fn answer(viewer: &Viewer, params: &Params) -> Result<Reply> {
    let key = params.text("by")?.unwrap_or(label::COMM);
    let most = params.count("points", 600, 5000)?;
    let asked_at = Timestamp::now();
    let Some((store, selection)) =
        source::selection(viewer.source(params)?, &viewer.flags(params)?)?
    else {
        let failure = Failure::bad("a file has no timeline; give a recording or a time range");
        return Err(Failure { code: Some("no-timeline"), ..failure });
    };
    let windows = store.timeline(&selection, key, most)?;
    let spans: Vec<_> = windows.iter().map(|window| window.span).collect();
    let (recording, range, live) = match &selection.source {
        Source::Range(range) => (None, *range, asked_at.duration_since(range.end) < SLACK),
        Source::Recording(recording) => {
            let end = spans.iter().map(|span| span.end).max().unwrap_or(recording.start);
            let range = selection.within.unwrap_or(TimeRange { start: recording.start, end });
            (Some(&recording.id), range, recording.running && selection.within.is_none())
        }
    };

    let mut totals = BTreeMap::<&str, f64>::new();
    for (value, cost) in windows.iter().flat_map(|window| &window.totals) {
        *totals.entry(value).or_default() += cost.value as f64;
    }
    let left_out = totals.len().saturating_sub(MOST_SERIES);
    let mut series = dearest_first(totals);
    series.truncate(MOST_SERIES);

    let step = range.end.duration_since(range.start) / most as i32;
    let blank = |span| Point { span, costs: vec![0.0; series.len()], other: 0.0 };
    let mut points: Vec<_> = divide(&spans, step).into_iter().map(blank).collect();
    for window in &windows {
        for (value, cost) in &window.totals {
            let at = series.iter().position(|(name, _)| name == value);
            spread(&mut points, window.span, at, cost.value as f64);
        }
    }
    let series = series.iter().map(|(name, cost)| json!({ "name": name, "cost": cost }));
    Reply::json(&json!({
        "unit": Unit::Nanoseconds.name(),
        "by": key,
        "recording": recording,
        "start": range.start,
        "end": range.end,
        "live": live,
        "series": series.collect::<Vec<_>>(),
        "left_out": left_out,
        "gaps": gaps(&points, range, step, live),
        "points": points,
    }))
}

/// Cuts the time that windows cover at their own edges, into spans of `step` or more where it can.
/// Windows come in order of start, and those of several recorders may overlap.
fn divide(windows: &[TimeRange], step: SignedDuration) -> Vec<TimeRange> {
    let mut edges: Vec<_> =
        windows.iter().flat_map(|one| [(one.start, 1), (one.end, -1)]).collect();
    edges.sort();
    let (mut spans, mut open, mut start) = (Vec::<TimeRange>::new(), 0, None);
    for (at, &(time, change)) in edges.iter().enumerate() {
        open += change;
        let from = *start.get_or_insert(time);
        let next = edges.get(at + 1).map(|&(next, _)| next.duration_since(time));
        let is_gap = open == 0 && next.is_none_or(|length| length > step);
        if time > from && (is_gap || time.duration_since(from) >= step) {
            spans.push(TimeRange { start: from, end: time });
            start = Some(time);
        }
        start = start.filter(|_| !is_gap);
    }
    spans
}

/// Shares a window's cost among the points that it overlaps.
fn spread(points: &mut [Point], window: TimeRange, series: Option<usize>, cost: f64) {
    let first = points.partition_point(|point| point.span.end <= window.start);
    for point in points[first..].iter_mut().take_while(|point| point.span.start < window.end) {
        let (start, end) = (point.span.start.max(window.start), point.span.end.min(window.end));
        let part = TimeRange { start, end }.length().div_duration_f64(window.length());
        let sum = series.map_or(&mut point.other, |at| &mut point.costs[at]);
        *sum += if part.is_finite() { (cost * part).round() } else { cost };
    }
}

fn gaps(points: &[Point], range: TimeRange, step: SignedDuration, live: bool) -> Vec<TimeRange> {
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
        let blank = |span| Point { span, costs: Vec::new(), other: 0.0 };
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
