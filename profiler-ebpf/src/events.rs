//! The program that samples the perf event of `--event`.

use aya_ebpf::EbpfContext;
use aya_ebpf::macros::{map, perf_event};
use aya_ebpf::maps::PerCpuArray;
use aya_ebpf::programs::PerfEventContext;
use profiler_common::{REGISTER_WORDS, record};

use crate::strata::Strata;
use crate::task::Task;
use crate::{capture, ring, setting, targets, threads};

/// The words of `struct bpf_perf_event_data` that follow its registers.
pub const PERIOD: usize = 0;
pub const ADDRESS: usize = 1;
const X86_REGISTER_WORDS: usize = 21;
const X86_PC_WORD: usize = 16;
const ARM_PC_WORD: usize = 32;

#[map]
static EVENT_STRATA: PerCpuArray<Strata> = PerCpuArray::with_max_entries(1, 0);

/// A software event comes here each time. Only then is it known whose it is.
#[perf_event]
pub fn take_event(context: PerfEventContext) -> u32 {
    let _ = sample(&context);
    0
}

#[inline(always)]
fn sample(context: &PerfEventContext) -> Option<()> {
    let pid = Task::current().process_id()?;
    let target = targets::get(pid)?;
    // SAFETY: the value is this CPU's, and the kernel does not nest perf event programs.
    let strata = unsafe { &mut *EVENT_STRATA.get_ptr_mut(0)? };
    let weight = strata.weight(ring::controls().period.into());
    if weight == 0 {
        return None;
    }
    let scratch = capture::at_perf_event(record::EVENT, pid, threads::now())?;
    scratch.header.detail = weight * field::<PERIOD>(context).max(1);
    capture::send_current(scratch, || Some(context.as_ptr()), target)
}

#[inline(always)]
pub fn field<const FIELD: usize>(context: &PerfEventContext) -> u64 {
    let words = context.as_ptr().cast::<u64>().cast_const();
    match setting!(register_words) as usize {
        REGISTER_WORDS => word::<REGISTER_WORDS, FIELD>(words),
        _ => word::<X86_REGISTER_WORDS, FIELD>(words),
    }
}

/// Where the event found the CPU.
#[inline(always)]
pub fn program_counter(context: &PerfEventContext) -> u64 {
    let words = context.as_ptr().cast::<u64>().cast_const();
    match setting!(register_words) as usize {
        REGISTER_WORDS => word::<0, ARM_PC_WORD>(words),
        _ => word::<0, X86_PC_WORD>(words),
    }
}

/// A function for each, since the verifier wants a constant offset into a context.
#[inline(never)]
fn word<const REGISTERS: usize, const FIELD: usize>(context: *const u64) -> u64 {
    // SAFETY: the verifier checks the offset, and sees only this machine's.
    unsafe { context.add(REGISTERS + FIELD).read_volatile() }
}
