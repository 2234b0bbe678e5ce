//! Counting each process once where several recorders ran on one host at the same time.
//!
//! Recorders are ranked, services first. A window of another recording does not count while a
//! service ran. Otherwise a window loses the processes that a higher recorder covered beside it.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use foldhash::{HashMap, HashSet};
use profiler_model::{Coverage, TimeKind, label};

use super::streams::{HAS_WAITS, Stream};
use super::{Question, scope};
use crate::Note;
use crate::fleet::catalog::Catalog;
use crate::fleet::rows::{list, text};
use crate::fleet::{COVERAGE, Result, WINDOW};
use crate::time::SECOND;
use crate::window::MAX_SEAM;

/// Keeps a query under ClickHouse's default size.
const CONDITIONS_A_QUERY: usize = 300;
/// No window fits between two of a stream that are this close.
const ADJACENT: u64 = SECOND as u64 / 100;
/// The kernel's fixed inode for the PID namespace in which all others are nested.
const ROOT_NAMESPACE: u64 = 0xEFFF_FFFC;

/// A window during which its host may have had another recorder.
struct Window {
    stream: u64,
    id: i64,
    start: i64,
    end: i64,
    is_service: bool,
    /// Of its recorder; 0 is the highest.
    rank: usize,
    sampled: BTreeSet<u32>,
    /// Its namespace is 0 if that is not known.
    coverage: Coverage,
    verdict: Verdict,
}

#[derive(PartialEq)]
enum Verdict {
    /// It counts, but for these processes.
    Without(BTreeSet<u32>),
    BesideService,
    /// A higher recorder covered every process.
    Covered,
}

/// For each host that has any, such windows in order of start.
#[derive(Default)]
pub(super) struct Overlap(Vec<Vec<Window>>);

impl Question<'_> {
    /// Leaves out of the scope what another recorder stands in for.
    pub(super) fn resolve_overlap(&mut self) -> Result<Overlap> {
        self.drop_streams_within_services()?;
        let mut hosts = self.contested_windows()?;
        hosts.iter_mut().for_each(|windows| judge(windows));
        let overlap = Overlap(hosts);

        let mut hidden = overlap.processes_left_out();
        let covered = runs(overlap.windows().filter(|it| it.verdict == Verdict::Covered));
        hidden.extend(covered);
        self.note_hidden_samples(&hidden)?;
        self.scope.leave_out_rows(hidden);
        let mut left_out = HashMap::<u64, Vec<&Window>>::default();
        for window in overlap.windows().filter(|window| !window.counts()) {
            left_out.entry(window.stream).or_default().push(window);
        }
        self.streams.retain(|stream| match left_out.remove(&stream.key) {
            Some(windows) if windows.len() as u64 >= stream.windows => false,
            windows => {
                self.scope.leave_out_windows(runs(windows.into_iter().flatten()));
                true
            }
        });
        Ok(overlap)
    }

    /// Once the streams are final: a host's time counts once, however many of them ran in it.
    pub(super) fn count_shared_time_once(&mut self, overlap: &Overlap) {
        let streams: HashSet<_> = self.streams.iter().map(|stream| stream.key).collect();
        let counts = |window: &&Window| window.counts() && streams.contains(&window.stream);
        for windows in &overlap.0 {
            let neighbours = Neighbours::new(windows);
            let is_shared = |window: &&Window| {
                let mut higher = neighbours.above(windows, window).filter(counts);
                higher.any(|rival| rival.holds_middle_of(window))
            };
            let shared = runs(windows.iter().filter(counts).filter(is_shared));
            let durations = shared.iter().map(|run| format!("{run} AND kind = '{WINDOW}'"));
            self.scope.leave_out_rows(durations);
        }
    }

    /// The usual case, which needs no look at single windows: a service that ran throughout.
    fn drop_streams_within_services(&mut self) -> Result<()> {
        let others = self.streams.iter().filter(|stream| !stream.is_service);
        let hosts: HashSet<_> = others.map(|stream| &stream.host).collect();
        let services = self.streams.iter().filter(|it| it.is_service && hosts.contains(&it.host));
        let services: HashMap<_, _> = services.map(|stream| (stream.key, stream)).collect();
        let conditions: Vec<_> = services.keys().map(|key| format!("stream = {key}")).collect();
        let mut served = HashMap::<String, Vec<(i64, i64)>>::default();
        for any in conditions.chunks(CONDITIONS_A_QUERY) {
            let durations: Vec<(u64, i64)> = self.client.select(&format!(
                "SELECT stream, sum(duration) FROM samples FINAL PREWHERE {} AND {} GROUP BY stream",
                self.scope.windows(),
                scope::any_of(any)
            ))?;
            for (key, duration) in durations {
                let Some(Stream { host, start, end, .. }) = services.get(&key) else { continue };
                if end.saturating_sub(*start).abs_diff(duration) <= MAX_SEAM as u64 {
                    served.entry(host.clone()).or_default().push((*start, *end));
                }
            }
        }
        self.streams.retain(|stream| {
            let mut spans = served.get(&stream.host).into_iter().flatten();
            stream.is_service
                || !spans.any(|&(start, end)| start <= stream.start && stream.end <= end)
        });
        Ok(())
    }

    fn contested_windows(&self) -> Result<Vec<Vec<Window>>> {
        let stretches = contested_stretches(&self.streams);
        if stretches.is_empty() {
            return Ok(Vec::new());
        }
        let streams: HashMap<_, _> = self.streams.iter().map(|it| (it.key, it)).collect();
        let ranks = self.ranks()?;
        let whole_host = Catalog(self.client).recorders_of_every_process()?;
        let mut found = BTreeMap::new();
        for any in stretches.chunks(CONDITIONS_A_QUERY) {
            let rows = self.scope.and(&scope::any_of(any));
            let windows: Vec<(u64, i64, i64, i64, Vec<u32>)> = self.client.select(&format!(
                "SELECT stream, window_id, min(start), max(start + duration), groupUniqArray({})
                 FROM samples WHERE {rows} GROUP BY stream, window_id",
                pid()
            ))?;
            for (key, id, start, end, pids) in windows {
                let Some(stream) = streams.get(&key) else { continue };
                let sampled: BTreeSet<_> = pids.into_iter().filter(|&pid| pid != 0).collect();
                // The best guess for a host whose profilerd sends no coverage.
                let pids = (!whole_host.contains(&stream.recorder)).then(|| sampled.clone());
                let window = Window {
                    stream: key,
                    id,
                    start,
                    end,
                    is_service: stream.is_service,
                    rank: ranks[&stream.recorder],
                    sampled,
                    coverage: Coverage { pid_namespace: 0, pids },
                    verdict: Verdict::Without(BTreeSet::new()),
                };
                found.insert((key, id), window);
            }
            let coverages: Vec<(u64, i64, u64, u64, Vec<u64>)> = self.client.select(&format!(
                "SELECT stream, window_id, label_set, total_count, stack_ids FROM samples
                 WHERE kind = '{COVERAGE}' AND {rows}"
            ))?;
            for (key, id, pid_namespace, covers_all, pids) in coverages {
                if let Some(window) = found.get_mut(&(key, id)) {
                    let pids =
                        (covers_all == 0).then(|| pids.iter().map(|&pid| pid as u32).collect());
                    window.coverage = Coverage { pid_namespace, pids };
                }
            }
        }
        let mut hosts = BTreeMap::<_, Vec<Window>>::new();
        for window in found.into_values() {
            hosts.entry(&streams[&window.stream].host).or_default().push(window);
        }
        hosts.values_mut().for_each(|windows| windows.sort_by_key(|window| window.start));
        Ok(hosts.into_values().collect())
    }

    /// Services, then those that have waits where waits are asked for, then the longest.
    fn ranks(&self) -> Result<HashMap<u64, usize>> {
        let with_waits = match self.selection.kind {
            TimeKind::Everything => self.recorders_with(HAS_WAITS)?,
            _ => HashSet::default(),
        };
        let mut lengths = HashMap::<_, i64>::default();
        for stream in &self.streams {
            let length = lengths.entry((stream.recorder, stream.is_service)).or_default();
            *length = length.saturating_add(stream.end.saturating_sub(stream.start));
        }
        let mut recorders = Vec::from_iter(lengths);
        recorders.sort_by_key(|&((recorder, is_service), length)| {
            Reverse((is_service, with_waits.contains(&recorder), length, recorder))
        });
        Ok(recorders.into_iter().map(|((recorder, _), _)| recorder).zip(0..).collect())
    }

    fn note_hidden_samples(&mut self, hidden: &[String]) -> Result<()> {
        if hidden.is_empty() {
            return Ok(());
        }
        let rows = format!("{} AND {}", scope::passes(self.selection), scope::any_of(hidden));
        let sql = format!(
            "SELECT sum(total_count) FROM samples FINAL PREWHERE {}",
            self.scope.and(&rows)
        );
        if let Some(samples @ 1..) = self.client.select::<u64>(&sql)?.pop() {
            self.notes.push(Note::Overlap { samples });
        }
        Ok(())
    }
}

/// A condition for each stretch of time in which a host has two streams. They are in order of start.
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

/// Gives the windows of one host their verdicts, the highest first.
fn judge(windows: &mut [Window]) {
    let neighbours = Neighbours::new(windows);
    let mut order: Vec<usize> = (0..windows.len()).collect();
    order.sort_by_key(|&at| windows[at].rank);
    for at in order {
        let rivals = neighbours.above(windows, &windows[at]).filter(|rival| rival.counts());
        windows[at].verdict = windows[at].verdict_beside(&Vec::from_iter(rivals));
    }
}

/// Finds overlapping windows among those of one host, which are in order of start.
struct Neighbours {
    longest: i64,
}

impl Neighbours {
    fn new(windows: &[Window]) -> Self {
        let lengths = windows.iter().map(|window| window.end.saturating_sub(window.start));
        Self { longest: lengths.max().unwrap_or(0) }
    }

    /// Those of higher recorders that overlap `window`.
    fn above<'a>(&self, all: &'a [Window], window: &'a Window) -> impl Iterator<Item = &'a Window> {
        let first = all.partition_point(|it| it.start < window.start.saturating_sub(self.longest));
        let near = all[first..].iter().take_while(|it| it.start < window.end);
        near.filter(|it| it.end > window.start && it.rank < window.rank)
    }
}

impl Window {
    fn counts(&self) -> bool {
        matches!(self.verdict, Verdict::Without(_))
    }

    fn holds_middle_of(&self, other: &Self) -> bool {
        (self.start..self.end).contains(&other.start.midpoint(other.end))
    }

    fn verdict_beside(&self, rivals: &[&Self]) -> Verdict {
        let mut hidden = BTreeSet::new();
        let mut is_covered = false;
        for rival in rivals {
            if rival.is_service && !self.is_service {
                if rival.holds_middle_of(self) {
                    return Verdict::BesideService;
                }
                continue;
            }
            let [own, theirs] = [self, rival].map(|window| window.coverage.pid_namespace);
            let same_numbers = own == theirs || own == 0 || theirs == 0;
            match &rival.coverage.pids {
                None if same_numbers || theirs == ROOT_NAMESPACE => {
                    is_covered |= rival.holds_middle_of(self);
                }
                Some(pids) if same_numbers => hidden.extend(pids.intersection(&self.sampled)),
                _ => {}
            }
        }
        if is_covered { Verdict::Covered } else { Verdict::Without(hidden) }
    }

    fn follows(&self, earlier: &Self) -> bool {
        self.stream == earlier.stream && self.start.abs_diff(earlier.end) <= ADJACENT
    }
}

impl Overlap {
    fn windows(&self) -> impl Iterator<Item = &Window> {
        self.0.iter().flatten()
    }

    /// Conditions for the samples that windows lose. Consecutive windows share one for as long as
    /// none of them keeps a process that another loses.
    fn processes_left_out(&self) -> Vec<String> {
        struct Run<'a> {
            first: &'a Window,
            last: &'a Window,
            hidden: BTreeSet<u32>,
            kept: BTreeSet<u32>,
        }
        let mut runs = Vec::<Run>::new();
        for window in in_order(self.windows()) {
            let Verdict::Without(hidden) = &window.verdict else { continue };
            let kept = &window.sampled - hidden;
            match runs.last_mut() {
                Some(run)
                    if window.follows(run.last)
                        && run.kept.is_disjoint(hidden)
                        && run.hidden.is_disjoint(&kept) =>
                {
                    run.last = window;
                    run.hidden.extend(hidden);
                    run.kept.extend(kept);
                }
                _ => runs.push(Run { first: window, last: window, hidden: hidden.clone(), kept }),
            }
        }
        runs.retain(|run| !run.hidden.is_empty());
        let condition = |run: &Run| {
            format!("{} AND {} IN ({})", between(run.first, run.last), pid(), list(&run.hidden))
        };
        runs.iter().map(condition).collect()
    }
}

/// Conditions for the rows of these windows.
fn runs<'a>(windows: impl Iterator<Item = &'a Window>) -> Vec<String> {
    let windows = in_order(windows);
    let runs = windows.chunk_by(|earlier, later| later.follows(earlier));
    runs.map(|run| between(run[0], run[run.len() - 1])).collect()
}

fn in_order<'a>(windows: impl Iterator<Item = &'a Window>) -> Vec<&'a Window> {
    let mut windows = Vec::from_iter(windows);
    windows.sort_by_key(|window| (window.stream, window.id));
    windows
}

fn between(first: &Window, last: &Window) -> String {
    format!("stream = {} AND window_id BETWEEN {} AND {}", first.stream, first.id, last.id)
}

/// A row's process; 0 where it has none.
fn pid() -> String {
    format!("toUInt32OrZero({})", scope::label(label::PID))
}
