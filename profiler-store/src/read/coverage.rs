//! Snapping a range to the stored windows, and saying what they do not cover.

use crate::time::{duration, nanoseconds, span};
use crate::window::{MAX_WINDOW_GAP, WindowRow};
use crate::{Note, TimeRange};

/// From the first start to the last end.
pub(super) fn extent<'a>(windows: impl Iterator<Item = &'a WindowRow>) -> Option<(i64, i64)> {
    windows.map(|window| (window.start, window.end)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
}

/// Of the windows that touch `range`, those that have events, and those whose middle is in it, so
/// that neighbouring ranges share no sample. A range too short to hold any middle keeps all.
pub(super) fn snap(touching: &[WindowRow], range: &TimeRange) -> Vec<WindowRow> {
    let range = nanoseconds(range.start)..nanoseconds(range.end);
    let counts = |window: &&WindowRow| window.has_events || range.contains(&window.middle());
    let inside: Vec<_> = touching.iter().filter(counts).copied().collect();
    if inside.is_empty() { touching.to_vec() } else { inside }
}

/// That `windows` have only sums, if there are any.
pub(super) fn note_on_sums<'a>(
    windows: impl Iterator<Item = &'a WindowRow> + Clone,
) -> Option<Note> {
    let (start, end) = extent(windows.clone())?;
    let resolution = duration(windows.map(|window| window.duration).max()?);
    Some(Note::OnlySums { span: span(start, end), resolution })
}

/// Where some spans of time fall short of `range`, or exceed it. They are in order of start, and a
/// recorder may still be filling a window of `usual_window` after the last.
pub fn coverage_notes(spans: &[(i64, i64)], usual_window: i64, range: &TimeRange) -> Vec<Note> {
    let as_window =
        |&(start, end)| WindowRow { start, end, duration: usual_window, ..WindowRow::default() };
    let windows: Vec<_> = spans.iter().map(as_window).collect();
    notes(&windows, &windows, range)
}

/// `touching` is in order of start, and `chosen` is what [`snap`] made of it.
pub(super) fn notes(touching: &[WindowRow], chosen: &[WindowRow], range: &TimeRange) -> Vec<Note> {
    let (start, end) = (nanoseconds(range.start), nanoseconds(range.end));
    let mut notes = Vec::new();
    let cut: Vec<_> = chosen.iter().map(|window| window.cut_to([start, end])).collect();
    let is_at_edge = |window: &&WindowRow| window.start < start || window.end > end;
    let coarse = touching.iter().filter(|window| !window.has_events).filter(is_at_edge);
    let resolution = coarse.map(|window| window.duration).max();
    let slack =
        resolution.map_or(MAX_WINDOW_GAP, |_| MAX_WINDOW_GAP.min(end.saturating_sub(start) / 20));
    if let Some((first, last)) = extent(cut.iter())
        && first.abs_diff(start).max(last.abs_diff(end)) > slack as u64
    {
        notes.push(Note::Snapped { span: span(first, last), resolution: resolution.map(duration) });
    }
    let mut gaps = Vec::new();
    let mut covered = start;
    for window in touching {
        if window.start.saturating_sub(covered) > MAX_WINDOW_GAP {
            gaps.push(span(covered, window.start));
        }
        covered = covered.max(window.end);
    }
    // The window that a recorder is still filling is no gap.
    let last_length = touching.last().filter(|last| last.tier == 0).map_or(0, |last| last.duration);
    if end.saturating_sub(covered) > last_length.saturating_add(2 * MAX_WINDOW_GAP) {
        gaps.push(span(covered, end));
    }
    if !gaps.is_empty() {
        notes.push(Note::Gaps(gaps));
    }
    notes
}
