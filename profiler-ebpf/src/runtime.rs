//! Walks the frames of a language runtime, as its recipe says.

use aya_ebpf::macros::map;
use aya_ebpf::maps::Array;
use profiler_common::recipe::{
    Arrays, BUFFER_WORDS, MAX_LOAD_BYTES, MAX_LOADS, MAX_RECIPES, MAX_RUNTIME_FRAMES, Recipe,
    RuntimeFrame, WideFrame, is_user_address, start, word, word_of,
};
use profiler_common::{Section, Target, tag};

use crate::memory::UserMemory;
use crate::scratch::{Job, RuntimeWalk, Scratch, opaque};
use crate::task::Task;
use crate::{setting, thread_locals, thread_states};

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
    (walk.end, walk.holder) = (0, 0);
    match recipe.start {
        start::THREAD_STATE => thread_states::find(scratch, task, memory, recipe, target.root),
        start::FRAME_POINTER => scratch.runtime.next = scratch.register(setting!(fp_word)),
        start::GLOBAL => scratch.runtime.anchor = target.root,
        start::THREAD_LOCAL => thread_locals::find(scratch, task, memory, recipe, target.root),
        _ => scratch.runtime.anchor = memory.word(target.root),
    }
    scratch.runtime.is_at_head = if recipe.has_head() { scratch.runtime.anchor } else { 0 };
    let at = scratch.begin_section();
    // Opening an array takes a step too.
    scratch.repeat(2 * MAX_RUNTIME_FRAMES, memory, step);
    if recipe.start == start::THREAD_STATE {
        thread_states::remember(scratch);
    }
    let len = (scratch.used - at) as u32 - size_of::<Section>() as u32;
    let (address, detail) = (scratch.runtime.anchor, recipe.runtime.into());
    scratch.end_section(at, Section { tag: tag::RUNTIME_FRAMES, len, address, detail });
}

extern "C" fn step<Memory: UserMemory>(_: u64, job: &mut Job<Memory>) -> i64 {
    take_step(job.scratch, job.memory).is_none().into()
}

#[inline(always)]
fn take_step(scratch: &mut Scratch, memory: impl UserMemory) -> Option<()> {
    let walk = &mut scratch.runtime;
    let recipe = RECIPES.get(walk.recipe as u32)?;
    if walk.is_at_head == 0 {
        if walk.next == walk.end {
            return open_array(walk, memory, &recipe.arrays);
        }
        if !is_user_address(walk.next) || walk.frames >= MAX_RUNTIME_FRAMES as u64 {
            return None;
        }
    }
    fill_buffer(scratch, memory, recipe);
    send_frame(scratch, recipe)?;

    let walk = &mut scratch.runtime;
    let (address, link) = (walk.next, word_of(&walk.buffer, recipe.link));
    if recipe.arrays.stride == 0 {
        let goes_astray = recipe.start == start::FRAME_POINTER && link <= address;
        walk.next = if goes_astray { 0 } else { link };
    } else if walk.is_at_head != 0 {
        walk.holder = link;
    } else {
        walk.next = address.wrapping_add_signed(recipe.arrays.stride.into());
    }
    walk.is_at_head = 0;
    Some(())
}

/// None if there is no more.
#[inline(always)]
fn open_array(walk: &mut RuntimeWalk, memory: impl UserMemory, arrays: &Arrays) -> Option<()> {
    let holder = Some(walk.holder).filter(|&holder| holder != 0)?;
    let field = |offset: u32| memory.word(holder + u64::from(offset));
    let base = field(arrays.base);
    let indexed =
        base.wrapping_add_signed(i64::from(field(arrays.index) as i32) * i64::from(arrays.scale));
    (walk.next, walk.end) = match arrays.stride {
        ..0 => (indexed, base.wrapping_add_signed(arrays.stride.into())),
        _ => (field(arrays.innermost), indexed),
    };
    walk.holder = if arrays.outer == 0 { 0 } else { field(arrays.outer) };
    Some(())
}

#[inline(always)]
fn fill_buffer(scratch: &mut Scratch, memory: impl UserMemory, recipe: &Recipe) {
    let register = scratch.register(recipe.register);
    let walk = &mut scratch.runtime;
    for word in &mut walk.buffer[..BUFFER_WORDS] {
        // SAFETY: a reference is valid to write. A plain store would become a loop over bytes.
        unsafe { core::ptr::write_volatile(word, 0) };
    }
    walk.buffer[word::FRAME as usize] = walk.next;
    if walk.is_at_head != 0 {
        walk.buffer[word::STATE as usize] = walk.anchor;
        walk.buffer[word::REGISTER as usize] = register;
    }
    walk.has_gap = 0;
    scratch.repeat(MAX_LOADS, memory, load);
}

/// A loop of its own, so that the verifier sees one load and not each.
extern "C" fn load<Memory: UserMemory>(number: u64, job: &mut Job<Memory>) -> i64 {
    let walk = &mut job.scratch.runtime;
    let Some(recipe) = RECIPES.get(walk.recipe as u32) else { return 1 };
    let load = &recipe.loads[opaque(&number) as usize % MAX_LOADS];
    let bytes = opaque(&load.bytes.into()) & u64::from(MAX_LOAD_BYTES);
    if bytes == 0 {
        return 1;
    }
    let target = walk.buffer.as_mut_ptr().wrapping_add(opaque(&load.to.into()) as usize % 64);
    // SAFETY: the buffer has room for the longest load at any of its first 64 words.
    let read = |source| unsafe { job.memory.read(target.cast(), bytes, source) };
    if !load.address(&walk.buffer).is_some_and(read) {
        walk.has_gap = 1;
    }
    0
}

#[inline(always)]
fn send_frame(scratch: &mut Scratch, recipe: &Recipe) -> Option<()> {
    let block = scratch.free_block()?.cast::<WideFrame>();
    // SAFETY: a free block is aligned for words, larger than a frame, and apart from the buffer.
    let WideFrame { frame, extra } = unsafe { &mut *block };
    let buffer = &mut scratch.runtime.buffer;
    recipe.make_digests(buffer);
    frame.address = buffer[word::FRAME as usize] | buffer[word::REGISTER as usize];
    frame.function = word_of(buffer, recipe.function);
    frame.position = word_of(buffer, recipe.position);
    frame.code = word_of(buffer, recipe.code);
    frame.mark = word_of(buffer, recipe.mark);
    frame.stamp = recipe.stamp(buffer);
    scratch.runtime.frames += 1;
    if recipe.has_head() {
        for (sent, &word) in extra.iter_mut().zip(&recipe.extra) {
            *sent = word_of(buffer, word);
        }
        let identity = frame.stamp ^ buffer[word::DIGESTS[0] as usize];
        scratch.used += size_of::<WideFrame>() as u64;
        note_function(scratch, identity);
    } else {
        scratch.used += size_of::<RuntimeFrame>() as u64;
        if scratch.runtime.has_gap == 0 {
            note_function(scratch, frame.stamp ^ frame.function);
        }
    }
    Some(())
}

#[inline(always)]
fn note_function(scratch: &mut Scratch, identity: u64) {
    let Some(seen) = SEEN.get_ptr_mut(0) else { return };
    let hash =
        identity.wrapping_add(scratch.header.pid.into()).wrapping_mul(profiler_common::MIXER);
    // SAFETY: the index is within the value. If two CPUs race, the daemon is woken once more.
    let last = unsafe { &mut *seen.cast::<u8>().add((hash >> (64 - SEEN_BITS)) as usize) };
    // Odd, so that none is the 0 that the map starts with.
    let now = ((scratch.header.time >> GENERATION_BITS) * 2 + 1) as u8;
    if *last != now {
        scratch.is_urgent |= u64::from(*last != now.wrapping_sub(2));
        *last = now;
    }
}
