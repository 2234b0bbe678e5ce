//! Which processes are sampled.

use aya_ebpf::macros::map;
use aya_ebpf::maps::HashMap;
use profiler_common::{Target, UNDECIDED_BUDGET, counter};

use crate::task::Task;
use crate::{ring, setting};

/// By process ID.
#[map]
static TARGETS: HashMap<u32, Target> = HashMap::with_max_entries(32_768, 0);

/// How much of its stack a process sends. None for one that is no target.
#[inline(always)]
pub fn budget_of(pid: u32) -> Option<u32> {
    // SAFETY: the value is copied at once, and any bytes are a valid `Target`.
    match unsafe { TARGETS.get(pid) } {
        Some(target) => Some(target.stack_budget),
        None => (setting!(sample_all) != 0).then_some(UNDECIDED_BUDGET),
    }
}

/// False if there is no room.
#[inline(always)]
pub fn add(pid: u32) -> bool {
    let is_added = TARGETS.insert(pid, Target { stack_budget: UNDECIDED_BUDGET }, 0).is_ok();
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
