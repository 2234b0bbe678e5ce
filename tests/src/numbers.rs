//! Figures that vary from run to run.

/// The figures that a workload has printed.
#[track_caller]
pub fn numbers<const N: usize>(text: &str) -> [f64; N] {
    let parsed: Result<Vec<f64>, _> = text.split_whitespace().map(str::parse).collect();
    let figures = parsed.ok().and_then(|figures| figures.try_into().ok());
    figures.unwrap_or_else(|| panic!("not {N} numbers: {text:?}"))
}

/// Of an even number of values, the upper of the middle two. NaN if there are none.
pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<f64> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).copied().unwrap_or(f64::NAN)
}

/// Fails unless the median of `runs` is within `tolerance` of `expected`.
#[track_caller]
pub fn assert_near(what: &str, runs: &[f64], expected: f64, tolerance: f64) {
    let found = format!("{what}: {runs:.3?}, for {expected:.3} within {tolerance}");
    eprintln!("{found}");
    assert!((median(runs.iter().copied()) - expected).abs() <= tolerance, "{found}");
}
