//! Cuts a series where its rate jumps, and takes out the spikes.
//!
//! The stretches on either side of each point are compared, at several widths. Real code varies more
//! than sampling explains, and by another amount from day to day than from hour to hour. So the noise
//! of each width is measured on the series itself.

use std::ops::Range;

use super::calendar::Calendar;
use super::series::{Floor, Series, median};

/// In points.
const WIDTHS: [usize; 6] = [1, 3, 8, 24, 72, 216];
/// A jump must be so many standard errors. A host has millions of chances for one in a month.
pub(super) const PLAINLY: f64 = 6.0;
/// The noise of a width is measured where it fits so many times.
const FEWEST_WIDTHS: usize = 6;
/// The median distance from the middle of a normal distribution, in standard deviations.
const MEDIAN_DEVIATION: f64 = 0.6745;
const MOST_ROUNDS: usize = 8;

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

/// The series without its spikes, and its cuts in order. What has not ended yet is no spike.
pub(super) fn find(mut series: Series, floor: Floor, calendar: &Calendar) -> (Series, Vec<Cut>) {
    // The shortest go first, since the calm between two spikes is short too.
    let mut longest = calendar.lasting / 16;
    for _ in 0..MOST_ROUNDS {
        let mut cuts = Vec::new();
        Search { series: &series, floor, cuts: &mut cuts }
            .divide(0..series.len(), Noise::default());
        let starts = [0].into_iter().chain(cuts.iter().map(|cut| cut.at));
        let ended: Vec<_> = starts.zip(&cuts).map(|(start, cut)| start..cut.at).collect();
        // The first began before the history did. Where days count, it must still be a whole one.
        let unseen = |it: &Range<usize>| if it.start == 0 && !calendar.has_days() { 2 } else { 1 };
        let length = |it: &Range<usize>| series.recorded(it.clone()) * unseen(it);
        let lasting = calendar.lasting - calendar.lasting / 50;
        let Some(shortest) = ended.iter().map(length).min().filter(|&it| it < lasting) else {
            return (series, cuts);
        };
        longest = (2 * longest).max(shortest + shortest / 2).min(lasting - 1);
        let mut kept = series.points.clone();
        for spike in ended.iter().rev().filter(|it| length(it) <= longest) {
            kept.drain(spike.clone());
        }
        series = Series::new(kept, calendar);
    }
    (series, Vec::new())
}

struct Search<'a> {
    series: &'a Series,
    floor: Floor,
    cuts: &'a mut Vec<Cut>,
}

impl Search<'_> {
    fn divide(&mut self, mut range: Range<usize>, mut noise: Noise) {
        while range.len() > 1 {
            noise = self.noise(&range, noise);
            let Some(cut) = self.plainest(&range, &noise) else { return };
            self.divide(range.start..cut.at, noise);
            self.cuts.push(cut);
            range.start = cut.at;
        }
    }

    /// The difference of the roots, and its variance from sampling.
    #[inline]
    fn contrast(&self, start: usize, at: usize, end: usize) -> (f64, f64) {
        let (before, after) = (self.series.root(start..at), self.series.root(at..end));
        (after.0 - before.0, before.1 + after.1)
    }

    /// A part of a series is taken to be no calmer than the whole.
    fn noise(&self, range: &Range<usize>, mut noise: Noise) -> Noise {
        for (index, width) in WIDTHS.into_iter().enumerate() {
            let own = if range.len() >= FEWEST_WIDTHS * width {
                let places = (range.start + width..=range.end - width).step_by(width.div_ceil(3));
                let (mut jumps, mut sampling): (Vec<_>, Vec<_>) =
                    places.map(|at| self.contrast(at - width, at, at + width)).unzip();
                let middle = median(&mut jumps);
                jumps.iter_mut().for_each(|jump| *jump = (*jump - middle).abs());
                (median(&mut jumps) / MEDIAN_DEVIATION).powi(2) - median(&mut sampling)
            } else {
                // Between noise that averages out and noise that does not.
                index.checked_sub(1).map_or(0.0, |narrower| noise[narrower] * 0.6)
            };
            noise[index] = noise[index].max(own);
        }
        noise
    }

    fn plainest(&self, range: &Range<usize>, noise: &Noise) -> Option<Cut> {
        let noise_of = |points: usize| noise[WIDTHS.partition_point(|&it| it <= points) - 1];
        let around = |at: usize, width| {
            at.saturating_sub(width).max(range.start)..(at + width).min(range.end)
        };
        let (mut best, mut highest) = (None, PLAINLY * PLAINLY);
        for width in WIDTHS.into_iter().take_while(|&width| width < range.len()) {
            for at in (range.start + 1..range.end).rev().step_by(width.div_ceil(4)) {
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
        let Range { start, end } = around(at, width);
        let fit = |at| {
            let (own, sampling) = self.contrast(start, at, end);
            own * jump.signum() / sampling.sqrt()
        };
        let at = (start + 1..end).max_by(|&a, &b| fit(a).total_cmp(&fit(b)))?;
        Some(Cut { at, width, score: highest.sqrt() })
    }
}
