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
    let value = |block: &Range<usize>| {
        series.usual_rate(block.clone())
            - stepped(series.points[block.start + block.len() / 2].slice)
    };
    let values: Vec<f64> = blocks.iter().map(value).collect();
    let extremes =
        [f64::min, f64::max].map(|pick| values.iter().copied().reduce(pick).unwrap_or(0.0));
    if values.len() < 2 * SHORTEST_RAMP || steps.is_empty() && !floor.is_passed(extremes) {
        return None;
    }
    let Ramp { from, to, base, rise, leverage, misfit } = Ramp::best(&values)?;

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
    fn best(values: &[f64]) -> Option<Self> {
        let count = values.len() as f64;
        let mean = values.iter().sum::<f64>() / count;
        let spread: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
        let mut best: Option<Self> = None;
        for from in 0..values.len() {
            // Of the shape 0, 1, 2... that rises up to `to`: its sum, that of its squares, and that
            // of its products with the values. Each further block raises all that lie ahead by 1.
            let (mut sum, mut squares, mut product) = (0.0, 0.0, 0.0);
            let mut ahead: f64 = values[from + 1..].iter().map(|value| value - mean).sum();
            for (to, value) in values.iter().enumerate().skip(from + 1) {
                let (height, raised) = ((to - from) as f64, (values.len() - to) as f64);
                sum += raised;
                squares += raised * (2.0 * height - 1.0);
                product += ahead;
                ahead -= value - mean;
                let leverage = squares - sum * sum / count;
                let slope = product / leverage;
                let misfit = (spread - slope * product).max(0.0);
                if best.as_ref().is_none_or(|best| misfit < best.misfit) {
                    let (base, rise) = (mean - slope * sum / count, slope * height);
                    best = Some(Self {
                        from,
                        to,
                        base,
                        rise,
                        leverage: leverage / (height * height),
                        misfit,
                    });
                }
            }
        }
        best
    }
}
