//! Follows the names of the target threads, and makes events of their records.

use byteorder::NativeEndian;
use foldhash::HashMap;
use linux_perf_event_reader::CommOrExecRecord;
use perf_event_open_sys::bindings as sys;
use profiler_common::FrameRecord;
use profiler_model::schedule::Wait;

use super::records::BufferedRecord;
use crate::capture::event::{Event, Identity, Sample, ThreadState, Transition};
use crate::capture::options::SamplerOptions;
use crate::capture::sampler::EventHandler;
use crate::system::clock::{self, Interval, SECOND};
use crate::system::linux::LINUX;

pub(super) struct Tasks {
    by_tid: HashMap<u32, Task>,
    off_cpu: bool,
    chain: Vec<FrameRecord>,
    next_sweep: Interval,
}

#[derive(Clone, Copy, Default)]
struct Task {
    who: Identity,
    /// Inside `execve`, where the saved registers are the old program's.
    is_loading: bool,
    uid_known_at: u64,
    has_ended: bool,
    is_announced: bool,
    /// Gone at the last sweep. Its last records have been read by the next.
    is_gone: bool,
}

impl Tasks {
    pub(super) fn new(options: SamplerOptions) -> Self {
        let next_sweep = Interval::new(2 * SECOND);
        Self { by_tid: HashMap::default(), off_cpu: options.off_cpu, chain: Vec::new(), next_sweep }
    }

    pub(super) fn take(
        &mut self,
        record: &BufferedRecord,
        weight: u64,
        handle: EventHandler,
    ) -> Option<()> {
        let BufferedRecord { pid, tid, time, misc, .. } = *record;
        // A thread that has ended has no ID for its last moments.
        let tid = if tid != u32::MAX {
            tid
        } else {
            (record.kind == sys::PERF_RECORD_SAMPLE && pid != u32::MAX).then_some(pid)?
        };
        let task = self.by_tid.entry(tid).or_insert_with(|| Task::read(pid, tid));
        let (tid, transition) = match record.kind {
            sys::PERF_RECORD_SAMPLE => {
                let stacks = record.stacks()?;
                // No record tells that it has become another user.
                if time > task.uid_known_at + SECOND {
                    task.who.uid = user_of(tid).unwrap_or(task.who.uid);
                    task.uid_known_at = time;
                }
                task.is_loading &= !stacks.kernel.is_empty() && stacks.copy.is_empty();
                let user = stacks.user_state(&mut self.chain).filter(|_| !task.is_loading);
                let (who, kernel_stack) = (task.who, stacks.kernel);
                let sample =
                    Sample { time, who, command_line: &[], kernel_stack, user, request: None };
                handle(time, Event::Tick { sample: &sample, weight, counts: None });
                return None;
            }
            sys::PERF_RECORD_COMM => {
                let comm =
                    CommOrExecRecord::parse::<NativeEndian>(record.data(), misc as u16).ok()?;
                if comm.is_execve {
                    (task.is_loading, task.uid_known_at) = (true, 0);
                }
                self.rename(pid, comm.tid as u32, padded(&comm.name.as_slice()));
                return None;
            }
            sys::PERF_RECORD_FORK => {
                let fork = record.fork()?;
                let (child_pid, child) = (fork.pid as u32, fork.tid as u32);
                let process_name =
                    if child_pid == pid { task.who.process_name } else { task.who.thread_name };
                let who = Identity { pid: child_pid, tid: child, process_name, ..task.who };
                self.by_tid.insert(child, Task { who, ..Task::default() });
                (child, Transition::Wakes)
            }
            sys::PERF_RECORD_EXIT => (tid, Transition::Ends),
            sys::PERF_RECORD_SWITCH | sys::PERF_RECORD_SWITCH_CPU_WIDE => {
                (tid, Transition::Enters(state_after(misc)))
            }
            _ => return None,
        };
        let task = self.by_tid.get_mut(&tid).filter(|task| self.off_cpu && !task.has_ended)?;
        task.tell(time, transition, handle);
        Some(())
    }

    fn rename(&mut self, pid: u32, tid: u32, name: [u8; 16]) {
        let Some(task) = self.by_tid.get_mut(&tid) else { return };
        // A thread that runs a new program takes over the ID of the main thread, which has ended.
        (task.who.thread_name, task.is_announced, task.has_ended) = (name, false, false);
        if pid == tid {
            task.who.process_name = name;
        }
    }

    pub(super) fn take_census(&mut self, pids: &[u32], handle: EventHandler) {
        for (pid, tid) in
            pids.iter().flat_map(|&pid| LINUX.threads(pid).into_iter().map(move |tid| (pid, tid)))
        {
            let state = match LINUX.stat(tid).map(|stat| stat.state) {
                Some('R') => ThreadState::Running,
                Some('Z' | 'X') | None => continue,
                Some(_) => ThreadState::Blocked(Wait::Other),
            };
            let task = self.by_tid.entry(tid).or_insert_with(|| Task::read(pid, tid));
            if !task.has_ended {
                task.is_announced = false;
                task.tell(clock::now(), Transition::Found { state, since: 0 }, handle);
            }
        }
    }

    pub(super) fn forget_ended(&mut self) {
        if self.next_sweep.is_due(clock::now()) {
            self.by_tid.retain(|&tid, task| {
                !(std::mem::replace(&mut task.is_gone, !LINUX.exists(tid)) && task.is_gone)
            });
        }
    }
}

impl Task {
    fn read(pid: u32, tid: u32) -> Self {
        let [process_name, thread_name] =
            [pid, tid].map(|id| padded(LINUX.name(id).unwrap_or_default().as_bytes()));
        let uid = user_of(tid).unwrap_or(rustix::process::getuid().as_raw());
        Self { who: Identity { pid, tid, uid, process_name, thread_name }, ..Self::default() }
    }

    fn tell(&mut self, time: u64, transition: Transition, handle: EventHandler) {
        if !std::mem::replace(&mut self.is_announced, true) {
            handle(time, Event::Identity { who: self.who, cpu_time: None });
        }
        self.has_ended |= transition == Transition::Ends;
        handle(time, Event::Transition { tid: self.who.tid, transition });
    }
}

fn user_of(tid: u32) -> Option<u32> {
    Some(LINUX.status(tid)?.ruid)
}

fn state_after(switch: u32) -> ThreadState {
    if switch & sys::PERF_RECORD_MISC_SWITCH_OUT == 0 {
        ThreadState::Running
    } else if switch & sys::PERF_RECORD_MISC_SWITCH_OUT_PREEMPT != 0 {
        ThreadState::Ready
    } else {
        ThreadState::Blocked(Wait::Other)
    }
}

fn padded(name: &[u8]) -> [u8; 16] {
    std::array::from_fn(|at| name.get(at).copied().unwrap_or(0))
}
