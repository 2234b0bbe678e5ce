//! The likelihood-ratio test of two counts, which sees more than a t-test where one is near zero.

/// The samples of one side.
#[derive(Clone, Copy)]
pub(super) struct Count {
    pub(super) samples: f64,
    /// In proportion to the samples that it would have if both sides had one rate.
    pub(super) weight: f64,
    /// Its variance is `samples * (1 + spread * samples)`, as a negative binomial's is.
    pub(super) spread: f64,
}

/// The square of the standard deviations by which the two rates differ.
pub(super) fn deviance(mut counts: [Count; 2]) -> f64 {
    // Half a sample moves across, since counts are whole and the chi-square law is not.
    let rate = |count: &Count| count.samples / count.weight;
    let high = usize::from(rate(&counts[1]) > rate(&counts[0]));
    counts[high].samples -= 0.5;
    counts[1 - high].samples += 0.5;
    if rate(&counts[high]) <= rate(&counts[1 - high]) {
        return 0.0;
    }
    let common = (0..8).fold(0.0, |common: f64, _| {
        let sum = |of: fn(&Count) -> f64| -> f64 {
            counts.iter().map(|it| of(it) / (1.0 + it.spread * common * it.weight)).sum()
        };
        sum(|count| count.samples) / sum(|count| count.weight)
    });
    let of_side = |&Count { samples, weight, spread }: &Count| {
        let (expected, spread) = (common * weight, spread.max(1e-12));
        let damping = (spread * samples).ln_1p() - (spread * expected).ln_1p();
        2.0 * (samples * (samples / expected).ln() - (samples + 1.0 / spread) * damping)
    };
    counts.iter().map(of_side).sum::<f64>().max(0.0)
}

#[cfg(test)]
mod tests {
    use statrs::distribution::{ContinuousCDF, Normal};

    use super::*;

    #[test]
    fn it_agrees_with_tossing_a_coin_for_each_sample() {
        // The two-sided chances of 0 in 8, at most 2 in 15, and at most 10 in 40.
        for (low, high, exact) in [(0.0, 8.0, 0.0078), (2.0, 13.0, 0.0074), (10.0, 30.0, 0.0022)] {
            let counts = [low, high].map(|samples| Count { samples, weight: 1.0, spread: 0.0 });
            let chance = 2.0 * Normal::standard().sf(deviance(counts).sqrt());
            assert!((chance / exact - 1.0).abs() < 0.15, "{low} against {high}: {chance}");
        }
    }
}
