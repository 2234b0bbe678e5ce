//! The program that the daemon runs over all threads, to learn of those that never switch.

use core::ffi::c_void;

use aya_ebpf::bindings::{seq_file, task_struct};
use aya_ebpf::helpers::generated::bpf_seq_write;
use profiler_common::scheduler::{Facts, LONG_WAIT, state};
use profiler_common::{SampleSource, record};

use crate::memory::{Resting, UserMemory};
use crate::scratch::Scratch;
use crate::task::Task;
use crate::threads::{self, THREADS, Thread};
use crate::{capture, ring, targets};

/// The kernel's `struct bpf_iter__task`, whose `meta` starts with the file.
#[repr(C)]
pub struct Visit {
    meta: *const *mut seq_file,
    task: *mut task_struct,
}

/// It may sleep, which lets it read another task's memory. aya has no macro for the section.
#[unsafe(no_mangle)]
#[unsafe(link_section = "iter.s/task")]
extern "C" fn take_census(visit: &Visit) -> i32 {
    if !visit.task.is_null() && count_thread(visit).is_some() {
        // A byte for each thread lets the daemon set the pace, and empty the ring between reads.
        let byte = 0_u8;
        // SAFETY: the kernel gives a valid `meta`, and the byte outlives the call.
        unsafe { bpf_seq_write(*visit.meta, (&raw const byte).cast(), 1) };
    }
    0
}

#[inline(always)]
fn count_thread(visit: &Visit) -> Option<()> {
    let (task, memory) = (Task(visit.task as u64), Resting(visit.task));
    let is_dead = || task.state() as u16 & state::DEAD != 0;
    let thread = (!is_dead()).then(|| threads::follow(task))??;
    let is_on_cpu = task.is_on_cpu();
    if !is_on_cpu && is_dead() {
        // It has ended since, and no switch will take it off the list again.
        let _ = THREADS.remove(task.0);
        return None;
    }
    if !is_on_cpu && thread.since == 0 {
        thread.since = threads::now();
    }
    tell_state(task, thread, memory, is_on_cpu);
    if !is_on_cpu {
        send_stack((&raw const *visit).cast_mut().cast(), task, thread, memory);
    }
    Some(())
}

#[inline(never)]
fn tell_state(task: Task, thread: &Thread, memory: Resting, is_on_cpu: bool) {
    let mut facts = Facts { kind: record::CENSUS, ..Facts::default() };
    (facts.cause.state, facts.cause.is_on_cpu) = (task.state() as u16, is_on_cpu.into());
    threads::read_cause(task, thread, memory.saved_registers(), &mut facts.cause);
    threads::describe(task, thread, &mut facts);
}

#[inline(always)]
fn send_stack(context: *mut c_void, task: Task, thread: &Thread, memory: Resting) -> Option<()> {
    let target = targets::get(thread.pid)?;
    // SAFETY: one thread of the daemon runs the census.
    let scratch = unsafe { Scratch::of(SampleSource::Census) }?;
    let header = &mut scratch.header;
    (header.kind, header.weight) = (record::WAIT_STACK, LONG_WAIT);
    (header.detail, header.pid, header.tid) = (thread.since, thread.pid, thread.tid);
    header.time = threads::now();
    capture::begin(scratch, task, memory);
    capture::add_stacks(scratch, || Some(context), task, memory, target);
    scratch.header.time = threads::now();
    // If it has run meanwhile, the copy may be of two stacks.
    // SAFETY: the value is copied at once.
    let is_same_wait = unsafe { THREADS.get(task.0) }?.since == scratch.header.detail;
    (is_same_wait && ring::send(scratch.record()?, scratch.is_urgent != 0)).then_some(())
}
