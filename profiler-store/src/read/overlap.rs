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
use profiler_model::Cost;
use rusqlite::Connection;

use super::Databases;
use super::watchlist::{self, Match, Measure, Total, Watchlist, Watchlists};
use crate::catalog::Listed;
use crate::error::Result;
use crate::samples::{self, Encoder};
use crate::time::SECOND;
use crate::time_set::TimeSet;
use crate::window::{Key, MAX_SEAM, Window};
use crate::{Kind, Note};

/// A window that juts out of an overlap by less than this has nothing of its own worth estimating.
const NEGLIGIBLE: i64 = SECOND / 100;

#[derive(Default)]
pub(super) struct Overlap {
    /// By window, for each that has a higher recording beside it.
    cuts: HashMap<Key, Cut>,
    hidden_samples: f64,
    estimated_samples: f64,
    clock_set_back: bool,
    has_unrelated_namespaces: bool,
}

struct Cut {
    /// By label set: the share of its cost that counts. Those that are not here count in full.
    shares: HashMap<u64, f64>,
    /// How long higher recordings ran beside the window.
    shared_time: i64,
}

/// The windows of one higher recording that lie beside a window, each with how it recognizes that
/// window's processes.
type Rival = Vec<(Rc<Watchlist>, Match)>;

impl Overlap {
    /// `around` holds the `chosen` windows and their neighbours, in order of start. Without those,
    /// the edge of the range would look like the end of an overlap.
    pub(super) fn find(
        databases: &Databases,
        chosen: &[Window],
        around: &[Window],
        recordings: &HashMap<Key, Listed>,
    ) -> Result<Self> {
        let mut overlap = Self::default();
        let is_chosen: HashSet<Key> = chosen.iter().map(Window::key).collect();
        let pairs = overlap.simultaneous(around, &is_chosen, recordings);
        let mut watchlists = Watchlists::new(databases);
        for (window, higher) in rank(databases, chosen, &pairs, recordings)? {
            let own = watchlists.of(window)?;
            let host = |window: &Window| &recordings[&window.recording_key()].recording.host;
            let mut rivals = BTreeMap::<Key, Rival>::new();
            for other in higher.iter().filter(|other| host(other) == host(window)) {
                let theirs = watchlists.of(other)?;
                let matching = theirs.matching(&own);
                overlap.has_unrelated_namespaces |= matching == Match::Unrelated;
                rivals.entry(other.recording_key()).or_default().push((theirs, matching));
            }
            let shares = overlap.shares(&own, &rivals.into_values().collect::<Vec<_>>());
            if is_chosen.contains(&window.key()) {
                overlap.count(&own, &shares);
            }
            let shared_time = shared_time(window, higher);
            overlap.cuts.insert(window.key(), Cut { shares, shared_time });
        }
        Ok(overlap)
    }

    /// The pairs of windows that were recorded at the same time, and not just dated so.
    fn simultaneous<'a>(
        &mut self,
        windows: &'a [Window],
        is_chosen: &HashSet<Key>,
        recordings: &HashMap<Key, Listed>,
    ) -> Vec<[&'a Window; 2]> {
        let ran_together = |a: &Window, b: &Window| {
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
                } else if first.end.min(second.end).saturating_sub(second.start) > MAX_SEAM {
                    self.clock_set_back |=
                        [first, second].iter().all(|one| is_chosen.contains(&one.key()));
                }
            }
        }
        pairs
    }

    /// For each label set of `own` that a rival covers, the share of its cost that counts.
    fn shares(&self, own: &Watchlist, rivals: &[Rival]) -> HashMap<u64, f64> {
        let mut groups = BTreeMap::<(Vec<usize>, Measure), Vec<&Total>>::new();
        for total in &own.totals {
            let measure = total.process.measure;
            // A process that only one of a rival's windows covers began or ended there.
            let covers = |&rival: &usize| {
                let mut windows = rivals[rival].iter();
                // A recorder of CPU time alone does not stand in for one of waits.
                (measure == Measure::Cpu || windows.clone().any(|(theirs, _)| theirs.has_waits))
                    && windows.any(|(theirs, matching)| theirs.covers(&total.process, *matching))
            };
            let covering: Vec<usize> = (0..rivals.len()).filter(covers).collect();
            if !covering.is_empty() {
                groups.entry((covering, measure)).or_default().push(total);
            }
        }
        let mut shares = HashMap::default();
        for ((covering, measure), totals) in groups {
            let higher = covering.iter().flat_map(|&rival| &rivals[rival]);
            let higher: Vec<&Watchlist> = higher.map(|(theirs, _)| &**theirs).collect();
            let shared = shared_time(&own.window, higher.iter().map(|theirs| &theirs.window));
            if own.window.duration.saturating_sub(shared) < NEGLIGIBLE {
                shares.extend(totals.iter().map(|total| (total.labels, 0.0)));
            } else {
                shares.extend(surplus(&totals, &self.counted(own, &higher, measure)));
            }
        }
        shares
    }

    /// By program: the cost that `higher` counts in the time of `own`, of processes that both watched.
    fn counted(&self, own: &Watchlist, higher: &[&Watchlist], of: Measure) -> BTreeMap<u32, f64> {
        let mut costs = BTreeMap::new();
        for theirs in higher {
            let within = shared_time(&theirs.window, [&own.window]) as f64
                / theirs.window.duration.max(1) as f64;
            let (matching, cut) = (own.matching(theirs), self.cuts.get(&theirs.window.key()));
            for Total { labels, process, cost } in &theirs.totals {
                if process.measure == of && own.covers(process, matching) {
                    let share = cut.map_or(1.0, |cut| cut.share(*labels));
                    *costs.entry(process.program).or_default() +=
                        cost.value as f64 * share * within;
                }
            }
        }
        costs
    }

    fn count(&mut self, own: &Watchlist, shares: &HashMap<u64, f64>) {
        for total in &own.totals {
            if let Some(share) = shares.get(&total.labels) {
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
    pub(super) fn touches(&self, window: &Window) -> bool {
        self.cuts.contains_key(&window.key())
    }

    pub(super) fn visible_samples(&self, db: &Connection, window: &Window) -> Result<Vec<u8>> {
        let blob = window.cpu_samples(db)?;
        let Some(cut) = self.cuts.get(&window.key()) else { return Ok(blob) };
        let mut entries = Vec::new();
        samples::for_each(&blob, |entry| entries.push(entry))?;
        let mut visible = Encoder::default();
        // Samples stay whole. What rounding takes from one entry goes to the next.
        let mut remainder = 0.0;
        for mut entry in entries {
            let share = cut.share(entry.labels);
            if share == 0.0 {
                continue;
            }
            if share < 1.0 {
                let Cost { count, value } = entry.cost;
                let exact = count as f64 * share + remainder;
                let kept = (exact.round() as u64).min(count);
                remainder = exact - kept as f64;
                let share = if count == 0 { share } else { kept as f64 / count as f64 };
                entry.cost = Cost { count: kept, value: (value as f64 * share).round() as u64 };
            }
            if entry.cost != Cost::default() {
                visible.push(entry)?;
            }
        }
        visible.finish()
    }

    /// The time during which any recorder ran.
    pub(super) fn duration(&self, windows: &[Window]) -> i64 {
        windows.iter().fold(0, |sum, window| {
            let shared = self.cuts.get(&window.key()).map_or(0, |cut| cut.shared_time);
            sum.saturating_add(window.duration.saturating_sub(shared).max(0))
        })
    }
}

impl Cut {
    fn share(&self, labels: u64) -> f64 {
        self.shares.get(&labels).copied().unwrap_or(1.0)
    }
}

/// Each window that has higher ones beside it, with those. Higher recordings come first: services,
/// then those that watched all processes, then those that cover most of the range.
fn rank<'a>(
    databases: &Databases,
    chosen: &[Window],
    pairs: &[[&'a Window; 2]],
    recordings: &HashMap<Key, Listed>,
) -> Result<Vec<(&'a Window, Vec<&'a Window>)>> {
    let mut covered = HashMap::<Key, i128>::default();
    for window in chosen {
        *covered.entry(window.recording_key()).or_default() += i128::from(window.duration);
    }
    let mut ranks = HashMap::default();
    for window in pairs.iter().flatten() {
        let key = window.recording_key();
        if let Entry::Vacant(slot) = ranks.entry(key) {
            let is_service = recordings[&key].recording.kind == Kind::Service;
            let breadth = watchlist::breadth(window.watched(databases.get(window.folder))?);
            slot.insert((Reverse((is_service, breadth, covered.get(&key).copied())), key));
        }
    }
    let rank = |window: &Window| ranks[&window.recording_key()];
    let mut rivals = HashMap::<Key, (&Window, Vec<&Window>)>::default();
    for &[first, second] in pairs {
        let (high, low) =
            if rank(first) < rank(second) { (first, second) } else { (second, first) };
        rivals.entry(low.key()).or_insert((low, Vec::new())).1.push(high);
    }
    let mut rivals: Vec<_> = rivals.into_values().collect();
    rivals.sort_by_key(|(window, _)| (rank(window), window.start, window.id));
    Ok(rivals)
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

/// How much of `window` lies within any of `others`.
fn shared_time<'a>(window: &Window, others: impl IntoIterator<Item = &'a Window>) -> i64 {
    let mut times = TimeSet::with_seam(NEGLIGIBLE);
    for other in others {
        times.insert(other.start, other.end);
    }
    times.length_within(window.start, window.end)
}
