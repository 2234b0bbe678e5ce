//! A rate over time, as counts of samples: a function's share, or a service's load.

use std::ops::Range;

use super::calendar::Calendar;

/// One slice in which the service ran.
#[derive(Clone, Copy)]
pub(super) struct Point {
    pub(super) slice: usize,
    pub(super) count: f64,
    /// What `count` would be at a rate of 1.
    pub(super) exposure: f64,
}

impl Point {
    pub(super) fn rate(&self) -> f64 {
        self.count / self.exposure
    }
}

/// The least change of a rate that counts.
#[derive(Clone, Copy)]
pub(super) struct Floor {
    pub(super) absolute: f64,
    /// As a part of the lower rate.
    pub(super) relative: f64,
    /// Whether the rate is a share, which has less room to vary the larger it is.
    pub(super) is_share: bool,
    /// For a step, in standard errors.
    pub(super) score: f64,
}

impl Floor {
    pub(super) fn is_passed(&self, [before, after]: [f64; 2]) -> bool {
        (after - before).abs() >= self.absolute.max(self.relative * before.min(after))
    }
}

/// Points, with the running sums that give any stretch of them at once.
pub(super) struct Series {
    pub(super) points: Vec<Point>,
    /// The count, exposure and recorded time before each point, and after the last.
    sums: Vec<(f64, f64, i64)>,
}

impl Series {
    pub(super) fn new(points: Vec<Point>, calendar: &Calendar) -> Self {
        let mut sums = Vec::with_capacity(points.len() + 1);
        let mut sum = (0.0, 0.0, 0);
        sums.push(sum);
        for point in &points {
            let recorded = calendar.slices[point.slice].recorded;
            sum = (sum.0 + point.count, sum.1 + point.exposure, sum.2 + recorded);
            sums.push(sum);
        }
        Self { points, sums }
    }

    pub(super) fn len(&self) -> usize {
        self.points.len()
    }

    /// The count and the exposure.
    #[inline]
    pub(super) fn sum(&self, Range { start, end }: Range<usize>) -> (f64, f64) {
        let (first, last) = (self.sums[start], self.sums[end]);
        ((last.0 - first.0).max(0.0), (last.1 - first.1).max(f64::MIN_POSITIVE))
    }

    pub(super) fn rate(&self, range: Range<usize>) -> f64 {
        let (count, exposure) = self.sum(range);
        count / exposure
    }

    /// The median of its fifths, which is safe from spikes, and right for a few samples too.
    pub(super) fn usual_rate(&self, range: Range<usize>) -> f64 {
        let part = range.len().div_ceil(5).max(1);
        let parts =
            range.clone().step_by(part).map(|start| self.rate(start..range.end.min(start + part)));
        median(&mut Vec::from_iter(parts))
    }

    /// Anscombe's root of the rate, and its variance from sampling, which is the same at any rate.
    #[inline]
    pub(super) fn root(&self, range: Range<usize>) -> (f64, f64) {
        let (count, exposure) = self.sum(range);
        let inverse = exposure.recip();
        (((count + 0.375) * inverse).sqrt(), 0.25 * inverse)
    }

    pub(super) fn recorded(&self, Range { start, end }: Range<usize>) -> i64 {
        self.sums[end].2 - self.sums[start].2
    }

    /// The points whose slices are among these.
    pub(super) fn within(&self, slices: Range<usize>) -> Range<usize> {
        let first = |slice| self.points.partition_point(|point| point.slice < slice);
        first(slices.start)..first(slices.end)
    }

    /// Consecutive stretches that were each recorded for about `length`, laid out from the end.
    pub(super) fn blocks(&self, length: i64) -> Vec<Range<usize>> {
        let (mut blocks, mut end) = (Vec::new(), self.len());
        for start in (0..self.len()).rev() {
            if self.recorded(start..end) >= length - length / 20 {
                blocks.push(start..std::mem::replace(&mut end, start));
            }
        }
        blocks.reverse();
        blocks
    }
}

/// 0 for no values.
pub(super) fn median(values: &mut [f64]) -> f64 {
    match values.len() {
        0 => 0.0,
        len => *values.select_nth_unstable_by(len / 2, f64::total_cmp).1,
    }
}
