//! Reads the path of a control group from the kernel's tree of them.

use core::ffi::c_void;

use aya_ebpf::helpers::generated::{bpf_loop, bpf_probe_read_kernel};
use profiler_common::process::{NAME_BYTES, ProcessEvent, TEXT_BYTES};

use crate::scratch::opaque;
use crate::setting;
use crate::task::{Task, read, read_text};

const MOST_LEVELS: u32 = 64;

/// The address of a `struct cgroup`.
#[derive(Clone, Copy)]
pub struct Cgroup(pub u64);

/// A walk from a cgroup's folder to the top, which writes the path from its end.
struct Walk<'a> {
    event: &'a mut ProcessEvent,
    folder: u64,
}

impl Cgroup {
    /// The task's cgroup in version 2.
    #[inline(always)]
    pub fn of(task: Task) -> Self {
        let memberships = read(task.0, setting!(offsets.task_cgroups));
        Self(read(memberships, setting!(offsets.cgroups_unified)))
    }

    #[inline(always)]
    pub fn hierarchy(self) -> u32 {
        read(read(self.0, setting!(offsets.cgroup_root)), setting!(offsets.cgroup_root_id))
    }

    /// Fills in the hierarchy and the path, which a NUL follows. That of the top is empty.
    #[inline(always)]
    pub fn describe(self, event: &mut ProcessEvent) {
        const END: usize = TEXT_BYTES - 1;
        event.hierarchy = self.hierarchy();
        event.text[END] = 0;
        (event.start, event.end) = (END as u32, END as u32);
        let mut walk = Walk { event, folder: read(self.0, setting!(offsets.cgroup_folder)) };
        // SAFETY: `step` has the signature that the helper calls, with the pointer given here.
        unsafe { bpf_loop(MOST_LEVELS, step as *mut c_void, (&raw mut walk).cast(), 0) };
    }
}

extern "C" fn step(_: u64, walk: &mut Walk) -> i64 {
    let Walk { event, folder } = walk;
    let parent: u64 = read(*folder, setting!(offsets.folder_parent));
    if parent == 0 || read::<u64>(*folder, setting!(offsets.folder_id)) == setting!(top_cgroup) {
        return 1;
    }
    // The slash before the name takes the place of its NUL.
    let len = read_text(&mut event.name, read(*folder, setting!(offsets.folder_name)));
    if len == 0 || len > event.start {
        // A part of a path would name another cgroup, so the daemon is told of none.
        event.end = 0;
        event.start = TEXT_BYTES as u32 - 1;
        return 1;
    }
    event.start -= len;
    let start = opaque(&event.start.into()) as usize % TEXT_BYTES;
    let len = opaque(&(len - 1).into()) as usize % NAME_BYTES;
    event.text[start] = b'/';
    // SAFETY: the text has room for the longest name after any start.
    unsafe {
        let target = event.text.as_mut_ptr().add(start + 1);
        bpf_probe_read_kernel(target.cast(), len as u32, event.name.as_ptr().cast());
    }
    *folder = parent;
    0
}
