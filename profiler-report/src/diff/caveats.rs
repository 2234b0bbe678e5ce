//! What a comparison could not have seen, and where its verdicts may mislead.

use profiler_model::{TimeKind, Unit};

use super::blame::SELF_RATE;
use super::pair::{AFTER, BEFORE};
use super::stats::Estimate;
use super::{Basis, Comparison, Verdict};

impl Comparison {
    pub(super) fn detectable_in(&self, cost: &Estimate) -> f64 {
        let whole = self.blame.whole.rates;
        let part = (cost.rates[BEFORE] + cost.rates[AFTER]) / (whole[BEFORE] + whole[AFTER]);
        cost.margin((SELF_RATE * part).min(0.02))
            .max(self.pair.design.floor(cost.rates[BEFORE], whole[BEFORE]))
    }

    pub(super) fn detectable_from_nothing(&self) -> f64 {
        let whole = self.blame.whole.rates[BEFORE];
        let step = |cost, _| self.detectable_in(&self.blame.noise.typical([0.0, cost])).min(whole);
        (0..20).fold(whole / 100.0, step)
    }

    pub(super) fn caveats(&self) -> Vec<String> {
        let terms = &self.terms;
        let noise = match (terms.within_one_run(), self.blame.noise.is_assumed()) {
            (true, false) => Some(
                "The verdicts hold only within one run a side: another run may differ by more.",
            ),
            (true, true) => Some(
                "The verdicts hold only within one run a side, and assume that runs differ by 5%. To measure that, record with --repeat or give folders of runs.",
            ),
            (false, true) => Some(
                "So few runs cannot show how runs differ, so 5% or more is assumed. Three a side can.",
            ),
            (false, false) => None,
        };
        let saturated = self.looks_saturated().then_some(
            "Both sides keep their cores equally busy, as a saturated server does, so one regression makes all else look faster. Compare the cost of an operation with --per N,M.",
        );
        let waits = self.waits_longer().then_some(
            "Elapsed time rose by more than CPU time explains. To see the waits, record with `profilerd --off-cpu` and compare with --kind off-cpu.",
        );
        let fixed = noise.into_iter().chain(saturated).chain(waits).map(str::to_owned);
        fixed.chain(terms.caveats.clone()).chain(self.runs.caveats.clone()).collect()
    }

    /// Whether CPU time accounts for less than half of a significant rise in elapsed time.
    fn waits_longer(&self) -> bool {
        let slower = self.runs.elapsed.as_ref().filter(|it| it.verdict == Verdict::Slower);
        self.terms.kind == TimeKind::Cpu
            && slower.is_some_and(|elapsed| self.blame.whole.delta() < elapsed.delta / 2.0)
    }

    fn looks_saturated(&self) -> bool {
        let [before, after] = self.blame.whole.rates.map(|nanoseconds| nanoseconds / 1e9);
        let is_full = before.round() >= 1.0 && (before / before.round() - 1.0).abs() < 0.15;
        let has =
            |sign: f64| self.blame.culprits.iter().any(|one| one.estimate.delta() * sign > 0.0);
        let (has_slower, has_faster) = (has(1.0), has(-1.0));
        self.terms.basis == Basis::Second
            && self.terms.unit == Unit::Nanoseconds
            && (after / before - 1.0).abs() < 0.1
            && has_slower
            && (is_full || has_faster)
    }
}
