//! Reads the start of a process's command line, by the rules of `/proc/PID/cmdline`.

use profiler_common::CommandLine;
use profiler_common::process::TEXT_BYTES;

use crate::memory::UserMemory;
use crate::scratch::opaque;
use crate::setting;
use crate::task::{Task, read as read_member};

/// # Safety
/// `target` has room for [`TEXT_BYTES`].
#[inline(always)]
pub unsafe fn read(task: Task, memory: impl UserMemory, target: *mut u8) -> CommandLine {
    let space = task.memory();
    let start: u64 = read_member(space, setting!(offsets.mm_arguments_start));
    let mut end: u64 = read_member(space, setting!(offsets.mm_arguments_end));
    // A title that has overwritten the last NUL runs on where the environment was.
    let mut last = 0_u8;
    // SAFETY: one byte is read into one byte.
    unsafe { memory.read(&raw mut last, 1, end.wrapping_sub(1)) };
    if last != 0 && read_member::<u64>(space, setting!(offsets.mm_environment_start)) == end {
        end = read_member(space, setting!(offsets.mm_environment_end));
    }
    let len = opaque(&end.saturating_sub(start).min(TEXT_BYTES as u64 - 1)) % TEXT_BYTES as u64;
    // SAFETY: the caller vouches for the room.
    let is_read = unsafe { memory.read(target, len, start) };
    CommandLine { len: if is_read { len as u32 } else { 0 }, ends_at_nul: (last != 0).into() }
}
