//! How two sides were measured, and what one cost came to in each of their replicates.

/// A change must be this part of the function's cost, and this part of the total, to be reported.
const SAMPLED_FLOORS: [f64; 2] = [0.02, 0.0005];
const EXACT_FLOORS: [f64; 2] = [0.0, 0.0001];

/// A run, or a stretch of time.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Replicate {
    pub(crate) side: usize,
    /// How many runs, seconds or operations it covers.
    pub(crate) exposure: f64,
    /// Whether it lies next to its side in time, and only shows how much costs vary.
    pub(crate) is_neighbour: bool,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Design {
    /// Lists of costs by replicate follow this order.
    pub(crate) replicates: Vec<Replicate>,
    /// By side, the exposure of its own replicates together.
    pub(crate) exposures: [f64; 2],
    /// By side, the value of one sample.
    pub(crate) periods: [f64; 2],
    pub(crate) exact: bool,
    /// Whether the replicates are stretches of one recording a side.
    pub(crate) are_blocks: bool,
}

impl Design {
    /// How many samples a cost of `rate` makes on one side, in all its replicates.
    pub(crate) fn samples(&self, side: usize, rate: f64) -> f64 {
        rate * self.exposures[side] / self.periods[side]
    }

    /// The least change that matters, in a cost of `before` within a total of `whole`.
    pub(crate) fn floor(&self, before: f64, whole: f64) -> f64 {
        let [of_itself, of_whole] = if self.exact { EXACT_FLOORS } else { SAMPLED_FLOORS };
        (before * of_itself).max(whole * of_whole)
    }

    /// By side, the cost for one unit of the basis.
    pub(crate) fn rates(&self, costs: &[f64]) -> [f64; 2] {
        let mut rates = [0.0; 2];
        for (replicate, cost) in self.replicates.iter().zip(costs) {
            if !replicate.is_neighbour {
                rates[replicate.side] += cost / self.exposures[replicate.side];
            }
        }
        rates
    }

    /// How far `rates` are from equal, as counts of samples that vary by chance alone.
    pub(crate) fn deviance(&self, rates: [f64; 2]) -> f64 {
        self.deviance_from(rates, [1.0; 2])
    }

    /// As [`Self::deviance`], from the proportion that `reference` has.
    pub(crate) fn deviance_from(&self, rates: [f64; 2], reference: [f64; 2]) -> f64 {
        let [counts, weights] =
            [rates, reference].map(|rates| [0, 1].map(|side| self.samples(side, rates[side])));
        let scale = (counts[0] + counts[1]) / (weights[0] + weights[1]);
        let sampled = (0..2).filter(|&side| counts[side] > 0.0);
        sampled.map(|side| 2.0 * counts[side] * (counts[side] / (scale * weights[side])).ln()).sum()
    }

    /// The degrees of freedom that the replicates have between them.
    pub(super) fn freedom(&self) -> f64 {
        let mut groups = [[0.0; 2]; 2];
        for replicate in &self.replicates {
            groups[replicate.side][usize::from(replicate.is_neighbour)] += 1.0;
        }
        groups.as_flattened().iter().map(|count: &f64| (count - 1.0).max(0.0)).sum()
    }

    /// A cost for one unit of the basis.
    pub(crate) fn observe(&self, costs: &[f64]) -> Observed {
        self.observe_over(costs, |at| self.replicates[at].exposure)
    }

    /// A cost as a share of `whole`.
    pub(crate) fn observe_share(&self, costs: &[f64], whole: &[f64]) -> Observed {
        let mut observed = self.observe_over(costs, |at| whole[at]);
        let [before, after] = observed.sides;
        let share = (before.sum + after.sum) / (before.exposure + after.exposure);
        observed.variable = (1.0 - share).max(0.05);
        observed
    }

    fn observe_over(&self, costs: &[f64], exposure: impl Fn(usize) -> f64) -> Observed {
        let mut observed = Observed { variable: 1.0, ..Observed::default() };
        let exposed = || {
            let all = self.replicates.iter().enumerate().filter(|&(at, _)| exposure(at) > 0.0);
            all.map(|(at, replicate)| (replicate, costs[at], exposure(at)))
        };
        for (replicate, cost, exposure) in exposed() {
            let group =
                if replicate.is_neighbour { &mut observed.neighbours } else { &mut observed.sides };
            group[replicate.side].add(cost, exposure);
        }
        let high = usize::from(observed.sides[1].rate() > observed.sides[0].rate());
        let rates_of = |side| {
            let own = exposed().filter(move |(it, ..)| it.side == side && !it.is_neighbour);
            own.map(|(_, cost, exposure)| cost / exposure)
        };
        let ceiling = rates_of(1 - high).fold(0.0, f64::max);
        let above = rates_of(high).filter(|&rate| rate > ceiling).count();
        observed.is_steady = 2.0 * above as f64 > observed.sides[high].replicates;
        observed
    }
}

/// One cost over some replicates.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Moments {
    pub(super) sum: f64,
    pub(super) exposure: f64,
    pub(super) replicates: f64,
    /// The squared distances of the replicates' rates from the mean, weighted by exposure.
    pub(super) squares: f64,
}

impl Moments {
    fn add(&mut self, cost: f64, exposure: f64) {
        let old_rate = self.rate();
        self.sum += cost;
        self.exposure += exposure;
        self.replicates += 1.0;
        self.squares += exposure * (cost / exposure - old_rate) * (cost / exposure - self.rate());
    }

    pub(super) fn rate(&self) -> f64 {
        if self.sum > 0.0 { self.sum / self.exposure } else { 0.0 }
    }
}

/// One cost over all replicates.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Observed {
    pub(super) sides: [Moments; 2],
    pub(super) neighbours: [Moments; 2],
    /// The part of a count's variance that it has: a large share has little room to vary.
    pub(super) variable: f64,
    /// Whether most replicates of the higher side lie above all of the other, as no burst does.
    pub(super) is_steady: bool,
}
