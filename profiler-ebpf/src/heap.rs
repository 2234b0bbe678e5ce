//! The way of heap events to the daemon. They have a ring of their own, which is read at once, while
//! their stacks go with the other samples.

use aya_ebpf::bindings::{BPF_RB_AVAIL_DATA, BPF_RB_FORCE_WAKEUP, BPF_RB_NO_WAKEUP};
use aya_ebpf::macros::map;
use aya_ebpf::maps::RingBuf;
use profiler_common::counter;
use profiler_common::heap::HeapEvent;

use crate::task::Task;
use crate::{ring, threads};

/// The reader is woken for this many bytes: about a millisecond of probes.
const BATCH: u64 = 16 << 10;

/// The loader sizes it.
#[map]
static HEAP_EVENTS: RingBuf = RingBuf::with_byte_size(4096, 0);

#[inline(always)]
pub fn event(kind: u8) -> Option<HeapEvent> {
    let (task, time) = (Task::current(), threads::now());
    let (pid, tid, (blocks, preemptions)) =
        (task.process_id()?, task.thread_id()?, task.switches());
    Some(HeapEvent { kind, time, pid, tid, blocks, preemptions, ..HeapEvent::default() })
}

#[inline(always)]
pub fn send(event: &mut HeapEvent) {
    let backlog = HEAP_EVENTS.query(BPF_RB_AVAIL_DATA.into());
    let wakes = backlog ^ (backlog + size_of::<HeapEvent>() as u64 + 8) >= BATCH;
    let flags = if wakes { BPF_RB_FORCE_WAKEUP } else { BPF_RB_NO_WAKEUP };
    event.duration = (threads::now() - event.time) as u32;
    if HEAP_EVENTS.output::<HeapEvent>(event, flags.into()).is_err() {
        ring::count(counter::HEAP_EVENTS_LOST);
    }
}
