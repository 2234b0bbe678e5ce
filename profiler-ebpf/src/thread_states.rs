//! Finds the state that an interpreter keeps for the sampled thread, and its innermost frame.

use aya_ebpf::macros::map;
use aya_ebpf::maps::Array;
use profiler_common::recipe::{MAX_THREAD_STATES, Recipe, ThreadSearch};

use crate::memory::UserMemory;
use crate::scratch::{Job, RuntimeWalk, Scratch};
use crate::task::Task;

const REMEMBERED: u32 = 4096;
/// A `pthread_t` is the thread pointer on x86-64, and lies a little below it on aarch64.
const LARGEST_DESCRIPTOR: u64 = 8192;

#[derive(Clone, Copy)]
#[repr(C)]
struct Found {
    tid: u64,
    state: u64,
}

/// By thread ID, the state that the last search found. It is checked before it is used.
#[map]
static STATES: Array<Found> = Array::with_max_entries(REMEMBERED, 0);

/// Sets the walk's first frame and its anchor, if the thread is inside the interpreter.
#[inline(always)]
pub fn find(
    scratch: &mut Scratch,
    task: Task,
    memory: impl UserMemory,
    recipe: &Recipe,
    root: u64,
) {
    let (tid, walk) = (scratch.header.tid, &mut scratch.runtime);
    (walk.threads, walk.thread_pointer) = (recipe.threads, task.thread_pointer());
    walk.interpreter = memory.word(root);
    // With several interpreters, the thread may have gone on from the last one into a newer one.
    let has_one = memory.word(walk.interpreter + u64::from(walk.threads.next_interpreter)) == 0;
    let last = STATES.get(tid % REMEMBERED).filter(|last| has_one && last.tid == tid.into());
    walk.state = last.map_or(0, |last| last.state);
    if !takes_state(walk, memory) {
        walk.state = 0;
        scratch.repeat(MAX_THREAD_STATES, memory, step);
    }
}

/// A state that has been freed may still look like its thread's, but has no frames to speak of.
#[inline(always)]
pub fn remember(scratch: &Scratch) {
    let (tid, walk) = (scratch.header.tid, &scratch.runtime);
    if let Some(found) = STATES.get_ptr_mut(tid % REMEMBERED) {
        let state = if walk.frames > 1 { walk.state } else { 0 };
        // SAFETY: it points into the map. A torn value fails the check of its next use.
        unsafe { *found = Found { tid: tid.into(), state } };
    }
}

extern "C" fn step<Memory: UserMemory>(_: u64, job: &mut Job<Memory>) -> i64 {
    let (walk, memory) = (&mut job.scratch.runtime, job.memory);
    let ThreadSearch { next_interpreter, first_state, next_state, .. } = walk.threads;
    if walk.state != 0 {
        walk.state = memory.word(walk.state + u64::from(next_state));
    } else if walk.interpreter != 0 {
        walk.state = memory.word(walk.interpreter + u64::from(first_state));
        walk.interpreter = memory.word(walk.interpreter + u64::from(next_interpreter));
    } else {
        return 1;
    }
    takes_state(walk, memory).into()
}

/// Whether the state at hand is this thread's, and has a frame. A thread has a state in each
/// interpreter that it has entered.
#[inline(always)]
fn takes_state(walk: &mut RuntimeWalk, memory: impl UserMemory) -> bool {
    let (state, threads) = (walk.state, &walk.threads);
    let owner = memory.word(state + u64::from(threads.owner));
    if owner == 0 || walk.thread_pointer.wrapping_sub(owner) > LARGEST_DESCRIPTOR {
        return false;
    }
    walk.anchor = memory.word(state + u64::from(threads.anchor));
    let holder = if threads.frame_is_in_anchor != 0 { walk.anchor } else { state };
    walk.next = memory.word(holder + u64::from(threads.frame));
    walk.next != 0
}
