//! The BPF programs: they take samples at ticks and at other events, follow processes, name kernel
//! addresses, record waiting, and watch allocators.

#![no_std]
#![no_main]

mod allocators;
#[cfg(feature = "experiments")]
mod benchmarks;
mod capture;
mod census;
mod cgroup;
mod command_line;
mod copy;
mod events;
mod faults;
mod go_labels;
mod heap;
mod kernel_names;
mod memory;
mod processes;
mod ring;
mod runtime;
mod scheduler;
mod scratch;
mod selectors;
mod strata;
mod targets;
mod task;
mod thread_context;
mod thread_locals;
mod thread_states;
mod threads;
mod timer;
mod walk;

use aya_ebpf::Global;
use profiler_common::Settings;

// SAFETY: `Settings` is made of integers.
#[unsafe(no_mangle)]
static SETTINGS: Global<Settings> = Global::new(unsafe { core::mem::zeroed() });

/// Reads one setting where it is used: a copy of them all would crowd the 512-byte stack.
macro_rules! setting {
    ($($field:ident).+ $([$index:literal])?) => {{
        let settings = (&raw const $crate::SETTINGS).cast::<profiler_common::Settings>();
        // SAFETY: `Global` is transparent. The read is volatile because the loader sets the value.
        unsafe { (&raw const (*settings).$($field).+ $([$index])?).read_volatile() }
    }};
}
pub(crate) use setting;

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    // The verifier rejects this loop, so a program that can panic never loads.
    loop {}
}

#[unsafe(link_section = "license")]
#[unsafe(no_mangle)]
static LICENSE: [u8; 13] = *b"Dual MIT/GPL\0";
