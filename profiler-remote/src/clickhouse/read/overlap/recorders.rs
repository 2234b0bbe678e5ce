//! What is known of each recorder whose host has others: its machine, its rank and its reach.

use std::cmp::Reverse;

use foldhash::{HashMap, HashSet};
use profiler_model::{INITIAL_PID_NAMESPACE, SampleType};

use crate::clickhouse::catalog::Catalog;
use crate::clickhouse::client::Client;
use crate::clickhouse::kinds::{BOOT, COVERAGE, SERIES, tells_of};
use crate::clickhouse::read::scope::Scope;
use crate::clickhouse::read::streams::Stream;
use crate::clickhouse::sql::set;
use crate::error::Result;

/// Keeps a query under ClickHouse's default size.
const KEYS_A_QUERY: usize = 5000;

#[derive(Clone, Copy, Default)]
pub(super) struct RecorderFacts {
    /// Where two overlap, the one with the lower number counts.
    pub(super) rank: usize,
    pub(super) is_service: bool,
    /// The boot ID; 0 if not known, as in schema 1.
    pub(super) boot: u64,
    /// The namespace's inode; 0 if not known.
    pub(super) pid_namespace: u64,
    /// Whether each of its windows covers every process of that namespace.
    pub(super) covers_all: bool,
}

impl RecorderFacts {
    /// Whether two recorders of one host name are taken to be on one machine. Clones share a name
    /// and run the same service. So without boot IDs, only a service and another recording are.
    pub(super) fn shares_machine_with(&self, other: &Self) -> bool {
        if self.boot == 0 || other.boot == 0 {
            return self.is_service != other.is_service;
        }
        self.boot == other.boot
    }

    pub(super) fn shares_pids_with(&self, other: &Self) -> bool {
        let namespaces = [self.pid_namespace, other.pid_namespace];
        namespaces[0] == namespaces[1] || namespaces.contains(&0)
    }

    /// Whether every process of the other's namespace is in this one's.
    pub(super) fn sees_all_of(&self, other: &Self) -> bool {
        self.shares_pids_with(other) || self.pid_namespace == INITIAL_PID_NAMESPACE
    }
}

/// By key, the recorders of the hosts on which two ran at once. `streams` are in order of start.
pub(super) fn describe(
    client: &Client,
    scope: &Scope,
    streams: &[Stream],
    types: &[SampleType],
) -> Result<HashMap<u64, RecorderFacts>> {
    let hosts = hosts_with_overlap(streams);
    let streams: Vec<_> = streams.iter().filter(|it| hosts.contains(it.host.as_str())).collect();
    if streams.is_empty() {
        return Ok(HashMap::default());
    }
    let mut recorders = ranked(&streams, &count_types(client, scope, types)?);
    // The best guess for a recorder that sends no coverage.
    for key in Catalog(client).recorders_of_every_process()? {
        recorders.entry(key).and_modify(|recorder| recorder.covers_all = true);
    }
    let keys: Vec<_> = recorders.keys().copied().collect();
    for keys in keys.chunks(KEYS_A_QUERY) {
        let rows = format!("kind = '{COVERAGE}' AND recorder IN {}", set(keys.iter().copied()));
        let coverages: Vec<(u64, u64, u64, u64)> = client.select(&format!(
            "SELECT recorder, max(quality_counts[indexOf(quality_keys, '{BOOT}')]), max(label_set), min(total_count)
             FROM samples WHERE {} GROUP BY recorder",
            scope.and(&rows)
        ))?;
        for (key, boot, pid_namespace, covers_all) in coverages {
            if let Some(recorder) = recorders.get_mut(&key) {
                *recorder =
                    RecorderFacts { boot, pid_namespace, covers_all: covers_all != 0, ..*recorder };
            }
        }
    }
    Ok(recorders)
}

fn hosts_with_overlap(streams: &[Stream]) -> HashSet<&str> {
    let mut reached = HashMap::default();
    let mut hosts = HashSet::default();
    for stream in streams {
        let reached = reached.entry(&stream.host).or_insert(i64::MIN);
        if stream.start < *reached {
            hosts.insert(stream.host.as_str());
        }
        *reached = stream.end.max(*reached);
    }
    hosts
}

/// By recorder, how many of `types` it has besides CPU time, which all have.
fn count_types(client: &Client, scope: &Scope, types: &[SampleType]) -> Result<HashMap<u64, u64>> {
    let others: Vec<_> = types.iter().filter(|&it| *it != SampleType::CPU).cloned().collect();
    if others.is_empty() {
        return Ok(HashMap::default());
    }
    let counts: Vec<(u64, u64)> = client.select(&format!(
        "SELECT recorder, uniqExact(if(kind = '{SERIES}', label_values[1], kind))
         FROM samples WHERE {} GROUP BY recorder",
        scope.and(&tells_of(&others))
    ))?;
    Ok(counts.into_iter().collect())
}

/// Those with the most types first, so that none hides what it lacks; then services; then the longest.
fn ranked(streams: &[&Stream], type_counts: &HashMap<u64, u64>) -> HashMap<u64, RecorderFacts> {
    let mut lengths = HashMap::<_, i64>::default();
    for stream in streams {
        let length = lengths.entry((stream.recorder, stream.is_service)).or_default();
        *length = length.saturating_add(stream.end.saturating_sub(stream.start));
    }
    let mut lengths = Vec::from_iter(lengths);
    lengths.sort_by_key(|&((key, is_service), length)| {
        Reverse((type_counts.get(&key).copied(), is_service, length, key))
    });
    let recorder = |(rank, ((key, is_service), _))| {
        (key, RecorderFacts { rank, is_service, ..RecorderFacts::default() })
    };
    lengths.into_iter().enumerate().map(recorder).collect()
}
