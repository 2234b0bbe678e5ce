//! The sampled blocks of one process, and what becomes of them.
//!
//! While probes are on, they tell of each free. Otherwise a block counts as allocated for as long as
//! its first bytes stay the same, and no other block is seen in its place. Only their digest is kept.
//! If just a few words change, it was either written to or replaced by its like. The frees that
//! bursts have seen of its size decide which.

use std::collections::BTreeMap;
use std::ops::Range;

use foldhash::HashMap;

use super::digest::Digest;
use super::epoch::{Block, CallId, Estimate, Origin, class_of};
use crate::system::clock::SECOND;

/// A block that dies younger says nothing about caches.
const LEAST_AGE: u64 = SECOND / 10;
/// A thread's first and last events in a burst are about what it is working on just then.
pub(super) const EVENTS_IN_FLIGHT: u64 = 256;
const BETWEEN_CHECKS: u64 = SECOND / 4;

/// What a look at a block's first bytes gives.
pub(super) enum Contents {
    Digest(Digest),
    /// It is unmapped, or not the process's own anonymous memory.
    Absent,
    /// The process has ended.
    Unknown,
}

#[derive(Clone, Copy)]
struct Live {
    block: Block,
    /// None for as long as probes would have told of its free.
    digest: Option<Digest>,
    /// The first change to some of its words.
    altered: Option<Alteration>,
    /// Whether its round has ended, and given it its weight.
    is_settled: bool,
    /// How many events of its thread came before it in its round. Once that is settled: after it.
    events: u64,
    /// Whether its pages have been offered to the sampling of faults.
    has_faulted: bool,
}

#[derive(Clone, Copy)]
struct Alteration {
    unchanged_at: u64,
    found_at: u64,
}

#[derive(Default)]
pub(super) struct Blocks {
    /// By address.
    live: BTreeMap<u64, Live>,
    pages: BTreeMap<u64, Live>,
    freed: Vec<Block>,
    /// No settled block stands for fewer bytes, so that there are not too many.
    least_bytes: f64,
    evicted: HashMap<u32, Estimate>,
}

impl Blocks {
    pub(super) fn len(&self) -> usize {
        self.live.len() + self.pages.len() + self.freed.len()
    }

    pub(super) fn ids(&self) -> impl Iterator<Item = CallId> {
        let live = self.live.values().chain(self.pages.values()).map(|it| &it.block);
        live.chain(&self.freed).map(|block| block.id)
    }

    /// `block.bytes` is 0 if it has no stack.
    pub(super) fn add(&mut self, address: u64, block: Block, events: u64) {
        self.refute(address..address.saturating_add(block.size), block.seen_at);
        self.live.insert(address, Live { events, ..Live::new(block) });
    }

    /// The addresses have been given out anew.
    fn refute(&mut self, addresses: Range<u64>, time: u64) {
        while let Some((&start, old)) = self.live.range(..addresses.end).next_back()
            && start.saturating_add(old.block.size.max(1)) > addresses.start
        {
            self.remove(start).into_iter().for_each(|live| self.bury(live, time));
        }
        self.remove_pages(addresses).into_iter().for_each(|page| self.bury(page, time));
    }

    /// Returns when it was born, if it is known. One that is being resized does not die.
    pub(super) fn free(&mut self, address: u64, time: u64, is_resized: bool) -> Option<u64> {
        let mut live = self.remove(address)?;
        if live.digest.is_none() {
            live.block.seen_at = time;
        }
        if !is_resized {
            self.bury(live, time);
        }
        Some(live.block.born_at)
    }

    pub(super) fn note_run(&mut self, page: u64) {
        if let Some((&start, live)) = self.live.range_mut(..=page).next_back() {
            live.has_faulted |= page - start < live.block.size;
        }
    }

    pub(super) fn add_page(&mut self, address: u64, block: Block, digest: u64) {
        let digest = Some(Digest::of_page(digest));
        let page = Live { digest, is_settled: true, has_faulted: true, ..Live::new(block) };
        self.pages.insert(address, page).into_iter().for_each(|old| self.bury(old, block.seen_at));
    }

    pub(super) fn note_eviction(&mut self, size: u64, bytes: f64) {
        self.evicted.entry(class_of(size)).or_default().add(size, bytes);
    }

    /// Gives the blocks of a round their weights. `scale` says for how many each of a thread's stands,
    /// and `events` how many it has had.
    pub(super) fn settle(&mut self, scale: impl Fn(u32) -> f64, events: impl Fn(u32) -> u64) {
        for (_, live) in self.live.iter_mut().filter(|(_, live)| !live.is_settled) {
            live.events = events(live.block.id.tid).saturating_sub(live.events);
            let (scale, block) = (scale(live.block.id.tid), &mut live.block);
            (block.bytes, live.is_settled) = (block.bytes * scale, true);
            block.origin = if scale < 2.0 { Origin::Exact } else { Origin::Burst };
        }
        self.live.retain(|_, live| live.block.bytes > 0.0);
    }

    /// Takes the digests that are missing. It must be done while frees are still probed: the place of
    /// a freed block is soon taken by one that stays, and that would be blamed on the wrong stack.
    pub(super) fn take_digests(&mut self, now: u64, read: impl Fn(u64, &Block) -> Contents) {
        for (&address, live) in self.live.iter_mut().filter(|(_, live)| live.digest.is_none()) {
            live.block.seen_at = now;
            live.digest = Some(match read(address, &live.block) {
                Contents::Digest(digest) => digest,
                Contents::Absent | Contents::Unknown => Digest::of_page(u64::MAX),
            });
        }
    }

    /// Looks at the blocks that are due, or at all. Older ones are due less often.
    pub(super) fn check(
        &mut self,
        now: u64,
        is_last: bool,
        read: impl Fn(u64, &Block) -> Contents,
    ) {
        let is_gone = |&address: &u64, live: &mut Live| {
            let may_be_altered = live.is_freed_as_stranger();
            let block = &mut live.block;
            if live.digest.is_some()
                && !is_last
                && now < block.seen_at + BETWEEN_CHECKS.max(block.age() / 4)
            {
                return false;
            }
            match live.digest.map(|digest| (digest, read(address, block))) {
                Some((_, Contents::Unknown)) => return false,
                Some((then, Contents::Digest(digest))) if digest.whole == then.whole => {}
                Some((then, Contents::Digest(digest)))
                    if may_be_altered && digest.resembles(&then, block.size) =>
                {
                    let alteration = Alteration { unchanged_at: block.seen_at, found_at: now };
                    live.altered.get_or_insert(alteration);
                }
                Some(_) => return true,
                None => {}
            }
            block.seen_at = now;
            false
        };
        let gone = self.live.extract_if(.., is_gone).chain(self.pages.extract_if(.., is_gone));
        gone.collect::<Vec<_>>().into_iter().for_each(|(_, live)| self.bury(live, now));
    }

    /// Keeps at most about `most` blocks, by lot and in proportion to their bytes.
    pub(super) fn thin(&mut self, most: usize) {
        let settled = self.live.values().chain(self.pages.values()).filter(|it| it.is_settled);
        let mut all: Vec<f64> =
            settled.map(|it| &it.block).chain(&self.freed).map(|it| it.bytes).collect();
        if all.len() <= most {
            return;
        }
        let middle = all.len() * 3 / 4;
        self.least_bytes = 4.0 * *all.select_nth_unstable_by(middle, f64::total_cmp).1;
        let Self { live, pages, freed, least_bytes, evicted } = self;
        let stays = |block: &mut Block| {
            let stays = fastrand::f64() * *least_bytes < block.bytes;
            block.bytes = block.bytes.max(*least_bytes);
            stays
        };
        freed.retain_mut(stays);
        pages.retain(|_, page| stays(&mut page.block));
        live.retain(|_, live| {
            let Block { size, origin, .. } = live.block;
            let stays = !live.is_settled || stays(&mut live.block);
            // Its free would look like that of an old block.
            if !stays && origin == Origin::Exact {
                evicted.entry(class_of(size)).or_default().add(size, -(size as f64));
            }
            stays
        });
    }

    /// All settled blocks, with each large one counted once: by its probes, or by its pages.
    pub(super) fn into_epoch(mut self) -> (Vec<Block>, HashMap<u32, Estimate>) {
        self.bury_replaced();
        let mut blocks = std::mem::take(&mut self.freed);
        for (address, Live { block, is_settled, has_faulted, .. }) in std::mem::take(&mut self.live)
        {
            if is_settled && block.origin == Origin::Exact {
                self.remove_pages(address..address.saturating_add(block.size));
            }
            if is_settled && (block.origin == Origin::Exact || !has_faulted) {
                blocks.push(block);
            }
        }
        blocks.extend(self.pages.values().map(|page| page.block));
        (blocks, self.evicted)
    }

    /// Altered blocks have died, unless far fewer of their size were seen to be freed.
    fn bury_replaced(&mut self) {
        let mut altered = HashMap::<u32, Estimate>::default();
        for Live { block, .. } in self.live.values().filter(|live| live.altered.is_some()) {
            altered.entry(class_of(block.size)).or_default().add(block.size, block.bytes);
        }
        altered.retain(|class, altered| {
            let freed = self.evicted.get(class).copied().unwrap_or_default();
            let chance = 2.0 * (altered.variance + freed.variance).sqrt();
            altered.sum - freed.sum <= chance.max(altered.sum / 2.0)
        });
        let is_replaced = |_: &u64, live: &mut Live| {
            live.altered.is_some() && altered.contains_key(&class_of(live.block.size))
        };
        let replaced: Vec<_> = self.live.extract_if(.., is_replaced).collect();
        replaced.into_iter().for_each(|(_, live)| self.bury(live, 0));
    }

    /// Its pages go with it, and are no deaths of their own.
    fn remove(&mut self, address: u64) -> Option<Live> {
        let live = self.live.remove(&address)?;
        self.remove_pages(address..address.saturating_add(live.block.size));
        Some(live)
    }

    fn remove_pages(&mut self, addresses: Range<u64>) -> Vec<Live> {
        self.pages.extract_if(addresses, |_, _| true).map(|(_, page)| page).collect()
    }

    /// One that was altered before is taken to have died then.
    fn bury(&mut self, mut live: Live, mut time: u64) {
        if live.is_freed_as_stranger() {
            self.note_eviction(live.block.size, -live.block.bytes);
        }
        if let Some(Alteration { unchanged_at, found_at }) = live.altered {
            (live.block.seen_at, time) = (unchanged_at, found_at);
        }
        if live.is_settled && live.block.age() >= LEAST_AGE {
            self.freed.push(Block { freed_at: Some(time), ..live.block });
        }
    }
}

impl Live {
    fn new(block: Block) -> Self {
        Self {
            block,
            digest: None,
            altered: None,
            is_settled: false,
            events: 0,
            has_faulted: false,
        }
    }

    /// Whether other bursts see blocks like it freed, and take them for old.
    fn is_freed_as_stranger(&self) -> bool {
        let has_left_its_burst = self.block.age() >= LEAST_AGE || self.events > EVENTS_IN_FLIGHT;
        self.is_settled && self.block.origin == Origin::Burst && has_left_its_burst
    }
}
