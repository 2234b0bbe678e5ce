//! The programs that follow processes: forks, new names, moves to a cgroup and new command lines.
//!
//! A process may be gone before the daemon can look at it, so targets are selected here, and what
//! `/proc` would say is sent along.

use aya_ebpf::bindings::{BPF_RB_FORCE_WAKEUP, BPF_RB_NO_WAKEUP};
use aya_ebpf::macros::{map, raw_tracepoint};
use aya_ebpf::maps::RingBuf;
use aya_ebpf::programs::RawTracePointContext;
use profiler_common::process::{ProcessEvent, TEXT_BYTES, kind};

use crate::cgroup::Cgroup;
use crate::memory::Current;
use crate::scratch::opaque;
use crate::task::{Task, read_text};
use crate::{command_line, selectors, setting, targets, threads};

/// The loader sizes it.
#[map]
static PROCESS_EVENTS: RingBuf = RingBuf::with_byte_size(4096, 0);

#[raw_tracepoint(tracepoint = "sched_process_fork")]
pub fn follow_fork(context: RawTracePointContext) -> u32 {
    let (parent, child) = (Task(context.arg(0)), Task(context.arg(1)));
    let Some(pid) = child.process_id().filter(|_| child.is_leader()) else { return 0 };
    targets::inherit(pid, parent);
    // `CLONE_INTO_CGROUP`, with which systemd starts its services, is not traced as a move.
    let cgroup = Cgroup::of(child);
    if cgroup.0 != Cgroup::of(parent).0 {
        tell_cgroup(child.0, pid, cgroup.0, 0);
    }
    0
}

/// An `exec` renames its process too, before it maps the program.
#[raw_tracepoint(tracepoint = "task_rename")]
pub fn follow_rename(context: RawTracePointContext) -> u32 {
    /// The kernel keeps this many bytes of a name.
    const LONGEST_NAME: u32 = 15;
    let (task, name) = (Task(context.arg(0)), context.arg::<u64>(1));
    let Some(pid) = task.process_id().filter(|_| task.is_leader()) else { return 0 };
    if targets::get(pid).is_some() {
        return 0;
    }
    // The new name is still whole here, so it is cut as the kernel is about to.
    let mut kept = [0_u8; LONGEST_NAME as usize + 1];
    let len = read_text(&mut kept, name);
    let first_state = setting!(first_state_of_names);
    let is_met = selectors::matches(first_state, kept.as_ptr() as u64)
        || len > LONGEST_NAME && selectors::matches(first_state, task.program_name());
    if is_met && targets::add(pid) {
        tell_cgroup(task.0, pid, Cgroup::of(task).0, 1);
    }
    0
}

#[raw_tracepoint(tracepoint = "cgroup_attach_task")]
pub fn follow_move(context: RawTracePointContext) -> u32 {
    let (cgroup, task): (_, Task) = (Cgroup(context.arg(0)), Task(context.arg(2)));
    // Below a cgroup that is not the host's root, only version 2 has a known top.
    let has_path = setting!(top_cgroup) == 0 || cgroup.hierarchy() == 0;
    if let Some(pid) = task.process_id().filter(|_| task.is_leader() && has_path) {
        tell_cgroup(task.0, pid, cgroup.0, 0);
    }
    0
}

#[raw_tracepoint(tracepoint = "sched_process_exec")]
pub fn follow_exec(context: RawTracePointContext) -> u32 {
    let task = Task(context.arg(0));
    let Some(pid) = task.process_id().filter(|&pid| targets::get(pid).is_some()) else {
        return 0;
    };
    let Some(mut entry) = PROCESS_EVENTS.reserve::<ProcessEvent>(0) else { return 0 };
    // SAFETY: the entry is ours until it is submitted, and any bytes are a valid event.
    let event = unsafe { &mut *entry.as_mut_ptr() };
    begin(event, kind::COMMAND_LINE, task, pid);
    // SAFETY: the text has room for a command line.
    event.end = unsafe { command_line::read(task, Current, event.text.as_mut_ptr()) }.len;
    entry.submit(BPF_RB_NO_WAKEUP.into());
    0
}

/// Makes a target of the process if its cgroup meets a selector. The daemon notices a full ring.
#[inline(never)]
fn tell_cgroup(task: u64, pid: u32, cgroup: u64, is_selected: u16) {
    let Some(mut entry) = PROCESS_EVENTS.reserve::<ProcessEvent>(0) else { return };
    // SAFETY: the entry is ours until it is submitted, and any bytes are a valid event.
    let event = unsafe { &mut *entry.as_mut_ptr() };
    begin(event, kind::CGROUP, Task(task), pid);
    event.is_selected = is_selected;
    Cgroup(cgroup).describe(event);
    let path = event.text.as_ptr() as u64 + opaque(&event.start.into()) % TEXT_BYTES as u64;
    if targets::get(pid).is_none() && selectors::matches(setting!(first_state_of_cgroups), path) {
        event.is_selected = targets::add(pid).into();
    }
    let flags = if event.is_selected != 0 { BPF_RB_FORCE_WAKEUP } else { BPF_RB_NO_WAKEUP };
    entry.submit(flags.into());
}

#[inline(always)]
fn begin(event: &mut ProcessEvent, kind: u32, task: Task, pid: u32) {
    event.kind = kind;
    event.pid = pid;
    event.time = threads::now();
    event.is_in_execve = task.is_in_execve().into();
    (event.hierarchy, event.is_selected, event.start, event.end) = (0, 0, 0, 0);
}
