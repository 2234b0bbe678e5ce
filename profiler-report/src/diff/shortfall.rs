//! Tells when a comparison has too little data to say that nothing changed, and how much it needs.

use serde::Serialize;

use super::pair::{AFTER, BEFORE};
use super::stats::SIGNIFICANCE;
use super::{Basis, Comparison};
use crate::amount::counted;

/// Data is too little if a new function with this part of the total would not show.
const TOO_COARSE: f64 = 0.1;
/// Or if a change this large, as a part of the total, cannot be confirmed.
const TOO_LARGE: f64 = 0.25;
/// The advice aims at showing a new function with this part of the total.
const FINE: f64 = 0.03;
/// Less than this many times the data would settle little.
const LEAST_FACTOR: f64 = 3.0;

/// How much to record of each side.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Needed {
    Seconds(u64),
    Runs(u64),
}

impl Needed {
    /// `5 minutes`, `12 runs`.
    pub(super) fn describe(self) -> String {
        match self {
            Self::Runs(runs) => counted(runs, "run"),
            Self::Seconds(seconds @ ..=90) => counted(seconds, "second"),
            Self::Seconds(seconds @ ..=5400) => counted(seconds.div_ceil(60), "minute"),
            Self::Seconds(seconds) => counted(seconds.div_ceil(3600), "hour"),
        }
    }
}

impl Comparison {
    /// None if there is a finding, or enough data to trust that there is none.
    pub(super) fn needed(&self, detectable: f64) -> Option<Needed> {
        let (explanation, setup) = (&self.explanation, &self.setup);
        let whole = explanation.whole;
        let total = whole.rates[BEFORE].max(whole.rates[AFTER]);
        let unconfirmed_total = (!whole.passes(SIGNIFICANCE)).then_some(whole.delta());
        let movers = explanation.movers.iter().filter(|_| explanation.loads.is_empty());
        let mut unconfirmed = movers.map(|it| it.estimate.delta()).chain(unconfirmed_total);
        let is_too_little = detectable >= TOO_COARSE * total
            || unconfirmed.any(|change| change.abs() >= TOO_LARGE * whole.rates[BEFORE]);
        if !is_too_little || !explanation.findings.is_empty() || setup.exact {
            return None;
        }
        let factor = (detectable / (FINE * total)).max(LEAST_FACTOR);
        let more = |[before, after]: [f64; 2]| (factor * before.min(after)).ceil() as u64;
        Some(match setup.basis == Basis::Second || setup.uses_blocks {
            true => Needed::Seconds(more(setup.seconds)),
            false => Needed::Runs(more(setup.runs.map(|runs| runs as f64))),
        })
    }
}
