//! Cuts a series where its rate jumps, and takes out the spikes.
//!
//! The stretches on either side of each point are compared, at several widths. Real code varies more
//! than sampling explains, and by another amount from day to day than from hour to hour. So the noise
//! of each width is measured on the series itself.

use std::ops::Range;

use super::calendar::{Calendar, Hold};
use super::series::{Floor, Point, Series, median};

/// In points.
const WIDTHS: [usize; 6] = [1, 3, 8, 24, 72, 216];
/// The noise of a width is measured where it fits so many times.
const FEWEST_WIDTHS: usize = 6;
/// The median distance from the middle of a normal distribution, in standard deviations.
const MEDIAN_DEVIATION: f64 = 0.6745;
/// The standard error of a variance from the median deviation of one value, as a part of itself.
const DEVIATION_ERROR: f64 = 2.3;
/// The factor between two sides that need no measure of noise.
const FAR_APART: f64 = 4.0;
const MOST_ROUNDS: usize = 10;

/// By width, the variance of a contrast beyond that of sampling.
type Noise = [f64; WIDTHS.len()];

#[derive(Clone, Copy)]
pub(super) struct Cut {
    /// The first point after it.
    pub(super) at: usize,
    /// The width at which it was plainest, and how many standard errors it was there.
    pub(super) width: usize,
    pub(super) score: f64,
}

/// The series without its spikes, and its cuts in order.
pub(super) fn find(mut series: Series, floor: Floor, calendar: &Calendar) -> (Series, Vec<Cut>) {
    // The shortest go first, since the calm between two spikes is short too.
    let mut longest = calendar.lasting / 16;
    for _ in 0..MOST_ROUNDS {
        let mut cuts = Vec::new();
        Search { series: &series, floor, has_days: calendar.has_days(), cuts: &mut cuts }
            .divide(0..series.len(), Noise::default());
        let starts = [0].into_iter().chain(cuts.iter().map(|cut| cut.at));
        let ends = cuts.iter().map(|cut| cut.at).chain([series.len()]);
        let stretches: Vec<_> = starts.zip(ends).map(|(start, end)| start..end).collect();
        let spikes = (0..stretches.len()).filter(|&at| is_spike(&series, &stretches, at, calendar));
        let spikes: Vec<_> = spikes
            .map(|at| (stretches[at].clone(), series.recorded(stretches[at].clone())))
            .collect();
        let Some(shortest) = spikes.iter().map(|&(_, length)| length).min() else {
            return (series, cuts);
        };
        longest = (2 * longest).max(shortest + shortest / 2);
        let mut kept = series.points.clone();
        for (spike, _) in spikes.into_iter().rev().filter(|&(_, length)| length <= longest) {
            kept.drain(spike);
        }
        series = Series::new(kept, calendar);
    }
    (series, Vec::new())
}

/// Whether one of the stretches between cuts is too short to count.
fn is_spike(series: &Series, stretches: &[Range<usize>], at: usize, calendar: &Calendar) -> bool {
    let (own, last) = (&stretches[at], stretches.len() - 1);
    let is_short = |hold| !calendar.is_enough(series.recorded(own.clone()), hold);
    if at == last {
        // It may go on, but one odd slice says nothing yet.
        return at > 0 && own.len() == 1;
    } else if at == 0 {
        // It began before the history did. Where days count, it must still be a whole one.
        return is_short(if calendar.has_days() { Hold::Ended } else { Hold::GoingOn });
    }
    let [before, level, after] = [at - 1, at, at + 1].map(|it| series.rate(stretches[it].clone()));
    let left_of_it = (after - before) / (level - before);
    let has_got_worse = left_of_it > 1.0;
    let has_lately_eased = at + 1 == last && left_of_it > 0.5 && stretches[last].len() < own.len();
    if calendar.has_release_near(calendar.slices[series.points[own.start].slice].span.start) {
        is_short(Hold::SinceRelease)
    } else {
        is_short(if has_got_worse || has_lately_eased { Hold::GoingOn } else { Hold::Ended })
    }
}

struct Search<'a> {
    series: &'a Series,
    floor: Floor,
    has_days: bool,
    cuts: &'a mut Vec<Cut>,
}

impl Search<'_> {
    fn divide(&mut self, mut range: Range<usize>, mut noise: Noise) {
        while range.len() > 1 {
            noise = self.noise(&range, noise);
            let cut = self.plainest(&range, &noise).or_else(|| self.beyond_noise(&range));
            let Some(cut) = cut else { return };
            self.divide(range.start..cut.at, noise);
            self.cuts.push(cut);
            range.start = cut.at;
        }
    }

    /// The difference of the roots, and its variance from sampling.
    #[inline]
    fn contrast(&self, start: usize, at: usize, end: usize) -> (f64, f64) {
        let (before, after) = (self.series.root(start..at), self.series.root(at..end));
        let room = if self.floor.is_share {
            (1.0 - before.0.midpoint(after.0).powi(2)).max(0.05)
        } else {
            1.0
        };
        (after.0 - before.0, room * (before.1 + after.1))
    }

    /// A part of a series is taken to be no calmer than the whole.
    fn noise(&self, range: &Range<usize>, mut noise: Noise) -> Noise {
        // In a short series, a step would be much of its own noise.
        let suspect = (!self.has_days).then(|| self.best_split(range, f64::abs)).flatten();
        for (index, width) in WIDTHS.into_iter().enumerate() {
            let own = if range.len() >= FEWEST_WIDTHS * width {
                let places = (range.start + width..=range.end - width).step_by(width.div_ceil(3));
                let places = places.filter(|&at| suspect.is_none_or(|it| it.abs_diff(at) >= width));
                let (mut jumps, mut sampling): (Vec<_>, Vec<_>) =
                    places.map(|at| self.contrast(at - width, at, at + width)).unzip();
                let middle = median(&mut jumps);
                jumps.iter_mut().for_each(|jump| *jump = (*jump - middle).abs());
                // It would also seem noisier than sampling every other time, by luck.
                let luck = suspect.map_or(1.0, |_| {
                    1.0 + DEVIATION_ERROR / (range.len() as f64 / width as f64).sqrt()
                });
                (median(&mut jumps) / MEDIAN_DEVIATION).powi(2) - luck * median(&mut sampling)
            } else {
                // Between noise that averages out and noise that does not.
                index.checked_sub(1).map_or(0.0, |narrower| noise[narrower] * 0.6)
            };
            noise[index] = noise[index].max(own);
        }
        noise
    }

    /// Where the jump between the two parts of `range` has the highest `merit`, by sampling alone.
    fn best_split(&self, range: &Range<usize>, merit: impl Fn(f64) -> f64) -> Option<usize> {
        let fit = |at| {
            let (jump, sampling) = self.contrast(range.start, at, range.end);
            (at, merit(jump) / sampling.sqrt())
        };
        (range.start + 1..range.end).map(fit).max_by(|a, b| a.1.total_cmp(&b.1)).map(|(at, _)| at)
    }

    /// A short series with a deploy, its rollback and the next deploy has too few calm places to
    /// measure its noise. There, a step also counts if nearly all points of its sides lie far apart.
    fn beyond_noise(&self, range: &Range<usize>) -> Option<Cut> {
        if self.has_days {
            return None;
        }
        let width = (self.series.len() / 6).max(2 * FEWEST_WIDTHS);
        let quartiles = |side: &Range<usize>| {
            let mut rates =
                Vec::from_iter(self.series.points[side.clone()].iter().map(Point::rate));
            rates.sort_by(f64::total_cmp);
            [rates[width / 4], rates[width - 1 - width / 4]]
        };
        let cut = |at: usize| {
            let (sides, (jump, sampling)) =
                ([at - width..at, at..at + width], self.contrast(at - width, at, at + width));
            let score = Some(jump.abs() / sampling.sqrt()).filter(|&it| it > self.floor.score)?;
            let [low, high] =
                [jump < 0.0, jump > 0.0].map(|is_after| &sides[usize::from(is_after)]);
            let [low_rate, high_rate] = [low, high].map(|side| self.series.rate(side.clone()));
            let is_apart = high_rate >= FAR_APART * low_rate
                && quartiles(high)[0] > 2.0 * quartiles(low)[1]
                && self.floor.is_passed([low_rate, high_rate]);
            is_apart.then_some(Cut { at, width, score })
        };
        let places = range.start + width..=range.end.saturating_sub(width);
        places.filter_map(cut).max_by(|a, b| a.score.total_cmp(&b.score))
    }

    fn plainest(&self, range: &Range<usize>, noise: &Noise) -> Option<Cut> {
        let noise_of = |points: usize| noise[WIDTHS.partition_point(|&it| it <= points) - 1];
        let around = |at: usize, width| {
            at.saturating_sub(width).max(range.start)..(at + width).min(range.end)
        };
        let (mut best, mut highest) = (None, self.floor.score.powi(2));
        for width in WIDTHS.into_iter().take_while(|&width| width < 3 * range.len()) {
            let width = width.min(range.len());
            for at in (range.start + 1..range.end)
                .rev()
                .step_by(width.div_ceil(4).min(range.len().div_ceil(32)))
            {
                let Range { start, end } = around(at, width);
                let (jump, sampling) = self.contrast(start, at, end);
                if jump * jump <= highest * sampling {
                    continue;
                }
                let score =
                    jump * jump / (sampling + (noise_of(at - start) + noise_of(end - at)) / 2.0);
                if score > highest
                    && self.floor.is_passed([start..at, at..end].map(|it| self.series.rate(it)))
                {
                    (best, highest) = (Some((at, width, jump)), score);
                }
            }
        }
        let (at, width, jump) = best?;
        let at = self.best_split(&around(at, width), |own| own * jump.signum())?;
        Some(Cut { at, width, score: highest.sqrt() })
    }
}
