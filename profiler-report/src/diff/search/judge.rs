//! Tests a cost against itself and against the rest.
//!
//! Its share of the whole is free of what moves everything together, such as load or a slow
//! machine. Its own cost is free of what only the rest did. A change must show in both.

use crate::diff::stats::{Design, Estimate, Noise, Observed, SIGNIFICANCE};

/// A share must change by this part of itself.
const SMALLEST_CHANGE: f64 = 0.02;
/// Load does not move all code evenly, so a cost must have moved this many times as far as the rest.
const BEYOND_LOAD: f64 = 1.5;
/// Or have moved by this factor beside the rest.
const FAR_BEYOND_LOAD: f64 = 1.25;

#[derive(Clone, Copy)]
pub(in crate::diff) struct Judge {
    pub(in crate::diff) costs: Noise,
    shares: Noise,
    /// Whether each cost is taken to vary no less than others do.
    is_cautious: bool,
}

pub(in crate::diff) struct Reading {
    pub(in crate::diff) cost: Estimate,
    pub(super) share: Estimate,
    pub(super) rest: Estimate,
}

impl Judge {
    /// `parts` are costs by replicate, all within `whole`.
    pub(super) fn fit<'a>(
        design: &Design,
        parts: impl Iterator<Item = &'a [f64]> + Clone,
        whole: &[f64],
    ) -> Self {
        let costs: Vec<_> = parts.clone().map(|costs| design.observe(costs)).collect();
        // What is most of the whole cannot show how shares vary.
        let half = design.rates(whole).iter().sum::<f64>() / 2.0;
        let small = parts.filter(|costs| design.rates(costs).iter().sum::<f64>() < half);
        let shares: Vec<_> = small.map(|costs| design.observe_share(costs, whole)).collect();
        Self {
            costs: Noise::of_costs(design, &costs),
            shares: Noise::of_shares(design, &shares),
            is_cautious: false,
        }
    }

    pub(in crate::diff) fn cautious(self) -> Self {
        Self { is_cautious: true, ..self }
    }

    pub(in crate::diff) fn cost(&self, design: &Design, costs: &[f64]) -> Estimate {
        self.estimate(&self.costs, &design.observe(costs))
    }

    /// `whole` includes `costs`.
    pub(in crate::diff) fn read(&self, design: &Design, costs: &[f64], whole: &[f64]) -> Reading {
        let rest: Vec<_> = whole.iter().zip(costs).map(|(all, own)| (all - own).max(0.0)).collect();
        Reading {
            cost: self.cost(design, costs),
            share: self.estimate(&self.shares, &design.observe_share(costs, whole)),
            rest: self.cost(design, &rest),
        }
    }

    fn estimate(&self, noise: &Noise, observed: &Observed) -> Estimate {
        if self.is_cautious { noise.cautious(observed) } else { noise.estimate(observed) }
    }
}

impl Reading {
    /// Whether it changed apart from the rest, with a chance of `level` where it did not.
    pub(in crate::diff) fn stands_apart(&self, level: f64) -> bool {
        if !self.share_follows(level) {
            return false;
        }
        if !self.rest.passes(SIGNIFICANCE) {
            return self.cost.passes(SIGNIFICANCE);
        }
        // Here the share has moved in any case, and proves nothing.
        self.cost.passes(level) && is_beyond_load(self.cost.rates, self.rest.rates)
    }

    /// Whether its share moved significantly, and in the direction of its cost.
    pub(super) fn share_follows(&self, level: f64) -> bool {
        let change = self.share.delta() * self.cost.delta().signum();
        change >= SMALLEST_CHANGE * self.share.rates[0] && self.share.passes(level)
    }
}

/// Whether a cost moved further than load can have moved it, which moved the rest.
pub(super) fn is_beyond_load(cost: [f64; 2], rest: [f64; 2]) -> bool {
    let [own, rest] = [cost, rest].map(|[before, after]| (after / before).ln());
    let least = (BEYOND_LOAD * rest.abs()).min(rest.abs() + FAR_BEYOND_LOAD.ln());
    own * rest < 0.0 || own.abs() >= least
}
