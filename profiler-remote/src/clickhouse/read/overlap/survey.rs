//! Finding the windows during which a machine had more than one recorder.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::{HashMap, HashSet};
use profiler_model::label;
use profiler_store::MAX_WINDOW_GAP;

use super::recorders::RecorderFacts;
use super::verdicts::{ContestedWindow, Process, Verdict};
use crate::clickhouse::client::Client;
use crate::clickhouse::kinds::COVERAGE;
use crate::clickhouse::read::scope::Scope;
use crate::clickhouse::read::streams::Stream;
use crate::clickhouse::sql::{any_of, label_value, text};
use crate::error::Result;

/// Keeps a query under ClickHouse's default size.
const CONDITIONS_A_QUERY: usize = 300;

/// The recorders that may overlap, by key. Streams of other recorders overlap nothing.
type Recorders = HashMap<u64, RecorderFacts>;

pub(super) struct Survey<'a> {
    pub(super) client: &'a Client,
    pub(super) scope: &'a Scope,
    pub(super) recorders: &'a Recorders,
}

impl Survey<'_> {
    /// The usual case, which needs no look at single windows: a service of every process that ran
    /// throughout another recording.
    pub(super) fn drop_streams_within_services(&self, streams: &mut Vec<Stream>) -> Result<()> {
        let others =
            described(self.recorders, streams).filter(|(_, recorder)| !recorder.is_service);
        let hosts: HashSet<_> = others.map(|(stream, _)| &stream.host).collect();
        let services = described(self.recorders, streams).filter(|(stream, recorder)| {
            recorder.is_service && recorder.covers_all && hosts.contains(&stream.host)
        });
        let services: HashMap<_, _> = services.map(|service| (service.0.key, service)).collect();
        let conditions: Vec<_> = services.keys().map(|key| format!("stream = {key}")).collect();
        let mut without_gaps = HashMap::<_, Vec<_>>::default();
        for any in conditions.chunks(CONDITIONS_A_QUERY) {
            let durations: Vec<(u64, i64)> = self.client.select(&format!(
                "SELECT stream, sum(duration) FROM samples FINAL PREWHERE {} AND {} GROUP BY stream",
                self.scope.windows(),
                any_of(any)
            ))?;
            for (key, duration) in durations {
                let Some(&(Stream { host, start, end, .. }, service)) = services.get(&key) else {
                    continue;
                };
                if end.saturating_sub(*start).abs_diff(duration) <= MAX_WINDOW_GAP as u64 {
                    without_gaps.entry(host.clone()).or_default().push((*start, *end, service));
                }
            }
        }
        streams.retain(|stream| {
            let Some(own) = self.recorders.get(&stream.recorder) else { return true };
            let stands_in = |&(start, end, service): &(i64, i64, RecorderFacts)| {
                (start <= stream.start && stream.end <= end)
                    && service.rank < own.rank
                    && service.shares_machine_with(own)
                    && service.sees_all_of(own)
            };
            own.is_service || !without_gaps.get(&stream.host).into_iter().flatten().any(stands_in)
        });
        Ok(())
    }

    /// The contested windows of each host that has any, in order of start.
    pub(super) fn contested_windows(
        &self,
        streams: &[Stream],
    ) -> Result<Vec<Vec<ContestedWindow>>> {
        let by_key: HashMap<_, _> =
            described(self.recorders, streams).map(|it| (it.0.key, it)).collect();
        let mut found = BTreeMap::new();
        for any in self.contested_stretches(streams).chunks(CONDITIONS_A_QUERY) {
            let rows = self.scope.and(&any_of(any));
            let windows: Vec<(u64, i64, i64, i64, Vec<u64>)> = self.client.select(&format!(
                "SELECT stream, window_id, min(start), max(start + duration),
                        groupUniqArray({})
                 FROM samples WHERE {rows} GROUP BY stream, window_id",
                packed_process()
            ))?;
            for (stream, id, start, end, processes) in windows {
                let Some(&(_, recorder)) = by_key.get(&stream) else { continue };
                let sampled: BTreeSet<_> =
                    processes.into_iter().map(unpack).filter(|process| process.pid != 0).collect();
                // Unless the window says what it covers, that is what it sampled.
                let covered =
                    (!recorder.covers_all).then(|| sampled.iter().map(|it| it.pid).collect());
                let verdict = Verdict::Without(BTreeSet::new());
                let window =
                    ContestedWindow { stream, id, start, end, recorder, sampled, covered, verdict };
                found.insert((stream, id), window);
            }
            let coverages: Vec<(u64, i64, u64, Vec<u64>)> = self.client.select(&format!(
                "SELECT stream, window_id, total_count, stack_ids FROM samples
                 WHERE kind = '{COVERAGE}' AND {rows}"
            ))?;
            for (stream, id, covers_all, pids) in coverages {
                if let Some(window) = found.get_mut(&(stream, id)) {
                    window.covered =
                        (covers_all == 0).then(|| pids.iter().map(|&pid| pid as u32).collect());
                }
            }
        }
        let mut hosts = BTreeMap::<_, Vec<_>>::new();
        for window in found.into_values() {
            let (stream, _) = by_key[&window.stream];
            hosts.entry(&stream.host).or_default().push(window);
        }
        hosts.values_mut().for_each(|windows| windows.sort_by_key(|window| window.start));
        Ok(hosts.into_values().collect())
    }

    /// A condition for each stretch of time in which a machine has two streams.
    fn contested_stretches(&self, streams: &[Stream]) -> Vec<String> {
        let mut stretches = BTreeMap::<&str, Vec<(i64, i64)>>::new();
        for_each_overlap(self.recorders, streams, |stream, own, other, end| {
            if !own.shares_machine_with(other) {
                return;
            }
            let of_host = stretches.entry(&stream.host).or_default();
            match of_host.last_mut() {
                Some((_, last)) if stream.start <= last.saturating_add(MAX_WINDOW_GAP) => {
                    *last = end.max(*last);
                }
                _ => of_host.push((stream.start, end)),
            }
        });
        let mut conditions = Vec::new();
        for (host, spans) in stretches {
            let host = text(host);
            conditions.extend(spans.iter().map(|(start, end)| {
                format!("host = {host} AND start < {end} AND start + duration > {start}")
            }));
        }
        conditions
    }
}

/// How many hosts have recorders at once that may be on one machine, and are added up.
pub(super) fn count_ambiguous_hosts(recorders: &Recorders, streams: &[Stream]) -> usize {
    let mut hosts = HashSet::default();
    for_each_overlap(recorders, streams, |stream, own, other, end| {
        let is_unknown = own.boot == 0 || other.boot == 0;
        let is_long = end.saturating_sub(stream.start) > MAX_WINDOW_GAP;
        if is_unknown && is_long && !own.shares_machine_with(other) {
            hosts.insert(stream.host.as_str());
        }
    });
    hosts.len()
}

/// Visits each stream that starts while another of its host runs, with the recorders of both and
/// the end of the time that they share. `streams` are in order of start.
fn for_each_overlap<'a>(
    recorders: &Recorders,
    streams: &'a [Stream],
    mut visit: impl FnMut(&'a Stream, &RecorderFacts, &RecorderFacts, i64),
) {
    let mut running = HashMap::<&str, Vec<(i64, RecorderFacts)>>::default();
    for (stream, own) in described(recorders, streams) {
        let running = running.entry(&stream.host).or_default();
        running.retain(|&(end, _)| end > stream.start);
        for (end, other) in running.iter() {
            visit(stream, &own, other, stream.end.min(*end));
        }
        running.push((stream.end, own));
    }
}

fn described<'a>(
    recorders: &Recorders,
    streams: &'a [Stream],
) -> impl Iterator<Item = (&'a Stream, RecorderFacts)> {
    streams.iter().filter_map(|stream| Some((stream, *recorders.get(&stream.recorder)?)))
}

/// A row's process as one number, which `unpack` reads.
fn packed_process() -> String {
    let hash_at = |key, bit: u32| {
        format!("toUInt64(toUInt16(cityHash64({}))) * {}", label_value(key), 1_u64 << bit)
    };
    format!("toUInt64({} + {} + {})", pid(), hash_at(label::COMM, 32), hash_at(label::CGROUP, 48))
}

fn unpack(packed: u64) -> Process {
    Process { pid: packed as u32, comm: (packed >> 32) as u16, cgroup: (packed >> 48) as u16 }
}

/// A row's process; 0 where it has none.
pub(super) fn pid() -> String {
    format!("toUInt32OrZero({})", label_value(label::PID))
}
