//! Copies the parts of the stack that the daemon needs to bridge code without frame pointers.

use profiler_common::{
    BASE_BYTES, BLOCK, CopyPlan, FAR_BYTES, FrameRecord, MAX_TOP_BYTES, RED_ZONE, Section, tag,
};

use crate::memory::UserMemory;
use crate::scratch::{Job, Scratch, opaque};
use crate::setting;
use crate::task::Task;

/// The first budget for a stack whose end is not known, such as a goroutine's.
const OPEN_ENDED_BUDGET: u64 = 8 * 1024;
/// A limit further than this above the stack pointer belongs to another stack.
const LARGEST_STACK: u64 = 16 << 20;
/// What a sample may copy while the reader is behind: a cut stack is better than a lost sample.
const BUDGET_WHEN_BEHIND: u64 = 4096;
/// Past its root, a chain may go on through whatever the C library had in the register.
const LAST_RECORDS: u64 = 4;

#[inline(always)]
pub fn append_stack<const IS_TYPED: bool>(
    scratch: &mut Scratch,
    task: Task<IS_TYPED>,
    memory: impl UserMemory,
    plan: &CopyPlan,
    is_behind: bool,
) {
    let sp = scratch.register(setting!(sp_word));
    let limit = task.stack_limit_above(sp);
    let is_open_ended = limit - sp > LARGEST_STACK;
    let is_whole = reaches_root(scratch, plan);
    let full = if is_open_ended { OPEN_ENDED_BUDGET } else { MAX_TOP_BYTES as u64 };
    let budget = match u64::from(plan.bytes).min(MAX_TOP_BYTES as u64) {
        _ if is_behind => BUDGET_WHEN_BEHIND,
        chosen if chosen != 0 && is_whole => chosen,
        chosen => chosen.max(full),
    };
    let top = sp.saturating_sub(RED_ZONE);
    let top_end = append(scratch, memory, tag::STACK_TOP, top, budget.min(limit - top));

    if let Some(start) = above_last_record(scratch) {
        let end = if start <= limit { limit } else { u64::MAX }.min(start + BASE_BYTES as u64);
        if start < sp || end > top_end {
            append(scratch, memory, tag::STACK_BASE, start, end - start);
        }
    }

    // The usual case is spared the reads below.
    if is_whole && plan.bytes != 0 && plan.has_other_stacks == 0 {
        return;
    }
    let own_limit = task.untyped().own_stack_limit();
    let is_elsewhere = own_limit.wrapping_sub(sp) > LARGEST_STACK;
    let far_end = match plan.has_other_stacks != 0 || (plan.bytes == 0 && is_elsewhere) {
        _ if is_behind => return,
        true => own_limit,
        false if !is_whole && !is_open_ended => limit,
        false => return,
    };
    let far = far_end.saturating_sub(FAR_BYTES as u64);
    let far = if (sp..=far_end).contains(&top_end) { far.max(top_end) } else { far };
    if !(sp..top_end + 8).contains(&far_end) {
        append(scratch, memory, tag::STACK_FAR, far, far_end - far);
    }
}

#[inline(always)]
fn reaches_root(scratch: &mut Scratch, plan: &CopyPlan) -> bool {
    let mut is_found = false;
    for back in 1..=LAST_RECORDS {
        let Some(number) = scratch.chain_len.checked_sub(back) else { break };
        // SAFETY: the walk has written that many records.
        let address = unsafe { scratch.frame_record(number).read() }.return_address;
        let [a, b, c, d] = plan.chain_roots;
        is_found |= address != 0 && (address == a || address == b || address == c || address == d);
    }
    is_found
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
