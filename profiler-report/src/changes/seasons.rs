//! Takes what is usual at each hour and on each weekday out of a series.
//!
//! Medians are used throughout, so that a spike or a step changes nothing of what counts as usual.

use super::calendar::Calendar;
use super::series::{Point, median};

/// With fewer samples in a slice, a median says little, and sampling hides the seasons anyway.
const FEWEST_SAMPLES: f64 = 8.0;
const FEWEST_DAYS: usize = 3;
/// No hour or weekday counts for more than so many usual ones, or for less than one in so many.
const MOST_FACTOR: f64 = 20.0;
const MOST_WEEKDAY_MIX: f64 = 2.0;
/// A weekday must differ by so many standard errors of a day.
const PLAINLY: f64 = 3.0;

/// A day that was recorded nearly whole.
struct Day {
    /// Since 1970.
    number: i64,
    points: std::ops::Range<usize>,
    /// The median rate.
    level: f64,
}

/// Scales the exposures, so that a rate which only follows its seasons becomes constant.
pub(super) fn remove(points: &mut [Point], is_share: bool, calendar: &Calendar) {
    if !calendar.has_days() {
        return;
    }
    let exposure = |points: &[Point]| points.iter().map(|point| point.exposure).sum::<f64>();
    let before = exposure(points);
    let hour = |point: &Point| calendar.hours[point.slice];

    let mut ratios: [Vec<f64>; 24] = Default::default();
    for day in days(points, calendar) {
        for point in &points[day.points] {
            ratios[hour(point).rem_euclid(24) as usize].push(point.rate() / day.level);
        }
    }
    let usual =
        |mut ratios: Vec<f64>| if ratios.len() < FEWEST_DAYS { 1.0 } else { median(&mut ratios) };
    scale(points, &ratios.map(usual), hour);
    // Two weeks are too few to be sure of so much, and a regression could hide in it.
    let is_wild = |factor: f64| is_share && factor.max(factor.recip()) > MOST_WEEKDAY_MIX;
    let weekdays = weekday_factors(points, calendar).map(|it| if is_wild(it) { 1.0 } else { it });
    scale(points, &weekdays, |point| hour(point).div_euclid(24));

    let to_mean = before / exposure(points);
    points.iter_mut().for_each(|point| point.exposure *= to_mean);
}

fn scale(points: &mut [Point], factors: &[f64], class: impl Fn(&Point) -> i64) {
    for point in points {
        let factor = factors[class(point).rem_euclid(factors.len() as i64) as usize];
        point.exposure *= factor.clamp(MOST_FACTOR.recip(), MOST_FACTOR);
    }
}

fn days(points: &[Point], calendar: &Calendar) -> Vec<Day> {
    let number = |point: &Point| calendar.hours[point.slice].div_euclid(24);
    let fewest_points = (super::calendar::DAY / calendar.step * 3 / 4) as usize;
    let (mut days, mut start, mut rates) = (Vec::new(), 0, Vec::new());
    for day in points.chunk_by(|a, b| number(a) == number(b)) {
        rates.clear();
        rates.extend(day.iter().map(Point::rate));
        let level = median(&mut rates);
        let exposure = day.iter().map(|point| point.exposure).sum::<f64>() / day.len() as f64;
        if day.len() >= fewest_points && level * exposure >= FEWEST_SAMPLES {
            days.push(Day { number: number(&day[0]), points: start..start + day.len(), level });
        }
        start += day.len();
    }
    days
}

fn weekday_factors(points: &[Point], calendar: &Calendar) -> [f64; 7] {
    let days = days(points, calendar);
    let mut logs: [Vec<f64>; 7] = Default::default();
    for (at, day) in days.iter().enumerate().filter(|_| days.len() >= 7) {
        let first = at.saturating_sub(3).min(days.len() - 7);
        let mut week: Vec<_> = days[first..first + 7].iter().map(|day| day.level).collect();
        let log = (day.level / median(&mut week)).ln();
        let count: f64 = points[day.points.clone()].iter().map(|point| point.count).sum();
        logs[day.number.rem_euclid(7) as usize].push(if log.abs() * count.sqrt() < PLAINLY {
            0.0
        } else {
            log
        });
    }
    // Of an even number of weeks, the two in the middle must agree.
    logs.map(|mut logs| {
        logs.sort_by(f64::total_cmp);
        match logs.len() {
            0 | 1 => 1.0,
            len => 0.0_f64.clamp(logs[(len - 1) / 2], logs[len / 2]).exp(),
        }
    })
}
