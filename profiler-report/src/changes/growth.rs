//! Tells lasting growth of a service's memory from a start-up, a spike and a daily swing.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::report::{Growth, Shape};

/// In bytes, and as a part of the size before.
pub const LEAST_GROWTH: u64 = 16 << 20;
const LEAST_SHARE: f64 = 0.1;
/// A rise of no more bytes than this is none.
const FLAT: u64 = 1 << 20;
const FEWEST_POINTS: usize = 8;

/// `sizes` are in order of time. It has grown if the least that it had in the last quarter of its
/// life is well above the most that it had in the first.
pub fn lasting_growth(
    labels: BTreeMap<String, String>,
    sizes: &[(Timestamp, u64)],
) -> Option<Growth> {
    let sizes = &sizes[sizes.iter().position(|it| it.1 > 0)?..];
    let quarter = (sizes.len() >= FEWEST_POINTS).then_some(sizes.len() / 4)?;
    let values = Vec::from_iter(sizes.iter().map(|it| it.1));
    let ceiling = *values[..quarter].iter().max()?;
    let floor = *values[values.len() - quarter..].iter().min()?;
    let rise = floor.checked_sub(ceiling)?;
    if rise < LEAST_GROWTH || (rise as f64) < LEAST_SHARE * ceiling as f64 {
        return None;
    }
    // The first point may be of a time in which it ran only in part.
    let (before, after) = (values[0].max(values[1]), *values.last()?);
    let reaches = |part: f64| {
        let size = before as f64 + part * (after - before) as f64;
        values
            .iter()
            .rposition(|&it| (it as f64) <= size)
            .map_or(1, |at| at + 1)
            .min(values.len() - 1)
    };
    let [from, to] = [0.1, 0.9].map(reaches);
    let step = Growth {
        labels,
        shape: Shape::Step,
        time: sizes[from].0,
        before,
        after,
        bytes_an_hour: None,
        until: None,
    };
    if to - from <= quarter / 2 {
        return Some(step);
    }
    let start = reaches(0.02) - 1;
    let drift = Growth { shape: Shape::Drift, time: sizes[start].0, ..step };
    if let Some(end) = levelled_off(&values[start..], quarter) {
        return Some(Growth { until: Some(sizes[start + end].0), ..drift });
    }
    let hours = sizes.last()?.0.duration_since(sizes[start].0).as_secs_f64() / 3600.0;
    let bytes_an_hour = Some((after.saturating_sub(values[start]) as f64 / hours) as u64);
    Some(Growth { bytes_an_hour, ..drift })
}

/// Where the last new high lies, if the size has been flat since: for `least` points, and for far longer
/// than it ever paused on its way up.
fn levelled_off(sizes: &[u64], least: usize) -> Option<usize> {
    let (mut highest, mut longest_pause) = (0, 0);
    for (at, &size) in sizes.iter().enumerate() {
        if size > sizes[highest].saturating_add(FLAT) {
            longest_pause = longest_pause.max(at - std::mem::replace(&mut highest, at));
        }
    }
    let since = &sizes[highest..];
    if since.len() <= least.max(2 * longest_pause) {
        return None;
    }
    // A spike can be the highest, while a leak goes on beneath it.
    let [earlier, later] = <[_; 2]>::from(since.split_at(since.len() / 2)).map(|half| {
        let mut half = half.to_vec();
        half.sort_unstable();
        half[half.len() / 2]
    });
    (later <= earlier.saturating_add(FLAT)).then_some(highest)
}

#[test]
fn a_leak_and_a_step_last_and_a_start_a_spike_and_a_swing_do_not() {
    let of = |megabytes: fn(u64) -> u64| {
        let at =
            |hour| (Timestamp::from_second(3600 * hour as i64).unwrap(), megabytes(hour) << 20);
        let growth = lasting_growth(BTreeMap::new(), &Vec::from_iter((0..96).map(at)))?;
        let hour = |time: Timestamp| time.as_second() / 3600;
        Some((growth.shape, hour(growth.time), growth.bytes_an_hour, growth.until.map(hour)))
    };
    assert_eq!(
        of(|hour| 100 + 2 * hour.saturating_sub(30)),
        Some((Shape::Drift, 31, Some(2 << 20), None))
    );
    assert_eq!(of(|hour| if hour < 50 { 100 } else { 300 }), Some((Shape::Step, 50, None, None)));
    let levelling = of(|hour| 100 + 10 * hour.saturating_sub(30).min(30));
    assert_eq!(levelling, Some((Shape::Drift, 30, None, Some(60))));
    assert_eq!(of(|hour| (100 * hour.saturating_sub(40)).min(500)), None);
    assert_eq!(of(|hour| if hour > 90 { 900 } else { 100 }), None);
    assert_eq!(of(|hour| 100 + 20 * (hour % 24)), None);
}

#[test]
fn a_leak_that_goes_on_has_not_levelled_off_whatever_else_happens() {
    let leaks: [fn(u64) -> u64; 5] = [
        |hour| 100 + 33 * hour.min(30) + hour,
        |hour| 100 + 100 * (hour / 24),
        |hour| 200 + 5 * hour + 8 * (hour % 24).abs_diff(12),
        |hour| if hour % 96 == 95 { 870 } else { 100 + 10 * hour },
        |hour| if hour == 50 { 5000 } else { 100 + 10 * hour },
    ];
    for (number, leak) in leaks.into_iter().enumerate() {
        for phase in 0..24 {
            let at = |hour: u64| {
                (Timestamp::from_second(3600 * hour as i64).unwrap(), leak(hour + phase) << 20)
            };
            let growth = lasting_growth(BTreeMap::new(), &Vec::from_iter((0..96).map(at)));
            assert_eq!(growth.and_then(|it| it.until), None, "{number} {phase}");
        }
    }
}
