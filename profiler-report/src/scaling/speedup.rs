//! The speedup stack of Eyerman, Du Bois and Eeckhout (ISPASS 2012).
//!
//! N slots over a wall time T are running time plus idle time, less what ran beyond the slots. With
//! those split into kinds X, `N = T(1) / T(N) + sum of (X(N) - X(1)) / T(N)`.

use std::collections::BTreeMap;

use profiler_model::schedule::{Account, Others, Wait};
use profiler_model::{Extent, Profile, label};
use serde::Serialize;

use super::causes::{self, Cause, Part, Places};
use super::runs::{self, Meaning};
use super::serial::{Seen, serial_stacks};
use crate::{Error, amount, without_inlined_library};

/// In threads. Smaller losses and causes are not explained.
pub(super) const NOTABLE: f64 = 0.05;
const MOST_COUNTS: usize = 512;
const CAUSES_A_PART: usize = 3;

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Speedup {
    /// Without whole runs, one of them with one thread, there is no speedup and no inflation, only utilization.
    pub has_baseline: bool,
    /// By thread count, ascending.
    pub runs: Vec<SpeedupRun>,
    /// The part of its wall time for which the baseline waited for a CPU.
    #[serde(skip)]
    pub(super) baseline_queued: f64,
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct SpeedupRun {
    pub threads: u32,
    /// How many runs are averaged.
    pub repeats: usize,
    /// Nanoseconds: the mean, the least and the most.
    #[serde(serialize_with = "amount::json")]
    pub wall: f64,
    pub wall_range: [f64; 2],
    pub speedup: Option<f64>,
    /// How many threads ran, on average.
    pub utilization: f64,
    /// In threads. With the speedup, or else the utilization, they add up to `threads`.
    pub losses: BTreeMap<Loss, f64>,
    /// Those of the largest loss first.
    pub causes: Vec<Cause>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Loss {
    Serial,
    Imbalance,
    Lock,
    Io,
    Sleep,
    RunQueue,
    Inflation,
    /// Negative, where more threads ran at once than the program was given.
    ExtraThreads,
    Unaccounted,
}

impl Loss {
    pub const ALL: [Self; 9] = [
        Self::Serial,
        Self::Imbalance,
        Self::Lock,
        Self::Io,
        Self::Sleep,
        Self::RunQueue,
        Self::Inflation,
        Self::ExtraThreads,
        Self::Unaccounted,
    ];

    fn of(wait: Option<Wait>) -> Self {
        match wait {
            Some(Wait::Lock) => Self::Lock,
            Some(Wait::Io | Wait::Poll) => Self::Io,
            Some(Wait::Sleep) => Self::Sleep,
            Some(Wait::RunQueue) => Self::RunQueue,
            _ => Self::Unaccounted,
        }
    }
}

/// The mean run of one thread count, in nanoseconds. `Inflation` holds all running time.
#[derive(Default)]
struct Mean {
    walls: Vec<f64>,
    times: BTreeMap<Loss, f64>,
    places: BTreeMap<(Loss, Part), Places>,
}

/// Takes profiles of [`profiler_model::TimeKind::Everything`]: a whole sweep in one, or a run in each.
pub fn speedup(profiles: &[Profile]) -> Result<Speedup, Error> {
    let mut walls = BTreeMap::<u32, Vec<f64>>::new();
    let (mut all_runs, mut all) = (Vec::new(), Profile::default());
    for profile in profiles {
        all_runs.extend(runs::runs(profile)?);
        all.merge(&without_inlined_library(profile));
    }
    for (labels, wall) in &all_runs {
        let others = all_runs.iter().take(1).map(|(labels, _)| labels);
        let variant = runs::selector(labels, others, &[label::RUN, label::THREADS]);
        if !variant.is_empty() {
            return Err(Error::SeveralVariants(variant));
        }
        walls
            .entry(runs::thread_count(labels).ok_or(Error::NoThreadCount)?)
            .or_default()
            .push(*wall);
    }
    if walls.len() > MOST_COUNTS {
        return Err(Error::TooManyCounts(MOST_COUNTS));
    }
    let means: BTreeMap<_, _> =
        walls.into_iter().map(|(count, walls)| (count, Mean::of(&all, count, walls))).collect();
    let did_all_work = |one: &Profile| one.meta.extent == Extent::Runs && !one.meta.cut_short;
    let baseline = means.get(&1).filter(|_| profiles.iter().all(did_all_work));
    let runs = means.iter().map(|(&threads, mean)| mean.against(threads, baseline)).collect();
    let baseline_queued = baseline.map_or(0.0, |one| one.time(Loss::RunQueue) / one.wall());
    Ok(Speedup { has_baseline: baseline.is_some(), runs, baseline_queued })
}

impl Mean {
    fn of(profile: &Profile, threads: u32, walls: Vec<f64>) -> Self {
        let is_selected =
            |set| profile.label(set, label::THREADS).and_then(label::thread_count) == Some(threads);
        let mut seen = vec![Seen::default(); profile.stack_ids().len()];
        for (meaning, sample) in runs::samples(profile, is_selected) {
            let Seen { alone, in_company } = &mut seen[sample.stack.index()];
            match meaning {
                Meaning::Cpu(Some(Others::Idle)) => {
                    *alone = alone.saturating_add(sample.cost.count)
                }
                Meaning::Cpu(_) => *in_company = in_company.saturating_add(sample.cost.count),
                _ => {}
            }
        }
        let is_serial = serial_stacks(profile, seen.clone());
        let alone = |only_serial: bool| -> f64 {
            seen.iter()
                .zip(&is_serial)
                .filter(|(_, is_serial)| **is_serial || !only_serial)
                .map(|(seen, _)| seen.alone as f64)
                .sum()
        };
        let serial_share = if alone(false) > 0.0 { alone(true) / alone(false) } else { 1.0 };

        let mut mean = Self { walls, ..Self::default() };
        for (meaning, sample) in runs::samples(profile, is_selected) {
            let time = sample.cost.value as f64 / mean.walls.len() as f64;
            let place = || causes::place(profile, sample.stack);
            match meaning {
                Meaning::Cpu(others) => {
                    mean.note(Loss::Inflation, Part::UsesMoreCpu, place(), time);
                    let loss = others.map(|others| match others {
                        Others::LockedOut => Loss::Lock,
                        Others::Idle if is_serial[sample.stack.index()] => Loss::Serial,
                        _ => Loss::Imbalance,
                    });
                    loss.inspect(|&loss| mean.note(loss, Part::RunsMeanwhile, place(), time));
                }
                Meaning::Total(account, wait) => {
                    for (loss, share) in shares(account, wait, serial_share) {
                        *mean.times.entry(loss).or_default() += time * share;
                        if profile.split_leaf(sample.stack).is_some() {
                            mean.note(loss, Part::Waits, place(), time * share);
                        }
                    }
                }
                Meaning::Other => {}
            }
        }
        mean
    }

    fn note(&mut self, loss: Loss, part: Part, place: Vec<String>, time: f64) {
        *self.places.entry((loss, part)).or_default().entry(place).or_default() += time;
    }

    fn wall(&self) -> f64 {
        self.walls.iter().sum::<f64>() / self.walls.len() as f64
    }

    fn time(&self, loss: Loss) -> f64 {
        self.times.get(&loss).copied().unwrap_or(0.0)
    }

    fn against(&self, threads: u32, baseline: Option<&Self>) -> SpeedupRun {
        let wall = self.wall();
        let (speedup, utilization) =
            (baseline.map(|one| one.wall() / wall), self.time(Loss::Inflation) / wall);
        let size = |loss| match baseline {
            Some(one) => (self.time(loss) - one.time(loss)) / wall,
            None if loss == Loss::Inflation => 0.0,
            None => self.time(loss) / wall,
        };
        let mut losses = BTreeMap::from(Loss::ALL.map(|loss| (loss, size(loss))));
        let missing =
            f64::from(threads) - speedup.unwrap_or(utilization) - losses.values().sum::<f64>();
        losses.entry(Loss::Unaccounted).and_modify(|size| *size += missing);
        let extreme = |pick: fn(f64, f64) -> f64| self.walls.iter().copied().fold(wall, pick);
        SpeedupRun {
            threads,
            repeats: self.walls.len(),
            wall: wall.round(),
            wall_range: [extreme(f64::min), extreme(f64::max)],
            speedup,
            utilization,
            causes: self.causes(&losses, baseline),
            losses,
        }
    }

    fn causes(&self, losses: &BTreeMap<Loss, f64>, baseline: Option<&Self>) -> Vec<Cause> {
        let mut all = Vec::new();
        for (&(loss, part), places) in
            self.places.iter().filter(|((loss, _), _)| losses[loss] >= NOTABLE)
        {
            let times = match part {
                Part::RunsMeanwhile => causes::sharing(places, losses[&loss] * self.wall()),
                _ => causes::growth(places, baseline.and_then(|one| one.places.get(&(loss, part)))),
            };
            let cause =
                |(path, time): (_, f64)| Cause { loss, part, path, threads: time / self.wall() };
            let mut causes: Vec<_> = times.into_iter().map(cause).collect();
            causes.sort_by(|a, b| b.threads.total_cmp(&a.threads));
            let is_notable = |cause: &Cause| cause.threads >= losses[&loss] / 20.0;
            all.extend(causes.into_iter().take(CAUSES_A_PART).filter(is_notable));
        }
        all.sort_by(|a, b| losses[&b.loss].total_cmp(&losses[&a.loss]));
        all
    }
}

/// The kinds that a total counts toward.
fn shares(account: Account, wait: Option<Wait>, serial_share: f64) -> Vec<(Loss, f64)> {
    match account {
        Account::Running => vec![(Loss::Inflation, 1.0)],
        Account::SlotsWaiting => vec![(Loss::of(wait), 1.0)],
        Account::SlotsAlone => {
            vec![(Loss::Serial, serial_share), (Loss::Imbalance, 1.0 - serial_share)]
        }
        Account::SlotsSerial => vec![(Loss::Serial, 1.0)],
        Account::SlotsImbalance => vec![(Loss::Imbalance, 1.0)],
        Account::SlotsUnknown => vec![(Loss::Unaccounted, 1.0)],
        Account::SlotsExcess => vec![(Loss::ExtraThreads, -1.0)],
        _ => Vec::new(),
    }
}
