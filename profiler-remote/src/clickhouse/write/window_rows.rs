//! A window as rows of the table `samples`.

use jiff::Timestamp;
use profiler_model::{Aggregation, Cost, Coverage, Measure, Profile, SampleType, Series, label};
use profiler_store::time::{length, nanoseconds};
use profiler_store::{Kind, Queued, Recording};

use super::stack_ids::StackIds;
use crate::clickhouse::keys::{DURATION_STACK, day_of, hash_texts, recorder_key, stream_key};
use crate::clickhouse::kinds::{BOOT, COVERAGE, EXACT, MARK, READINGS, SERIES, WINDOW, kind_of};
use crate::clickhouse::row_binary::Put;
use crate::clickhouse::{marks, window_counts};

/// The columns that [`put_window`] fills.
pub(super) const COLUMNS: &str = "day, time, stream, window_id, host, recorder, is_service, start, \
    duration, period, kind, label_set, label_keys, label_values, stack_ids, counts, nanoseconds, \
    total_count, total_nanoseconds, quality_keys, quality_counts";

/// The columns in which the rows of one window differ.
#[derive(Default)]
struct Row<'a> {
    kind: &'a str,
    period: Option<u64>,
    label_set: u64,
    labels: Vec<(&'a str, &'a str)>,
    /// Each with the ID of its stack.
    costs: Vec<(u64, Cost)>,
    total: Cost,
    counts: Vec<(String, u64)>,
}

/// The day of a window's rows.
pub(super) fn day(window: &Profile) -> u16 {
    day_of(middle(window))
}

fn start(window: &Profile) -> i64 {
    nanoseconds(window.meta.start.unwrap_or(Timestamp::UNIX_EPOCH))
}

fn middle(window: &Profile) -> i64 {
    start(window).saturating_add(length(window.meta.duration) / 2)
}

/// One row for the window itself, one for its coverage and for each deploy, and the rows of each series.
pub(super) fn put_window(
    out: &mut Vec<u8>,
    recording: &Recording,
    queued: &Queued,
    ids: &StackIds,
) {
    let (window, recorder) = (&queued.profile, recorder_key(recording));
    let duration = length(window.meta.duration);
    let is_service = u8::from(recording.kind == Kind::Service);
    let mut shared = Vec::new();
    (day(window), middle(window), stream_key(recorder, &queued.run), queued.id).put(&mut shared);
    (recording.host.as_str(), recorder, is_service, start(window), duration).put(&mut shared);
    let mut put = |row: Row| {
        out.extend(&shared);
        row.put(out);
    };

    let mut labels = recording.labels.clone();
    labels.insert(label::HOST.to_owned(), recording.host.clone());
    labels.extend(queued.run.clone());
    let labels = labels.iter().map(|(key, value)| (key.as_str(), value.as_str())).collect();
    let costs = vec![(DURATION_STACK, Cost { count: 1, value: duration as u64 })];
    put(Row {
        period: window.series_of(&SampleType::CPU).and_then(|cpu| cpu.measure.period),
        counts: window_counts::flatten(window),
        ..Row::new(WINDOW, labels, costs)
    });
    if let Some(coverage) = &window.coverage {
        put(coverage_row(coverage));
    }
    for labels in window.deploys.iter().map(marks::labels_of) {
        let labels = labels.iter().map(|(key, value)| (key.as_str(), value.as_str()));
        put(Row::new(MARK, labels.collect(), Vec::new()));
    }
    for series in window.all_series() {
        put_series(series, ids, &mut put);
    }
}

fn coverage_row(coverage: &Coverage) -> Row<'static> {
    let pids = coverage.pids.iter().flatten();
    Row {
        kind: COVERAGE,
        label_set: coverage.pid_namespace,
        costs: pids.map(|&pid| (pid.into(), Cost::default())).collect(),
        total: Cost { count: coverage.pids.is_none().into(), value: 0 },
        counts: vec![(BOOT.to_owned(), coverage.boot)],
        ..Row::default()
    }
}

/// One row that describes the series, and one for each of its label sets.
fn put_series(series: &Series, ids: &StackIds, mut put: impl FnMut(Row)) {
    let Measure { sample_type, period, exact, readings, .. } = series.measure.clone();
    let kind = kind_of(&sample_type);
    let mut counts = Vec::new();
    if sample_type.aggregation == Aggregation::Level {
        counts.push((READINGS.to_owned(), readings));
    }
    if sample_type != SampleType::CPU {
        let mut counts = counts.clone();
        if exact {
            counts.push((EXACT.to_owned(), 1));
        }
        put(Row { period, counts, ..Row::new(SERIES, vec![("kind", &kind)], Vec::new()) });
    }
    let mut samples: Vec<_> = series.samples().collect();
    samples.sort_unstable_by_key(|sample| sample.labels.index());
    for samples in samples.chunk_by(|first, second| first.labels == second.labels) {
        let labels = ids.window.labels(samples[0].labels).collect();
        let costs = samples.iter().map(|&sample| (ids.stack(sample), sample.cost)).collect();
        put(Row { period, counts: counts.clone(), ..Row::new(&kind, labels, costs) });
    }
}

impl<'a> Row<'a> {
    fn new(kind: &'a str, mut labels: Vec<(&'a str, &'a str)>, costs: Vec<(u64, Cost)>) -> Self {
        labels.sort_unstable();
        let label_set = hash_texts(0, labels.iter().flat_map(|&(key, value)| [key, value]));
        let total = costs.iter().map(|&(_, cost)| cost).sum();
        Self { kind, label_set, labels, costs, total, ..Self::default() }
    }

    fn put(self, out: &mut Vec<u8>) {
        let labels: (Vec<_>, Vec<_>) = self.labels.into_iter().unzip();
        let costs: (Vec<_>, Vec<_>, Vec<_>) =
            self.costs.iter().map(|&(stack, cost)| (stack, cost.count, cost.value)).collect();
        let counts: (Vec<_>, Vec<_>) = self.counts.into_iter().unzip();
        (self.period.unwrap_or(0), self.kind, self.label_set, labels).put(out);
        (costs, self.total.count, self.total.value, counts).put(out);
    }
}
