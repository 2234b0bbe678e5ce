//! Tells apart the sampling rates of a range that holds several recordings.

use std::ops::Range;

use profiler_model::{Event, Profile, Unit};

/// The sampler moves its period by a few percent.
const SAME_RATE: f64 = 1.2;
/// Each takes a pass over all events. Further ones count as the nearest of these.
const MOST_RATES: usize = 8;

pub(super) struct Rate {
    /// The time between two samples, in nanoseconds.
    pub(super) interval: u64,
    /// The weights of its samples.
    pub(super) weights: Range<u64>,
}

pub(super) fn is_sample(event: &Event) -> bool {
    !event.kind.is_wait() && event.series == Default::default()
}

/// From the finest.
pub(super) fn of(profile: &Profile) -> Vec<Rate> {
    let samples = profile.events.iter().filter(is_sample);
    let is_time = profile.series().sample_type().unit == Unit::Nanoseconds;
    let mut weights = Vec::from_iter(samples.map(|it| it.weight).filter(|&it| is_time && it > 0));
    weights.sort_unstable();
    let mut groups = Vec::from_iter(weights.chunk_by(|&a, &b| b as f64 <= SAME_RATE * a as f64));
    if groups.len() <= 1 {
        let only = |interval| Rate { interval, weights: 0..u64::MAX };
        return Vec::from_iter(profile.sampling_interval().map(only));
    }
    groups.sort_by_key(|group| std::cmp::Reverse(group.len()));
    groups.truncate(MOST_RATES);
    groups.sort_by_key(|group| group[0]);
    let between = groups.array_windows().map(|[a, b]| b[0].midpoint(a[a.len() - 1]) + 1);
    let edges = Vec::from_iter([0].into_iter().chain(between).chain([u64::MAX]));
    let rate = |(group, &[start, end]): (&&[u64], &[u64; 2])| Rate {
        interval: group[group.len() / 2],
        weights: start..end,
    };
    groups.iter().zip(edges.array_windows()).map(rate).collect()
}
