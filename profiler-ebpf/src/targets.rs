//! Which processes are sampled.

use aya_ebpf::macros::map;
use aya_ebpf::maps::HashMap;
use profiler_common::{UNDECIDED_BUDGET, counter};

use crate::task::Task;
use crate::{ring, setting};

/// From process ID to stack budget.
#[map]
static TARGETS: HashMap<u32, u32> = HashMap::with_max_entries(32_768, 0);

/// None for a process that is no target.
#[inline(always)]
pub fn budget_of(pid: u32) -> Option<u32> {
    // SAFETY: the value is copied at once, and any `u32` is a valid budget.
    match unsafe { TARGETS.get(pid) } {
        Some(&budget) => Some(budget),
        None => (setting!(sample_all) != 0).then_some(UNDECIDED_BUDGET),
    }
}

/// False if there is no room.
#[inline(always)]
pub fn add(pid: u32) -> bool {
    let is_added = TARGETS.insert(pid, UNDECIDED_BUDGET, 0).is_ok();
    if !is_added {
        ring::count(counter::TARGETS_FULL);
    }
    is_added
}

/// A new process is a target if its parent is.
#[inline(always)]
pub fn inherit(pid: u32, parent: Task) {
    let inherits = setting!(sample_all) == 0
        && parent.process_id().is_some_and(|parent| TARGETS.get_ptr(parent).is_some());
    if inherits {
        add(pid);
    } else {
        // The ID may be that of a target that has ended.
        let _ = TARGETS.remove(pid);
    }
}
