//! Sending a host's windows and recordings to the shared store.

use std::time::{Duration, Instant};

use jiff::Timestamp;
use profiler_model::{Coverage, Profile, Sample, label};

use super::catalog::Entry;
use super::dictionary::{Keys, Known};
use super::rows::Put;
use super::{COVERAGE, Client, DURATION, Result, WINDOW};
use super::{day_of, hash_texts, kind_of, quality, recorder_key, stream_key};
use crate::time::{length, nanoseconds};
use crate::{Address, Heartbeat, Kind, LastAnswer, Queued, Recording};

const PATIENCE: Duration = Duration::from_secs(60);
/// How often a service says how it is. With each window, that would double the fleet's inserts.
const SERVICE_NEWS: Duration = Duration::from_secs(300);

const COLUMNS: &str = "day, time, stream, window_id, host, recorder, is_service, start, duration, \
    period, kind, label_set, label_keys, label_values, stack_ids, counts, nanoseconds, total_count, \
    total_nanoseconds, quality_keys, quality_counts";

/// After an error, a call can be repeated: what arrives twice counts once.
pub struct Uplink {
    client: Client,
    /// None until the schema has been checked, and after any error.
    known: Option<Known>,
    /// The service that was last described, and when.
    described: Option<(String, Instant)>,
}

impl Uplink {
    /// Reads the files that the address names, and makes no request.
    pub fn new(address: Address) -> Result<Self> {
        Ok(Self { client: Client::new(address, PATIENCE)?, known: None, described: None })
    }

    pub fn last_answer(&self) -> LastAnswer {
        self.client.server.last_answer()
    }

    /// Sends windows of a recording, and its present state.
    pub fn send(
        &mut self,
        recording: &Recording,
        heartbeat: Option<&Heartbeat>,
        windows: &[Queued],
    ) -> Result<()> {
        let mut known = match self.known.take() {
            Some(known) => known,
            None => self.client.require_schema().map(|()| Known::new(0))?,
        };
        let day = |window: &Queued| day_of(times(&window.profile).1);
        for windows in windows.chunk_by(|first, second| day(first) == day(second)) {
            let keys: Vec<_> = windows.iter().map(|window| Keys::new(&window.profile)).collect();
            known.complete(&self.client, day(&windows[0]), &keys)?;
            let mut rows = Vec::new();
            for (window, keys) in windows.iter().zip(&keys) {
                put_window(&mut rows, recording, window, keys);
            }
            // One block for one partition of one shard, so a reader sees all of it or none.
            self.client.insert(&format!("samples ({COLUMNS})"), &rows)?;
        }
        self.describe(recording, heartbeat)?;
        self.known = Some(known);
        Ok(())
    }

    fn describe(&mut self, recording: &Recording, heartbeat: Option<&Heartbeat>) -> Result<()> {
        let is_steady = recording.kind == Kind::Service && !recording.finished;
        let is_fresh =
            |(id, at): &(String, Instant)| *id == recording.id && at.elapsed() < SERVICE_NEWS;
        if is_steady && self.described.as_ref().is_some_and(is_fresh) {
            return Ok(());
        }
        let pause = if is_steady { SERVICE_NEWS } else { Duration::ZERO };
        Entry::new(recording, heartbeat, pause).save(&self.client)?;
        self.described = Some((recording.id.clone(), Instant::now()));
        Ok(())
    }
}

/// A window's start, middle and duration.
fn times(profile: &Profile) -> (i64, i64, i64) {
    let start = nanoseconds(profile.meta.start.unwrap_or(Timestamp::UNIX_EPOCH));
    let duration = length(profile.meta.duration);
    (start, start.saturating_add(duration / 2), duration)
}

/// One row for the window itself, one for its coverage, and one for each of its label sets.
fn put_window(rows: &mut Vec<u8>, recording: &Recording, window: &Queued, keys: &Keys) {
    let (profile, recorder) = (&window.profile, recorder_key(recording));
    let (start, time, duration) = times(profile);
    let mut shared = Vec::new();
    (day_of(time), time, stream_key(recorder, &window.run), window.id).put(&mut shared);
    let is_service = u8::from(recording.kind == Kind::Service);
    let period = profile.meta.period.unwrap_or(0);
    (recording.host.as_str(), recorder, is_service, start, duration, period).put(&mut shared);

    let mut labels = recording.labels.clone();
    labels.insert(label::HOST.to_owned(), recording.host.clone());
    labels.extend(window.run.clone());
    let labels = labels.iter().map(|(key, value)| (key.as_str(), value.as_str())).collect();
    rows.extend(&shared);
    put_samples(rows, WINDOW, labels, &[(DURATION, 1, duration as u64)]);
    let counts = quality::flatten(&profile.quality);
    let counts: (Vec<_>, Vec<_>) =
        counts.iter().map(|(path, count)| (path.as_str(), *count)).unzip();
    counts.put(rows);

    if let Some(coverage) = &profile.coverage {
        rows.extend(&shared);
        put_coverage(rows, coverage);
    }

    let mut samples: Vec<Sample> = profile.samples().collect();
    samples.sort_unstable_by_key(|sample| sample.labels.index());
    for samples in samples.chunk_by(|first, second| first.labels == second.labels) {
        let labels = samples[0].labels;
        let entries = samples.iter().map(|&it| (keys.stack(it), it.cost.count, it.cost.value));
        let kind = kind_of(|key| profile.label(labels, key).is_some());
        rows.extend(&shared);
        put_samples(rows, kind, profile.labels(labels).collect(), &entries.collect::<Vec<_>>());
        (Vec::<&str>::new(), Vec::<u64>::new()).put(rows);
    }
}

fn put_coverage(rows: &mut Vec<u8>, coverage: &Coverage) {
    let pids: Vec<u64> = coverage.pids.iter().flatten().map(|&pid| pid.into()).collect();
    // Arrays that are joined must have one length.
    let zeros = || vec![0u64; pids.len()];
    let (counts, values, covers_all) = (zeros(), zeros(), u64::from(coverage.pids.is_none()));
    let no_labels = (Vec::<&str>::new(), Vec::<&str>::new());
    (COVERAGE, coverage.pid_namespace, no_labels, pids, counts, values, covers_all, 0u64).put(rows);
    (Vec::<&str>::new(), Vec::<u64>::new()).put(rows);
}

/// Each entry is a stack, a count and nanoseconds.
fn put_samples(
    rows: &mut Vec<u8>,
    kind: &str,
    mut labels: Vec<(&str, &str)>,
    entries: &[(u64, u64, u64)],
) {
    labels.sort_unstable();
    let label_set = hash_texts(0, labels.iter().flat_map(|&(key, value)| [key, value]));
    let labels: (Vec<_>, Vec<_>) = labels.into_iter().unzip();
    let (stacks, counts, values): (Vec<_>, Vec<_>, Vec<_>) = entries.iter().copied().collect();
    let totals = [&counts, &values].map(|all| all.iter().copied().fold(0, u64::saturating_add));
    (kind, label_set, labels, stacks, counts, values, totals[0], totals[1]).put(rows);
}
