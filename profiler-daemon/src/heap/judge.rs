//! Judges how much of what a process still holds is growth.
//!
//! A cache of steady size holds much that is new, just as a leak does. But its blocks die at every age,
//! and old blocks of its sizes are freed as fast as new ones are made.

use foldhash::HashMap;

use super::epoch::{Block, Epoch, Origin, class_of};
use crate::system::clock::SECOND;

/// A younger block may still be at work. A short epoch allows a tenth of its length.
const GRACE: u64 = 5 * SECOND;
/// If more of a stack's old blocks than this have died, the others will too.
const MOST_DEATHS: f64 = 0.1;

/// A block's bytes, as a part of the growth.
#[derive(Clone, Copy, Default)]
struct Verdict {
    likely: f64,
    /// What it may be beyond that, should the process have grown by far more than is explained.
    possible: f64,
}

/// For each block, the bytes of growth that it stands for. `stacks` has the number of each one's stack.
pub(crate) fn judge(epoch: &Epoch, stacks: &[u32]) -> Vec<f64> {
    let mut by_stack = HashMap::<u32, Vec<usize>>::default();
    stacks.iter().enumerate().for_each(|(at, &stack)| by_stack.entry(stack).or_default().push(at));
    let replaced = replaced_shares(epoch);
    let mut verdicts = vec![Verdict::default(); epoch.blocks.len()];
    for members in by_stack.values() {
        let blocks = members.iter().map(|&at| &epoch.blocks[at]);
        let grace = GRACE.min(epoch.length / 10);
        let lasting =
            [grace, epoch.length / 2].map(|age| lasting(blocks.clone(), age, epoch.length));
        let lasting = lasting.into_iter().flatten().next();
        for (&at, block) in members.iter().zip(blocks).filter(|(_, block)| !block.is_freed) {
            let is_page = block.origin == Origin::Fault;
            let kept =
                1.0 - replaced.get(&class_of(block.size)).filter(|_| !is_page).unwrap_or(&0.0);
            verdicts[at] = match lasting {
                Some((age, young)) => {
                    let bytes = block.bytes * if block.age() >= age { 1.0 } else { young };
                    Verdict { likely: bytes * kept, possible: bytes * (1.0 - kept) }
                }
                None if block.age() < grace => Verdict::default(),
                None => Verdict { likely: 0.0, possible: block.bytes * kept },
            };
        }
    }
    fit_to_growth(epoch, &verdicts)
}

/// Whether a stack's blocks stay for good once they are `age` old. If so: that age, and the share of
/// its younger blocks that will stay too, if it goes on as it has.
fn lasting<'a>(
    blocks: impl Iterator<Item = &'a Block>,
    age: u64,
    length: u64,
) -> Option<(u64, f64)> {
    let (mut old, mut died, mut young) = (0.0, 0.0, 0.0);
    for block in blocks {
        match (block.age() >= age, block.is_freed) {
            (true, false) => old += block.bytes,
            (true, true) => died += block.bytes,
            (false, false) => young += block.bytes,
            (false, true) => {}
        }
    }
    let expected = old * age as f64 / length.saturating_sub(age).max(1) as f64;
    (old > 0.0 && died <= MOST_DEATHS * (old + died)).then(|| (age, (expected / young).min(1.0)))
}

/// By class of size, the share of the new blocks that only took the place of old ones.
fn replaced_shares(epoch: &Epoch) -> HashMap<u32, f64> {
    let mut held = HashMap::<u32, f64>::default();
    for block in epoch.blocks.iter().filter(|it| !it.is_freed && it.origin != Origin::Fault) {
        *held.entry(class_of(block.size)).or_default() += block.bytes;
    }
    let share = |(class, held): (u32, f64)| {
        let evicted = epoch.evicted.get(&class)?;
        // Either it is chance, or as large as chance allows: a steady cache is to come out as nothing.
        let chance = 2.0 * evicted.variance.sqrt();
        (evicted.sum > chance).then(|| (class, ((evicted.sum + chance) / held).min(1.0)))
    };
    held.into_iter().filter_map(share).collect()
}

/// A burst slows its process, and so knows its shares better than its amounts. Within what it leaves
/// open, the real growth decides. What was counted exactly is left as it is.
fn fit_to_growth(epoch: &Epoch, verdicts: &[Verdict]) -> Vec<f64> {
    let sum = |origin, part: fn(&Verdict) -> f64| -> f64 {
        let of_origin = epoch.blocks.iter().zip(verdicts).filter(|it| it.0.origin == origin);
        of_origin.map(|(_, verdict)| part(verdict)).sum()
    };
    let origins = [Origin::Exact, Origin::Fault, Origin::Burst];
    let [exact, pages, bursts] = origins.map(|origin| sum(origin, |it| it.likely));
    let most = if epoch.has_private_heap { epoch.uncertainty.min(2.0) } else { epoch.uncertainty };
    let shortfall = epoch.growth - exact - pages - most * bursts;
    let possible = origins.map(|origin| sum(origin, |it| it.possible));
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
    epoch.blocks.iter().zip(verdicts).map(bytes).collect()
}
