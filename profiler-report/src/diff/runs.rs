//! Compares the runs of a command apart from their samples: how long they took and how they ended.

use profiler_model::{Extent, RunOutcome};
use serde::Serialize;

use super::stats::{Estimate, compare_durations};
use super::{Basis, Caveat, ExitStatuses, Side, Verdict};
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

/// What the runs of both sides come to.
#[derive(Clone, Debug)]
pub(super) struct Runs {
    pub(super) elapsed: Option<Elapsed>,
    pub(super) statuses: ExitStatuses,
    pub(super) caveats: Vec<Caveat>,
}

impl Runs {
    pub(super) fn compare(sides: &[Side; 2], basis: Basis) -> Self {
        let statuses = ExitStatuses::of(sides.each_ref());
        let mut runs = Self { elapsed: None, statuses, caveats: Vec::new() };
        if runs.statuses.has_failures() && runs.statuses.mismatch().is_none() {
            runs.caveats.push(Caveat::BothFail(runs.statuses.clone()));
        }
        match basis {
            Basis::Run => runs.compare_elapsed(sides, [1.0; 2]),
            Basis::Operation(counts) => runs.compare_elapsed(sides, counts),
            Basis::Second | Basis::Share => {}
        }
        runs
    }

    fn compare_elapsed(&mut self, sides: &[Side; 2], operations: [f64; 2]) {
        let outcomes = sides.each_ref().map(Side::outcomes);
        if let Some(untimed) = outcomes.iter().position(Vec::is_empty) {
            if sides.iter().any(|side| side.is(Extent::Runs)) {
                self.caveats.push(Caveat::NoElapsedTime { side: sides[untimed].name.clone() });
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
            self.caveats.push(Caveat::OutlastedRecording { side: sides[at].name.clone() });
        }
        let times = outcomes.each_ref().map(|runs| {
            RunOutcome::counted(runs).map(|run| run.elapsed.as_nanos() as f64).collect()
        });
        self.elapsed = Some(compare_durations(&times, operations).into());
    }
}
