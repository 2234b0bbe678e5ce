//! Programs that take the sampler's place on the timer, for `cargo xtask bench`.

use aya_ebpf::EbpfContext;
use aya_ebpf::bindings::BPF_F_USER_STACK;
use aya_ebpf::helpers::generated::bpf_get_stack;
use aya_ebpf::helpers::{bpf_get_smp_processor_id, bpf_ktime_get_ns};
use aya_ebpf::macros::perf_event;
use aya_ebpf::programs::PerfEventContext;
use aya_log_ebpf::debug;
use profiler_common::SampleSource;

use crate::capture::{self, KERNEL_STACK_BYTES};
use crate::memory::Current;
use crate::scratch::Scratch;
use crate::task::Task;
use crate::{targets, walk};

/// What the timer costs by itself.
#[perf_event]
pub fn do_nothing(_: PerfEventContext) -> u32 {
    0
}

/// Logs how long our walk takes, in turns with the kernel's own.
#[perf_event]
pub fn race_walks(context: PerfEventContext) -> u32 {
    let _ = race(&context);
    0
}

/// One way a tick, since the second would find the stack in the cache.
#[inline(always)]
fn race(context: &PerfEventContext) -> Option<()> {
    let task = Task::current();
    targets::get(task.process_id()?)?;
    // SAFETY: the kernel does not nest perf event programs.
    let scratch = unsafe { Scratch::of(SampleSource::Timer { cpu: bpf_get_smp_processor_id() }) }?;
    capture::begin(scratch, task, Current);
    if scratch.header.has_user_state == 0 {
        return None;
    }
    // SAFETY: the clock has no preconditions, and the body is larger than a kernel stack.
    unsafe {
        let start = bpf_ktime_get_ns();
        if start & 1024 == 0 {
            walk::follow_chain(scratch, Current);
            let time = bpf_ktime_get_ns() - start;
            debug!(context, "own walk: {} ns", time);
        } else {
            let (target, flags) = (scratch.body.as_mut_ptr().cast(), BPF_F_USER_STACK.into());
            bpf_get_stack(context.as_ptr(), target, KERNEL_STACK_BYTES, flags);
            let time = bpf_ktime_get_ns() - start;
            debug!(context, "bpf_get_stack: {} ns", time);
        }
    }
    Some(())
}
