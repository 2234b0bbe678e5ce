//! How much a cost varies between replicates: a trend over all functions, and each one's own part.

use super::counts::{self, Count};
use super::design::Moments;
use super::estimate::Score;
use super::{Design, Estimate, Observed};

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
/// Poisson's law needs no measuring, and is worth this many degrees of freedom.
const KNOWN_DEGREES: f64 = 200.0;

/// The variance of a replicate's count `n` is `sampling * n + between_runs * n * n`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Noise {
    periods: [f64; 2],
    exact: bool,
    /// The degrees of freedom of the replicates.
    freedom: f64,
    /// Whether costs are shares, from which a run's own speed cancels.
    of_shares: bool,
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

impl Noise {
    pub(crate) fn of_costs(design: &Design, costs: &[Observed]) -> Self {
        Self::fit(design, costs, false)
    }

    pub(crate) fn of_shares(design: &Design, shares: &[Observed]) -> Self {
        Self::fit(design, shares, true)
    }

    fn fit(design: &Design, costs: &[Observed], of_shares: bool) -> Self {
        let assumed = ASSUMED_RUN_NOISE.powi(2);
        let mut noise = Self {
            periods: design.periods,
            exact: design.exact,
            freedom: design.freedom(),
            of_shares,
            sampling: 1.0,
            between_runs: assumed,
            trust: MOST_TRUST,
        };
        let all = costs.iter().flat_map(|observed| noise.points(observed));
        let mut points: Vec<Point> = all.filter(|point| point.count >= 1.0).collect();
        points.sort_unstable_by(|a, b| b.count.total_cmp(&a.count));
        points.truncate(MOST_POINTS);
        if !points.is_empty() {
            (0..60).for_each(|_| noise.refine(&points));
            noise.trust = noise.earned_trust(&points);
        }
        if design.exact {
            return noise;
        }
        // Few measurements cannot show that sampling is any better than chance.
        let evidence: f64 = points.iter().map(|point| point.freedom).sum();
        noise.sampling = noise.sampling.max(if evidence < 16.0 { 1.0 } else { LEAST_DISPERSION });
        // Nor can the stretches of one recording show how the next recording would differ.
        if noise.is_assumed() || design.are_blocks {
            noise.sampling = noise.sampling.max(1.0);
            noise.between_runs = noise.between_runs.max(assumed);
        }
        noise
    }

    /// Whether there are too few replicates to measure how runs differ.
    pub(crate) fn is_assumed(&self) -> bool {
        !self.exact && self.freedom < FEWEST_DEGREES
    }

    fn points(&self, observed: &Observed) -> impl Iterator<Item = Point> + use<> {
        let point = |side: usize, moments: &Moments| {
            let (rate, freedom) = (moments.rate(), moments.replicates - 1.0);
            let period = self.periods[side];
            (rate > 0.0 && freedom > 0.0).then(|| Point {
                count: moments.sum / period / moments.replicates,
                dispersion: moments.squares.max(0.0)
                    / (rate * period * freedom * observed.variable),
                freedom,
            })
        };
        let groups = [observed.sides, observed.neighbours];
        let points = groups.map(|group| [0, 1].map(|side| point(side, &group[side])));
        points.into_iter().flatten().flatten()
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

    pub(crate) fn estimate(&self, observed: &Observed) -> Estimate {
        self.scaled(observed, 0.0)
    }

    /// The estimate for a cost that is taken to vary no less than the trend.
    pub(crate) fn cautious(&self, observed: &Observed) -> Estimate {
        self.scaled(observed, 1.0)
    }

    /// How many times the trend a cost's variance is, and the degrees of freedom of its replicates.
    fn scale(&self, observed: &Observed) -> (f64, f64) {
        let (mut excess, mut freedom) = (0.0, 0.0);
        for point in self.points(observed) {
            excess += point.freedom * point.dispersion / self.trend(point.count);
            freedom += point.freedom;
        }
        // A function that is noisier than the trend is believed; a quieter one may be so by luck.
        let shrunk = (excess + self.trust) / (freedom + self.trust);
        let least = if self.is_assumed() { 1.0 } else { shrunk };
        (least.max(excess / freedom.max(1.0)), freedom)
    }

    fn scaled(&self, observed: &Observed, least_scale: f64) -> Estimate {
        let sides = &observed.sides;
        let rates = sides.map(|side| side.rate());
        if self.exact && self.freedom < 1.0 {
            return Estimate { rates, ..Estimate::default() };
        }
        if sides.iter().any(|side| side.exposure == 0.0) {
            return Estimate { rates, error: f64::INFINITY, freedom: 1.0, ..Estimate::default() };
        }
        let (scale, own_freedom) = self.scale(observed);
        let scale = scale.max(least_scale);
        let weights = [0, 1].map(|side| sides[side].exposure / self.periods[side]);
        let count = |side: usize, rate: f64| rate * weights[side] / sides[side].replicates;
        let dispersion = |count: f64| {
            let least = if self.exact { 0.0 } else { LEAST_DISPERSION.max(1.0 / (1.0 + count)) };
            (scale * self.trend(count)).max(least)
        };
        let variance = |side: usize, rate: f64| {
            observed.variable * dispersion(count(side, rate)) * rate / weights[side]
        };
        let variances = [0, 1].map(|side| variance(side, rates[side]));
        let pooled = (rates[0] * weights[0] + rates[1] * weights[1]) / (weights[0] + weights[1]);
        let error =
            (variances[0] + variances[1]).max(variance(0, pooled) + variance(1, pooled)).sqrt();

        let degrees = |sampling| self.degrees(count(0, pooled), sampling, own_freedom);
        let mut score = Score::default();
        if observed.is_steady && !self.exact {
            let largest = count(0, rates[0]).max(count(1, rates[1]));
            let sampling = self.sampling.min(dispersion(largest)).max(1.0);
            let spread = self.between_runs.max((dispersion(largest) - sampling) / largest);
            let counts = [0, 1].map(|side| Count {
                samples: rates[side] * weights[side],
                weight: weights[side],
                spread: spread / sampling / sides[side].replicates,
            });
            score = Score {
                deviations: (counts::deviance(counts) / sampling / observed.variable).sqrt(),
                freedom: degrees((scale * self.sampling).max(1.0)),
            };
        }
        Estimate { rates, variances, error, score, freedom: degrees(scale * self.sampling) }
    }

    /// Satterthwaite's degrees of freedom, for the two parts of the variance of `count`.
    /// `sampling` is the first part, as a multiple of Poisson's.
    fn degrees(&self, count: f64, sampling: f64, own_freedom: f64) -> f64 {
        if self.is_assumed() {
            return ASSUMED_DEGREES;
        }
        let measured = own_freedom + self.trust;
        // A slow run slows every function, so more functions say no more about that part.
        let of_runs = if self.of_shares { measured } else { self.freedom };
        let (sampling, of_sampling) = match sampling {
            at_least_poisson @ 1.0.. if !self.exact => (1.0 / at_least_poisson, KNOWN_DEGREES),
            _ => (1.0, measured),
        };
        // Runs that seem not to differ may do so by luck.
        let between_runs = self.between_runs.max(ASSUMED_RUN_NOISE.powi(2)) * count;
        let runs_part = between_runs / (self.sampling + between_runs);
        let known_part = (1.0 - runs_part) * sampling;
        let fitted_part = 1.0 - runs_part - known_part;
        let terms = [(runs_part, of_runs), (known_part, of_sampling), (fitted_part, measured)];
        let freedom = 1.0 / terms.iter().map(|(part, of)| part * part / of).sum::<f64>();
        freedom.min(measured.max(of_sampling))
    }
}
