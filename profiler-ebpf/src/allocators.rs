//! The probes on an allocator's functions. The daemon pairs calls with returns.

use core::ffi::c_void;

use aya_ebpf::EbpfContext;
use aya_ebpf::helpers::generated::bpf_get_attach_cookie;
use aya_ebpf::helpers::{bpf_get_prandom_u32, bpf_get_smp_processor_id};
use aya_ebpf::macros::{map, uprobe};
use aya_ebpf::maps::Array;
use aya_ebpf::programs::ProbeContext;
use profiler_common::heap::{HeapEvent, kind, signature};
use profiler_common::{SampleSource, record};

use crate::memory::{Current, UserMemory};
use crate::scratch::{Scratch, opaque};
use crate::task::read;
use crate::{capture, heap, ring, setting, targets};

const THREADS: u32 = 1024;
/// A block of this size has its stack taken however far the reader is behind.
const LARGE: u64 = 32 << 10;

/// By thread ID: that ID, and where its `posix_memalign` is to put the block.
#[map]
static RESULTS: Array<[u64; 2]> = Array::with_max_entries(THREADS, 0);

#[uprobe]
pub fn note_call(context: ProbeContext) -> u32 {
    let _ = call(context.as_ptr());
    0
}

/// At a return instruction, or after it.
#[uprobe]
pub fn note_return(context: ProbeContext) -> u32 {
    let Some(mut event) = begin(context.as_ptr(), kind::RETURN) else { return 0 };
    event.address = register(context.as_ptr(), setting!(call_words[3]));
    if event.signature == signature::POSIX_MEMALIGN {
        let has_succeeded = event.address as u32 == 0;
        event.address = match RESULTS.get(event.tid % THREADS) {
            Some(&[tid, place]) if has_succeeded && tid == event.tid.into() => Current.word(place),
            _ => 0,
        };
    }
    heap::send(&mut event);
    0
}

#[uprobe]
pub fn note_free(context: ProbeContext) -> u32 {
    let Some(mut event) = begin(context.as_ptr(), kind::FREE) else { return 0 };
    event.address = register(context.as_ptr(), setting!(call_words[0]));
    if event.signature == signature::FREE_WITH_HEADER {
        event.size = (Current.word(event.address.wrapping_sub(8)) & !7).saturating_sub(8);
    }
    heap::send(&mut event);
    0
}

#[inline(always)]
fn begin(context: *mut c_void, kind: u8) -> Option<HeapEvent> {
    let mut event = heap::event(kind)?;
    // SAFETY: it is a probe's context.
    event.signature = unsafe { bpf_get_attach_cookie(context) } as u8;
    event.stack_pointer = register(context, setting!(sp_word));
    Some(event)
}

#[inline(always)]
fn register(context: *mut c_void, word: u32) -> u64 {
    read(context as u64, 8 * word)
}

#[inline(always)]
fn call(context: *mut c_void) -> Option<()> {
    let mut event = begin(context, kind::CALL)?;
    read_arguments(context, &mut event);
    event.weight = weight_by_lot(event.size);
    if event.weight != 0 && send_stack(&event).is_none() {
        event.weight = 0;
    }
    heap::send(&mut event);
    Some(())
}

#[inline(never)]
fn read_arguments(context: *mut c_void, event: &mut HeapEvent) {
    event.site = register(context, setting!(pc_word)) as u16;
    let first = register(context, setting!(call_words[0]));
    let second = register(context, setting!(call_words[1]));
    event.size = match event.signature {
        signature::CALLOC => first.wrapping_mul(second),
        signature::REALLOC => {
            event.address = first;
            second
        }
        signature::MEMALIGN => second,
        signature::POSIX_MEMALIGN => {
            if let Some(result) = RESULTS.get_ptr_mut(event.tid % THREADS) {
                // SAFETY: it points into the map. If two threads share it, a block is not followed.
                unsafe { *result = [event.tid.into(), first] };
            }
            register(context, setting!(call_words[2]))
        }
        _ => first,
    };
}

/// Every call has its stack taken while the reader keeps up, and ever fewer as it falls behind.
#[inline(never)]
fn weight_by_lot(size: u64) -> u32 {
    let eighths = ring::backlog() * 8 / u64::from(setting!(buffer_bytes)).max(1);
    let weight = if size >= LARGE { 1 } else { 1 << (2 * eighths.saturating_sub(1)).min(10) };
    // SAFETY: the helper has no preconditions.
    if unsafe { bpf_get_prandom_u32() } & (weight - 1) == 0 { weight } else { 0 }
}

#[inline(always)]
fn send_stack(event: &HeapEvent) -> Option<()> {
    let target = targets::get(event.pid)?;
    // SAFETY: a probe stays on its CPU, and one that preempts it finds the space taken.
    let scratch =
        unsafe { Scratch::of(SampleSource::Allocator { cpu: bpf_get_smp_processor_id() }) }?;
    if opaque(&scratch.is_taken) != 0 {
        return None;
    }
    // SAFETY: a reference is valid to write. A plain store would be dropped for the later one.
    unsafe { core::ptr::write_volatile(&mut scratch.is_taken, 1) };
    let header = &mut scratch.header;
    (header.kind, header.time) = (record::HEAP_STACK, event.time);
    (header.pid, header.tid) = (event.pid, event.tid);
    let sent = capture::send_current(scratch, || None, target);
    scratch.is_taken = 0;
    sent
}
