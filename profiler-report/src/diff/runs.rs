//! Compares the runs of a command apart from their samples: how long they took and how they ended.

use std::collections::{BTreeMap, BTreeSet};

use profiler_model::{Extent, RunOutcome};
use serde::Serialize;
use statrs::distribution::{DiscreteCDF, Hypergeometric};

use super::stats::{Estimate, SIGNIFICANCE, compare_durations};
use super::{Basis, Side, Verdict};
use crate::amount;

/// The time from the start of a run to its end, in nanoseconds for a run or an operation.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Elapsed {
    #[serde(serialize_with = "amount::json")]
    pub before: f64,
    #[serde(serialize_with = "amount::json")]
    pub after: f64,
    #[serde(serialize_with = "amount::json")]
    pub delta: f64,
    pub verdict: Verdict,
    /// The 95% interval of `delta`.
    pub low: f64,
    pub high: f64,
    pub p_value: f64,
}

impl From<Estimate> for Elapsed {
    fn from(estimate: Estimate) -> Self {
        let ([before, after], [low, high]) = (estimate.rates, estimate.interval());
        let (delta, p_value) = (estimate.delta(), estimate.p_value());
        Self { before, after, delta, verdict: Verdict::of_total(&estimate), low, high, p_value }
    }
}

/// For each side, how many runs ended with each exit status. Empty where the source does not say.
#[derive(Clone, Debug, Default, Serialize)]
pub struct ExitStatuses([BTreeMap<i32, u64>; 2]);

impl ExitStatuses {
    pub fn of(sides: [&Side; 2]) -> Self {
        Self(sides.map(|side| {
            let mut counts = BTreeMap::new();
            for status in outcomes(side).iter().filter_map(|run| run.exit_status) {
                *counts.entry(status).or_default() += 1;
            }
            counts
        }))
    }

    /// A sentence, if the sides did not end alike and so did not do the same work.
    pub fn mismatch(&self) -> Option<String> {
        let statuses: BTreeSet<i32> = self.0.iter().flat_map(BTreeMap::keys).copied().collect();
        let differs = self.has_failures() && statuses.into_iter().any(|one| self.differs_in(one));
        differs.then(|| format!("The runs ended differently: {}.", self.failures()))
    }

    fn has_failures(&self) -> bool {
        self.0.iter().flat_map(BTreeMap::keys).any(|&status| status != 0)
    }

    /// Whether only one side has `status`, or has it more often than chance explains.
    fn differs_in(&self, status: i32) -> bool {
        let [before, after] = self.0.each_ref().map(|side| side.get(&status).copied().unwrap_or(0));
        if before == 0 || after == 0 {
            return true;
        }
        // Fisher's exact test.
        let runs = self.0.each_ref().map(|side| side.values().sum::<u64>());
        Hypergeometric::new(runs[0] + runs[1], before + after, runs[1])
            .is_ok_and(|chance| chance.cdf(after).min(chance.sf(after - 1)) < SIGNIFICANCE / 2.0)
    }

    /// `none failed before, and 3 of 10 failed after (status 139)`.
    fn failures(&self) -> String {
        let describe = |side: &BTreeMap<i32, u64>, when: &str| {
            let failures = || side.iter().filter(|&(&status, _)| status != 0);
            let statuses: Vec<_> = failures().take(5).map(|(it, _)| it.to_string()).collect();
            let runs: u64 = side.values().sum();
            match failures().map(|(_, count)| count).sum::<u64>() {
                0 if runs == 0 => format!("none is known to have failed {when}"),
                0 => format!("none failed {when}"),
                failed => {
                    format!("{failed} of {runs} failed {when} (status {})", statuses.join(", "))
                }
            }
        };
        format!("{}, and {}", describe(&self.0[0], "before"), describe(&self.0[1], "after"))
    }
}

/// What the runs of both sides come to.
#[derive(Clone, Debug)]
pub(super) struct Runs {
    pub(super) elapsed: Option<Elapsed>,
    pub(super) statuses: ExitStatuses,
    pub(super) caveats: Vec<String>,
}

impl Runs {
    pub(super) fn compare(sides: &[Side; 2], basis: Basis) -> Self {
        let statuses = ExitStatuses::of(sides.each_ref());
        let mut runs = Self { elapsed: None, statuses, caveats: Vec::new() };
        if runs.statuses.has_failures() && runs.statuses.mismatch().is_none() {
            runs.caveats.push(format!("Both sides fail alike: {}.", runs.statuses.failures()));
        }
        match basis {
            Basis::Run => runs.compare_elapsed(sides, [1.0; 2]),
            Basis::Operation(counts) => runs.compare_elapsed(sides, counts),
            Basis::Second | Basis::Share => {}
        }
        runs
    }

    fn compare_elapsed(&mut self, sides: &[Side; 2], operations: [f64; 2]) {
        let outcomes = sides.each_ref().map(outcomes);
        if let Some(untimed) = outcomes.iter().position(Vec::is_empty) {
            if sides.iter().any(|side| side.is(Extent::Runs)) {
                self.caveats.push(format!(
                    "Elapsed time is not compared, since {} does not hold it.",
                    sides[untimed].name
                ));
            }
            return;
        }
        let is_cut = |side: &Side| side.profiles.iter().any(|one| one.meta.cut_short);
        let has_ended = |run: &RunOutcome| run.exit_status.is_some();
        if sides.iter().all(is_cut) && !outcomes.iter().flatten().any(has_ended) {
            return;
        }
        let is_open = |at: &usize| is_cut(&sides[*at]) && !outcomes[*at].iter().all(has_ended);
        for at in (0..2).filter(is_open) {
            self.caveats.push(format!(
                "Runs of {} outlasted the recording, so they took longer than is shown.",
                sides[at].name
            ));
        }
        let times = outcomes.each_ref().map(|runs| {
            RunOutcome::counted(runs).map(|run| run.elapsed.as_nanos() as f64).collect()
        });
        self.elapsed = Some(compare_durations(&times, operations).into());
    }
}

/// Each run once, although the files that `-o %p` writes of its processes all name it.
fn outcomes(side: &Side) -> Vec<RunOutcome> {
    let runs = side.profiles.iter().flat_map(|one| &one.meta.runs);
    let distinct: BTreeSet<_> = runs.filter(|run| !run.elapsed.is_zero()).collect();
    distinct.into_iter().cloned().collect()
}
