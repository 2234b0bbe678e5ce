//! Works out what probes have cost each thread, and so how much of its usual time a burst has seen.

use foldhash::HashMap;
use profiler_common::heap::{HeapEvent, kind};

/// Kinds of event, each by the signature of its function: what a trap costs depends on the instruction.
type Trap = (u8, u8);

/// No trap costs more, in nanoseconds. Longer gaps hold work.
const DEAREST_TRAP: u32 = 12_000;
const USUAL_TRAP: u32 = 1500;
/// Fewer gaps than this do not tell what a trap costs.
const FEWEST_GAPS: usize = 20;
/// No program does less between two events.
const LEAST_WORK: f64 = 8.0;

#[derive(Default)]
pub(super) struct Slowdown {
    threads: HashMap<u32, Thread>,
}

#[derive(Default)]
struct Thread {
    last: Option<HeapEvent>,
    /// From the end of one probe's program to the start of the next, while it kept its CPU.
    gaps: Vec<(Trap, u32)>,
    events: u64,
    in_programs: f64,
    has_blocked: bool,
}

pub(super) struct Measured {
    /// By thread, the share of the burst's length that went into its own work.
    pub(super) progress: HashMap<u32, f64>,
    /// What a trap has cost on average, beside its program.
    pub(super) trap: Option<f64>,
}

impl Slowdown {
    /// Returns how many events the thread has had.
    pub(super) fn note(&mut self, event: &HeapEvent) -> u64 {
        let thread = self.threads.entry(event.tid).or_default();
        thread.events += 1;
        thread.in_programs += f64::from(event.duration);
        if let Some(last) = thread.last.replace(*event) {
            thread.has_blocked |= last.blocks != event.blocks;
            if (last.blocks, last.preemptions) == (event.blocks, event.preemptions) {
                let gap = event.time.saturating_sub(last.time + u64::from(last.duration));
                thread.gaps.push(((last.kind, last.signature), gap.try_into().unwrap_or(u32::MAX)));
            }
        }
        thread.events
    }

    pub(super) fn measure(&self, length: u64) -> Measured {
        let traps = self.trap_costs();
        // For each thread: what was lost in all, and its share of the time in which it kept its CPU.
        let losses = self.threads.iter().map(|(&tid, thread)| {
            let (gaps, events) = (thread.gaps.len() as f64, thread.events as f64);
            let running: f64 = thread.gaps.iter().map(|&(_, gap)| f64::from(gap)).sum();
            let cost = |trap| traps.get(trap).copied().unwrap_or(USUAL_TRAP.into());
            let in_traps: f64 = thread.gaps.iter().map(|(trap, _)| cost(trap)).sum();
            let work = (running - in_traps).max(LEAST_WORK * gaps);
            let lost = in_traps + thread.in_programs * gaps / events;
            (
                tid,
                thread,
                thread.in_programs + in_traps * events / gaps.max(1.0),
                work / (work + lost),
            )
        });
        let losses: Vec<_> = losses.collect();
        let (length, all_lost) = (length.max(1) as f64, losses.iter().map(|it| it.2).sum::<f64>());
        let progress = losses.iter().map(|&(tid, thread, lost, while_running)| {
            // A thread that waits for work has time to spare. One that waits for a stalled one has not.
            let is_saturated =
                !thread.has_blocked || all_lost > 0.6 * length && lost > 0.1 * all_lost;
            match thread.gaps.len() >= FEWEST_GAPS {
                true if is_saturated && lost > 0.05 * length => (tid, while_running),
                true => (tid, (1.0 - lost / length).max(while_running)),
                false => (tid, 1.0),
            }
        });
        let events: u64 = self.threads.values().map(|thread| thread.events).sum();
        let in_programs: f64 = self.threads.values().map(|thread| thread.in_programs).sum();
        let trap = (!traps.is_empty()).then(|| (all_lost - in_programs) / events as f64);
        Measured { progress: progress.collect(), trap }
    }

    /// The shortest gaps after a kind of trap hold no work. Traps vary, and by how much shows between a
    /// call and its return, where there is hardly any work either.
    fn trap_costs(&self) -> HashMap<Trap, f64> {
        let mut gaps = HashMap::<Trap, Vec<u32>>::default();
        for &(trap, gap) in self.threads.values().flat_map(|thread| &thread.gaps) {
            gaps.entry(trap).or_default().push(gap);
        }
        gaps.retain(|_, gaps| gaps.len() >= FEWEST_GAPS);
        gaps.values_mut().for_each(|gaps| gaps.sort_unstable());
        let shortest = |gaps: &[u32]| f64::from(gaps[gaps.len() / 10]);
        let of_calls = gaps.iter().filter(|(trap, _)| trap.0 == kind::CALL);
        let spread = of_calls.max_by_key(|(_, gaps)| gaps.len()).map_or(1.0, |(_, gaps)| {
            let mean = gaps.iter().map(|&gap| f64::from(gap)).sum::<f64>() / gaps.len() as f64;
            (mean / shortest(gaps).max(1.0)).clamp(1.0, 1.5)
        });
        let cost = |gaps: &[u32]| match shortest(gaps) {
            long if long > DEAREST_TRAP.into() => USUAL_TRAP.into(),
            shortest => shortest * spread,
        };
        gaps.iter().map(|(&trap, gaps)| (trap, cost(gaps))).collect()
    }
}
