//! The way to the daemon: one ring for all records, and counters for what does not get there.

use aya_ebpf::bindings::{BPF_RB_AVAIL_DATA, BPF_RB_FORCE_WAKEUP, BPF_RB_NO_WAKEUP};
use aya_ebpf::macros::map;
use aya_ebpf::maps::{Array, PerCpuArray, RingBuf};
use profiler_common::{Controls, MIXER, counter};

use crate::setting;

const A_FEW_SAMPLES: u64 = 4096;

/// The loader sizes it for the machine.
#[map]
static SAMPLES: RingBuf = RingBuf::with_byte_size(4096, 0);
#[map]
static COUNTERS: PerCpuArray<u64> = PerCpuArray::with_max_entries(counter::COUNT, 0);
#[map]
static CONTROLS: Array<Controls> = Array::with_max_entries(1, 0);

#[inline(always)]
pub fn controls() -> Controls {
    CONTROLS.get(0).copied().unwrap_or_default()
}

/// The bytes that the daemon has yet to read.
#[inline(always)]
pub fn backlog() -> u64 {
    SAMPLES.query(BPF_RB_AVAIL_DATA.into())
}

/// The reader drains on a timer, and is woken only as the backlog passes each eighth of the buffer,
/// by a few samples if it is idle, or by one that is urgent.
#[inline(always)]
pub fn send<T: ?Sized>(record: &T, is_urgent: bool) -> bool {
    let backlog = backlog();
    // The size is a power of two.
    let eighth = u64::from(setting!(buffer_bytes)) / 8;
    let after = backlog + size_of_val(record) as u64 + 8;
    let wakes = is_urgent
        || backlog ^ after >= eighth
        || after >= A_FEW_SAMPLES && controls().reader_is_idle != 0;
    let flags = if wakes { BPF_RB_FORCE_WAKEUP } else { BPF_RB_NO_WAKEUP };
    SAMPLES.output::<T>(record, flags.into()).is_ok()
}

/// For small records that come all the time. Asking for the backlog costs a call, so few of them do.
#[inline(always)]
pub fn send_often<T>(record: &T, time: u64) -> bool {
    // The clock is random enough, and costs no call.
    let wakes =
        time.wrapping_mul(MIXER) >> 56 == 0 && backlog() >= u64::from(setting!(buffer_bytes)) / 8;
    let flags = if wakes { BPF_RB_FORCE_WAKEUP } else { BPF_RB_NO_WAKEUP };
    SAMPLES.output::<T>(record, flags.into()).is_ok()
}

#[inline(always)]
pub fn count(counter: u32) {
    if let Some(value) = COUNTERS.get_ptr_mut(counter) {
        // SAFETY: the value is this CPU's. A program that interrupts another costs a count at worst.
        unsafe { *value += 1 };
    }
}
