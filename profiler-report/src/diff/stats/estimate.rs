//! A cost on both sides, and how well their difference is known.

use statrs::distribution::{ContinuousCDF, StudentsT};

/// The p-value at which a test that stands alone, such as that of a total, finds a change.
pub(crate) const SIGNIFICANCE: f64 = 0.05;
/// A change must be this part of the function's cost, and this part of the total, to be reported.
const SAMPLED_FLOORS: [f64; 2] = [0.02, 0.0005];
const EXACT_FLOORS: [f64; 2] = [0.0, 0.0001];

/// How the two sides were measured.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Design {
    pub(crate) replicates: [f64; 2],
    /// The runs, seconds or operations of all replicates together.
    pub(crate) exposures: [f64; 2],
    /// The value of one sample.
    pub(crate) periods: [f64; 2],
    pub(crate) exact: bool,
}

impl Design {
    /// How many samples a cost of `rate` makes on one side, in all its replicates.
    pub(crate) fn samples(&self, side: usize, rate: f64) -> f64 {
        rate * self.exposures[side] / self.periods[side]
    }

    /// The least change that matters, in a cost of `before` within a total of `whole`.
    pub(crate) fn floor(&self, before: f64, whole: f64) -> f64 {
        let [of_itself, of_whole] = if self.exact { EXACT_FLOORS } else { SAMPLED_FLOORS };
        (before * of_itself).max(whole * of_whole)
    }
}

/// One cost over the replicates of one side.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Moments {
    sum: f64,
    exposure: f64,
    /// The squared distances of the replicates' rates from the mean, weighted by exposure.
    pub(super) squares: f64,
    /// In how many replicates it was seen.
    pub(crate) seen: u32,
}

impl Moments {
    pub(crate) fn add(&mut self, cost: f64, exposure: f64) {
        let old_rate = self.rate();
        self.sum += cost;
        self.exposure += exposure;
        self.squares += exposure * (cost / exposure - old_rate) * (cost / exposure - self.rate());
        self.seen += u32::from(cost > 0.0);
    }

    /// The cost for one unit of the basis.
    pub(crate) fn rate(&self) -> f64 {
        if self.sum > 0.0 { self.sum / self.exposure } else { 0.0 }
    }
}

/// One cost on both sides, with how well their difference is known.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Estimate {
    pub(crate) rates: [f64; 2],
    /// The variance of each rate.
    pub(super) variances: [f64; 2],
    /// The standard error of the difference.
    pub(super) error: f64,
    pub(super) freedom: f64,
}

impl Estimate {
    pub(crate) fn delta(&self) -> f64 {
        self.rates[1] - self.rates[0]
    }

    /// The chance of so large a difference where there is none.
    pub(crate) fn p_value(&self) -> f64 {
        match self.distribution() {
            _ if self.delta() == 0.0 => 1.0,
            Some(student) => 2.0 * student.sf(self.delta().abs() / self.error),
            None => 0.0,
        }
    }

    /// Whether it could pass a test at 5%. Much quicker than the test.
    pub(crate) fn stands_out(&self) -> bool {
        self.delta().abs() > 1.95 * self.error
    }

    /// The difference that noise exceeds with the chance `p_value`.
    pub(crate) fn margin(&self, p_value: f64) -> f64 {
        self.distribution()
            .map_or(0.0, |student| student.inverse_cdf(1.0 - p_value.max(1e-12) / 2.0) * self.error)
    }

    /// The 95% interval of the difference.
    pub(crate) fn interval(&self) -> [f64; 2] {
        let margin = self.t_quantile() * self.error;
        [(self.delta() - margin).max(-self.rates[0]), self.delta() + margin]
    }

    /// The 95% interval of the relative change; none for a cost that one side lacks.
    pub(crate) fn relative_interval(&self) -> Option<[f64; 2]> {
        let [before, after] = self.rates;
        let spread = self.t_quantile()
            * (self.variances[0] / before.powi(2) + self.variances[1] / after.powi(2)).sqrt();
        (before > 0.0 && after > 0.0)
            .then(|| [-spread, spread].map(|step| after / before * step.min(20.0).exp() - 1.0))
    }

    /// Student's 97.5% quantile, within 1% from 4 degrees of freedom. Every row needs it.
    fn t_quantile(&self) -> f64 {
        match self.freedom {
            _ if self.error == 0.0 => 0.0,
            ..4.0 => self.margin(0.05) / self.error,
            freedom => 1.96 + 2.372 / freedom + 2.823 / freedom.powi(2) + 2.556 / freedom.powi(3),
        }
    }

    fn distribution(&self) -> Option<StudentsT> {
        StudentsT::new(0.0, 1.0, self.freedom).ok().filter(|_| self.error > 0.0)
    }
}
