//! A cost on both sides, and how well their difference is known.

use statrs::distribution::{ContinuousCDF, StudentsT};

/// The p-value at which a test that stands alone, such as that of a total, finds a change.
pub(crate) const SIGNIFICANCE: f64 = 0.05;

/// One cost on both sides, with how well their difference is known.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Estimate {
    pub(crate) rates: [f64; 2],
    /// The variance of each rate.
    pub(super) variances: [f64; 2],
    /// The standard error of the difference.
    pub(super) error: f64,
    pub(super) freedom: f64,
    /// How far the counts of samples differ; 0 where that is not known.
    pub(super) score: Score,
}

/// A difference in standard deviations, which follows Student's law.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Score {
    pub(super) deviations: f64,
    pub(super) freedom: f64,
}

impl Score {
    fn p_value(self) -> f64 {
        let student = StudentsT::new(0.0, 1.0, self.freedom);
        student.map_or(1.0, |student| 2.0 * student.sf(self.deviations))
    }
}

/// Student's 97.5% quantile, within 1% from 4 degrees of freedom. Every row needs it.
fn t_quantile(freedom: f64) -> f64 {
    match freedom {
        ..4.0 => StudentsT::new(0.0, 1.0, freedom).map_or(0.0, |it| it.inverse_cdf(0.975)),
        _ => 1.96 + 2.372 / freedom + 2.823 / freedom.powi(2) + 2.556 / freedom.powi(3),
    }
}

impl Estimate {
    pub(crate) fn delta(&self) -> f64 {
        self.rates[1] - self.rates[0]
    }

    /// The chance of so large a difference where there is none.
    pub(crate) fn p_value(&self) -> f64 {
        match self.scores() {
            _ if self.delta() == 0.0 => 1.0,
            _ if self.error == 0.0 => 0.0,
            [of_means, of_counts] => of_means.p_value().min(of_counts.p_value()),
        }
    }

    /// Whether the p-value is at most `level`, which is at most 5%. Mostly much quicker than that.
    pub(crate) fn passes(&self, level: f64) -> bool {
        self.scores().iter().any(|score| score.deviations > 1.95) && self.p_value() <= level
    }

    fn scores(&self) -> [Score; 2] {
        [Score { deviations: self.delta().abs() / self.error, freedom: self.freedom }, self.score]
    }

    /// The standard error of the difference.
    pub(crate) fn error(&self) -> f64 {
        self.error
    }

    /// The 95% interval of the difference.
    pub(crate) fn interval(&self) -> [f64; 2] {
        let (delta, far) = (self.delta(), t_quantile(self.freedom) * self.error);
        // The end that is nearer to no change follows the test.
        let near = far.min(t_quantile(self.score.freedom) * delta.abs() / self.score.deviations);
        let [down, up] = if delta > 0.0 { [near, far] } else { [far, near] };
        [(delta - down).max(-self.rates[0]), delta + up]
    }

    /// The 95% interval of the relative change; none for a cost that one side lacks.
    pub(crate) fn relative_interval(&self) -> Option<[f64; 2]> {
        let [before, after] = self.rates;
        let spread = t_quantile(self.freedom)
            * (self.variances[0] / before.powi(2) + self.variances[1] / after.powi(2)).sqrt();
        (before > 0.0 && after > 0.0)
            .then(|| [-spread, spread].map(|step| after / before * step.min(20.0).exp() - 1.0))
    }
}
