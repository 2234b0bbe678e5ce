//! A stretch of time in which a process's probes are on: it pairs calls with their returns, and in
//! the end says what each call stands for.

use foldhash::HashMap;
use profiler_common::heap::{HeapEvent, kind, signature};

use super::blocks::{Blocks, EVENTS_IN_FLIGHT};
use super::epoch::{Block, CallId, Origin};
use super::slowdown::Slowdown;

/// One function of an allocator calls another within this many nanoseconds, unless it loses its CPU.
const LONGEST_NESTING: u64 = 2_000_000;
const LONGEST_CALL: u64 = 500_000_000;
/// A round that is cut shorter would give its few calls all the weight of a gap.
const SHORTEST: u64 = 1_000_000;
/// No allocator grants more. It is a mistake of the program's, or a test of the limit.
const LARGEST_BLOCK: u64 = 1 << 40;

pub(super) struct Round {
    pub(super) start: u64,
    /// When the probes came on. A call that was on its way while a round was settled counts in the next.
    pub(super) since: u64,
    /// The time before it in which probes were off.
    gap: u64,
    /// When calls stopped being probed. Frees are probed for a little longer.
    pub(super) end: Option<u64>,
    /// By thread, the outermost call that has not returned, and when the block that it resizes was born.
    pending: HashMap<u32, (HeapEvent, Option<u64>)>,
    /// By thread, when the block that it has just begun to resize was born.
    resized: HashMap<u32, u64>,
    /// By thread.
    last_freed: HashMap<u32, u64>,
    /// The calls that have a stack, with the bytes that each stands for in this round.
    calls: Vec<(CallId, f64)>,
    /// Blocks that were freed and not seen allocated. If not at once, their size shows when they are given out again.
    strangers: HashMap<u64, u32>,
    evicted: Vec<(u32, u64)>,
    slowdown: Slowdown,
}

pub(super) struct Settled {
    /// For how many bytes each call stands in all.
    pub(super) calls: Vec<(CallId, f64)>,
    /// How much slower its slowest thread ran.
    pub(super) slowdown: f64,
    /// What a trap has cost on average, in nanoseconds.
    pub(super) trap: Option<f64>,
}

impl Round {
    pub(super) fn new(start: u64, gap: u64, replaces_returns: bool) -> Self {
        let (pending, resized, last_freed, calls, strangers, evicted) = Default::default();
        let slowdown = Slowdown::new(replaces_returns);
        Self {
            start,
            since: start,
            gap,
            end: None,
            pending,
            resized,
            last_freed,
            calls,
            strangers,
            evicted,
            slowdown,
        }
    }

    pub(super) fn take(&mut self, event: &HeapEvent, blocks: &mut Blocks) {
        let is_inside = event.time >= self.since && self.end.is_none_or(|end| event.time < end);
        let is_timed = is_inside && event.time >= self.start;
        let is_late =
            is_timed && self.slowdown.note(event) > EVENTS_IN_FLIGHT || is_inside && self.gap == 0;
        match event.kind {
            kind::FREE if event.address != 0 => self.free(event, is_late, blocks),
            kind::CALL if is_inside => self.call(event, blocks),
            kind::RETURN => self.finish_call(event, is_late, blocks),
            _ => {}
        }
    }

    fn free(&mut self, event: &HeapEvent, is_late: bool, blocks: &mut Blocks) {
        // `operator delete` may jump to `free`, and `realloc` may call it.
        let is_repeated = self.last_freed.insert(event.tid, event.address) == Some(event.address);
        let is_resized = event.signature == signature::REALLOC;
        match blocks.free(event.address, event.time, is_resized) {
            Some(born_at) if is_resized => drop(self.resized.insert(event.tid, born_at)),
            None if is_late && !is_resized && !is_repeated => match event.size {
                1..=LARGEST_BLOCK => self.evicted.push((event.tid, event.size)),
                _ => drop(self.strangers.insert(event.address, event.tid)),
            },
            _ => {}
        }
    }

    fn call(&mut self, call: &HeapEvent, blocks: &mut Blocks) {
        let is_nested = self.pending.get(&call.tid).is_some_and(|(outer, _)| {
            let is_tail_call = call.stack_pointer == outer.stack_pointer && call.site != outer.site;
            let has_waited = (call.blocks, call.preemptions) != (outer.blocks, outer.preemptions);
            call.time < outer.time + if has_waited { LONGEST_CALL } else { LONGEST_NESTING }
                && (call.stack_pointer < outer.stack_pointer || is_tail_call)
        });
        if is_nested || call.size > LARGEST_BLOCK {
            return;
        }
        // `realloc` has two probes at one place, which run in either order.
        let born_at = blocks.free(call.address, call.time, true).or(self.resized.remove(&call.tid));
        self.last_freed.insert(call.tid, call.address);
        self.pending.insert(call.tid, (*call, born_at.filter(|_| call.address != 0)));
        if call.weight > 0 {
            self.calls.push((id_of(call), call.size as f64 * f64::from(call.weight)));
        }
    }

    fn finish_call(&mut self, end: &HeapEvent, is_late: bool, blocks: &mut Blocks) {
        let is_its = |(call, _): &(HeapEvent, _)| {
            call.signature == end.signature && end.stack_pointer >= call.stack_pointer
        };
        if !self.pending.get(&end.tid).is_some_and(is_its) {
            return;
        }
        let Some((call, born_at)) = self.pending.remove(&end.tid).filter(|_| end.address != 0)
        else {
            return;
        };
        self.last_freed.remove(&end.tid);
        // An old block that is resized has mostly been there before.
        let is_old = is_late && call.address != 0 && born_at.is_none();
        let replaces = self.strangers.remove(&end.address).or(is_old.then_some(end.tid));
        self.evicted.extend(replaces.map(|tid| (tid, call.size)));
        let block = Block {
            id: id_of(&call),
            origin: Origin::Burst,
            size: call.size,
            bytes: call.size as f64 * f64::from(call.weight),
            born_at: born_at.unwrap_or(call.time),
            seen_at: call.time,
            freed_at: None,
        };
        blocks.add(end.address, block, self.slowdown.events_of(end.tid));
    }

    /// Each call also stands for those like it in the gap. The round is empty afterwards, and goes on
    /// from `now` without a gap.
    pub(super) fn settle(&mut self, now: u64, is_busy: bool, blocks: &mut Blocks) -> Settled {
        let length = self.end.unwrap_or(now).saturating_sub(self.start).max(SHORTEST);
        let measured = self.slowdown.measure(length, is_busy);
        let in_gap = std::mem::take(&mut self.gap) as f64 / length as f64;
        let scale = |tid| 1.0 + in_gap / measured.progress.get(&tid).copied().unwrap_or(1.0);
        blocks.settle(scale, |tid| self.slowdown.events_of(tid));
        self.slowdown.clear();
        for (tid, size) in self.evicted.drain(..) {
            blocks.note_eviction(size, size as f64 * scale(tid));
        }
        let calls = self.calls.drain(..).map(|(id, bytes)| (id, bytes * scale(id.tid))).collect();
        self.pending.retain(|_, (call, _)| now < call.time + LONGEST_CALL);
        (self.start, self.strangers, self.resized) = (now, HashMap::default(), HashMap::default());
        self.last_freed.retain(|tid, _| self.pending.contains_key(tid));
        let slowest = measured.progress.values().copied().fold(1.0, f64::min);
        Settled {
            calls,
            slowdown: if in_gap > 0.0 { 1.0 / slowest } else { 1.0 },
            trap: measured.trap,
        }
    }
}

pub(super) fn id_of(event: &HeapEvent) -> CallId {
    CallId { time: event.time, tid: event.tid }
}
