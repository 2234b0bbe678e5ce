//! Sums up the stretches of all threads: one row for each place in each program.

use std::cmp::Reverse;
use std::ops::Range;
use std::time::Duration;

use foldhash::{HashMap, HashSet};
use jiff::Timestamp;
use profiler_model::filter::Filter;
use profiler_model::schedule::Wait;
use profiler_model::{Event, EventKind, FunctionKind, Profile, StackId, Track, label};
use serde::Serialize;

use super::meanwhile::{self, Meanwhile};
use super::stretch::{CallTree, Standing, Stretch};
use super::{rates, running, safepoints, waiting};
use crate::owner::{Owner, owner};

/// How many of a row's stretches are listed.
const MOST_OCCURRENCES: usize = 1000;
/// For how many rows a holder is looked for, which takes a pass over the events of a process.
const MOST_LOCKS: usize = 5;

pub struct StallOptions<'a> {
    /// The time that the profile covers, in nanoseconds since 1970.
    pub range: Range<i64>,
    pub shortest: Duration,
    pub limit: usize,
    /// Whether busy threads and idle waits are listed too.
    pub with_routine: bool,
    /// Its `focus` and `ignore` keep the stalls in which a fifth of the samples pass. Taking samples
    /// out would hide what interrupts a stretch.
    pub filter: &'a Filter,
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Stalls {
    /// In nanoseconds, as all lengths: the least that is reported, and the time between samples at
    /// the lowest rate.
    pub shortest: u64,
    pub interval: Option<u64>,
    pub rows: Vec<Stall>,
    pub left_out: usize,
    /// How many places are not listed because they are what their threads usually do.
    pub routine: usize,
    /// The worst, whatever the limit on rows.
    #[serde(skip)]
    pub(super) first: Option<Stall>,
    #[serde(skip)]
    pub(super) has_several_rates: bool,
    #[serde(skip)]
    pub(super) has_waits: bool,
    /// Whether samples say if their threads paused between them.
    #[serde(skip)]
    pub(super) knows_pauses: bool,
    /// If set, times are shown as offsets from it.
    #[serde(skip)]
    pub origin: Option<Timestamp>,
}

/// The stretches in one place. The fields of a single one are those of the longest.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Stall {
    pub name: String,
    #[serde(flatten)]
    pub longest: Occurrence,
    pub comm: String,
    pub thread: String,
    /// `running` or `waiting`.
    pub state: &'static str,
    /// The label `wait`; or `safepoint`, where a JVM had stopped its application.
    pub reason: Option<String>,
    /// From the root to `name`, and for a wait beyond it.
    pub path: Vec<String>,
    /// Whether the lengths come from samples.
    pub estimated: bool,
    pub routine: bool,
    /// Stretches of several threads that overlap count once, here and in `total`.
    pub count: usize,
    pub total: u64,
    pub threads: usize,
    /// The median time from one to the next, if they come regularly.
    pub every: Option<u64>,
    /// For a lock: the one other thread of the process that was busy during the longest wait.
    pub meanwhile: Option<Meanwhile>,
    /// In order of time; of very many, the longest.
    pub occurrences: Vec<Occurrence>,
    /// A source that selects the samples of the longest. Whoever knows the source's name sets it.
    pub source: String,
    /// The nearest callers that are the user's own code.
    #[serde(skip)]
    pub(super) callers: Vec<String>,
}

#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct Occurrence {
    pub start: Timestamp,
    pub duration: u64,
    pub pid: u32,
    pub tid: u32,
}

pub fn stalls(profile: &Profile, options: &StallOptions) -> Stalls {
    let (places, tracks) = (CallTree::new(profile), profile.tracks());
    let (rates, shortest) = (rates::of(profile), options.shortest.as_nanos() as u64);
    let is_root_of_cut = |frame| matches!(profile.function(frame).kind, FunctionKind::Truncated(_));
    let is_cut = profile.stacks_holding(is_root_of_cut);
    let covered = options.range.end.abs_diff(options.range.start);
    let recorded = Some(profile.meta.duration.as_nanos() as u64).filter(|&it| it > 0);
    let length = recorded.map_or(covered, |it| it.min(covered));
    let in_samples = Vec::from_iter(rates.iter().map(|rate| {
        running::Search {
            places: &places,
            interval: rate.interval as f64,
            // An estimate may fall short by a sample.
            shortest: shortest as f64 - rate.interval as f64 / 2.0,
            weights: rate.weights.clone(),
            slots: length as f64 / rate.interval as f64,
            is_cut: &is_cut,
        }
    }));
    let has_waits = profile.events.iter().any(|event| event.kind.is_wait());
    let in_waits = has_waits.then(|| waiting::Search::new(&places, shortest));
    let passes = options.filter.keeps(profile);
    let is_kept = |Stretch { within, .. }: &Stretch| {
        5 * within.iter().filter(|&&stack| passes(stack)).count() >= within.len()
    };

    let mut groups = HashMap::<_, Vec<(&Track, Stretch)>>::default();
    for threads in tracks.chunk_by(|a, b| a.pid == b.pid) {
        let ends = threads.iter().flat_map(|it| [it.events().next(), it.events().next_back()]);
        let times = ends.flatten().map(|event| event.time);
        let life = times.clone().min().unwrap_or(0)..times.max().unwrap_or(0);
        let mut found =
            Vec::from_iter(in_samples.iter().flat_map(|it| safepoints::find(it, threads)));
        for track in threads {
            let search = in_samples.iter().filter(|_| !safepoints::runs_in_pauses(track));
            let ran = search.flat_map(|it| it.find(track, &life));
            found.extend(
                ran.chain(in_waits.iter().flat_map(|it| it.find(track)))
                    .map(|stretch| (track, stretch)),
            );
        }
        places.name_alike(&mut Vec::from_iter(found.iter_mut().map(|(_, stretch)| stretch)));
        for (track, stretch) in found.into_iter().filter(|(_, it)| is_kept(it)) {
            let reason = reason(profile, track, &stretch);
            let name = places.tree.name_of(places.of(stretch.stack));
            let name = name.filter(|_| reason != Some(safepoints::REASON));
            let key = (track.process, name, reason, stretch.standing == Standing::Routine);
            groups.entry(key).or_default().push((track, stretch));
        }
    }
    let standing = |group: &[(&Track, Stretch)]| group.iter().map(|(_, it)| it.standing).min();
    let rows = groups.into_values().filter_map(|it| Some((standing(&it)?, sum_up(profile, it)?)));
    let mut rows: Vec<_> = rows.collect();
    rows.sort_by_key(|(standing, row)| {
        (*standing, row.routine && !row.estimated, Reverse(row.longest.duration), row.longest.tid)
    });
    let is_hidden = |(_, row): &mut (_, Stall)| row.routine && !options.with_routine;
    let routine = rows.extract_if(.., is_hidden).count();
    let is_for_lock = |row: &&mut Stall| row.reason.as_deref() == Some(Wait::Lock.name());
    let shown = rows.iter_mut().take(options.limit).map(|(_, row)| row);
    for row in shown.filter(is_for_lock).take(MOST_LOCKS) {
        let Occurrence { start, duration, pid, tid } = row.longest;
        let start = start.as_nanosecond() as i64;
        let others = tracks.iter().filter(|it| it.pid == pid && it.tid != tid);
        let wait = start..start.saturating_add_unsigned(duration);
        row.meanwhile = in_waits.as_ref().and_then(|it| meanwhile::find(it, others, &wait));
    }
    let estimated = rows.iter().filter(|(_, row)| row.estimated);
    let estimated = HashSet::from_iter(estimated.map(|(_, it)| (it.longest.pid, it.longest.tid)));
    let mut estimated = tracks.iter().filter(|it| estimated.contains(&(it.pid, it.tid)));
    let tells_pauses = |it: Event| rates::is_sample(&it) && it.kind != EventKind::Sample;
    Stalls {
        shortest,
        interval: rates.last().map(|rate| rate.interval),
        has_several_rates: rates.len() > 1,
        first: rows.first().map(|(_, row)| row.clone()).filter(|row| !row.routine),
        left_out: rows.len().saturating_sub(options.limit),
        rows: rows.into_iter().take(options.limit).map(|(_, row)| row).collect(),
        routine,
        has_waits,
        knows_pauses: estimated.all(|track| track.events().any(tells_pauses)),
        origin: None,
    }
}

fn reason<'a>(profile: &'a Profile, track: &Track, stretch: &Stretch) -> Option<&'a str> {
    let of_running = safepoints::runs_in_pauses(track).then_some(safepoints::REASON);
    profile.label(stretch.labels, label::WAIT).or(of_running)
}

fn sum_up(profile: &Profile, mut group: Vec<(&Track, Stretch)>) -> Option<Stall> {
    group.sort_by_key(|(track, stretch)| (stretch.start, track.tid));
    let mut joined: Vec<Range<i64>> = Vec::new();
    for (_, stretch) in &group {
        let end = stretch.start.saturating_add_unsigned(stretch.length);
        match joined.last_mut() {
            Some(last) if stretch.start < last.end => last.end = last.end.max(end),
            _ => joined.push(stretch.start..end),
        }
    }
    let mut gaps = Vec::from_iter(joined.array_windows().map(|[a, b]| b.start.abs_diff(a.start)));
    gaps.sort_unstable();
    let mut tids: Vec<_> = group.iter().map(|(track, _)| track.tid).collect();
    tids.sort_unstable();
    tids.dedup();

    let occurrence = |(track, stretch): &(&Track, Stretch)| Occurrence {
        start: Timestamp::from_nanosecond(stretch.start.into()).unwrap_or_default(),
        duration: stretch.length,
        pid: track.pid,
        tid: track.tid,
    };
    group.sort_by_key(|(_, stretch)| Reverse(stretch.length));
    let mut occurrences: Vec<_> = group.iter().take(MOST_OCCURRENCES).map(occurrence).collect();
    let (longest, (track, stretch)) = (*occurrences.first()?, group.first()?);
    occurrences.sort_by_key(|it| (it.start, it.tid));
    let name_of = |frame| profile.function_name(frame).to_owned();
    let mut path: Vec<_> =
        profile.frames_from_leaf(stretch.wait.unwrap_or(stretch.stack)).map(name_of).collect();
    path.reverse();
    Some(Stall {
        name: profile.frames_from_leaf(stretch.stack).map(name_of).next().unwrap_or_default(),
        longest,
        comm: track.process.to_owned(),
        thread: profile.label(stretch.labels, label::THREAD).unwrap_or(track.thread).to_owned(),
        state: if stretch.wait.is_some() { "waiting" } else { "running" },
        reason: reason(profile, track, stretch).map(str::to_owned),
        path,
        estimated: stretch.wait.is_none(),
        routine: stretch.standing == Standing::Routine,
        count: joined.len(),
        total: joined.iter().map(|it| it.end.abs_diff(it.start)).sum(),
        threads: tids.len(),
        every: regular_gap(&gaps),
        meanwhile: None,
        occurrences,
        source: String::new(),
        callers: callers(profile, stretch.stack),
    })
}

/// The median of the sorted `gaps`, if most of them are within a fifth of it.
fn regular_gap(gaps: &[u64]) -> Option<u64> {
    let median = gaps.get(gaps.len() / 2)?.midpoint(gaps[(gaps.len() - 1) / 2]);
    let near = gaps.iter().filter(|gap| gap.abs_diff(median) <= median / 5).count();
    (2 * near > gaps.len()).then_some(median)
}

/// Up to two, from the outer one. In a language's stack they are that language's.
fn callers(profile: &Profile, stack: StackId) -> Vec<String> {
    let all = || profile.frames_from_leaf(stack).skip(1);
    let is_managed = |&frame: &_| profile.function(frame).language.is_managed();
    let has_language = all().any(|frame| is_managed(&frame));
    let own = all()
        .filter(|frame| owner(profile, *frame) == Owner::User && is_managed(frame) == has_language);
    let mut names: Vec<_> =
        own.take(2).map(|frame| profile.function_name(frame).to_owned()).collect();
    names.reverse();
    names
}
