//! Builds a sample: whose it is, its chain, its kernel stack, and copies of its stack.

use core::ffi::c_void;

use profiler_common::{FrameRecord, MAX_KERNEL_FRAMES};

use crate::memory::UserMemory;
use crate::scratch::Scratch;
use crate::task::Task;
use crate::{command_line, copy, ring, setting, walk};

/// What a sample may copy while the reader is behind: a cut stack is better than a lost sample.
const BUDGET_WHEN_BEHIND: u32 = 4096;

pub const KERNEL_STACK_BYTES: u32 = MAX_KERNEL_FRAMES as u32 * 8;

/// Fills in the header's names and registers. The caller gives its kind, times and IDs.
#[inline(always)]
pub fn begin(scratch: &mut Scratch, task: Task, memory: impl UserMemory) {
    scratch.clear();
    let header = &mut scratch.header;
    header.uid = task.user_id();
    task.read_names(&mut header.process_name, &mut header.thread_name);
    header.has_user_state =
        task.read_user_registers(memory.saved_registers(), &mut header.registers).into();
}

/// Returns the ring's backlog.
#[inline(always)]
pub fn add_stacks(
    scratch: &mut Scratch,
    context: *mut c_void,
    task: Task,
    memory: impl UserMemory,
    budget: u32,
) -> u64 {
    let has_user_state = scratch.header.has_user_state != 0;
    if has_user_state {
        walk::follow_chain(scratch, memory);
        scratch.used = u64::from(scratch.header.chain_len) * size_of::<FrameRecord>() as u64;
    }
    if let Some(free) = scratch.free_block() {
        // SAFETY: a free block is larger than a kernel stack.
        let written = unsafe { memory.kernel_stack(context, free, KERNEL_STACK_BYTES) };
        if written > 0 {
            scratch.header.kernel_len = written as u32 / 8;
            scratch.used += written as u64;
        }
    }
    if has_user_state && setting!(copy_stacks) != 0 {
        let behind = ring::backlog() > u64::from(setting!(buffer_bytes)) * 3 / 4;
        copy::append_stack(scratch, task, memory, if behind { BUDGET_WHEN_BEHIND } else { budget });
    }
    if has_user_state
        && setting!(copy_command_lines) != 0
        && let Some(free) = scratch.free_block()
    {
        // SAFETY: a free block has room for a command line.
        scratch.header.command_line = unsafe { command_line::read(task, memory, free) };
        scratch.used += u64::from(scratch.header.command_line.len);
    }
    ring::backlog()
}
