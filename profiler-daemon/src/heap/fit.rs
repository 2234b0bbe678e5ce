//! Fits the blocks that were judged to be growth to what the process has really grown by.

use super::epoch::{Block, Epoch, Origin};

/// Growth comes in steps, and a leak may first fill holes. So it moves a burst's weight by no more.
const MOST_SHIFT: f64 = 3.0;

/// A block's bytes, as a part of the growth.
#[derive(Clone, Copy, Default)]
pub(super) struct Verdict {
    pub(super) likely: f64,
    /// What it may be beyond that, should the process have grown by far more than is explained.
    pub(super) possible: f64,
}

/// A burst slows its process, and so knows its shares better than its amounts. Within what it leaves
/// open, the real growth decides. What was counted exactly is left as it is.
pub(super) fn fit_to_growth(epoch: &Epoch, verdicts: &[Verdict]) -> Vec<f64> {
    let sum = |origin, part: fn(&Verdict) -> f64| -> f64 {
        let of_origin = epoch.blocks.iter().zip(verdicts).filter(|it| it.0.origin == origin);
        of_origin.map(|(block, verdict)| part(verdict) * block.overhead()).sum()
    };
    let origins = [Origin::Exact, Origin::Fault, Origin::Burst];
    let [exact, pages, bursts] = origins.map(|origin| sum(origin, |it| it.likely));
    let most = epoch.uncertainty;
    let shortfall = epoch.growth - exact - pages - most * bursts;
    let possible = origins.map(|origin| sum(origin, |it| it.possible));
    tracing::debug!(
        "of a growth of {:.0} bytes, exact blocks, pages and bursts (up to {most:.1} times) hold {:.0?}, and maybe {possible:.0?}",
        epoch.growth,
        [exact, pages, bursts]
    );
    let admitted = match shortfall > epoch.growth / 2.0 && !epoch.has_private_heap {
        true => (shortfall / (possible[0] + possible[1] + most * possible[2])).min(1.0),
        false => 0.0,
    };
    let [exact, pages, bursts] =
        [0, 1, 2].map(|at| [exact, pages, bursts][at] + admitted * possible[at]);
    let left = (epoch.growth - exact).max(0.0);
    let (of_pages, of_bursts) =
        ((left / pages).min(1.0), ((left - pages).max(0.0) / bursts).min(most));
    let bytes = |(block, verdict): (&Block, &Verdict)| {
        (verdict.likely + admitted * verdict.possible)
            * match block.origin {
                Origin::Exact => 1.0,
                Origin::Fault => of_pages,
                Origin::Burst => of_bursts,
            }
    };
    let mut bytes: Vec<_> = epoch.blocks.iter().zip(verdicts).map(bytes).collect();
    share_among_bursts(epoch, &mut bytes);
    bytes
}

/// A load has phases, each with few bursts and its own slowdown. So each burst gets that part of the
/// total by which the process grew around it.
fn share_among_bursts(epoch: &Epoch, bytes: &mut [f64]) {
    let borders: Vec<u64> = epoch.bursts.windows(2).map(|pair| pair[0].midpoint(pair[1])).collect();
    let slice_at = |time: u64| borders.partition_point(|&border| border <= time);
    let mut room = vec![0.0; borders.len() + 1];
    lasting_growth(&epoch.footprints).for_each(|(time, grown)| room[slice_at(time)] += grown);
    let mut held = vec![0.0; room.len()];
    for (block, bytes) in epoch.blocks.iter().zip(&*bytes) {
        match block.origin {
            Origin::Burst => held[slice_at(block.id.time)] += bytes * block.overhead(),
            _ => room[slice_at(block.id.time)] -= bytes * block.overhead(),
        }
    }
    let all_held: f64 = held.iter().sum();
    let all_room: f64 = room.iter().map(|room| room.max(0.0)).sum();
    if all_held <= 0.0 || all_room <= 0.0 {
        return;
    }
    let factor = |(room, held): (&f64, &f64)| {
        (room / all_room * all_held / held.max(1.0)).clamp(1.0 / MOST_SHIFT, MOST_SHIFT)
    };
    let factors: Vec<f64> = room.iter().zip(&held).map(factor).collect();
    let shifted: f64 = factors.iter().zip(&held).map(|(factor, held)| factor * held).sum();
    for (block, bytes) in epoch.blocks.iter().zip(bytes).filter(|it| it.0.origin == Origin::Burst) {
        *bytes *= factors[slice_at(block.id.time)] * all_held / shifted;
    }
}

/// Between each two readings, what the process gained and never gave back.
fn lasting_growth(footprints: &[(u64, u64)]) -> impl Iterator<Item = (u64, f64)> {
    let mut least_since = u64::MAX;
    footprints.windows(2).rev().map(move |pair| {
        least_since = least_since.min(pair[1].1);
        (pair[0].0.midpoint(pair[1].0), least_since.saturating_sub(pair[0].1) as f64)
    })
}
