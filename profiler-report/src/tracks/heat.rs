//! A heat map of samples: a column for each second, and a row for each part of a second.

use std::ops::Range;

use profiler_model::Profile;
use serde::Serialize;

const SECOND: i64 = 1_000_000_000;
const MOST_SECONDS: i64 = 600;

#[derive(Serialize)]
pub struct HeatMap {
    /// The first column's second, since 1970.
    pub first_second: i64,
    /// For each second, the samples in each of its equal parts.
    pub counts: Vec<Vec<u32>>,
}

/// None for a range of over ten minutes, and where a busy thread would leave most cells empty.
pub fn heat_map(profile: &Profile, range: &Range<i64>) -> Option<HeatMap> {
    let interval = i64::try_from(profile.sampling_interval()?).ok()?;
    let rows = [50, 20].into_iter().find(|rows| SECOND / rows / 4 >= interval)?;
    let first_second = range.start.div_euclid(SECOND);
    let seconds = (range.end - 1).div_euclid(SECOND) - first_second + 1;
    let mut counts =
        vec![vec![0; rows as usize]; (seconds <= MOST_SECONDS).then_some(seconds)? as usize];
    let is_sample =
        |it: &profiler_model::Event| !it.kind.is_wait() && it.series == Default::default();
    for event in profile.events.iter().filter(|it| is_sample(it) && range.contains(&it.time)) {
        let column = (event.time.div_euclid(SECOND) - first_second) as usize;
        counts[column][(event.time.rem_euclid(SECOND) * rows / SECOND) as usize] += 1;
    }
    Some(HeatMap { first_second, counts })
}
