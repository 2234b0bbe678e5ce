//! Counting each process once where several recorders watched it at the same time.
//!
//! Recordings are ranked. A window loses the samples of each process that a higher recording was
//! watching, whether or not that one sampled it. If the higher one ran for only a part of the
//! window, the window keeps what it counted beyond the other.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::collections::hash_map::Entry;
use std::rc::Rc;

use foldhash::{HashMap, HashSet};
use profiler_model::{Aggregation, SampleType};

use super::Databases;
use super::processes::{self, Match, ProcessReader, SeriesTotals, Total, WindowProcesses};
use super::shares::Shares;
use crate::catalog::RecordingRow;
use crate::error::Result;
use crate::time::SECOND;
use crate::time_set::TimeSet;
use crate::window::{MAX_WINDOW_GAP, RowKey, WindowRow};
use crate::{Kind, Note};

/// A window that juts out of an overlap by less than this has nothing of its own worth estimating.
const NEGLIGIBLE: i64 = SECOND / 100;

#[derive(Default)]
pub(super) struct Overlap {
    /// What to deduct from each window that has a higher recording beside it.
    deductions: HashMap<RowKey, Deduction>,
    hidden_samples: f64,
    estimated_samples: f64,
    clock_set_back: bool,
    has_unrelated_namespaces: bool,
}

/// What a window loses to the higher recordings beside it.
struct Deduction {
    shares: HashMap<SampleType, Shares>,
    /// How long higher recordings ran beside the window.
    shared_time: i64,
}

/// The windows of one higher recording that lie beside a window, each with how it recognizes that
/// window's processes.
type HigherWindows = Vec<(Rc<WindowProcesses>, Match)>;

impl Overlap {
    /// `around` holds the `chosen` windows and their neighbours, in order of start. Without those,
    /// the edge of the range would look like the end of an overlap.
    pub(super) fn find(
        databases: &Databases,
        chosen: &[WindowRow],
        around: &[WindowRow],
        recordings: &HashMap<RowKey, RecordingRow>,
    ) -> Result<Self> {
        let mut overlap = Self::default();
        let is_chosen: HashSet<RowKey> = chosen.iter().map(WindowRow::key).collect();
        let pairs = overlap.simultaneous(around, &is_chosen, recordings);
        if pairs.is_empty() {
            return Ok(overlap);
        }
        let mut reader = ProcessReader::new(databases);
        for (window, higher) in rank(&mut reader, chosen, &pairs, recordings)? {
            let own = reader.of(window)?;
            let host = |window: &WindowRow| &recordings[&window.recording_key()].recording.host;
            let mut by_recording = BTreeMap::<RowKey, HigherWindows>::new();
            for other in &higher {
                let theirs = reader.of(other)?;
                let is_same_host = host(other) == host(window);
                let matching = if is_same_host { theirs.matching(&own) } else { Match::Nothing };
                overlap.has_unrelated_namespaces |= matching == Match::Unrelated;
                by_recording.entry(other.recording_key()).or_default().push((theirs, matching));
            }
            let mut shares = HashMap::default();
            for series in &own.series {
                // A recorder of CPU time alone does not stand in for one of waits.
                let sample_type = &series.measure.sample_type;
                let has_type = |windows: &&HigherWindows| {
                    windows.iter().any(|(theirs, _)| theirs.series_of(sample_type).is_some())
                };
                let higher: Vec<_> = by_recording.values().filter(has_type).collect();
                let of_series = match sample_type.aggregation {
                    Aggregation::Sum => overlap.shares_of_sum(&own, series, &higher),
                    Aggregation::Level => overlap.shares_of_level(&own, series, &higher),
                    // Seen twice, a peak is the same.
                    Aggregation::Peak => continue,
                };
                if is_chosen.contains(&window.key()) {
                    overlap.count(series, &of_series);
                }
                shares.insert(sample_type.clone(), of_series);
            }
            let shared_time = shared_time(window, higher);
            overlap.deductions.insert(window.key(), Deduction { shares, shared_time });
        }
        Ok(overlap)
    }

    /// The pairs of windows that were recorded at the same time, and not just dated so.
    fn simultaneous<'a>(
        &mut self,
        windows: &'a [WindowRow],
        is_chosen: &HashSet<RowKey>,
        recordings: &HashMap<RowKey, RecordingRow>,
    ) -> Vec<[&'a WindowRow; 2]> {
        let ran_together = |a: &WindowRow, b: &WindowRow| {
            let [first, second] = [a, b].map(|one| recordings[&one.recording_key()].sequences);
            // Only the clock relates the windows of two stores.
            a.folder != b.folder
                || a.recording != b.recording && first.0 < second.1 && second.0 < first.1
        };
        let mut pairs = Vec::new();
        for (at, first) in windows.iter().enumerate() {
            for second in windows[at + 1..].iter().take_while(|second| second.start < first.end) {
                if ran_together(first, second) {
                    pairs.push([first, second]);
                } else if first.end.min(second.end).saturating_sub(second.start) > MAX_WINDOW_GAP {
                    self.clock_set_back |=
                        [first, second].iter().all(|one| is_chosen.contains(&one.key()));
                }
            }
        }
        pairs
    }

    fn shares_of_sum(
        &self,
        own: &WindowProcesses,
        series: &SeriesTotals,
        higher: &[&HigherWindows],
    ) -> Shares {
        let mut groups = BTreeMap::<Vec<usize>, Vec<&Total>>::new();
        for total in &series.totals {
            let covering: Vec<_> =
                (0..higher.len()).filter(|&at| covers(higher[at], total)).collect();
            if !covering.is_empty() {
                groups.entry(covering).or_default().push(total);
            }
        }
        let mut shares = Shares::whole(&series.measure);
        for (covering, totals) in groups {
            let windows = covering.iter().flat_map(|&at| higher[at]);
            let windows: Vec<&WindowProcesses> = windows.map(|(theirs, _)| &**theirs).collect();
            let shared = shared_time(&own.window, windows.iter().map(|theirs| &theirs.window));
            if own.window.duration.saturating_sub(shared) < NEGLIGIBLE {
                shares.covered.extend(totals.iter().map(|total| (total.labels, 0.0)));
            } else {
                let counted = self.counted(own, &windows, &series.measure.sample_type);
                shares.covered.extend(surplus(&totals, &counted));
            }
        }
        shares
    }

    /// In the time that they share, only the readings of the higher recordings count. The levels
    /// of the processes that those did not watch are scaled to that number of readings.
    fn shares_of_level(
        &self,
        own: &WindowProcesses,
        series: &SeriesTotals,
        higher: &[&HigherWindows],
    ) -> Shares {
        let sample_type = &series.measure.sample_type;
        let windows = || higher.iter().copied().flatten().map(|(theirs, _)| theirs);
        let alone = 1.0 - share_within(&own.window, windows().map(|theirs| &theirs.window));
        let mut their_readings = 0.0;
        for theirs in windows() {
            let Some(series) = theirs.series_of(sample_type) else { continue };
            let shares = self.shares(&theirs.window, sample_type);
            let readings = shares.map_or(series.measure.readings as f64, |shares| shares.readings);
            their_readings += readings * share_within(&theirs.window, [&own.window]);
        }
        let is_covered = |total: &&Total| higher.iter().any(|windows| covers(windows, total));
        let covered = series.totals.iter().filter(is_covered).map(|total| (total.labels, alone));
        let readings = series.measure.readings.max(1) as f64;
        Shares {
            covered: covered.collect(),
            others: alone + their_readings / readings,
            readings: readings * alone,
        }
    }

    /// By program: the cost that `higher` counts in the time of `own`, of processes that both watched.
    fn counted(
        &self,
        own: &WindowProcesses,
        higher: &[&WindowProcesses],
        sample_type: &SampleType,
    ) -> BTreeMap<u32, f64> {
        let mut costs = BTreeMap::new();
        for theirs in higher {
            let Some(series) = theirs.series_of(sample_type) else { continue };
            let within = share_within(&theirs.window, [&own.window]);
            let (matching, shares) =
                (own.matching(theirs), self.shares(&theirs.window, sample_type));
            for Total { labels, process, cost } in &series.totals {
                if own.covers(process, matching) {
                    let share = shares.map_or(1.0, |shares| shares.of(*labels));
                    *costs.entry(process.program).or_default() +=
                        cost.value as f64 * share * within;
                }
            }
        }
        costs
    }

    fn count(&mut self, series: &SeriesTotals, shares: &Shares) {
        for total in &series.totals {
            if let Some(share) = shares.covered.get(&total.labels) {
                self.hidden_samples += total.cost.count as f64 * (1.0 - share);
                self.estimated_samples += total.cost.count as f64 * share;
            }
        }
    }

    pub(super) fn notes(&self) -> impl Iterator<Item = Note> + use<> {
        let whole = |samples: f64| Some(samples.round() as u64).filter(|&samples| samples > 0);
        let notes = [
            whole(self.hidden_samples).map(|samples| Note::Overlap { samples }),
            whole(self.estimated_samples).map(|samples| Note::OverlapEnds { samples }),
            self.has_unrelated_namespaces.then_some(Note::PidNamespaces),
            self.clock_set_back.then_some(Note::ClockSetBack),
        ];
        notes.into_iter().flatten()
    }

    /// Whether a higher recording ran beside the window, so that no summary can stand in for it.
    pub(super) fn touches(&self, window: &WindowRow) -> bool {
        self.deductions.contains_key(&window.key())
    }

    /// None if all of the window's series counts.
    pub(super) fn shares(&self, window: &WindowRow, sample_type: &SampleType) -> Option<&Shares> {
        self.deductions.get(&window.key())?.shares.get(sample_type)
    }

    /// The time during which any recorder ran.
    pub(super) fn duration(&self, windows: &[WindowRow]) -> i64 {
        windows.iter().fold(0, |sum, window| {
            let shared =
                self.deductions.get(&window.key()).map_or(0, |deduction| deduction.shared_time);
            let shared = window.uncut.map_or(shared, |uncut| {
                (shared as f64 * window.duration as f64 / uncut.duration as f64) as i64
            });
            sum.saturating_add(window.duration.saturating_sub(shared).max(0))
        })
    }
}

/// A process that only one of the windows covers began or ended there.
fn covers(higher: &HigherWindows, total: &Total) -> bool {
    higher.iter().any(|(theirs, matching)| theirs.covers(&total.process, *matching))
}

/// Each window that has higher ones beside it, with those. Higher recordings come first: services,
/// then those that watched all processes, then those that cover most of the range.
fn rank<'a>(
    reader: &mut ProcessReader,
    chosen: &[WindowRow],
    pairs: &[[&'a WindowRow; 2]],
    recordings: &HashMap<RowKey, RecordingRow>,
) -> Result<Vec<(&'a WindowRow, Vec<&'a WindowRow>)>> {
    let mut covered = HashMap::<RowKey, i128>::default();
    for window in chosen {
        *covered.entry(window.recording_key()).or_default() += i128::from(window.duration);
    }
    let mut ranks = HashMap::default();
    for window in pairs.iter().flatten() {
        let key = window.recording_key();
        if let Entry::Vacant(slot) = ranks.entry(key) {
            let is_service = recordings[&key].recording.kind == Kind::Service;
            let breadth = processes::breadth(&*reader.of(window)?);
            slot.insert((Reverse((is_service, breadth, covered.get(&key).copied())), key));
        }
    }
    let rank = |window: &WindowRow| ranks[&window.recording_key()];
    let mut beside = HashMap::<RowKey, (&WindowRow, Vec<&WindowRow>)>::default();
    for &[first, second] in pairs {
        let (high, low) =
            if rank(first) < rank(second) { (first, second) } else { (second, first) };
        beside.entry(low.key()).or_insert((low, Vec::new())).1.push(high);
    }
    let mut beside: Vec<_> = beside.into_values().collect();
    beside.sort_by_key(|(window, _)| (rank(window), window.start, window.id));
    Ok(beside)
}

/// The shares of `totals` that are left when `counted` is taken from them, program by program.
///
/// Two recorders sample different short processes, so a program's surplus may be chance. The
/// surpluses are therefore scaled to that of all programs together.
fn surplus(totals: &[&Total], counted: &BTreeMap<u32, f64>) -> Vec<(u64, f64)> {
    let mut own = BTreeMap::<u32, f64>::new();
    for total in totals {
        *own.entry(total.process.program).or_default() += total.cost.value as f64;
    }
    let surplus_of = |program| (own[program] - counted.get(program).unwrap_or(&0.0)).max(0.0);
    let of_all = own.values().sum::<f64>() - counted.values().sum::<f64>();
    let scale = of_all.max(0.0) / own.keys().map(surplus_of).sum::<f64>().max(1.0);
    let share = |program| surplus_of(program) * scale / own[program].max(1.0);
    totals.iter().map(|total| (total.labels, share(&total.process.program))).collect()
}

/// The share of `window` that lies within any of `others`, from 0 to 1.
fn share_within<'a>(window: &WindowRow, others: impl IntoIterator<Item = &'a WindowRow>) -> f64 {
    (shared_time(window, others) as f64 / window.duration.max(1) as f64).min(1.0)
}

/// How much of `window` lies within any of `others`.
fn shared_time<'a>(window: &WindowRow, others: impl IntoIterator<Item = &'a WindowRow>) -> i64 {
    let mut times = TimeSet::with_seam(NEGLIGIBLE);
    for other in others {
        times.insert(other.start, other.end);
    }
    times.length_within(window.start, window.end)
}
