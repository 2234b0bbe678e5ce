//! The BPF programs: one takes a sample at each tick, some follow processes, one names
//! kernel addresses, and the rest record waiting.

#![no_std]
#![no_main]

#[cfg(feature = "experiments")]
mod benchmarks;
mod capture;
mod census;
mod cgroup;
mod command_line;
mod copy;
mod kernel_names;
mod memory;
mod processes;
mod ring;
mod runtime;
mod scheduler;
mod scratch;
mod selectors;
mod targets;
mod task;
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
