//! Welch's test for elapsed times, which are measured and so have no sampling error.

use super::Estimate;
use super::noise::{ASSUMED_DEGREES, ASSUMED_RUN_NOISE, FEWEST_DEGREES};

/// In nanoseconds. Starting a process varies by about this much, however short its work is.
const ASSUMED_START_NOISE: f64 = 1e6;

/// Each side has at least one time, in nanoseconds. The estimate is for one of a run's `operations`.
pub(crate) fn compare_durations(times: &[Vec<f64>; 2], operations: [f64; 2]) -> Estimate {
    let counts = times.each_ref().map(|side| side.len() as f64);
    let means = [0, 1].map(|side| times[side].iter().sum::<f64>() / counts[side]);
    let spreads = [0, 1].map(|side| {
        let squares: f64 = times[side].iter().map(|time| (time - means[side]).powi(2)).sum();
        squares / (counts[side] - 1.0).max(1.0)
    });
    let pooled_freedom = counts[0] + counts[1] - 2.0;
    let is_assumed = pooled_freedom < FEWEST_DEGREES;
    let variances = [0, 1].map(|side| {
        let other = 1 - side;
        let least = if is_assumed {
            (ASSUMED_RUN_NOISE * means[side]).max(ASSUMED_START_NOISE).powi(2)
        } else if counts[side] < 3.0 {
            // One or two runs are taken to vary as those of the other side do.
            spreads[other] * (means[side] / means[other]).powi(2)
        } else {
            0.0
        };
        spreads[side].max(least) / counts[side] / operations[side].powi(2)
    });
    let variance = variances[0] + variances[1];
    let freedom = if is_assumed {
        ASSUMED_DEGREES
    } else if counts[0].min(counts[1]) < 3.0 || variance == 0.0 {
        pooled_freedom
    } else {
        let part = |side: usize| variances[side].powi(2) / (counts[side] - 1.0);
        variance.powi(2) / (part(0) + part(1))
    };
    let rates = [0, 1].map(|side| means[side] / operations[side]);
    Estimate { rates, variances, error: variance.sqrt(), freedom, ..Estimate::default() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_p_value_is_that_of_students_table() {
        // Each mean has a variance of 1/2, so t is the difference, with 8 degrees of freedom.
        let around = |mean: f64| [-2.0, -1.0, 0.0, 1.0, 2.0].map(|step| mean + step).to_vec();
        let estimate = compare_durations(&[around(100.0), around(102.306)], [1.0; 2]);
        assert!((estimate.p_value() - 0.05).abs() < 1e-4, "{}", estimate.p_value());
    }
}
