//! MoveKind much a cost varies between replicates: a trend over all functions, and each one's own part.

use super::{Design, Estimate, Moments};

/// With fewer degrees of freedom, the replicates say too little, and noise is assumed.
pub(super) const FEWEST_DEGREES: f64 = 4.0;
pub(super) const ASSUMED_RUN_NOISE: f64 = 0.05;
pub(super) const ASSUMED_DEGREES: f64 = 30.0;
/// The trend never counts for more degrees of freedom than this.
const MOST_TRUST: f64 = 20.0;
/// A timer measures long phases better than Poisson's law says, but is not believed beyond this.
const LEAST_DISPERSION: f64 = 0.25;
/// One erratic function lifts the trend by no more than this many times it.
const OUTLIER: f64 = 5.0;
const MOST_POINTS: usize = 2000;

/// The variance of a replicate's count `n` is `sampling * n + between_runs * n * n`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Noise {
    design: Design,
    sampling: f64,
    between_runs: f64,
    /// The degrees of freedom that the trend is worth.
    trust: f64,
}

/// One cost on one side.
#[derive(Clone, Copy)]
struct Point {
    /// Samples in an average replicate.
    count: f64,
    /// The count's variance over its mean.
    dispersion: f64,
    freedom: f64,
}

fn point(design: &Design, side: usize, moments: &Moments) -> Option<Point> {
    let (rate, freedom) = (moments.rate(), design.replicates[side] - 1.0);
    (rate > 0.0 && freedom > 0.0).then(|| Point {
        count: design.samples(side, rate) / design.replicates[side],
        dispersion: moments.squares.max(0.0) / (rate * design.periods[side] * freedom),
        freedom,
    })
}

impl Noise {
    pub(crate) fn fit(design: Design, costs: &[[Moments; 2]]) -> Self {
        let all =
            costs.iter().flat_map(|both| [0, 1].map(|side| point(&design, side, &both[side])));
        let mut points: Vec<Point> = all.flatten().filter(|point| point.count >= 1.0).collect();
        points.sort_unstable_by(|a, b| b.count.total_cmp(&a.count));
        points.truncate(MOST_POINTS);

        let mut noise = Self {
            design,
            sampling: 1.0,
            between_runs: ASSUMED_RUN_NOISE.powi(2),
            trust: MOST_TRUST,
        };
        if !points.is_empty() {
            (0..60).for_each(|_| noise.refine(&points));
            noise.trust = noise.earned_trust(&points);
        }
        if !design.exact {
            // Few functions cannot show that sampling is any better than chance.
            let least = if points.len() < 4 { 1.0 } else { LEAST_DISPERSION };
            noise.sampling = noise.sampling.max(least);
        }
        if noise.freedom() < FEWEST_DEGREES && !design.exact {
            noise.sampling = noise.sampling.max(1.0);
            noise.between_runs = noise.between_runs.max(ASSUMED_RUN_NOISE.powi(2));
        }
        noise
    }

    /// Whether there are too few replicates to measure how runs differ.
    pub(crate) fn is_assumed(&self) -> bool {
        !self.design.exact && self.freedom() < FEWEST_DEGREES
    }

    fn freedom(&self) -> f64 {
        self.design.replicates[0] + self.design.replicates[1] - 2.0
    }

    fn trend(&self, count: f64) -> f64 {
        self.sampling + self.between_runs * count
    }

    /// One step of a gamma regression whose multiplicative form keeps both terms positive.
    fn refine(&mut self, points: &[Point]) {
        let [mut seen, mut expected] = [[0.0; 2]; 2];
        for point in points {
            let trend = self.trend(point.count);
            let ratio = (point.dispersion / trend).min(OUTLIER);
            for (term, slope) in [1.0, point.count].into_iter().enumerate() {
                seen[term] += point.freedom * slope * ratio / trend;
                expected[term] += point.freedom * slope / trend;
            }
        }
        self.sampling = (self.sampling * seen[0] / expected[0]).max(1e-12);
        self.between_runs = (self.between_runs * seen[1] / expected[1]).max(1e-24);
    }

    /// The closer functions lie to the trend than their few replicates explain, the more it is worth.
    fn earned_trust(&self, points: &[Point]) -> f64 {
        let mean =
            |of: &dyn Fn(&Point) -> f64| points.iter().map(of).sum::<f64>() / points.len() as f64;
        let log = |point: &Point| (point.dispersion / self.trend(point.count)).max(1e-3).ln();
        let centre = mean(&log);
        // The variance of the log of a chi-square is the trigamma function of half its degrees.
        let trigamma = |x: f64| 1.0 / (x * x) + 1.0 / (x + 0.5);
        let excess = mean(&|point| (log(point) - centre).powi(2) - trigamma(point.freedom / 2.0));
        (1.0 + 2.0 / excess.max(1e-6)).min(MOST_TRUST).min(points.len() as f64 / 2.0)
    }

    pub(crate) fn estimate(&self, moments: &[Moments; 2]) -> Estimate {
        let points = [0, 1].map(|side| point(&self.design, side, &moments[side]));
        let freedom: f64 = points.iter().flatten().map(|point| point.freedom).sum();
        let excess: f64 = points
            .iter()
            .flatten()
            .map(|point| point.freedom * point.dispersion / self.trend(point.count))
            .sum();
        let shrunk = (excess + self.trust) / (freedom + self.trust);
        // A function that is noisier than the trend is believed; a quieter one may be so by luck.
        let least = if self.is_assumed() { 1.0 } else { shrunk };
        self.scaled(moments.map(|side| side.rate()), least.max(excess / freedom.max(1.0)), freedom)
    }

    /// The estimate for a cost that varies as the trend does.
    pub(crate) fn typical(&self, rates: [f64; 2]) -> Estimate {
        self.scaled(rates, 1.0, self.freedom())
    }

    fn scaled(&self, rates: [f64; 2], scale: f64, own_freedom: f64) -> Estimate {
        let design = &self.design;
        if design.exact && self.freedom() < 1.0 {
            return Estimate { rates, ..Estimate::default() };
        }
        let count = |side: usize, rate| design.samples(side, rate) / design.replicates[side];
        let variance = |side: usize, rate: f64| {
            let least = if design.exact {
                0.0
            } else {
                LEAST_DISPERSION.max(1.0 / (1.0 + count(side, rate)))
            };
            (scale * self.trend(count(side, rate))).max(least) * rate * design.periods[side]
                / design.exposures[side]
        };
        let variances = [0, 1].map(|side| variance(side, rates[side]));
        let weights = [0, 1].map(|side| design.samples(side, 1.0));
        let pooled = (rates[0] * weights[0] + rates[1] * weights[1]) / (weights[0] + weights[1]);
        let error =
            (variances[0] + variances[1]).max(variance(0, pooled) + variance(1, pooled)).sqrt();

        // A slow run slows every function, so more functions say no more about that part.
        let shared = 1.0 - self.sampling / self.trend(count(0, pooled));
        let most = own_freedom + self.trust;
        let freedom = 1.0 / (shared.powi(2) / self.freedom() + (1.0 - shared).powi(2) / most);
        let freedom = if self.is_assumed() { ASSUMED_DEGREES } else { freedom.min(most) };
        Estimate { rates, variances, error, freedom }
    }
}
