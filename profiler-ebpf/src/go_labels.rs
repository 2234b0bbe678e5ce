//! Reads the pprof labels of the goroutine that a thread runs. They never change once they are set.

use profiler_common::request::{
    GoLabel, GoString, MAX_GO_LABELS, MAX_KEY_BYTES, MAX_VALUE_BYTES, RequestPlan, kind,
};
use profiler_common::{Section, tag};

use crate::memory::UserMemory;
use crate::scratch::{Job, LabelWalk, Scratch, opaque};
use crate::setting;
use crate::task::Task;

/// Where a goroutine points to its thread. Go's linker knows this one, so it stays.
const THREAD_IN_GOROUTINE: u64 = 48;
/// Where a thread points to the goroutine that it works for: from Go 1.25 on, and before.
const GOROUTINE_IN_THREAD: [u64; 2] = [184, 192];
const STRING: u64 = size_of::<GoString>() as u64;
/// A bucket of a map has a byte for each slot, then the keys, the values, and a link to more.
const SLOTS: u64 = 8;
const BUCKET: u64 = SLOTS + 2 * SLOTS * STRING + 8;
/// The bytes below it mark empty slots.
const LEAST_HASH: u8 = 5;

#[inline(always)]
pub fn append(scratch: &mut Scratch, task: Task, memory: impl UserMemory, plan: &RequestPlan) {
    // C code may have a use of its own for the register.
    let running = match plan.address {
        0 => scratch.register(setting!(goroutine_word)),
        offset => memory.word(task.thread_pointer().wrapping_add(offset)),
    };
    let count = begin(&mut scratch.labels, memory, plan, running);
    if count == 0 {
        return;
    }
    let at = scratch.begin_section();
    scratch.repeat(4 * MAX_GO_LABELS as usize, memory, step);
    let len = (scratch.used - at) as u32 - size_of::<Section>() as u32;
    scratch.end_section(at, Section { tag: tag::GO_LABELS, len, address: 0, detail: count });
}

/// Returns how many labels there are.
#[inline(never)]
fn begin(walk: &mut LabelWalk, memory: impl UserMemory, plan: &RequestPlan, running: u64) -> u64 {
    let goroutine = goroutine_at_work(memory, running);
    let labels = memory.word(goroutine + u64::from(plan.offset));
    let count = if plan.kind == kind::GO_LIST {
        (walk.next, walk.bucket) = (memory.word(labels), 0);
        memory.word(labels + 8)
    } else {
        let map = memory.word(labels);
        (walk.bucket, walk.slot) = (memory.word(map + 16), 0);
        walk.next = walk.bucket + BUCKET;
        walk.buckets_left = (1 << (memory.word(map + 8) >> 8 & 31)) - 1;
        memory.word(map)
    };
    walk.left = count.min(MAX_GO_LABELS);
    count
}

/// The runtime does some of a goroutine's work on a goroutine of the thread's own. 0 for none.
#[inline(always)]
fn goroutine_at_work(memory: impl UserMemory, running: u64) -> u64 {
    let thread = memory.word(running.wrapping_add(THREAD_IN_GOROUTINE));
    let is_its =
        |goroutine: u64| memory.word(goroutine.wrapping_add(THREAD_IN_GOROUTINE)) == thread;
    let own = memory.word(thread);
    if thread == 0 || !is_its(own) {
        return 0;
    }
    for offset in GOROUTINE_IN_THREAD {
        let goroutine = memory.word(thread + offset);
        if is_its(goroutine) {
            return goroutine;
        }
    }
    running
}

extern "C" fn step<Memory: UserMemory>(_: u64, job: &mut Job<Memory>) -> i64 {
    take_step(job.scratch, job.memory).is_none().into()
}

#[inline(always)]
fn take_step(scratch: &mut Scratch, memory: impl UserMemory) -> Option<()> {
    let walk = &mut scratch.labels;
    if walk.left == 0 {
        return None;
    }
    let (key, value) = if walk.bucket == 0 {
        walk.next += 2 * STRING;
        (walk.next - 2 * STRING, walk.next - STRING)
    } else if walk.slot == SLOTS {
        return open_bucket(walk, memory);
    } else {
        let (slot, key) = (walk.slot, walk.bucket + SLOTS + walk.slot * STRING);
        walk.slot += 1;
        if (memory.word(walk.bucket + slot) as u8) < LEAST_HASH {
            return Some(());
        }
        (key, key + SLOTS * STRING)
    };
    walk.left -= 1;
    // SAFETY: a free block is aligned for words, and larger than a label.
    let label = unsafe { &mut *scratch.free_block()?.cast::<GoLabel>() };
    label.has_key =
        read_text::<{ MAX_KEY_BYTES + 1 }>(memory, key, &mut label.key, &mut label.key_bytes)?;
    label.has_value = read_text::<{ MAX_VALUE_BYTES + 1 }>(
        memory,
        value,
        &mut label.value,
        &mut label.value_bytes,
    )?;
    scratch.used += size_of::<GoLabel>() as u64;
    Some(())
}

/// None if there is no more.
#[inline(always)]
fn open_bucket(walk: &mut LabelWalk, memory: impl UserMemory) -> Option<()> {
    (walk.bucket, walk.slot) = (memory.word(walk.bucket + BUCKET - 8), 0);
    if walk.bucket == 0 {
        walk.buckets_left = walk.buckets_left.checked_sub(1)?;
        walk.bucket = walk.next;
        walk.next += BUCKET;
    }
    Some(())
}

/// Returns 1 if it has the text, and none if it does not even have its header.
#[inline(always)]
fn read_text<const N: usize>(
    memory: impl UserMemory,
    address: u64,
    header: &mut GoString,
    bytes: &mut [u8; N],
) -> Option<u32> {
    // SAFETY: the header is made of integers, and the text is shorter than `bytes`.
    unsafe {
        memory.read((&raw mut *header).cast(), STRING, address).then_some(())?;
        let len = opaque(&header.len);
        Some((len < N as u64 && memory.read(bytes.as_mut_ptr(), len, header.address)).into())
    }
}
