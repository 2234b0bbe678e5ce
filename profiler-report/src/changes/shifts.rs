//! The changes of one series that last: its steps, and a drift.

use std::ops::Range;

use super::calendar::{Calendar, DAY, HOUR, WEEK};
use super::report::Shape;
use super::series::{Floor, Point, Series};
use super::steps::{self, Cut};
use super::{drift, seasons};

/// A drift must be this many times what a step must be. Without days to compare, a part of a daily
/// swing looks like one, and it must be much more.
const DRIFT_FLOOR: f64 = 3.0;
const RELATIVE_DRIFT_WITHOUT_DAYS: f64 = 1.5;

#[derive(Clone)]
pub(super) struct Shift {
    pub(super) shape: Shape,
    pub(super) time: i64,
    /// How far `time` may be off.
    pub(super) slack: i64,
    /// The rate before and after, and the times over which each was measured.
    pub(super) levels: [f64; 2],
    pub(super) sides: [Range<i64>; 2],
    /// In standard errors.
    pub(super) score: f64,
    /// For how long the new rate was recorded, up to the step that undid half of it.
    pub(super) held: i64,
}

impl Shift {
    pub(super) fn is_drift(&self) -> bool {
        self.shape == Shape::Drift
    }

    pub(super) fn size(&self) -> f64 {
        self.levels[1] - self.levels[0]
    }
}

pub(super) fn find(points: Vec<Point>, floor: Floor, calendar: &Calendar) -> Vec<Shift> {
    let raw = Series::new(points, calendar);
    if !may_have_moved(&raw, floor, calendar) {
        return Vec::new();
    }
    let mut points = raw.points.clone();
    seasons::remove(&mut points, floor.is_share, calendar);
    let all = Series::new(points, calendar);
    let (calm, cuts) = steps::find(Series::new(all.points.clone(), calendar), floor, calendar);
    let mut shifts = Steps { all: &all, calm: &calm, floor, calendar }.lasting(&cuts);
    if shifts.is_empty() && calm.len() + 8 < all.len() {
        shifts = among_bursts(&all, floor, calendar);
    }
    let mut drift = slow_drift(&all, &[], floor, calendar);
    if let Some(drift) = &drift {
        // Chance makes little steps of any slope.
        let during = drift.sides[0].start..drift.sides[1].end;
        shifts.retain(|it| {
            !(during.contains(&it.time) && (0.0..0.3).contains(&(it.size() / drift.size())))
        });
    }
    if !shifts.is_empty() {
        let known = shifts.iter().map(|it| (calendar.within(&it.sides[1]).start, it.size()));
        drift = slow_drift(&all, &Vec::from_iter(known), floor, calendar);
    }
    shifts.extend(drift);
    shifts.retain(|shift| {
        shift.is_drift() && calendar.has_days() || !recurs(shift, &shift.sides, &raw, calendar)
    });
    shifts
}

/// A quick test that most series fail.
fn may_have_moved(series: &Series, floor: Floor, calendar: &Calendar) -> bool {
    let last = series.len().saturating_sub(2)..series.len();
    let rates =
        series.blocks(calendar.lasting / 2).into_iter().chain([last]).map(|it| series.rate(it));
    floor
        .is_passed(rates.fold([f64::MAX, 0.0], |[low, high], rate| [low.min(rate), high.max(rate)]))
}

/// Work that comes in bursts is all spikes, until the points are longer than its pauses.
fn among_bursts(all: &Series, floor: Floor, calendar: &Calendar) -> Vec<Shift> {
    let mut points = all.points.clone();
    for block in all.blocks(calendar.lasting / 4) {
        let rate = all.rate(block.clone());
        points[block].iter_mut().for_each(|point| point.count = rate * point.exposure);
    }
    let smooth = Series::new(points.clone(), calendar);
    let (calm, cuts) = steps::find(Series::new(points, calendar), floor, calendar);
    let mut shifts = Steps { all: &smooth, calm: &calm, floor, calendar }.lasting(&cuts);
    shifts.retain(|shift| shift.held >= calendar.lasting);
    shifts.iter_mut().for_each(|shift| shift.slack += calendar.lasting / 4);
    shifts
}

fn slow_drift(
    all: &Series,
    steps: &[(usize, f64)],
    floor: Floor,
    calendar: &Calendar,
) -> Option<Shift> {
    let mut floor = Floor {
        absolute: DRIFT_FLOOR * floor.absolute,
        relative: DRIFT_FLOOR * floor.relative,
        ..floor
    };
    if !calendar.has_days() && calendar.recorded > HOUR {
        floor.relative = RELATIVE_DRIFT_WITHOUT_DAYS;
    }
    let drift::Drift { sides: [before, after], levels, score } =
        drift::find(all, steps, floor, calendar)?;
    let reach = points_in(calendar.lasting, calendar);
    let sides = [
        before.end.saturating_sub(reach)..before.end,
        after.start..after.end.min(after.start + reach),
    ];
    let sides = sides.map(|side| span(all, side, calendar));
    let (time, held) = (sides[0].end, all.recorded(before.end..all.len()));
    let slack = (sides[1].start - time) / 2;
    Some(Shift { shape: Shape::Drift, time, slack, levels, sides, score, held })
}

/// Whether the rate made half of the shift between the same `sides` of another week, from about the
/// same level and for as long; or of another day, where there are too few to know the usual one.
pub(super) fn recurs(
    shift: &Shift,
    [before, after]: &[Range<i64>; 2],
    raw: &Series,
    calendar: &Calendar,
) -> bool {
    let held_for = |period: i64| shift.held <= period;
    let end = after.end.max(shift.time + shift.held);
    let stretches = [before.clone(), after.clone(), end - (after.end - after.start)..end];
    let levels = |offset: i64| {
        stretches.clone().map(|span| {
            let points = raw.within(calendar.within(&(span.start + offset..span.end + offset)));
            (2 * raw.recorded(points.clone()) > span.end - span.start).then(|| raw.rate(points))
        })
    };
    let (Some(own), margin) = (levels(0)[0], shift.size().abs() / 2.0) else { return false };
    let is_alike = |offset: i64| {
        let [Some(before), Some(after), in_the_end] = levels(offset) else { return false };
        let has_moved = |level: f64| (level - before) * shift.size().signum() > margin;
        (before - own).abs() < margin && has_moved(after) && in_the_end.is_none_or(has_moved)
    };
    let days: &[i64] = if calendar.has_days() || !held_for(DAY) { &[] } else { &[-DAY, DAY] };
    let weeks: &[i64] = if held_for(WEEK) { &[-2 * WEEK, -WEEK, WEEK, 2 * WEEK] } else { &[] };
    !calendar.has_release_near(shift.time) && days.iter().chain(weeks).copied().any(is_alike)
}

fn points_in(length: i64, calendar: &Calendar) -> usize {
    (length / calendar.step).max(1) as usize
}

fn span(series: &Series, points: Range<usize>, calendar: &Calendar) -> Range<i64> {
    let span_of = |at: usize| &calendar.slices[series.points[at].slice].span;
    span_of(points.start).start..span_of(points.end - 1).end
}

struct Steps<'a> {
    all: &'a Series,
    /// Without the spikes. Cuts count its points.
    calm: &'a Series,
    floor: Floor,
    calendar: &'a Calendar<'a>,
}

impl Steps<'_> {
    fn lasting(&self, cuts: &[Cut]) -> Vec<Shift> {
        let edges: Vec<_> =
            [0].into_iter().chain(cuts.iter().map(|it| it.at)).chain([self.calm.len()]).collect();
        let judge = |(at, &cut): (usize, &Cut)| self.judge(cut, &edges[at..]);
        cuts.iter().enumerate().filter_map(judge).collect()
    }

    /// `edges` are those of the stretches, from the one that ends at the cut on.
    fn judge(&self, Cut { at, width, score }: Cut, edges: &[usize]) -> Option<Shift> {
        let room = edges[0]..edges[2];
        let Self { all, calm, floor, calendar } = *self;
        // Longer sides than it needs would only take in other changes.
        let needed = (width as f64 * (2.0 * floor.score / score).powi(2)) as usize;
        let reach = needed.min(width).max(points_in(calendar.lasting, calendar)) + 1;
        let sides = [at.saturating_sub(reach).max(room.start)..at, at..room.end.min(at + reach)];
        let levels = sides.clone().map(|side| calm.rate(side));
        let part = |rate: f64| (rate - levels[0]) / (levels[1] - levels[0]);
        // Warming up fades, and a spike at the very end may be over.
        let later = (sides[1].start + sides[1].len() * 2 / 3).min(sides[1].end - 1)..sides[1].end;
        let spikes = all.within(calm.points[at - 1].slice + 1..calm.points[at].slice);
        let is_step = sides[1].len() > 1
            && floor.is_passed(levels)
            && part(calm.rate(later)) > 0.5
            && all.recorded(spikes.clone()) < calendar.lasting
            && is_abrupt(calm, &sides);
        if !is_step {
            return None;
        }
        // A spike right before it may be its beginning.
        let (mut first, mut lead, mut best) = (spikes.end, 0.0, 0.0);
        for at in spikes.clone().rev() {
            lead += part(all.points[at].rate()).clamp(0.0, 1.0) - 0.5;
            if lead > best {
                (first, best) = (at, lead);
            }
        }
        let [last_before, first_after] =
            [first - 1, first].map(|it| &calendar.slices[all.points[it].slice].span);
        let inside = |at: usize| part(all.points[at].rate()).clamp(0.0, 1.0);
        let mut time = first_after.start
            + ((1.0 - inside(first)) * (first_after.end - first_after.start) as f64) as i64;
        if last_before.end == first_after.start {
            time -= (inside(first - 1) * (last_before.end - last_before.start) as f64) as i64;
        }
        let end_of = |end: usize| all.within(0..calm.points[end - 1].slice + 1).end;
        let kept_up = edges[2..].windows(2).take_while(|it| part(calm.rate(it[0]..it[1])) > 0.5);
        let held_until = kept_up.last().map_or(room.end, |it| it[1]);
        let blur = (width as f64 * (floor.score / score).powi(2)).min(reach as f64 / 2.0);
        Some(Shift {
            shape: Shape::Step,
            time,
            slack: (blur.max(1.0) * calendar.step as f64) as i64
                + (first_after.start - last_before.end).max(0),
            levels,
            sides: [
                span(calm, sides[0].clone(), calendar),
                span(all, first..end_of(sides[1].end), calendar),
            ],
            score,
            held: all.recorded(first..end_of(held_until)),
        })
    }
}

/// Whether two levels fit the points better than a straight line does.
fn is_abrupt(series: &Series, [before, after]: &[Range<usize>; 2]) -> bool {
    let points = || (before.start..after.end).map(|at| (at, series.points[at]));
    let explained = |shape: &dyn Fn(usize) -> f64| {
        let exposure = series.sum(before.start..after.end).1;
        let mean = points().map(|(at, it)| it.exposure * shape(at)).sum::<f64>() / exposure;
        let product: f64 = points().map(|(at, it)| it.count * (shape(at) - mean)).sum();
        product * product
            / points().map(|(at, it)| it.exposure * (shape(at) - mean).powi(2)).sum::<f64>()
    };
    explained(&|at| f64::from(at >= after.start)) >= explained(&|at| at as f64)
}
