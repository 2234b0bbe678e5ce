//! Finds large blocks by their page faults: a burst of probes seldom meets a rare allocation.
//!
//! A single fault says little, since a small leak fills holes and other code touches the fresh pages.
//! But a loop that runs through one fresh page after another, and calls nothing, fills one block.

use aya_ebpf::EbpfContext;
use aya_ebpf::macros::{map, perf_event};
use aya_ebpf::maps::{Array, PerCpuArray};
use aya_ebpf::programs::PerfEventContext;
use profiler_common::heap::{DIGEST_WORDS, HeapEvent, LEAST_RUN, digest, kind};
use profiler_common::record;

use crate::events::{ADDRESS, field};
use crate::memory::{Current, UserMemory};
use crate::strata::Strata;
use crate::task::{Task, read};
use crate::{capture, heap, setting, targets};

const THREADS: u32 = 1024;
const BETWEEN_SAMPLES: u64 = 2_000_000;
/// `memcpy` works on up to four pages at once.
const PAGES_BEHIND: u64 = 5;

#[repr(C)]
struct Run {
    /// Of the thread's ID and the registers that a call would change.
    digest: u64,
    last_page: u64,
    pages: u64,
}

/// By thread ID.
#[map]
static RUNS: Array<Run> = Array::with_max_entries(THREADS, 0);
#[map]
static PAGE_STRATA: PerCpuArray<Strata> = PerCpuArray::with_max_entries(1, 0);

#[perf_event]
pub fn note_fault(context: PerfEventContext) -> u32 {
    let _ = fault(&context);
    0
}

#[inline(always)]
fn fault(context: &PerfEventContext) -> Option<()> {
    let pid = Task::current().process_id()?;
    let target = targets::get(pid).filter(|target| target.has_watched_heap != 0)?;
    let mut event = HeapEvent::default();
    if !draw(field::<ADDRESS>(context), &mut event) {
        return None;
    }
    let scratch = capture::at_perf_event(record::HEAP_STACK, pid, event.time)?;
    capture::send_current(scratch, || Some(context.as_ptr()), target)?;
    heap::send(&mut event);
    Some(())
}

/// Returns whether the fault is sampled, as `event`.
#[inline(never)]
fn draw(address: u64, event: &mut HeapEvent) -> bool {
    let page_bytes = u64::from(setting!(page_bytes));
    let page = address & !(page_bytes - 1);
    let pages = extend_run(address, page, page_bytes).unwrap_or(0);
    let Some(strata) = PAGE_STRATA.get_ptr_mut(0).filter(|_| pages >= LEAST_RUN) else {
        return false;
    };
    // SAFETY: the value is this CPU's, and the kernel does not nest perf event programs.
    let weight = unsafe { &mut *strata }.weight(BETWEEN_SAMPLES);
    let is_start = pages == LEAST_RUN;
    if weight == 0 && !is_start {
        return false;
    }
    let Some(run) = heap::event(kind::RUN) else { return false };
    *event = HeapEvent { address: page - PAGES_BEHIND * page_bytes, ..run };
    if is_start {
        heap::send(event);
    }
    let mut words = [0; DIGEST_WORDS];
    // SAFETY: the length is that of the target.
    let is_read = weight != 0
        && unsafe { Current.read((&raw mut words).cast(), 8 * DIGEST_WORDS as u64, event.address) };
    event.kind = kind::PAGE;
    event.size = digest(&words);
    event.weight = (if is_start { weight * LEAST_RUN } else { weight }) as u32;
    is_read
}

/// Returns how many pages the thread's run now has.
#[inline(always)]
fn extend_run(address: u64, page: u64, page_bytes: u64) -> Option<u64> {
    let tid = Task::current().thread_id()?;
    // SAFETY: it points into the map. If two threads share it, they end each other's runs.
    let run = unsafe { &mut *RUNS.get_ptr_mut(tid % THREADS)? };
    let registers = Current.saved_registers() as u64;
    let kept: [u64; 6] = read(registers, 8 * setting!(first_kept_word));
    let stack_pointer: u64 = read(registers, 8 * setting!(sp_word));
    let [a, b, c, d, e, f] = kept;
    let digest = digest(&[a, b, c, d, e, f, stack_pointer, tid.into()]);
    // glibc writes the size of each block there, with the same registers from call to call.
    let is_header = address % 16 == 8;
    let goes_on =
        run.digest == digest && page.wrapping_sub(run.last_page) <= page_bytes && !is_header;
    // A page that is read and then written faults twice.
    if goes_on && page == run.last_page {
        return None;
    }
    *run = Run { digest, last_page: page, pages: if goes_on { run.pages + 1 } else { 1 } };
    Some(run.pages)
}
