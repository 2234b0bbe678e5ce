//! Sums events into steps that are shorter than the windows which they were stored in.

use std::collections::BTreeMap;

use jiff::SignedDuration;
use profiler_model::{Cost, Profile, label};
use profiler_store::{Point, TimeRange, time};

/// With fewer samples of a busy thread in a step, a steady load would look ragged.
const FEWEST_SAMPLES: i64 = 5;

/// A round length in nanoseconds, of at least `least` and of several samples.
pub(crate) fn round_step(least: SignedDuration, interval: Option<u64>) -> i64 {
    let least =
        (least.as_nanos() as i64).max(FEWEST_SAMPLES.saturating_mul(interval.unwrap_or(0) as i64));
    let decades = (6..18).map(|power| 10i64.pow(power));
    let mut steps = decades.flat_map(|decade| [decade, 2 * decade, 5 * decade]);
    steps.find(|&step| step >= least).unwrap_or(least)
}

/// Cuts the time that `windows` cover at `origin` plus multiples of `step`. They are in order of start.
pub(crate) fn cut(windows: &[TimeRange], origin: i64, step: i64) -> Vec<TimeRange> {
    let mut covered: Vec<std::ops::Range<i64>> = Vec::new();
    for window in windows.iter().map(TimeRange::nanoseconds) {
        match covered.last_mut() {
            Some(last) if window.start.saturating_sub(last.end) < step / 2 => {
                last.end = last.end.max(window.end);
            }
            _ => covered.push(window),
        }
    }
    let mut spans = Vec::new();
    for range in covered {
        let mut start = range.start;
        while start < range.end {
            // A sliver at either end would have a rate that is mostly chance.
            let least = start.saturating_add(step / 2);
            let edge = least.saturating_add(origin.saturating_sub(least).rem_euclid(step));
            let end = if edge > range.end.saturating_sub(step / 2) { range.end } else { edge };
            spans.push(time::span(std::mem::replace(&mut start, end), end));
        }
    }
    spans
}

/// The cost in each of `spans` by the label `key`. A wait is shared among those that it lasts through.
pub(crate) fn sum(profile: &Profile, spans: &[TimeRange], key: &str) -> Vec<Point> {
    let ranges: Vec<_> = spans.iter().map(TimeRange::nanoseconds).collect();
    let values: Vec<_> = profile.label_set_ids().map(|set| profile.label(set, key)).collect();
    let mut totals = vec![BTreeMap::<(&str, Option<u32>), Cost>::new(); spans.len()];
    for event in profile.events.iter().filter(|event| event.series == Default::default()) {
        let value = values[event.labels.index()];
        let value = (value.unwrap_or_default(), (key == label::TID).then_some(event.tid));
        let first = ranges.partition_point(|range| range.end <= event.time);
        let touched = ranges[first..].iter().take_while(|range| range.start <= event.end());
        for (range, totals) in touched.zip(&mut totals[first..]) {
            if let Some(part) = event.within(range) {
                *totals.entry(value).or_default() += Cost { count: 1, value: part.weight };
            }
        }
    }
    let named = |((value, tid), cost): ((&str, Option<u32>), Cost)| {
        (tid.map_or_else(|| value.to_owned(), |tid| tid.to_string()), cost)
    };
    let point = |(&span, totals): (&TimeRange, BTreeMap<_, _>)| Point {
        span,
        totals: totals.into_iter().map(named).collect(),
        has_events: true,
    };
    spans.iter().zip(totals).map(point).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn steps_lie_on_round_times_and_leave_no_sliver() {
        let spans = cut(&[time::span(80, 250), time::span(250, 420), time::span(700, 760)], 0, 100);
        let edges: Vec<_> = spans.iter().map(TimeRange::nanoseconds).collect();
        assert_eq!(edges, [80..200, 200..300, 300..420, 700..760]);
    }
}
