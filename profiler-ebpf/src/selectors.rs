//! Matches a name or a path against the selectors, which the daemon has compiled to an automaton.

use core::ffi::c_void;

use aya_ebpf::helpers::generated::bpf_loop;
use aya_ebpf::macros::map;
use aya_ebpf::maps::Array;
use profiler_common::process::{TEXT_BYTES, Transitions, state};

use crate::task::read;

/// The loader sizes and fills it.
#[map]
static SELECTORS: Array<Transitions> = Array::with_max_entries(1, 0);

struct Match {
    text: u64,
    state: u64,
}

/// `text` is the kernel address of a string that ends in NUL.
#[inline(always)]
pub fn matches(first_state: u32, text: u64) -> bool {
    if first_state == state::REJECTED.into() {
        return false;
    }
    // Read back as a plain number: the verifier lets nothing unbounded be added to a pointer.
    let text = read(&raw const text as u64, 0);
    let mut at = Match { text, state: first_state.into() };
    // SAFETY: `step` has the signature that the helper calls, with the pointer given here.
    unsafe { bpf_loop(TEXT_BYTES as u32 + 1, step as *mut c_void, (&raw mut at).cast(), 0) };
    at.state == state::ACCEPTED.into()
}

extern "C" fn step(index: u64, at: &mut Match) -> i64 {
    let byte: u8 = read(at.text + index, 0);
    let Some(next) = SELECTORS.get(at.state as u32) else { return 1 };
    at.state = next[usize::from(byte)].into();
    (at.state <= state::ACCEPTED.into()).into()
}
