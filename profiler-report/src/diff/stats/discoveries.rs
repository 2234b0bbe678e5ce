//! Picks the real changes among many tests: Benjamini and Hochberg's procedure, weighted by cost.

use super::{Design, Estimate};

/// However many others changed, a row needs this much evidence of its own.
const WEAKEST: f64 = 0.02;

/// The indexes of the changes that are above the floor, of which the part `rate` may be false.
///
/// Each test has a part of that rate in proportion to its cost, so that thousands of tiny
/// functions do not hide a change in a large one.
pub(crate) fn discoveries(
    estimates: &[Estimate],
    design: &Design,
    whole: f64,
    rate: f64,
) -> Vec<usize> {
    let weight = |estimate: &Estimate| estimate.rates[0] + estimate.rates[1];
    let all_weights: f64 = estimates.iter().map(weight).sum();
    let mut ranked: Vec<(f64, usize)> = (estimates.iter().enumerate())
        .filter(|(_, one)| {
            one.stands_out() && one.delta().abs() >= design.floor(one.rates[0], whole)
        })
        .map(|(at, one)| (at, one, one.p_value()))
        .filter(|&(_, _, p_value)| p_value <= WEAKEST)
        .map(|(at, one, p_value)| (p_value * all_weights / weight(one), at))
        .collect();
    ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
    let found =
        (1..=ranked.len()).rfind(|&rank| ranked[rank - 1].0 <= rate * rank as f64).unwrap_or(0);
    ranked[..found].iter().map(|&(_, at)| at).collect()
}
