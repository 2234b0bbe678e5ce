//! Copies the parts of the stack that the daemon needs to bridge code without frame pointers.

use profiler_common::{
    BASE_BYTES, BLOCK, FAR_BYTES, FrameRecord, MAX_TOP_BYTES, Section, UNDECIDED_BUDGET, tag,
};

use crate::memory::UserMemory;
use crate::scratch::{Job, Scratch, opaque};
use crate::setting;
use crate::task::Task;

/// The first budget for a stack whose end is not known, such as a goroutine's.
const OPEN_ENDED_BUDGET: u64 = 8 * 1024;
/// A limit further than this above the stack pointer belongs to another stack.
const LARGEST_STACK: u64 = 16 << 20;

#[inline(always)]
pub fn append_stack(scratch: &mut Scratch, task: Task, memory: impl UserMemory, budget: u32) {
    let sp = scratch.register(setting!(sp_word));
    let limit = task.stack_limit_above(sp);
    let budget = match budget {
        UNDECIDED_BUDGET if limit - sp > LARGEST_STACK => OPEN_ENDED_BUDGET,
        UNDECIDED_BUDGET => MAX_TOP_BYTES as u64,
        chosen => u64::from(chosen).min(MAX_TOP_BYTES as u64),
    };
    let top_end = append(scratch, memory, tag::STACK_TOP, sp, budget.min(limit - sp));

    let is_clipped =
        budget == MAX_TOP_BYTES as u64 && top_end < limit && limit - sp <= LARGEST_STACK;
    let (start, len) = match above_last_record(scratch) {
        Some(start) if (top_end..limit).contains(&start) => {
            (start, (limit - start).min(BASE_BYTES as u64))
        }
        _ if is_clipped => {
            (top_end.max(limit - FAR_BYTES as u64), (limit - top_end).min(FAR_BYTES as u64))
        }
        Some(start)
            if !(sp..=limit).contains(&start)
                || (top_end < limit && start + BASE_BYTES as u64 > top_end) =>
        {
            (start, BASE_BYTES as u64)
        }
        _ => return,
    };
    append(scratch, memory, tag::STACK_BASE, start, len);
}

#[inline(always)]
fn above_last_record(scratch: &mut Scratch) -> Option<u64> {
    // SAFETY: the walk has written that many records.
    let last = unsafe { scratch.frame_record(scratch.chain_len.checked_sub(1)?).read() };
    Some(last.address + size_of::<FrameRecord>() as u64)
}

/// Returns the address at which the copy ends.
#[inline(always)]
fn append(scratch: &mut Scratch, memory: impl UserMemory, tag: u32, start: u64, len: u64) -> u64 {
    let len = len & !7;
    let at = scratch.begin_section();
    (scratch.start, scratch.end, scratch.holes) = (start, start + len, 0);
    scratch.repeat(MAX_TOP_BYTES / BLOCK + 1, memory, copy_block);
    scratch
        .end_section(at, Section { tag, len: len as u32, address: start, detail: scratch.holes });
    start + len
}

/// Block by block, because a page that the process never touched fails the whole read.
extern "C" fn copy_block<Memory: UserMemory>(index: u64, job: &mut Job<Memory>) -> i64 {
    let scratch = &mut *job.scratch;
    let start = scratch.start;
    if start == scratch.end {
        return 1;
    }
    let len = opaque(&(BLOCK as u64 - start % BLOCK as u64).min(scratch.end - start));
    let Some(free) = scratch.free_block().filter(|_| len <= BLOCK as u64) else {
        return 1;
    };
    // SAFETY: a free block holds `len` bytes.
    if !unsafe { job.memory.read(free, len, start) } {
        scratch.holes |= 1 << (index % 64);
    }
    scratch.used += len;
    scratch.start += len;
    0
}
