//! The program that takes a sample at each tick.

use aya_ebpf::EbpfContext;
use aya_ebpf::macros::perf_event;
use aya_ebpf::programs::PerfEventContext;
use aya_log_ebpf::debug;
use profiler_common::recipe::is_user_address;
use profiler_common::record;

use crate::events::program_counter;
use crate::task::Task;
use crate::{capture, ring, targets, threads};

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
    let scratch = capture::at_perf_event(record::SAMPLE, pid, threads::now())?;
    (scratch.header.weight, scratch.header.detail) = (ring::controls().period, task.run_counts());
    // Asking for an empty kernel stack would be a tenth of the sample's cost.
    let in_kernel = || (!is_user_address(program_counter(context))).then(|| context.as_ptr());
    if capture::send_current(scratch, in_kernel, target).is_none() {
        debug!(context, "the buffer is full: lost a sample of process {}", pid);
    }
    Some(())
}
