//! Finding the windows during which a host had more than one recorder.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use foldhash::{HashMap, HashSet};
use profiler_model::{Coverage, SampleType, label};
use profiler_store::MAX_SEAM;

use super::verdicts::{ContestedWindow, Verdict};
use crate::clickhouse::catalog::Catalog;
use crate::clickhouse::client::Client;
use crate::clickhouse::kinds::{COVERAGE, tells_of};
use crate::clickhouse::read::scope::Scope;
use crate::clickhouse::read::streams::{Stream, recorders_with};
use crate::clickhouse::sql::{any_of, label_value, text};
use crate::error::Result;

/// Keeps a query under ClickHouse's default size.
const CONDITIONS_A_QUERY: usize = 300;

/// The usual case, which needs no look at single windows: a service that ran throughout.
pub(super) fn drop_streams_within_services(
    client: &Client,
    scope: &Scope,
    streams: &mut Vec<Stream>,
) -> Result<()> {
    let others = streams.iter().filter(|stream| !stream.is_service);
    let hosts: HashSet<_> = others.map(|stream| &stream.host).collect();
    let services = streams.iter().filter(|it| it.is_service && hosts.contains(&it.host));
    let services: HashMap<_, _> = services.map(|stream| (stream.key, stream)).collect();
    let conditions: Vec<_> = services.keys().map(|key| format!("stream = {key}")).collect();
    let mut served = HashMap::<String, Vec<(i64, i64)>>::default();
    for any in conditions.chunks(CONDITIONS_A_QUERY) {
        let durations: Vec<(u64, i64)> = client.select(&format!(
            "SELECT stream, sum(duration) FROM samples FINAL PREWHERE {} AND {} GROUP BY stream",
            scope.windows(),
            any_of(any)
        ))?;
        for (key, duration) in durations {
            let Some(Stream { host, start, end, .. }) = services.get(&key) else { continue };
            if end.saturating_sub(*start).abs_diff(duration) <= MAX_SEAM as u64 {
                served.entry(host.clone()).or_default().push((*start, *end));
            }
        }
    }
    streams.retain(|stream| {
        let mut spans = served.get(&stream.host).into_iter().flatten();
        stream.is_service || !spans.any(|&(start, end)| start <= stream.start && stream.end <= end)
    });
    Ok(())
}

/// For each host that has any, in order of start.
pub(super) fn contested_windows(
    client: &Client,
    scope: &Scope,
    streams: &[Stream],
    prefer_waits: bool,
) -> Result<Vec<Vec<ContestedWindow>>> {
    let stretches = contested_stretches(streams);
    if stretches.is_empty() {
        return Ok(Vec::new());
    }
    let mut with_waits = HashSet::default();
    if prefer_waits {
        let waits = tells_of(&[SampleType::OFF_CPU, SampleType::SCHEDULER]);
        with_waits = recorders_with(client, scope, &waits)?;
    }
    let ranks = ranks(streams, &with_waits);
    let streams: HashMap<_, _> = streams.iter().map(|it| (it.key, it)).collect();
    let whole_host = Catalog(client).recorders_of_every_process()?;
    let mut found = BTreeMap::new();
    for any in stretches.chunks(CONDITIONS_A_QUERY) {
        let rows = scope.and(&any_of(any));
        let windows: Vec<(u64, i64, i64, i64, Vec<u32>)> = client.select(&format!(
            "SELECT stream, window_id, min(start), max(start + duration), groupUniqArray({})
                 FROM samples WHERE {rows} GROUP BY stream, window_id",
            pid()
        ))?;
        for (key, id, start, end, pids) in windows {
            let Some(stream) = streams.get(&key) else { continue };
            let sampled: BTreeSet<_> = pids.into_iter().filter(|&pid| pid != 0).collect();
            // The best guess for a host whose profilerd sends no coverage.
            let pids = (!whole_host.contains(&stream.recorder)).then(|| sampled.clone());
            let window = ContestedWindow {
                stream: key,
                id,
                start,
                end,
                is_service: stream.is_service,
                rank: ranks[&stream.recorder],
                sampled,
                coverage: Coverage { boot: 0, pid_namespace: 0, pids },
                verdict: Verdict::Without(BTreeSet::new()),
            };
            found.insert((key, id), window);
        }
        let coverages: Vec<(u64, i64, u64, u64, Vec<u64>)> = client.select(&format!(
            "SELECT stream, window_id, label_set, total_count, stack_ids FROM samples
                 WHERE kind = '{COVERAGE}' AND {rows}"
        ))?;
        for (key, id, pid_namespace, covers_all, pids) in coverages {
            if let Some(window) = found.get_mut(&(key, id)) {
                let pids = (covers_all == 0).then(|| pids.iter().map(|&pid| pid as u32).collect());
                window.coverage = Coverage { boot: 0, pid_namespace, pids };
            }
        }
    }
    let mut hosts = BTreeMap::<_, Vec<ContestedWindow>>::new();
    for window in found.into_values() {
        hosts.entry(&streams[&window.stream].host).or_default().push(window);
    }
    hosts.values_mut().for_each(|windows| windows.sort_by_key(|window| window.start));
    Ok(hosts.into_values().collect())
}

/// By recorder: services first, then those of `with_waits`, then the longest.
fn ranks(streams: &[Stream], with_waits: &HashSet<u64>) -> HashMap<u64, usize> {
    let mut lengths = HashMap::<_, i64>::default();
    for stream in streams {
        let length = lengths.entry((stream.recorder, stream.is_service)).or_default();
        *length = length.saturating_add(stream.end.saturating_sub(stream.start));
    }
    let mut recorders = Vec::from_iter(lengths);
    recorders.sort_by_key(|&((recorder, is_service), length)| {
        Reverse((is_service, with_waits.contains(&recorder), length, recorder))
    });
    recorders.into_iter().map(|((recorder, _), _)| recorder).zip(0..).collect()
}

/// A condition for each stretch of time in which a host has two streams. `streams` are in order of start.
fn contested_stretches(streams: &[Stream]) -> Vec<String> {
    let mut reached = HashMap::<&str, i64>::default();
    let mut stretches = BTreeMap::<&str, Vec<(i64, i64)>>::new();
    for stream in streams {
        let reached = reached.entry(&stream.host).or_insert(i64::MIN);
        if stream.start < *reached {
            let end = stream.end.min(*reached);
            let of_host = stretches.entry(&stream.host).or_default();
            match of_host.last_mut() {
                Some((_, last)) if stream.start <= last.saturating_add(MAX_SEAM) => {
                    *last = end.max(*last)
                }
                _ => of_host.push((stream.start, end)),
            }
        }
        *reached = stream.end.max(*reached);
    }
    let mut conditions = Vec::new();
    for (host, spans) in stretches {
        let host = text(host);
        conditions.extend(spans.iter().map(|(start, end)| {
            format!("host = {host} AND start < {end} AND start + duration > {start}")
        }));
    }
    conditions
}

/// A row's process; 0 where it has none.
pub(super) fn pid() -> String {
    format!("toUInt32OrZero({})", label_value(label::PID))
}
