//! The program that takes a sample at each tick.

use aya_ebpf::EbpfContext;
use aya_ebpf::helpers::{bpf_get_smp_processor_id, bpf_ktime_get_ns};
use aya_ebpf::macros::perf_event;
use aya_ebpf::programs::PerfEventContext;
use aya_log_ebpf::debug;
use profiler_common::{SampleSource, counter, record};

use crate::memory::Current;
use crate::scratch::Scratch;
use crate::task::Task;
use crate::{capture, ring, targets};

#[perf_event]
pub fn take_sample(context: PerfEventContext) -> u32 {
    let _ = sample(&context);
    // Anything else would make perf write a sample of its own.
    0
}

#[inline(always)]
fn sample(context: &PerfEventContext) -> Option<()> {
    let task = Task::current();
    let pid = task.process_id()?;
    let target = targets::get(pid)?;
    // SAFETY: the kernel does not nest perf event programs.
    let scratch = unsafe { Scratch::of(SampleSource::Timer { cpu: bpf_get_smp_processor_id() }) }?;
    let header = &mut scratch.header;
    header.weight = ring::controls().period;
    // SAFETY: the helper has no preconditions.
    header.time = unsafe { bpf_ktime_get_ns() };
    (header.kind, header.pid, header.tid) = (record::SAMPLE, pid, task.thread_id().unwrap_or(pid));
    header.detail = task.run_counts();
    capture::begin(scratch, task, Current);
    capture::add_stacks(scratch, context.as_ptr(), task, Current, target);
    if !ring::send(scratch.record()?, scratch.is_urgent != 0) {
        ring::count(counter::BUFFER_FULL);
        debug!(context, "the buffer is full: lost a sample of process {}", pid);
    }
    Some(())
}
