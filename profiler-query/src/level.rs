//! The mean of a level in each of some stretches of time.

use profiler_store::time::covered;
use profiler_store::{Point, TimeRange};

/// For each of `spans`, which are in order, `count` means: `index` says to which a label's value
/// adds. Windows that overlap are of different processes. None where nothing was recorded.
pub(crate) fn means(
    spans: &[TimeRange],
    windows: &[Point],
    count: usize,
    index: impl Fn(&str) -> usize,
) -> Vec<Option<Vec<f64>>> {
    let mut sums = vec![(vec![0.0; count], Vec::new()); spans.len()];
    for window in windows {
        let (own, first) =
            (window.span.nanoseconds(), spans.partition_point(|it| it.end <= window.span.start));
        let touched = spans[first..].iter().take_while(|it| it.start < window.span.end);
        for (span, (areas, parts)) in touched.map(TimeRange::nanoseconds).zip(&mut sums[first..]) {
            let (start, end) = (span.start.max(own.start), span.end.min(own.end));
            parts.push((start, end));
            for (value, cost) in &window.totals {
                areas[index(value)] += cost.value as f64 * (end - start) as f64;
            }
        }
    }
    let mean = |(areas, parts): (Vec<f64>, Vec<_>)| {
        let length = Some(covered(parts)).filter(|&it| it > 0)?;
        Some(areas.into_iter().map(|area| (area / length as f64).round()).collect())
    };
    sums.into_iter().map(mean).collect()
}
