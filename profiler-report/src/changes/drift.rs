//! Finds a slow rise or fall, by fitting a ramp between two levels.

use std::ops::Range;

use super::calendar::Calendar;
use super::series::{Floor, Series, median};

const MOST_BLOCKS: i64 = 30;
/// A shorter ramp is a step.
const SHORTEST_RAMP: usize = 3;
/// In standard errors. It is high since neighbouring blocks are seldom independent.
const PLAINLY: f64 = 10.0;
/// The whole rise must be so many times the scatter of single blocks.
const BEYOND_SCATTER: f64 = 6.0;

pub(super) struct Drift {
    /// The points up to its start, and those from its end.
    pub(super) sides: [Range<usize>; 2],
    pub(super) levels: [f64; 2],
    pub(super) score: f64,
}

/// `steps` are known already: the slice of each, and by how much the rate rose there.
pub(super) fn find(
    series: &Series,
    steps: &[(usize, f64)],
    floor: Floor,
    calendar: &Calendar,
) -> Option<Drift> {
    let blocks = series.blocks((calendar.lasting / 2).max(calendar.recorded / MOST_BLOCKS));
    let stepped =
        |slice| steps.iter().filter(|step| step.0 <= slice).map(|step| step.1).sum::<f64>();
    // The median of a block's fifths is safe from spikes, and right for a few samples too.
    let value = |block: &Range<usize>| {
        let part = block.len().div_ceil(5);
        let parts = block.clone().step_by(part).map(|start| start..block.end.min(start + part));
        let rate = |it: Range<usize>| {
            series.rate(it.clone()) - stepped(series.points[it.start + it.len() / 2].slice)
        };
        median(&mut parts.map(rate).collect::<Vec<_>>())
    };
    let values: Vec<f64> = blocks.iter().map(value).collect();
    let extremes =
        [f64::min, f64::max].map(|pick| values.iter().copied().reduce(pick).unwrap_or(0.0));
    if values.len() < 2 * SHORTEST_RAMP || steps.is_empty() && !floor.is_passed(extremes) {
        return None;
    }
    let ends =
        (0..values.len()).flat_map(|from| (from + 1..values.len()).map(move |to| (from, to)));
    let fits = ends.map(|(from, to)| Ramp::fit(&values, from, to));
    let Ramp { from, to, base, rise, leverage, misfit } =
        fits.min_by(|a, b| a.misfit.total_cmp(&b.misfit))?;

    let mut sampling: Vec<_> = blocks
        .iter()
        .map(|block| series.sum(block.clone()))
        .map(|(count, exposure)| (count + 1.0) / exposure.powi(2))
        .collect();
    let scatter = (misfit / (values.len() - 4) as f64).max(1.5 * median(&mut sampling)).sqrt();
    let score = rise.abs() * leverage.sqrt() / scatter;
    let base = base + stepped(series.points[blocks[from].start].slice);
    let levels = [base, base + rise].map(|rate| rate.max(0.0));
    let is_plain = score >= PLAINLY && rise.abs() >= BEYOND_SCATTER * scatter;
    (to - from >= SHORTEST_RAMP && is_plain && floor.is_passed(levels)).then(|| Drift {
        sides: [0..blocks[from].end, blocks[to].start..series.len()],
        levels,
        score,
    })
}

/// Level up to the block `from`, and again from the block `to`.
struct Ramp {
    from: usize,
    to: usize,
    base: f64,
    rise: f64,
    /// The sums of squares of its shape, and of what it leaves of the values.
    leverage: f64,
    misfit: f64,
}

impl Ramp {
    fn fit(values: &[f64], from: usize, to: usize) -> Self {
        let shape = |at: usize| (at.clamp(from, to) - from) as f64 / (to - from) as f64;
        let count = values.len() as f64;
        let mean_shape = (0..values.len()).map(shape).sum::<f64>() / count;
        let mean = values.iter().sum::<f64>() / count;
        let (mut leverage, mut product, mut spread) = (0.0, 0.0, 0.0);
        for (at, value) in values.iter().enumerate() {
            let (x, y) = (shape(at) - mean_shape, value - mean);
            leverage += x * x;
            product += x * y;
            spread += y * y;
        }
        let rise = product / leverage;
        Self {
            from,
            to,
            base: mean - rise * mean_shape,
            rise,
            leverage,
            misfit: (spread - rise * product).max(0.0),
        }
    }
}
