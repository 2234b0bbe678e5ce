//! Which processes are sampled.

use aya_ebpf::macros::map;
use aya_ebpf::maps::HashMap;
use profiler_common::request::RequestPlan;
use profiler_common::{CopyPlan, Target, counter};

use crate::task::Task;
use crate::{ring, setting};

/// By process ID.
#[map]
static TARGETS: HashMap<u32, Target> = HashMap::with_max_entries(32_768, 0);

static NEW: Target = Target {
    copy: CopyPlan::UNDECIDED,
    recipe: 0,
    has_watched_heap: 0,
    root: 0,
    urgent_until: 0,
    request: RequestPlan::NONE,
};

/// None for a process that is no target.
#[inline(always)]
pub fn get(pid: u32) -> Option<&'static Target> {
    // SAFETY: the map's memory outlives the program, and any bytes are a valid `Target`.
    unsafe { TARGETS.get(pid) }.or_else(|| (setting!(sample_all) != 0).then_some(&NEW))
}

/// False if there is no room.
#[inline(always)]
pub fn add(pid: u32) -> bool {
    insert(pid, &NEW)
}

#[inline(always)]
fn insert(pid: u32, target: &Target) -> bool {
    let is_added = TARGETS.insert(pid, target, 0).is_ok();
    if !is_added {
        ring::count(counter::TARGETS_FULL);
    }
    is_added
}

/// A new process is a target if its parent is, and has its parent's runtime.
#[inline(always)]
pub fn inherit(pid: u32, parent: Task) {
    // SAFETY: as in `get`.
    let parent = parent.process_id().and_then(|parent| unsafe { TARGETS.get(parent) });
    let has_plans = |parent: &Target| parent.recipe | parent.request.kind != 0;
    match parent.filter(|parent| setting!(sample_all) == 0 || has_plans(parent)) {
        Some(&Target { recipe, root, request, .. }) => {
            insert(pid, &Target { recipe, root, request, ..NEW });
        }
        // The ID may be that of a target that has ended.
        None => drop(TARGETS.remove(pid)),
    }
}
