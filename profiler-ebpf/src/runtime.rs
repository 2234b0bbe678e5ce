//! Walks the frames of a language runtime, as its recipe says.

use aya_ebpf::macros::map;
use aya_ebpf::maps::Array;
use profiler_common::recipe::{
    BUFFER_WORDS, MAX_LOAD_BYTES, MAX_LOADS, MAX_RECIPES, MAX_RUNTIME_FRAMES, Recipe, RuntimeFrame,
    is_user_address, start, word, word_of,
};
use profiler_common::{Section, Target, tag};

use crate::memory::UserMemory;
use crate::scratch::{Job, Scratch, opaque};
use crate::task::Task;
use crate::{ring, setting, thread_states};

const SEEN_BITS: u32 = 19;
/// A function that no sample has held for some 20 to 40 minutes is new again.
const GENERATION_BITS: u32 = 40;

#[map]
static RECIPES: Array<Recipe> = Array::with_max_entries(MAX_RECIPES, 0);
/// By the hash of a function, the generation in which a sample last held it.
#[map]
static SEEN: Array<[u8; 1 << SEEN_BITS]> = Array::with_max_entries(1, 0);

/// Adds the section of runtime frames. A function that is new makes the sample urgent: the daemon
/// must read its name before it is freed or its process ends.
#[inline(always)]
pub fn append_frames(scratch: &mut Scratch, task: Task, memory: impl UserMemory, target: &Target) {
    let Some(recipe) = RECIPES.get(target.recipe) else { return };
    let walk = &mut scratch.runtime;
    (walk.recipe, walk.next, walk.frames, walk.anchor) = (target.recipe.into(), 0, 0, 0);
    match recipe.start {
        start::THREAD_STATE => thread_states::find(scratch, task, memory, recipe, target.root),
        start::FRAME_POINTER => scratch.runtime.next = scratch.register(setting!(fp_word)),
        _ => scratch.runtime.anchor = memory.word(target.root),
    }
    let at = scratch.begin_section();
    scratch.repeat(MAX_RUNTIME_FRAMES, memory, step);
    if recipe.start == start::THREAD_STATE {
        thread_states::remember(scratch);
    }
    let len = scratch.runtime.frames as u32 * size_of::<RuntimeFrame>() as u32;
    let (address, detail) = (scratch.runtime.anchor, recipe.runtime.into());
    scratch.end_section(at, Section { tag: tag::RUNTIME_FRAMES, len, address, detail });
}

extern "C" fn step<Memory: UserMemory>(_: u64, job: &mut Job<Memory>) -> i64 {
    take_frame(job.scratch, job.memory).is_none().into()
}

#[inline(always)]
fn take_frame(scratch: &mut Scratch, memory: impl UserMemory) -> Option<()> {
    let address = Some(scratch.runtime.next).filter(|&address| is_user_address(address))?;
    let recipe = RECIPES.get(scratch.runtime.recipe as u32)?;
    let buffer = &mut scratch.runtime.buffer;
    for word in &mut buffer[..BUFFER_WORDS] {
        // SAFETY: a reference is valid to write. A plain store would become a loop over bytes.
        unsafe { core::ptr::write_volatile(word, 0) };
    }
    buffer[word::FRAME as usize] = address;
    let mut is_whole = true;
    for number in 0..MAX_LOADS {
        let load = &recipe.loads[number];
        let bytes = opaque(&load.bytes.into()) & u64::from(MAX_LOAD_BYTES);
        if bytes == 0 {
            break;
        }
        let target = buffer.as_mut_ptr().wrapping_add(opaque(&load.to.into()) as usize % 64);
        // SAFETY: the buffer has room for the longest load at any of its first 64 words.
        let read = |source| unsafe { memory.read(target.cast(), bytes, source) };
        is_whole &= load.address(buffer).is_some_and(read);
    }
    let frame = RuntimeFrame {
        address,
        function: word_of(buffer, recipe.function),
        position: word_of(buffer, recipe.position),
        code: word_of(buffer, recipe.code),
        mark: word_of(buffer, recipe.mark),
        stamp: recipe.stamp(buffer),
    };
    let caller = word_of(buffer, recipe.link);
    let goes_astray = recipe.start == start::FRAME_POINTER && caller <= address;
    scratch.runtime.next = if goes_astray { 0 } else { caller };

    // SAFETY: a free block is aligned for words, and larger than a frame.
    unsafe { scratch.free_block()?.cast::<RuntimeFrame>().write(frame) };
    scratch.used += size_of::<RuntimeFrame>() as u64;
    scratch.runtime.frames += 1;
    if is_whole {
        note_function(scratch, frame.stamp ^ frame.function);
    }
    Some(())
}

#[inline(always)]
fn note_function(scratch: &mut Scratch, identity: u64) {
    let Some(seen) = SEEN.get_ptr_mut(0) else { return };
    let hash = identity.wrapping_add(scratch.header.pid.into()).wrapping_mul(ring::MIXER);
    // SAFETY: the index is within the value. If two CPUs race, the daemon is woken once more.
    let last = unsafe { &mut *seen.cast::<u8>().add((hash >> (64 - SEEN_BITS)) as usize) };
    // Odd, so that none is the 0 that the map starts with.
    let now = ((scratch.header.time >> GENERATION_BITS) * 2 + 1) as u8;
    if *last != now {
        scratch.is_urgent |= u64::from(*last != now.wrapping_sub(2));
        *last = now;
    }
}
