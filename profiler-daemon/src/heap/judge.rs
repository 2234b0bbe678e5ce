//! Judges how much of what a process still holds is growth.
//!
//! A cache of steady size holds much that is new, just as a leak does. But its blocks die at every age,
//! and old blocks of its sizes are freed as fast as new ones are made.

use foldhash::HashMap;

use super::epoch::{Block, Epoch, Origin, class_of};
use super::fit::{Verdict, fit_to_growth};
use crate::system::clock::SECOND;

/// A younger block may still be at work. A short epoch allows a tenth of its length.
const GRACE: u64 = 5 * SECOND;
/// If more of a stack's old blocks than this have died, the others will too.
const MOST_DEATHS: f64 = 0.1;
const MOST_DEATHS_OF_TABLES: f64 = 0.35;
const FEWEST_OF_TABLES: u32 = 20;
/// A table that is full moves to a block that is so many times as large.
const ENLARGEMENTS: std::ops::RangeInclusive<f64> = 1.4..=4.5;

/// What became of those blocks of one stack that reached an age.
#[derive(Default)]
struct Survival {
    age: u64,
    /// In bytes. The young ones are held too, and have not reached it.
    held: f64,
    freed: f64,
    young: f64,
    /// In sampled blocks.
    survivors: u32,
    dead: u32,
    /// For how long they all were seen to live beyond it.
    exposure: f64,
    /// The age of the oldest that is held, and the size of the largest that was freed.
    oldest: u64,
    largest_freed: Option<u64>,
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
        let [early, late] = [grace, epoch.length / 2].map(|age| Survival::of(blocks.clone(), age));
        let lasting = match early.deaths() <= MOST_DEATHS {
            true => Some(&early),
            false => Some(&late).filter(|late| late.has_levelled_off(&early)),
        };
        // A table that fills up loses some of its entries too.
        let may_fill =
            early.deaths() <= MOST_DEATHS_OF_TABLES && early.survivors >= FEWEST_OF_TABLES;
        for (&at, block) in members.iter().zip(blocks).filter(|(_, block)| !block.is_freed()) {
            let is_page = block.origin == Origin::Fault;
            let kept =
                1.0 - replaced.get(&class_of(block.size)).filter(|_| !is_page).unwrap_or(&0.0);
            let growth = |bytes| Verdict { likely: bytes * kept, possible: bytes * (1.0 - kept) };
            verdicts[at] = match lasting {
                Some(survival) => growth(block.bytes * survival.chance_to_stay(block)),
                None if early.is_outgrown_by(block) => growth(block.bytes),
                None if block.age() < grace || !may_fill => Verdict::default(),
                None => Verdict { likely: 0.0, possible: block.bytes * kept },
            };
        }
    }
    fit_to_growth(epoch, &verdicts)
}

impl Survival {
    fn of<'a>(blocks: impl Iterator<Item = &'a Block>, age: u64) -> Self {
        let mut survival = Self { age, ..Self::default() };
        for block in blocks {
            survival.exposure += block.age().saturating_sub(age) as f64;
            match (block.age() >= age, block.is_freed()) {
                (true, false) => {
                    survival.held += block.bytes;
                    survival.survivors += 1;
                    survival.oldest = survival.oldest.max(block.age());
                }
                (true, true) => {
                    survival.freed += block.bytes;
                    survival.dead += 1;
                    survival.largest_freed = survival.largest_freed.max(Some(block.size));
                }
                (false, false) => survival.young += block.bytes,
                (false, true) => {}
            }
        }
        survival
    }

    fn deaths(&self) -> f64 {
        self.freed / (self.held + self.freed).max(1.0)
    }

    /// Whether few have died of which several would have, at the rate at which younger ones did.
    fn has_levelled_off(&self, early: &Self) -> bool {
        let rate = f64::from(early.dead - self.dead) / (early.exposure - self.exposure).max(1.0);
        self.deaths() <= MOST_DEATHS && rate * self.exposure >= 4.0 * f64::from(self.dead + 1)
    }

    /// Whether the dead may all be earlier copies of this one, as when a hash table doubles.
    fn is_outgrown_by(&self, block: &Block) -> bool {
        self.largest_freed
            .is_some_and(|size| ENLARGEMENTS.contains(&(block.size as f64 / size as f64)))
    }

    /// Of the young blocks, as many will stay as have stayed in as long a time before them.
    fn chance_to_stay(&self, block: &Block) -> f64 {
        let span = self.oldest.saturating_sub(self.age).max(self.age).max(1);
        let expected = self.held * self.age as f64 / span as f64;
        if block.age() >= self.age { 1.0 } else { (expected / self.young).min(1.0) }
    }
}

/// By class of size, the share of the new blocks that only took the place of old ones.
fn replaced_shares(epoch: &Epoch) -> HashMap<u32, f64> {
    let mut held = HashMap::<u32, f64>::default();
    for block in epoch.blocks.iter().filter(|it| !it.is_freed() && it.origin != Origin::Fault) {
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
