//! Reads the record that OpenTelemetry's thread-local variable points to (OTEP 4947).

use profiler_common::request::{CONTEXT_HEAD_BYTES, MAX_ATTRIBUTE_BYTES, RequestPlan, kind};
use profiler_common::{Section, tag};

use crate::memory::UserMemory;
use crate::scratch::{Scratch, opaque};
use crate::setting;
use crate::task::Task;

const HEAD: u64 = CONTEXT_HEAD_BYTES as u64;
/// A descriptor's argument is an offset from the thread pointer, or a pointer of at least this.
const LOWEST_POINTER: i64 = 0x40_0000;

#[inline(always)]
pub fn append(scratch: &mut Scratch, task: Task, memory: impl UserMemory, plan: &RequestPlan) {
    let record = record_of(memory, plan, task.thread_pointer());
    if record == 0 {
        return;
    }
    let at = scratch.begin_section();
    // SAFETY: a free block is aligned for words, and holds the longest record that is read.
    let len = scratch.free_block().map_or(0, |free| unsafe { copy(memory, record, free) });
    let section = Section { tag: tag::THREAD_CONTEXT, len: len as u32, ..Section::default() };
    scratch.end_section(at, section);
}

/// The loader's words are read at each sample: they are not yet there when a library is mapped.
#[inline(never)]
fn record_of(memory: impl UserMemory, plan: &RequestPlan, thread_pointer: u64) -> u64 {
    let (module, offset) = match plan.kind {
        kind::LOCAL_EXEC => (0, plan.address),
        kind::INITIAL_EXEC => (0, memory.word(plan.address)),
        kind::DESCRIPTOR => match memory.word(plan.address + 8) {
            offset if (offset as i64) < LOWEST_POINTER => (0, offset),
            pair => match memory.word(pair) {
                0 => return 0,
                module => (module, memory.word(pair + 8)),
            },
        },
        _ => match memory.word(plan.address) {
            0 => return 0,
            module => (module, plan.offset.into()),
        },
    };
    if module == 0 {
        return if offset == 0 { 0 } else { memory.word(thread_pointer.wrapping_add(offset)) };
    }
    let table = memory.word(thread_pointer.wrapping_add_signed(plan.modules.into()));
    let entry_bytes = u64::from(plan.module_bytes);
    // glibc keeps the length before the table, and musl in its first entry.
    if module > memory.word(table.wrapping_sub(entry_bytes & 16)) {
        return 0;
    }
    match memory.word(table.wrapping_add(module.wrapping_mul(entry_bytes))) {
        // The thread has not used the module's storage yet.
        0 | u64::MAX => 0,
        storage => memory.word(storage.wrapping_add(offset)),
    }
}

/// Returns how many bytes it has copied.
///
/// # Safety
/// `target` is aligned, and has room for a head and the most attributes.
#[inline(always)]
unsafe fn copy(memory: impl UserMemory, record: u64, target: *mut u8) -> u64 {
    let reads_labels = setting!(reads_labels) != 0;
    // SAFETY: the caller vouches for the target.
    unsafe {
        if !memory.read(target, HEAD, record) {
            return 0;
        }
        let size = opaque(&target.add(CONTEXT_HEAD_BYTES - 2).cast::<u16>().read().into());
        let has_attributes = reads_labels
            && size <= MAX_ATTRIBUTE_BYTES as u64
            && memory.read(target.add(CONTEXT_HEAD_BYTES), size, record + HEAD);
        if has_attributes { HEAD + size } else { HEAD }
    }
}
