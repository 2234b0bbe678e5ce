//! Finds the thread-local variable that points to an interpreter's state, by trying the words
//! around the thread pointer from the nearest on.

use aya_ebpf::macros::map;
use aya_ebpf::maps::Array;
use profiler_common::recipe::{Recipe, is_user_address};

use crate::memory::UserMemory;
use crate::scratch::{Job, RuntimeWalk, Scratch, opaque};
use crate::task::Task;

const REMEMBERED: u32 = 4096;
/// Both sides together. A preloaded allocator may put some 3 KiB of its own first.
const MOST_WORDS: usize = 2048;
/// After a vain search, in nanoseconds. It doubles each time, for a thread that runs no interpreter.
const FIRST_PAUSE: u64 = 10_000_000;
const LONGEST_PAUSE: u64 = 640_000_000;

#[repr(C)]
struct Found {
    tid: u64,
    /// The variable's address. What it holds is checked at each use.
    place: u64,
    failed_at: u64,
    pause: u64,
}

/// By thread ID.
#[map]
static LOCALS: Array<Found> = Array::with_max_entries(REMEMBERED, 0);

/// Sets the walk's anchor to the state, if the thread has one.
#[inline(always)]
pub fn find(
    scratch: &mut Scratch,
    task: Task,
    memory: impl UserMemory,
    recipe: &Recipe,
    root: u64,
) {
    let (tid, time, walk) = (scratch.header.tid, scratch.header.time, &mut scratch.runtime);
    let Some(found) = LOCALS.get_ptr_mut(tid % REMEMBERED) else { return };
    // SAFETY: it points into the map. Two threads of one slot may race, and then one of them
    // takes the other's variable, which the check of its distance refuses.
    let found = unsafe { &mut *found };
    let (center, place) = (task.thread_pointer(), found.place);
    (walk.local, walk.arrays, walk.root, walk.place) = (recipe.local, recipe.arrays, root, 0);
    if found.tid == tid.into() {
        let is_near = place.abs_diff(center) <= 4 * MOST_WORDS as u64;
        if is_near && takes_state(walk, memory, memory.word(place)) {
            found.pause = 0;
            return;
        }
        if time.wrapping_sub(found.failed_at) < found.pause {
            return;
        }
    } else {
        found.pause = 0;
    }
    walk.sides = [center.wrapping_sub(8), center];
    scratch.repeat(MOST_WORDS, memory, step);
    *found = match scratch.runtime.place {
        // The variable may only be changing, as one fiber follows another.
        0 => {
            let pause = found.pause.wrapping_mul(2).clamp(FIRST_PAUSE, LONGEST_PAUSE);
            Found { tid: tid.into(), place, failed_at: time, pause }
        }
        place => Found { tid: tid.into(), place, failed_at: 0, pause: 0 },
    };
}

extern "C" fn step<Memory: UserMemory>(index: u64, job: &mut Job<Memory>) -> i64 {
    let (walk, side) = (&mut job.scratch.runtime, opaque(&index) as usize % 2);
    let (place, mut state) = (walk.sides[side], 0_u64);
    // SAFETY: the target is a word.
    let is_read = place != 0 && unsafe { job.memory.read((&raw mut state).cast(), 8, place) };
    // Each read beyond the mapping would cost a page fault.
    walk.sides[side] = if is_read { place - 8 + 16 * side as u64 } else { 0 };
    if !takes_state(walk, job.memory, state) {
        return 0;
    }
    walk.place = place;
    1
}

#[inline(always)]
fn takes_state(walk: &mut RuntimeWalk, memory: impl UserMemory, state: u64) -> bool {
    if !is_user_address(state) {
        return false;
    }
    let field = memory.word(state + u64::from(walk.local.field));
    let is_state = match walk.local.back {
        0 => field == walk.root,
        back => {
            memory.word(field.wrapping_add(back.into())) == state
                && holds_frames(walk, memory, state)
        }
    };
    if is_state {
        walk.anchor = state;
    }
    is_state
}

#[inline(always)]
fn holds_frames(walk: &RuntimeWalk, memory: impl UserMemory, state: u64) -> bool {
    let field = |offset: u32| memory.word(state + u64::from(offset));
    let (base, len) = (field(walk.arrays.base), field(walk.arrays.index));
    let used = field(walk.arrays.innermost).wrapping_sub(base);
    len >> 31 == 0 && used.wrapping_sub(1) < len * u64::from(walk.arrays.scale)
}
