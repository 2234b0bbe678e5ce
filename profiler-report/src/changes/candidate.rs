//! Joins the shifts of one service's functions that happened together.

use std::ops::Range;

use foldhash::HashMap;

use super::calendar::{Calendar, DAY};
use super::series::{Floor, Point, median};
use super::shares::{FunctionShares, SMALLEST, ServiceShares};
use super::shifts::{self, Shift};
use crate::diff::Scope;

pub(super) const SHARE_FLOOR: Floor =
    Floor { absolute: SMALLEST, relative: 0.05, is_share: true, score: 6.5 };
const LEAST_SCORE: f64 = 4.5;
const FEWEST_SLICES_A_SIDE: i64 = 6;
/// In cores.
const LOAD_FLOOR: Floor = Floor { absolute: 0.02, relative: 0.3, is_share: false, score: 6.0 };

/// A moment, or a stretch of days, in which a service's code began to cost differently.
pub(super) struct Candidate {
    pub(super) service: usize,
    /// Each with the index of its function. The plainest comes first.
    pub(super) shifts: Vec<(usize, Shift)>,
    /// The times to compare.
    pub(super) sides: [Range<i64>; 2],
    /// Roughly how many cores it is about, apart from code that only took over from other code.
    pub(super) weight: f64,
}

impl Candidate {
    pub(super) fn lead(&self) -> &Shift {
        &self.shifts[0].1
    }
}

/// A month of a host has millions of chances to show a step by luck, and a minute of one program a
/// few thousand. `chances` are its slices times its series.
pub(super) fn floor_for(chances: usize) -> Floor {
    // Luck reaches the root of twice the logarithm. Real noise has heavier tails.
    let score = (3.0 * (chances.max(1) as f64).ln()).sqrt();
    Floor { score: score.clamp(LEAST_SCORE, SHARE_FLOOR.score), ..SHARE_FLOOR }
}

pub(super) fn of_service(
    number: usize,
    service: &ServiceShares,
    floor: Floor,
    calendar: &Calendar,
) -> Vec<Candidate> {
    // A chain of callers has one series.
    let (mut known, mut all) = (HashMap::default(), Vec::new());
    for (at, function) in service.functions.iter().enumerate() {
        let find = || {
            let points = points_of(service, function);
            let mut shifts = shifts::find(points.clone(), floor, calendar);
            if !shifts.is_empty() && !follows_load(&points, calendar) {
                shifts.retain(|shift| has_cost_moved(shift, service, function, calendar));
            }
            shifts
        };
        let shifts = known.entry(&function.shares).or_insert_with(find);
        all.extend(shifts.iter().map(|shift| (at, shift.clone())));
    }
    all.sort_by(|a, b| b.1.score.total_cmp(&a.1.score));

    let mut groups: Vec<Vec<(usize, Shift)>> = Vec::new();
    for (function, shift) in all {
        let distance = |group: &Vec<(usize, Shift)>| (group[0].1.time - shift.time).abs();
        let near = groups.iter_mut().filter(|group| {
            let lead = &group[0].1;
            lead.shape == shift.shape && distance(group) <= lead.slack + shift.slack
        });
        match near.min_by_key(|group| distance(group)) {
            Some(group) => group.push((function, shift)),
            None => groups.push(vec![(function, shift)]),
        }
    }
    let leads: Vec<Shift> = groups.iter().map(|group| group[0].1.clone()).collect();
    let candidate = |shifts: Vec<(usize, Shift)>| {
        let sides = sides_of(&shifts[0].1, &leads, calendar);
        let weight = net_size(&shifts, service) * cores(service, &sides[1], calendar);
        Candidate { service: number, shifts, sides, weight }
    };
    groups.into_iter().map(candidate).collect()
}

/// Whether a function's share is steadier than its CPU time. That of a timer is not: it rises
/// whenever load falls.
fn follows_load(points: &[Point], calendar: &Calendar) -> bool {
    let lag = (points.len() / 8).clamp(1, 6);
    let unsteadiness = |rate: &dyn Fn(&Point) -> f64| {
        let pairs = points
            .iter()
            .zip(&points[lag.min(points.len())..])
            .filter(|(a, b)| a.count > 0.0 && b.count > 0.0);
        median(&mut Vec::from_iter(pairs.map(|(a, b)| (rate(b) / rate(a)).ln().abs())))
    };
    unsteadiness(&Point::rate)
        < 0.8 * unsteadiness(&|it| it.count / calendar.slices[it.slice].recorded as f64)
}

/// Whether a function's CPU time went at least half the way that its share did.
fn has_cost_moved(
    shift: &Shift,
    service: &ServiceShares,
    function: &FunctionShares,
    calendar: &Calendar,
) -> bool {
    let [before, after] = shift.sides.each_ref().map(|side| {
        let cores = |slice: usize| {
            function.at(slice) * service.times[slice] / calendar.slices[slice].recorded as f64
        };
        calendar.within(side).map(cores).sum::<f64>() / calendar.within(side).len() as f64
    });
    let factor = (shift.levels[1] / shift.levels[0]).clamp(0.25, 4.0);
    (after / before).ln() / factor.ln() >= 0.5
}

/// The lasting changes of a service's CPU time as a whole, in cores.
pub(super) fn load_shifts(service: &ServiceShares, calendar: &Calendar) -> Vec<Shift> {
    let period = service.times.iter().sum::<f64>() / service.counts.iter().sum::<f64>();
    let ran = (0..calendar.slices.len()).filter(|&at| service.counts[at] > 0.0);
    let point = |slice: usize| {
        let exposure = calendar.slices[slice].recorded.max(1) as f64 / period;
        Point { slice, count: service.times[slice] / period, exposure }
    };
    shifts::find(ran.map(point).collect(), LOAD_FLOOR, calendar)
}

/// The mean over a stretch of time.
pub(super) fn cores(service: &ServiceShares, span: &Range<i64>, calendar: &Calendar) -> f64 {
    let slices = calendar.within(span);
    let recorded: i64 = calendar.slices[slices.clone()].iter().map(|slice| slice.recorded).sum();
    service.times[slices].iter().sum::<f64>() / recorded.max(1) as f64
}

pub(super) fn points_of(service: &ServiceShares, function: &FunctionShares) -> Vec<Point> {
    let ran = service.counts.iter().enumerate().filter(|&(_, &count)| count > 0.0);
    ran.map(|(slice, &exposure)| Point { slice, count: function.at(slice) * exposure, exposure })
        .collect()
}

/// They leave out the slice in which the change lies, stop at the service's `others` where that
/// leaves enough, and have the same hours of the day.
fn sides_of(shift: &Shift, others: &[Shift], calendar: &Calendar) -> [Range<i64>; 2] {
    let [mut before, mut after] = shift.sides.clone();
    let slice_at = |time| calendar.slices.iter().map(|it| &it.span).find(|it| it.contains(&time));
    if let Some(around) =
        slice_at(shift.time).filter(|it| before.start < it.start && it.end < after.end)
    {
        before.end = before.end.min(around.start);
        after.start = after.start.max(around.end);
    }
    let least = (calendar.lasting / 4).max(FEWEST_SLICES_A_SIDE * calendar.step);
    let rivals =
        others.iter().filter(|it| !it.is_drift() && it.size().abs() > shift.size().abs() / 2.0);
    for rival in rivals.filter_map(|it| slice_at(it.time)) {
        if rival.end + least <= before.end {
            before.start = before.start.max(rival.end);
        } else if after.start + least <= rival.start {
            after.end = after.end.min(rival.start);
        }
    }
    if calendar.has_days() {
        let whole_days = |it: &Range<i64>| (it.end - it.start) / DAY * DAY;
        if let (earlier @ 1.., later @ 1..) = (whole_days(&before), whole_days(&after)) {
            return [before.end - earlier..before.end, after.start..after.start + later];
        }
        let yesterday = after.start - DAY..before.end.min(after.end - DAY);
        if before.start <= yesterday.start && !yesterday.is_empty() {
            before = yesterday;
        }
    }
    [before, after]
}

/// A rename makes one function appear and another vanish, and moves nothing else.
fn net_size(shifts: &[(usize, Shift)], service: &ServiceShares) -> f64 {
    let [mut new, mut gone, mut other] = [0.0_f64; 3];
    for (function, shift) in shifts {
        let largest = match shift.levels {
            [before, after] if before < after / 10.0 => &mut new,
            [before, after] if after < before / 10.0 => &mut gone,
            _ if service.functions[*function].scope == Scope::Total => &mut other,
            _ => continue,
        };
        *largest = largest.max(shift.size().abs());
    }
    other.max((new - gone).abs())
}
