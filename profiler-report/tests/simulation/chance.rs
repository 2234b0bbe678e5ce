//! Seeded chance.

use fastrand::Rng;

pub(crate) fn normal(random: &mut Rng) -> f64 {
    (-2.0 * (1.0 - random.f64()).ln()).sqrt() * (std::f64::consts::TAU * random.f64()).cos()
}

/// The arrivals of a Poisson process, or for a large mean its normal limit.
pub(crate) fn poisson(random: &mut Rng, mean: f64) -> u64 {
    if mean > 100.0 {
        return (mean + mean.sqrt() * normal(random)).round() as u64;
    }
    let (limit, mut product) = ((-mean).exp(), 1.0);
    let mut arrives = |_: &u64| {
        product *= random.f64();
        product > limit
    };
    (0..).take_while(&mut arrives).count() as u64
}

/// How often something holds in so many tries, which it is told the number of.
pub(crate) fn percent_of(tries: usize, mut holds: impl FnMut(&mut Rng, usize) -> bool) -> f64 {
    let mut random = Rng::with_seed(1);
    100.0 * (0..tries).filter(|&at| holds(&mut random, at)).count() as f64 / tries as f64
}
