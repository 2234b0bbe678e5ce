//! Follows the names of the target threads, and makes events of their records.

use foldhash::HashMap;
use perf_event_open_sys::bindings as sys;
use profiler_common::FrameRecord;
use profiler_model::schedule::Wait;

use super::records::Record;
use crate::clock::{self, Every, SECOND};
use crate::perf::Fields;
use crate::processes::procfs;
use crate::sampler::{Each, Event, Identity, Sample, SamplerOptions};
use crate::waiting::{State, Step};

pub(super) struct Tasks {
    by_tid: HashMap<u32, Task>,
    off_cpu: bool,
    chain: Vec<FrameRecord>,
    next_sweep: Every,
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
        let next_sweep = Every::new(2 * SECOND);
        Self { by_tid: HashMap::default(), off_cpu: options.off_cpu, chain: Vec::new(), next_sweep }
    }

    pub(super) fn take(&mut self, record: &Record, weight: u64, each: Each) -> Option<()> {
        let Record { pid, tid, time, misc, .. } = *record;
        // A thread that has ended has no ID for its last moments.
        let tid = if tid != u32::MAX {
            tid
        } else {
            (record.kind == sys::PERF_RECORD_SAMPLE && pid != u32::MAX).then_some(pid)?
        };
        let mut fields = Fields(record.body());
        let task = self.by_tid.entry(tid).or_insert_with(|| Task::read(pid, tid));
        let (tid, step) = match record.kind {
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
                let sample = Sample { time, weight, who, command_line: &[], kernel_stack, user };
                each(time, Event::Sample(&sample));
                return None;
            }
            sys::PERF_RECORD_COMM => {
                let ([_, named], name) = (fields.next::<[u32; 2]>()?, padded(fields.text()));
                if misc & sys::PERF_RECORD_MISC_COMM_EXEC != 0 {
                    (task.is_loading, task.uid_known_at) = (true, 0);
                }
                self.rename(pid, named, name);
                return None;
            }
            sys::PERF_RECORD_FORK => {
                let [child_pid, _, child, _] = fields.next::<[u32; 4]>()?;
                let process_name =
                    if child_pid == pid { task.who.process_name } else { task.who.thread_name };
                let who = Identity { pid: child_pid, tid: child, process_name, ..task.who };
                self.by_tid.insert(child, Task { who, ..Task::default() });
                (child, Step::Wakes)
            }
            sys::PERF_RECORD_EXIT => (tid, Step::Ends),
            sys::PERF_RECORD_SWITCH | sys::PERF_RECORD_SWITCH_CPU_WIDE => {
                (tid, Step::Enters(state_after(misc)))
            }
            _ => return None,
        };
        let task = self.by_tid.get_mut(&tid).filter(|task| self.off_cpu && !task.has_ended)?;
        task.tell(time, step, each);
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

    pub(super) fn take_census(&mut self, pids: &[u32], each: Each) {
        for (pid, tid) in
            pids.iter().flat_map(|&pid| procfs::threads(pid).into_iter().map(move |tid| (pid, tid)))
        {
            let state = match procfs::stat(tid).map(|stat| stat.state) {
                Some('R') => State::Running,
                Some('Z' | 'X') | None => continue,
                Some(_) => State::Blocked(Wait::Other),
            };
            let task = self.by_tid.entry(tid).or_insert_with(|| Task::read(pid, tid));
            if !task.has_ended {
                task.is_announced = false;
                task.tell(clock::now(), Step::Found { state, since: 0 }, each);
            }
        }
    }

    pub(super) fn forget_ended(&mut self) {
        if self.next_sweep.is_due() {
            self.by_tid.retain(|&tid, task| {
                !(std::mem::replace(&mut task.is_gone, !procfs::exists(tid)) && task.is_gone)
            });
        }
    }
}

impl Task {
    fn read(pid: u32, tid: u32) -> Self {
        let [process_name, thread_name] =
            [pid, tid].map(|id| padded(procfs::name(id).unwrap_or_default().as_bytes()));
        let uid = user_of(tid).unwrap_or(rustix::process::getuid().as_raw());
        Self { who: Identity { pid, tid, uid, process_name, thread_name }, ..Self::default() }
    }

    fn tell(&mut self, time: u64, step: Step, each: Each) {
        if !std::mem::replace(&mut self.is_announced, true) {
            each(time, Event::Identity { who: self.who, cpu_time: None });
        }
        self.has_ended |= step == Step::Ends;
        each(time, Event::Step { tid: self.who.tid, step });
    }
}

fn user_of(tid: u32) -> Option<u32> {
    procfs::status(tid, "Uid").first().copied()
}

fn state_after(switch: u32) -> State {
    if switch & sys::PERF_RECORD_MISC_SWITCH_OUT == 0 {
        State::Running
    } else if switch & sys::PERF_RECORD_MISC_SWITCH_OUT_PREEMPT != 0 {
        State::Ready
    } else {
        State::Blocked(Wait::Other)
    }
}

fn padded(name: &[u8]) -> [u8; 16] {
    std::array::from_fn(|at| name.get(at).copied().unwrap_or(0))
}
