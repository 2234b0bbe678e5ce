//! Builds a sample: whose it is, its chain, its runtime's frames, its request, its kernel stack, and
//! copies of its stack.

use core::ffi::c_void;

use aya_ebpf::helpers::bpf_get_smp_processor_id;
use profiler_common::request::kind;
use profiler_common::{MAX_KERNEL_FRAMES, SampleSource, Section, Target, counter, tag};

use crate::memory::{Current, UserMemory};
use crate::scratch::Scratch;
use crate::task::Task;
use crate::{command_line, copy, go_labels, ring, runtime, setting, thread_context, walk};

pub const KERNEL_STACK_BYTES: u32 = MAX_KERNEL_FRAMES as u32 * 8;

/// Fills in the header's names and registers. The caller gives its kind, times and IDs.
#[inline(always)]
pub fn begin<const IS_TYPED: bool>(
    scratch: &mut Scratch,
    task: Task<IS_TYPED>,
    memory: impl UserMemory,
) {
    scratch.used = 0;
    let header = &mut scratch.header;
    header.uid = task.user_id();
    task.read_names(&mut header.process_name, &mut header.thread_name);
    header.has_user_state =
        task.read_user_registers(memory.saved_registers(), &mut header.registers).into();
}

/// The space for a sample at a perf event, with the start of its header.
#[inline(always)]
pub fn at_perf_event(kind: u32, pid: u32, time: u64) -> Option<&'static mut Scratch> {
    // SAFETY: the kernel does not nest perf event programs.
    let scratch = unsafe { Scratch::of(SampleSource::Timer { cpu: bpf_get_smp_processor_id() }) }?;
    let header = &mut scratch.header;
    (header.kind, header.pid, header.time) = (kind, pid, time);
    header.tid = Task::current().thread_id().unwrap_or(pid);
    Some(scratch)
}

/// Completes and sends a sample of the thread on this CPU. None if it is lost, which is counted.
#[inline(always)]
pub fn send_current(
    scratch: &mut Scratch,
    in_kernel: impl FnOnce() -> Option<*mut c_void>,
    target: &Target,
) -> Option<()> {
    let task = Task::current();
    begin(scratch, task, Current);
    add_stacks(scratch, in_kernel, task, Current, target);
    let is_sent = ring::send(scratch.record()?, scratch.is_urgent != 0);
    if !is_sent {
        ring::count(counter::BUFFER_FULL);
    }
    is_sent.then_some(())
}

/// `in_kernel` gives the program's context, unless the thread is known to have no kernel stack. It is
/// asked late, or the verifier would check all that comes before once for each answer.
#[inline(always)]
pub fn add_stacks<const IS_TYPED: bool>(
    scratch: &mut Scratch,
    in_kernel: impl FnOnce() -> Option<*mut c_void>,
    task: Task<IS_TYPED>,
    memory: impl UserMemory,
    target: &Target,
) {
    scratch.is_urgent = (scratch.header.time < target.urgent_until).into();
    let has_user_state = scratch.header.has_user_state != 0;
    if has_user_state {
        walk::follow_chain(scratch, memory);
    }
    if has_user_state && target.recipe != 0 {
        runtime::append_frames(scratch, task.untyped(), memory, target);
    }
    if has_user_state {
        match target.request.kind {
            kind::LOCAL_EXEC.. => {
                thread_context::append(scratch, task.untyped(), memory, &target.request)
            }
            kind::GO_LIST | kind::GO_MAP if setting!(reads_labels) != 0 => {
                go_labels::append(scratch, task.untyped(), memory, &target.request);
            }
            _ => {}
        }
    }
    if let Some(context) = in_kernel() {
        let at = scratch.begin_section();
        // SAFETY: a free block is larger than a kernel stack.
        let fill = |free| unsafe { memory.kernel_stack(context, free, KERNEL_STACK_BYTES) };
        let len = scratch.free_block().map_or(0, fill).max(0) as u32;
        scratch.end_section(at, Section { tag: tag::KERNEL_STACK, len, ..Section::default() });
    }
    if has_user_state && setting!(copy_stacks) != 0 {
        let is_behind = ring::backlog() > u64::from(setting!(buffer_bytes)) * 3 / 4;
        copy::append_stack(scratch, task, memory, &target.copy, is_behind);
    }
    if has_user_state && setting!(copy_command_lines) != 0 {
        let at = scratch.begin_section();
        // SAFETY: a free block has room for a command line.
        let fill = |free| unsafe { command_line::read(task.untyped(), memory, free) };
        let line = scratch.free_block().map(fill).unwrap_or_default();
        let detail = line.ends_at_nul.into();
        scratch
            .end_section(at, Section { tag: tag::COMMAND_LINE, len: line.len, address: 0, detail });
    }
}
