//! Works out how many samples stand behind the numbers of a folded file.
//!
//! Most tools write samples. Those that fold `perf script` write the sum of the periods, and to
//! take that for samples would make every difference look certain.

use crate::format::ImportNote;
use crate::{Profile, SampleType};

/// Counts do not share a divisor this large by chance.
const SURELY_A_PERIOD: u64 = 100_000;
/// With this many stacks, some were sampled only once or twice.
const MANY_STACKS: usize = 20;
/// No profile has a quarter of its many stacks sampled this often.
const SURELY_A_WEIGHT: u64 = 1000;

/// Sets the type and each cost's count. Says so where the numbers are not counts.
pub(super) fn count_samples(profile: &mut Profile) -> Option<ImportNote> {
    let mut values: Vec<u64> = profile.samples().map(|sample| sample.cost.value).collect();
    let decimals = profile.measure().decimals;
    let one = 10u64.pow(decimals.into());
    let divisor = values.iter().fold(0, |divisor, &value| gcd(divisor, value));
    let many = values.len() >= MANY_STACKS;
    let quarter = values.len() / 4;
    let low = if many { *values.select_nth_unstable(quarter).1 } else { 0 };

    let (period, note) =
        if divisor >= SURELY_A_PERIOD * one || divisor > one && many && values.contains(&divisor) {
            (divisor, Some(ImportNote::FoldedMultiples { period: divisor, decimals }))
        } else if low >= SURELY_A_WEIGHT * one {
            (low, Some(ImportNote::FoldedWeights { period: low, decimals }))
        } else {
            (one, None)
        };
    let series = profile.series_mut();
    for cost in series.costs_mut() {
        cost.count = (cost.value.saturating_add(period / 2) / period).max(1);
    }
    series.measure.period = Some(period);
    // A small period may be chance, so it makes verdicts careful and leaves the unit alone.
    let are_weights = period >= SURELY_A_WEIGHT * one
        || values.iter().all(|&value| value >= SURELY_A_PERIOD * one);
    series.measure.sample_type =
        if are_weights { SampleType::event("weight") } else { SampleType::SAMPLES };
    note
}

fn gcd(mut a: u64, mut b: u64) -> u64 {
    while a > 1 {
        (a, b) = (b % a, a);
    }
    if a == 1 { 1 } else { b }
}
