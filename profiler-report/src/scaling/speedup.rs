//! The speedup stack of Eyerman, Du Bois and Eeckhout (ISPASS 2012).
//!
//! N slots over a wall time T are running time plus idle time, less what ran beyond the slots. With
//! those split into kinds X, `N = T(1) / T(N) + sum of (X(N) - X(1)) / T(N)`.

use std::collections::BTreeMap;

use profiler_model::schedule::{Account, Others, Wait};
use profiler_model::{Extent, Profile, label};
use serde::Serialize;

use super::causes::{self, Cause, CauseKind, TimeByPath};
use super::loss::SpeedupLoss;
use super::runs::{self, Meaning};
use super::serial::{SampleCounts, serial_stacks};
use crate::{Error, amount, simplified};

/// Losses and causes of fewer threads than this are not explained.
pub(super) const NOTABLE: f64 = 0.05;
const MOST_COUNTS: usize = 512;
const CAUSES_A_PART: usize = 3;

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Speedup {
    /// Without whole runs, one of them with one thread, there is no speedup and no inflation, only utilization.
    pub has_baseline: bool,
    /// A run for each thread count, ascending.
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
    /// The losses in threads. With the speedup, or else the utilization, they add up to `threads`.
    pub losses: BTreeMap<SpeedupLoss, f64>,
    /// The causes of the largest loss first.
    pub causes: Vec<Cause>,
}

/// The mean run of one thread count, in nanoseconds. `Inflation` holds all running time.
#[derive(Default)]
struct Mean {
    walls: Vec<f64>,
    times: BTreeMap<SpeedupLoss, f64>,
    paths: BTreeMap<(SpeedupLoss, CauseKind), TimeByPath>,
}

/// Takes profiles with CPU time and scheduler totals: a whole sweep in one, or a run in each.
pub fn speedup(profiles: &[Profile]) -> Result<Speedup, Error> {
    let mut walls = BTreeMap::<u32, Vec<f64>>::new();
    let (mut all_runs, mut all) = (Vec::new(), Profile::default());
    for profile in profiles {
        all_runs.extend(runs::runs(profile)?);
        all.merge(&simplified(profile));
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
    let baseline_queued = baseline.map_or(0.0, |one| one.time(SpeedupLoss::RunQueue) / one.wall());
    Ok(Speedup { has_baseline: baseline.is_some(), runs, baseline_queued })
}

impl Mean {
    fn of(profile: &Profile, threads: u32, walls: Vec<f64>) -> Self {
        let is_selected =
            |set| profile.label(set, label::THREADS).and_then(label::thread_count) == Some(threads);
        let mut seen = vec![SampleCounts::default(); profile.stack_ids().len()];
        for (meaning, sample) in runs::samples(profile, is_selected) {
            let SampleCounts { alone, parallel } = &mut seen[sample.stack.index()];
            match meaning {
                Meaning::Cpu(Some(Others::Idle)) => {
                    *alone = alone.saturating_add(sample.cost.count)
                }
                Meaning::Cpu(_) => *parallel = parallel.saturating_add(sample.cost.count),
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
            let path = || causes::call_path(profile, sample.stack);
            match meaning {
                Meaning::Cpu(others) => {
                    mean.charge(SpeedupLoss::Inflation, CauseKind::UsesMoreCpu, path(), time);
                    let loss = others.map(|others| match others {
                        Others::LockedOut => SpeedupLoss::Lock,
                        Others::Idle if is_serial[sample.stack.index()] => SpeedupLoss::Serial,
                        _ => SpeedupLoss::Imbalance,
                    });
                    if let Some(loss) = loss {
                        mean.charge(loss, CauseKind::RunsMeanwhile, path(), time);
                    }
                }
                Meaning::Total(account, wait) => {
                    for (loss, share) in shares(account, wait, serial_share) {
                        *mean.times.entry(loss).or_default() += time * share;
                        if profile.split_leaf(sample.stack).is_some() {
                            mean.charge(loss, CauseKind::Waits, path(), time * share);
                        }
                    }
                }
            }
        }
        mean
    }

    fn charge(&mut self, loss: SpeedupLoss, part: CauseKind, path: Vec<String>, time: f64) {
        *self.paths.entry((loss, part)).or_default().entry(path).or_default() += time;
    }

    fn wall(&self) -> f64 {
        self.walls.iter().sum::<f64>() / self.walls.len() as f64
    }

    fn time(&self, loss: SpeedupLoss) -> f64 {
        self.times.get(&loss).copied().unwrap_or(0.0)
    }

    fn against(&self, threads: u32, baseline: Option<&Self>) -> SpeedupRun {
        let wall = self.wall();
        let (speedup, utilization) =
            (baseline.map(|one| one.wall() / wall), self.time(SpeedupLoss::Inflation) / wall);
        let size = |loss| match baseline {
            Some(one) => (self.time(loss) - one.time(loss)) / wall,
            None if loss == SpeedupLoss::Inflation => 0.0,
            None => self.time(loss) / wall,
        };
        let mut losses = BTreeMap::from(SpeedupLoss::ALL.map(|loss| (loss, size(loss))));
        let missing =
            f64::from(threads) - speedup.unwrap_or(utilization) - losses.values().sum::<f64>();
        losses.entry(SpeedupLoss::Unaccounted).and_modify(|size| *size += missing);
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

    fn causes(&self, losses: &BTreeMap<SpeedupLoss, f64>, baseline: Option<&Self>) -> Vec<Cause> {
        let mut all = Vec::new();
        for (&(loss, part), paths) in
            self.paths.iter().filter(|((loss, _), _)| losses[loss] >= NOTABLE)
        {
            let times = match part {
                CauseKind::RunsMeanwhile => causes::sharing(paths, losses[&loss] * self.wall()),
                _ => causes::growth(paths, baseline.and_then(|one| one.paths.get(&(loss, part)))),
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
fn shares(account: Account, wait: Option<Wait>, serial_share: f64) -> Vec<(SpeedupLoss, f64)> {
    match account {
        Account::Running => vec![(SpeedupLoss::Inflation, 1.0)],
        Account::SlotsWaiting => vec![(SpeedupLoss::of(wait), 1.0)],
        Account::SlotsAlone => {
            vec![(SpeedupLoss::Serial, serial_share), (SpeedupLoss::Imbalance, 1.0 - serial_share)]
        }
        Account::SlotsSerial => vec![(SpeedupLoss::Serial, 1.0)],
        Account::SlotsImbalance => vec![(SpeedupLoss::Imbalance, 1.0)],
        Account::SlotsUnknown => vec![(SpeedupLoss::Unaccounted, 1.0)],
        Account::SlotsExcess => vec![(SpeedupLoss::ExtraThreads, -1.0)],
        _ => Vec::new(),
    }
}
