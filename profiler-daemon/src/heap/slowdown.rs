//! Works out what probes have cost each thread, and so how much of its usual time a burst has seen.

use foldhash::HashMap;
use profiler_common::heap::{HeapEvent, kind, signature};

/// Kinds of event, each by the signature of its function: what a trap costs depends on the instruction.
type Trap = (u8, u8);

/// No trap costs more, in nanoseconds. Longer gaps hold work.
const DEAREST_TRAP: u32 = 12_000;
const USUAL_TRAP: u32 = 1500;
/// Fewer gaps than this do not tell what a trap costs.
const FEWEST_GAPS: usize = 20;
/// With more events than this between two waits, a thread is not waiting for each piece of work.
const LONGEST_TURN: u64 = 100;
/// No program does less between two events.
const LEAST_WORK: f64 = 20.0;
const ALLOCATOR_WORK: f64 = 25.0;
/// A trap's mean cost to its usual one: it leaves the caches cold, and interrupts fall into it.
const SPREAD: f64 = 1.1;

pub(super) struct Slowdown {
    replaces_returns: bool,
    threads: HashMap<u32, Thread>,
}

#[derive(Default)]
struct Thread {
    last: Option<HeapEvent>,
    /// From the end of one probe's program to the start of the next, while it kept its CPU.
    gaps: Vec<(Trap, u32)>,
    events: u64,
    in_programs: f64,
    /// In how many gaps it has blocked.
    waits: u64,
}

pub(super) struct Measured {
    /// For each thread that was slowed, the share of the burst's length that went into its own work.
    pub(super) progress: HashMap<u32, f64>,
    /// What a trap has cost on average, beside its program.
    pub(super) trap: Option<f64>,
}

impl Slowdown {
    pub(super) fn new(replaces_returns: bool) -> Self {
        Self { replaces_returns, threads: HashMap::default() }
    }

    /// Returns how many events the thread has had.
    pub(super) fn note(&mut self, event: &HeapEvent) -> u64 {
        let thread = self.threads.entry(event.tid).or_default();
        thread.events += 1;
        thread.in_programs += f64::from(event.duration);
        if let Some(last) = thread.last.replace(*event) {
            thread.waits += u64::from(last.blocks != event.blocks);
            if (last.blocks, last.preemptions) == (event.blocks, event.preemptions) {
                let gap = event.time.saturating_sub(last.time + u64::from(last.duration));
                thread.gaps.push(((last.kind, last.signature), gap.try_into().unwrap_or(u32::MAX)));
            }
        }
        thread.events
    }

    pub(super) fn events_of(&self, tid: u32) -> u64 {
        self.threads.get(&tid).map_or(0, |thread| thread.events)
    }

    pub(super) fn clear(&mut self) {
        self.threads.clear();
    }

    /// `is_busy` says whether the process keeps a good part of a core at work.
    pub(super) fn measure(&self, length: u64, is_busy: bool) -> Measured {
        let traps = self.trap_costs();
        let cost = |trap: &Trap| traps.get(trap).copied().unwrap_or(USUAL_TRAP.into());
        let (mut progress, mut all_traps, mut all_gaps) = (HashMap::default(), 0.0, 0.0);
        for (&tid, thread) in self.threads.iter().filter(|(_, it)| it.gaps.len() >= FEWEST_GAPS) {
            let (gaps, events) = (thread.gaps.len() as f64, thread.events as f64);
            let running: f64 = thread.gaps.iter().map(|&(_, gap)| f64::from(gap)).sum();
            let in_traps: f64 = thread.gaps.iter().map(|(trap, _)| cost(trap)).sum();
            let work = (running - in_traps).max(LEAST_WORK * gaps) / gaps;
            let lost = in_traps / gaps + thread.in_programs / events;
            // A thread that waits for work has time to spare. One that waits for a stalled one has not.
            let has_time =
                thread.waits > 0 && (!is_busy || thread.events < thread.waits * LONGEST_TURN);
            let spared = if has_time { 1.0 - lost * events / length as f64 } else { 0.0 };
            progress.insert(tid, spared.max(work / (work + lost)));
            all_traps += in_traps;
            all_gaps += gaps;
        }
        Measured { progress, trap: (all_gaps > 0.0).then(|| all_traps / all_gaps) }
    }

    /// What follows a call is all trap. A return by the kernel's trampoline costs as much as the
    /// cheapest trap. After any other, the shortest gaps are taken to hold no work.
    fn trap_costs(&self) -> HashMap<Trap, f64> {
        let mut gaps = HashMap::<Trap, Vec<u32>>::default();
        for &(trap, gap) in self.threads.values().flat_map(|thread| &thread.gaps) {
            gaps.entry(trap).or_default().push(gap);
        }
        gaps.retain(|_, gaps| gaps.len() >= FEWEST_GAPS);
        gaps.values_mut().for_each(|gaps| gaps.sort_unstable());
        let cheapest = gaps.values().map(|gaps| gaps[gaps.len() / 2]).min().unwrap_or(USUAL_TRAP);
        let cost = |(kind, signature): Trap, gaps: &[u32]| {
            let is_trampoline = self.replaces_returns && signature != signature::NEW;
            let usual = match kind {
                kind::CALL => {
                    let mean =
                        gaps.iter().map(|&gap| f64::from(gap)).sum::<f64>() / gaps.len() as f64;
                    return mean.min(DEAREST_TRAP.into()) - ALLOCATOR_WORK;
                }
                kind::RETURN if is_trampoline => cheapest,
                _ => gaps[gaps.len() / 10],
            };
            SPREAD
                * f64::from(if usual > DEAREST_TRAP { cheapest.min(DEAREST_TRAP) } else { usual })
        };
        gaps.iter().map(|(&trap, gaps)| (trap, cost(trap, gaps))).collect()
    }
}
