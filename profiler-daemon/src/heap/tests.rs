//! Pairing, weighing and judging, on made-up events whose truth is known.

use profiler_common::heap::{HeapEvent, kind, signature};

use super::blocks::{Blocks, Contents};
use super::budget::{Budget, MOST_CREDIT};
use super::digest::Digest;
use super::epoch::{Block, CallId, Epoch, Estimate, Origin, class_of};
use super::judge;
use super::round::Round;
use crate::system::clock::SECOND;

const MB: f64 = 1e6;
const MINUTE: u64 = 60 * SECOND;
const TRAP: u64 = 1000;

/// One thread's events, each a trap after the last.
struct Thread {
    time: u64,
    round: Round,
    blocks: Blocks,
}

impl Thread {
    fn after_gap(gap: u64) -> Self {
        Self { time: 0, round: Round::new(0, gap, true), blocks: Blocks::default() }
    }

    fn event(&mut self, kind: u8, signature: u8, depth: u64, address: u64, size: u64) {
        self.time += TRAP;
        let (time, stack_pointer) = (self.time, 0x7000 - depth);
        let event = HeapEvent {
            time,
            kind,
            signature,
            stack_pointer,
            address,
            size,
            weight: 1,
            site: signature.into(),
            ..Default::default()
        };
        self.round.take(&event, &mut self.blocks);
    }

    fn malloc(&mut self, address: u64, size: u64) {
        self.event(kind::CALL, signature::MALLOC, 8, 0, size);
        self.event(kind::RETURN, signature::MALLOC, 0, address, 0);
    }

    /// The bytes that were allocated, and the sizes of the blocks that are held.
    fn finish(mut self) -> (f64, Vec<u64>) {
        let settled = self.round.settle(self.time, true, &mut self.blocks);
        let held = self.blocks.into_epoch().0.into_iter().filter(|block| !block.is_freed());
        (settled.calls.iter().map(|call| call.1).sum(), held.map(|block| block.size).collect())
    }
}

#[test]
fn a_call_that_an_allocator_makes_itself_is_not_counted_again() {
    let mut thread = Thread::after_gap(0);
    thread.event(kind::CALL, signature::CALLOC, 8, 0, 100);
    thread.event(kind::CALL, signature::MALLOC, 64, 0, 100);
    thread.event(kind::RETURN, signature::MALLOC, 56, 0x1000, 0);
    thread.event(kind::RETURN, signature::CALLOC, 0, 0x1000, 0);
    // `realloc` of nothing jumps to `malloc`.
    thread.event(kind::CALL, signature::REALLOC, 8, 0, 30);
    thread.event(kind::CALL, signature::MALLOC, 8, 0, 30);
    thread.event(kind::RETURN, signature::MALLOC, 0, 0x2000, 0);
    thread.event(kind::RETURN, signature::REALLOC, 0, 0x2000, 0);
    assert_eq!(thread.finish(), (130.0, vec![100, 30]));
}

#[test]
fn a_block_ends_when_it_is_freed_resized_or_given_out_again() {
    let mut thread = Thread::after_gap(0);
    [(0x1000, 1), (0x2000, 2), (0x3000, 300), (0x4000, 4)]
        .into_iter()
        .for_each(|(at, size)| thread.malloc(at, size));
    thread.event(kind::FREE, signature::FREE, 8, 0x1000, 0);
    thread.event(kind::CALL, signature::REALLOC, 8, 0x2000, 20);
    thread.event(kind::RETURN, signature::REALLOC, 0, 0x5000, 0);
    thread.malloc(0x3100, 6);
    assert_eq!(thread.finish().1, [6, 4, 20]);
}

#[test]
fn a_call_that_arrives_after_its_round_was_settled_counts_in_the_next() {
    let mut thread = Thread::after_gap(0);
    thread.round.settle(10 * TRAP, true, &mut thread.blocks);
    thread.malloc(0x1000, 100);
    assert_eq!(thread.finish(), (100.0, vec![100]));
}

#[test]
fn only_the_free_of_an_old_block_is_an_eviction_and_once() {
    let mut thread = Thread::after_gap(0);
    thread.malloc(0x1000, 100);
    // `operator delete` jumps to `free`.
    (0..2).for_each(|_| thread.event(kind::FREE, signature::FREE, 8, 0x1000, 0));
    thread.malloc(0x1000, 100);
    thread.event(kind::CALL, signature::REALLOC, 8, 0x1000, 200);
    thread.event(kind::FREE, signature::REALLOC, 8, 0x1000, 0);
    thread.event(kind::RETURN, signature::REALLOC, 0, 0x2000, 0);
    thread.malloc(0x1000, 100);
    (0..2).for_each(|_| thread.event(kind::FREE, signature::FREE, 8, 0x9000, 5000));
    thread.round.settle(thread.time, true, &mut thread.blocks);
    let evicted = thread.blocks.into_epoch().1;
    let evicted: Vec<_> = evicted.iter().map(|(&class, it)| (class, it.sum, it.variance)).collect();
    assert_eq!(evicted, [(class_of(5000), 5000.0, 0.0)]);
}

#[test]
fn a_burst_stands_for_what_its_thread_does_unslowed() {
    let mut thread = Thread::after_gap(SECOND);
    for _ in 0..1000 {
        thread.malloc(0x1000, 100);
        thread.time += 2000;
        thread.event(kind::FREE, signature::FREE, 8, 0x1000, 0);
    }
    // Unprobed, it allocates 100 bytes each 2 microseconds.
    let (allocated, _) = thread.finish();
    assert!((allocated / (50.0 * MB) - 1.0).abs() < 0.1, "{allocated}");
}

fn holding([first, second, third]: [u64; 3]) -> Contents {
    Contents::Digest(Digest::of(&[first, second, third, 0, 0, 0, 0, 0]))
}

#[test]
fn an_entry_whose_link_changes_lives_unless_its_like_is_seen_to_be_freed() {
    let held = |frees: u64, words: fn(u64) -> [u64; 3]| {
        let mut thread = Thread::after_gap(SECOND);
        for number in 1..=1000 {
            thread.malloc(number << 6, 24);
            if number <= frees {
                thread.event(kind::FREE, signature::FREE, 8, 1 << 30 | number << 6, 24);
            }
        }
        thread.blocks.take_digests(thread.time, |address, _| holding([address, 1, 2]));
        thread.round.settle(thread.time, true, &mut thread.blocks);
        thread.blocks.check(SECOND, false, |address, _| holding([address, 1, 2]));
        thread.blocks.check(2 * SECOND, false, |address, _| holding(words(address)));
        thread.finish().1.len()
    };
    assert_eq!(held(0, |address| [address, 1, 3]), 1000);
    assert_eq!(held(1000, |address| [address, 1, 3]), 0);
    assert_eq!(held(0, |address| [address, 4, 3]), 0);
}

#[test]
fn without_probes_a_block_lives_while_its_first_bytes_stay() {
    let mut thread = Thread::after_gap(0);
    [(0x1000, 1), (0x2000, 2), (0x3000, 3)]
        .into_iter()
        .for_each(|(at, size)| thread.malloc(at, size));
    thread.blocks.take_digests(0, |address, _| holding([address, 0, 0]));
    thread.blocks.check(SECOND, false, |address, _| match address {
        0x1000 => holding([7, 0, 0]),
        0x2000 => holding([address, 0, 0]),
        _ => Contents::Absent,
    });
    assert_eq!(thread.finish().1, [2]);
}

#[test]
fn thinning_keeps_the_bytes_and_the_large_blocks() {
    fastrand::seed(1);
    let mut thread = Thread::after_gap(0);
    (1..=20_000).for_each(|number| thread.malloc(number << 12, 100));
    thread.malloc(1 << 40, 1 << 20);
    thread.round.settle(thread.time, true, &mut thread.blocks);
    thread.blocks.thin(10_000);
    let (blocks, _) = thread.blocks.into_epoch();
    let small: f64 = blocks.iter().filter(|it| it.size == 100).map(|it| it.bytes).sum();
    assert!(blocks.len() < 10_000 && (small / (2.0 * MB) - 1.0).abs() < 0.05, "{small}");
    assert_eq!(blocks.last().map(|block| block.bytes), Some(1_048_576.0));
}

#[test]
fn bursts_cost_the_budget_and_a_quiet_process_gets_its_probes_back_for_good() {
    fastrand::seed(1);
    let (mut budget, mut now, mut spent) = (Budget::new(0.01, MOST_CREDIT, 0), 0, 0.0);
    while now < 10 * MINUTE {
        // Each overshoots.
        let (cost, length) = (25e6, SECOND / 100);
        budget.spend(cost, now);
        now += length + budget.pause_after(cost, 2.5);
        spent += cost;
    }
    assert!((0.0085..0.0101).contains(&(spent / now as f64)), "{}", spent / now as f64);
    let quiet_from = now;
    while !budget.is_steady() {
        budget.spend(4e5, now);
        now += budget.pause_after(4e5, 0.001);
    }
    assert!(now - quiet_from < 20 * SECOND);
}

/// A minute in which each stack allocates so many megabytes evenly, in 300 samples.
struct Minute {
    epoch: Epoch,
    stacks: Vec<u32>,
    lots: fastrand::Rng,
}

impl Minute {
    fn with_growth(megabytes: f64) -> Self {
        let epoch =
            Epoch { length: MINUTE, growth: megabytes * MB, uncertainty: 2.0, ..Epoch::default() };
        Self { epoch, stacks: Vec::new(), lots: fastrand::Rng::with_seed(97) }
    }

    /// `life` is the mean, in seconds.
    fn add(mut self, stack: u32, size: u64, megabytes: f64, life: f64) -> Self {
        for born_at in (0..MINUTE).step_by(MINUTE as usize / 300) {
            let life = (-life * self.lots.f64().ln() * 1e9) as u64;
            let seen_at = born_at.saturating_add(life).min(MINUTE);
            let (id, bytes) = (CallId { time: born_at, tid: stack }, megabytes * MB / 300.0);
            let (origin, freed_at) = (Origin::Burst, (seen_at < MINUTE).then_some(seen_at));
            self.epoch.blocks.push(Block { id, origin, size, bytes, born_at, seen_at, freed_at });
            self.stacks.push(stack);
        }
        self
    }

    fn evicting(mut self, size: u64, megabytes: f64) -> Self {
        let (sum, variance) = (megabytes * MB, (megabytes * MB).powi(2) / 300.0);
        self.epoch.evicted.insert(class_of(size), Estimate { sum, variance });
        self
    }

    /// In megabytes, by stack.
    fn retained(&self) -> [f64; 2] {
        let mut sums = [0.0; 2];
        for (&stack, bytes) in self.stacks.iter().zip(judge(&self.epoch, &self.stacks)) {
            sums[stack as usize] += bytes / MB;
        }
        sums.map(f64::round)
    }
}

const FOR_EVER: f64 = f64::INFINITY;

#[test]
fn a_cache_that_holds_more_than_a_leak_counts_for_nothing() {
    for life in [2.0, 20.0, 60.0] {
        let minute =
            Minute::with_growth(10.0).add(0, 4096, 10.0, FOR_EVER).add(1, 500, 300.0, life);
        assert_eq!(minute.retained(), [10.0, 0.0], "{life}");
    }
}

#[test]
fn a_cache_whose_entries_outlive_the_recording_is_known_by_its_evictions() {
    let minute = Minute::with_growth(10.0).add(0, 4096, 10.0, FOR_EVER).add(1, 500, 50.0, FOR_EVER);
    assert_eq!(minute.evicting(500, 47.0).retained(), [10.0, 0.0]);
}

#[test]
fn a_stack_that_leaks_some_of_its_blocks_is_charged_with_those() {
    let minute = Minute::with_growth(10.0).add(0, 4096, 10.0, FOR_EVER).add(0, 4096, 100.0, 4.0);
    assert_eq!(minute.retained(), [10.0, 0.0]);
}

#[test]
fn nothing_is_retained_by_a_process_that_does_not_grow() {
    assert_eq!(Minute::with_growth(0.0).add(0, 4096, 10.0, FOR_EVER).retained(), [0.0, 0.0]);
}

#[test]
fn what_a_private_heap_grows_by_is_not_laid_on_the_blocks_that_are_seen() {
    let mut minute =
        Minute::with_growth(500.0).add(0, 4096, 5.0, FOR_EVER).add(1, 500, 50.0, 100.0);
    minute.epoch.has_private_heap = true;
    assert_eq!(minute.retained(), [10.0, 0.0]);
}

#[test]
fn a_table_that_doubles_is_charged_with_its_last_copy() {
    let mut minute = Minute::with_growth(32.0);
    for (megabytes, from, to) in [(4, 1, 8), (8, 8, 20), (16, 20, 58), (32, 58, 60)] {
        let (size, born_at, seen_at) = (megabytes * MB as u64, from * SECOND, to * SECOND);
        let (id, freed_at) = (CallId { time: born_at, tid: 0 }, (to < 60).then_some(seen_at));
        let (origin, bytes) = (Origin::Exact, size as f64);
        minute.epoch.blocks.push(Block { id, origin, size, bytes, born_at, seen_at, freed_at });
        minute.stacks.push(0);
    }
    assert_eq!(minute.retained(), [32.0, 0.0]);
}

#[test]
fn each_phase_of_a_load_gets_what_the_process_grew_by_in_it() {
    // The bursts have seen as much in either half. The process grew by 10 MB, and then by 30.
    let mut minute = Minute::with_growth(40.0).add(0, 4096, 40.0, FOR_EVER);
    minute.stacks[150..].fill(1);
    minute.epoch.bursts = (0..60).map(|second| second * SECOND + SECOND / 2).collect();
    let size = |second: u64| (second + 2 * second.saturating_sub(30)) * MB as u64 / 3;
    minute.epoch.footprints = (0..=60).map(|second| (second * SECOND, size(second))).collect();
    assert_eq!(minute.retained(), [10.0, 30.0]);
}
