//! A source's cost over time, by label, in few enough points to draw.

use std::collections::BTreeMap;
use std::ffi::OsStr;

use jiff::{SignedDuration, Timestamp};
use profiler_model::{
    Aggregation, Cost, Deploy, Profile, SampleKind, SampleType, TimeKind, Unit, label,
};
use profiler_report::By;
use profiler_report::memory::NOTABLE;
use profiler_store::{Point, Selection, Source, Store, TimeRange};
use serde::Serialize;

use crate::error::{Error, Result};
use crate::labels::{self, LabelValue};
use crate::needs::Needs;
use crate::note::Note;
use crate::query::Query;
use crate::resolve::{self, SLACK};
use crate::sum::Summed;
use crate::{level, steps, stored};

/// More colours than this cannot be told apart.
const MOST_SERIES: usize = 8;
/// Fewer windows are divided by their events, if those are no more than `MOST_SAMPLES`.
const FEWEST_WINDOWS: usize = 60;
const MOST_SAMPLES: u64 = 1_500_000;
/// With `focus` or `ignore` and without events, the stacks of each point are read.
const MOST_FILTERED_POINTS: usize = 60;

#[derive(Debug, Serialize)]
pub struct Timeline {
    pub unit: Unit,
    /// Whether costs are means, as of resident memory, and not sums.
    pub level: bool,
    /// Whether costs include time off the CPU, so that their rate counts threads and not cores.
    #[serde(skip)]
    pub has_waits: bool,
    /// For resident memory: by how much each series grew, and the out-of-memory kills.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub grew: Vec<f64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub kills: Vec<Deploy>,
    /// The label whose values are the series.
    pub by: String,
    /// The recording's ID, or the file's name; none for a time range.
    pub recording: Option<String>,
    /// For a file, whose clock tells no time of day: the time from which its offsets count.
    pub origin: Option<Timestamp>,
    #[serde(flatten)]
    pub range: TimeRange,
    /// Whether the source reaches the present, and so still grows.
    pub live: bool,
    /// Whether a range within it selects single samples, and not whole windows.
    pub exact: bool,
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

impl Timeline {
    /// Shares the costs of `windows` among points that have these spans.
    fn new(key: &str, range: TimeRange, spans: Vec<TimeRange>, windows: &[Point]) -> Self {
        let mut series = labels::values_in(windows);
        let left_out = series.len().saturating_sub(MOST_SERIES);
        series.truncate(MOST_SERIES);
        let blank = |span| TimelinePoint { span, costs: vec![0.0; series.len()], other: 0.0 };
        let mut points: Vec<_> = spans.into_iter().map(blank).collect();
        for window in windows {
            for (value, cost) in &window.totals {
                let at = series.iter().position(|one| one.name == *value);
                spread(&mut points, window.span, at, cost.value as f64);
            }
        }
        Self {
            unit: Unit::Nanoseconds,
            level: false,
            has_waits: false,
            grew: Vec::new(),
            kills: Vec::new(),
            by: key.to_owned(),
            recording: None,
            origin: None,
            range,
            live: false,
            exact: windows.iter().all(|window| window.has_events),
            series,
            names: BTreeMap::new(),
            left_out,
            gaps: Vec::new(),
            points,
        }
    }

    /// Makes it one of a level. Those that grew most come first, then the largest.
    fn take_means(&mut self, windows: &[Point], growth: &BTreeMap<&str, f64>) {
        let grew = |it: &LabelValue| {
            let row = if it.name.is_empty() { "[none]" } else { &it.name };
            growth.get(row).copied().unwrap_or(0.0)
        };
        let mut series = labels::means_in(windows);
        let mut growing = Vec::from_iter(series.iter().map(grew).filter(|&it| it >= NOTABLE));
        growing.sort_by(|a, b| b.total_cmp(a));
        let least = growing.iter().take(MOST_SERIES / 2).next_back().copied().unwrap_or(NOTABLE);
        let rank = |it: &LabelValue| Some(grew(it)).filter(|&grew| grew >= least).unwrap_or(0.0);
        series.sort_by(|a, b| rank(b).total_cmp(&rank(a)));
        series.truncate(MOST_SERIES);
        let spans = Vec::from_iter(self.points.iter().map(|point| point.span));
        let index =
            |value: &str| series.iter().position(|it| it.name == value).unwrap_or(series.len());
        for (point, means) in
            self.points.iter_mut().zip(level::means(&spans, windows, series.len() + 1, index))
        {
            point.costs = means.unwrap_or_else(|| vec![0.0; series.len() + 1]);
            point.other = point.costs.pop().unwrap_or(0.0);
        }
        self.grew = series.iter().filter(|_| !growth.is_empty()).map(grew).collect();
        (self.series, self.level) = (series, true);
    }
}

impl Query {
    /// In about `most_points` points or fewer. It reads only totals, unless stacks are selected or
    /// the windows are so few that events must divide them.
    pub fn timeline(&self, source: &OsStr, key: &str, most_points: usize) -> Result<Timeline> {
        let asked_at = Timestamp::now();
        let Some((store, selection)) = stored::selection(self, source)? else {
            return self.timeline_of_file(source, key, most_points);
        };
        let mut windows = store.timeline(&selection, key, most_points)?;
        let spans: Vec<_> = windows.iter().map(|window| window.span).collect();
        let (recording, range, live) = match &selection.source {
            &Source::Range(range) => (None, range, asked_at.duration_since(range.end) < SLACK),
            Source::Recording(recording) => {
                let end = spans.iter().map(|span| span.end).max().unwrap_or(recording.start);
                let range = match selection.within {
                    Some(part) if part.end > asked_at => TimeRange { end, ..part },
                    part => part.unwrap_or(TimeRange { start: recording.start, end }),
                };
                (Some(recording.id.clone()), range, recording.running && selection.within.is_none())
            }
        };
        let costs = windows.iter().flat_map(|window| &window.totals);
        let samples: u64 = costs.map(|(_, cost)| cost.count).sum();
        let has_events = samples <= MOST_SAMPLES && windows.iter().all(|window| window.has_events);
        let is_coarse = windows.len() < FEWEST_WINDOWS.min(most_points / 2);
        let mut step = step_of(range, most_points);
        let mut timed = None;
        if has_events && !selection.is_of_memory() && (is_coarse || self.selects_stacks()) {
            let needs = Needs { labels: Some(vec![key.to_owned()]), ..Needs::events() };
            let profile = match self.sum(source, &needs) {
                Err(error) if error.is_empty_selection() => Profile::default(),
                summed => summed?.profile,
            };
            // The events of a window may be those of its CPU time alone.
            timed = (!profile.events.is_empty() || profile.total().count == 0).then_some(profile);
        }
        let spans = if let Some(profile) = timed {
            let length = steps::round_step(step, profile.sampling_interval());
            let spans = steps::cut(&spans, 0, length);
            windows = steps::sum(&profile, &spans, key);
            spans
        } else if self.selects_stacks() {
            step = step_of(range, most_points.min(MOST_FILTERED_POINTS));
            let spans = divide(&spans, step);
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
            spans
        } else {
            divide(&spans, step)
        };

        let mut timeline =
            Timeline { recording, live, ..Timeline::new(key, range, spans, &windows) };
        timeline.has_waits = selection.types.contains(&SampleType::OFF_CPU);
        let sample_type = selection.first_type();
        timeline.unit = sample_type.unit_word().to_owned().into();
        if sample_type.aggregation == Aggregation::Level {
            let readings = match self.is_of_resident() && !self.selects_stacks() {
                true => Some(self.readings(source, &By::Label(key.to_owned()))?.report),
                false => None,
            };
            timeline
                .take_means(&windows, &readings.as_ref().map(|it| it.growth()).unwrap_or_default());
            timeline.kills = readings.map_or_else(|| self.kills(source), |it| Ok(it.kills))?;
        }
        timeline.gaps = gaps(&timeline.points, range, step, live);
        let pids = timeline.series.iter().filter(|_| key == label::PID);
        timeline.names = pids
            .filter_map(|pid| {
                Some((pid.name.clone(), process_name(&store, &selection, &pid.name)?))
            })
            .collect();
        Ok(timeline)
    }

    /// As [`Self::timeline`], for a reader who sees no other report: a label or a pattern that
    /// matches nothing is an error, and the notes say how fine the answer can be.
    pub fn timeline_with_notes(
        &self,
        source: &OsStr,
        key: &str,
        most_points: usize,
    ) -> Result<(Timeline, Vec<Note>)> {
        let kind = self.kind.or((key == label::WAIT).then_some(SampleKind::Time(TimeKind::OffCpu)));
        let query = Self { kind, ..self.clone() };
        let timeline = query.timeline(source, key, most_points)?;
        let is_nameless = timeline.series.iter().all(|series| series.name.is_empty());
        let mut notes = Vec::new();
        if is_nameless || timeline.unit == Unit::Bytes && !timeline.level {
            // Reading it says why it is empty, if it is, and what its allocations explain.
            let summed = query.sum(source, &Needs::rows(&By::Function))?;
            if is_nameless && key != label::COMM && summed.profile.total().value > 0 {
                return Err(Error::NoTimelineLabel { name: summed.name, key: key.to_owned() });
            }
            notes.extend(summed.notes.into_iter().filter(Note::leads));
        }
        let steps = timeline.points.iter().map(|point| point.span.length());
        let is_coarse = !timeline.exact
            && timeline.unit != Unit::Bytes
            && timeline.points.len() < most_points / 2;
        let note = steps.max().filter(|_| is_coarse).map(|resolution| {
            Note::Store(profiler_store::Note::OnlySums { span: timeline.range, resolution })
        });
        notes.extend(note);
        Ok((timeline, notes))
    }

    fn timeline_of_file(&self, source: &OsStr, key: &str, most_points: usize) -> Result<Timeline> {
        let Summed { name, profile, whole, .. } = self.sum(source, &Needs::events())?;
        let range = whole.range.filter(|_| profile.is_timed()).ok_or(Error::NoTimesInFile(name))?;
        let length = steps::round_step(step_of(range, most_points), profile.sampling_interval());
        let origin = whole.origin.unwrap_or(range.start);
        let spans = steps::cut(&[range], profiler_store::time::nanoseconds(origin), length);
        let windows = steps::sum(&profile, &spans, key);
        let sample_type = profile.series().sample_type();
        Ok(Timeline {
            unit: sample_type.unit_word().to_owned().into(),
            has_waits: TimeKind::of(sample_type).is_some_and(|kind| kind != TimeKind::Cpu),
            recording: whole.word,
            origin: Some(origin),
            ..Timeline::new(key, range, spans, &windows)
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
        let source = resolve::word(recording, Some(span)) + &selection.spelled_filters();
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
        let (span, has_events) = (TimeRange { start, end }, windows.iter().all(|it| it.has_events));
        Ok(Some(Point { span, totals: totals.into_iter().collect(), has_events }))
    }
}

fn step_of(range: TimeRange, points: usize) -> SignedDuration {
    range.end.duration_since(range.start) / i32::try_from(points.max(1)).unwrap_or(i32::MAX)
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
