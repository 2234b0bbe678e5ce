//! What a comparison could not have seen, and where its verdicts may mislead.

use super::blame::SELF_RATE;
use super::pair::{AFTER, BEFORE};
use super::stats::Estimate;
use super::{Basis, Caveat, Comparison, Verdict};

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

    pub(super) fn caveats(&self) -> Vec<Caveat> {
        let mut caveats = Vec::new();
        match (self.setup.within_one_run(), self.blame.noise.is_assumed()) {
            (true, false) => caveats.push(Caveat::OneRecordingEach),
            (true, true) => caveats.push(Caveat::OneRunEach),
            (false, true) => caveats.push(Caveat::FewRuns),
            (false, false) => {}
        }
        if self.looks_saturated() {
            caveats.push(Caveat::Saturated);
        }
        if self.waits_longer() {
            caveats.push(Caveat::WaitsLonger);
        }
        caveats.extend(self.setup.caveats.iter().chain(&self.runs.caveats).cloned());
        caveats
    }

    /// Whether CPU time accounts for less than half of a significant rise in elapsed time.
    fn waits_longer(&self) -> bool {
        let slower = self.runs.elapsed.as_ref().filter(|it| it.verdict == Verdict::Slower);
        self.setup.sample_type.is_cpu_time()
            && slower.is_some_and(|elapsed| self.blame.whole.delta() < elapsed.delta / 2.0)
    }

    fn looks_saturated(&self) -> bool {
        let [before, after] = self.blame.whole.rates.map(|nanoseconds| nanoseconds / 1e9);
        let is_full = before.round() >= 1.0 && (before / before.round() - 1.0).abs() < 0.15;
        let has =
            |sign: f64| self.blame.culprits.iter().any(|one| one.estimate.delta() * sign > 0.0);
        let (has_slower, has_faster) = (has(1.0), has(-1.0));
        self.setup.basis == Basis::Second
            && self.setup.sample_type.is_cpu_time()
            && (after / before - 1.0).abs() < 0.1
            && has_slower
            && (is_full || has_faster)
    }
}
