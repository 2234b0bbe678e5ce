//! What each target process had mapped at the time of a sample.

mod binaries;
mod binary;
mod cgroup;
mod cgroup_namespace;
mod change;
mod generated;
mod mappings;
pub(crate) mod procfs;
mod records;
mod targets;
mod vigil;
mod watcher;

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use parking_lot::Mutex;
use profiler_model::Coverage;

pub(crate) use self::binary::{Binary, CodeId, Handle};
pub(crate) use self::cgroup::Cgroup;
pub(crate) use self::cgroup_namespace::CgroupNamespace;
use self::change::Change;
pub(crate) use self::generated::{Generated, PerfMap, PerfMapPrefix};
pub(crate) use self::mappings::{Backing, Mapping, Mappings};
pub(crate) use self::records::{KernelSymbol, Record};
pub(crate) use self::targets::Selectors;
pub(crate) use self::watcher::Watcher;
use crate::clock::{Every, SECOND};
use crate::unwind::Budget;

/// A process may move to another cgroup without a record.
const CGROUP_SHELF_LIFE: u64 = 10 * SECOND;
/// A process may give itself a new title at any time. Only the BPF sampler sends it with each sample.
const COMMAND_LINE_SHELF_LIFE: u64 = SECOND / 10;

pub(crate) struct Process {
    /// Shared with the parent until either maps something.
    pub(crate) mappings: Arc<Mappings>,
    pub(crate) cgroup: Option<Cgroup>,
    /// With `--cmdline`.
    pub(crate) command_line: Option<Arc<str>>,
    pub(crate) budget: Budget,
    pub(crate) generated: Option<Generated>,
    /// Its user frames are still the daemon's, and say nothing about the command.
    pub(crate) is_launching: bool,
    cgroup_read_at: u64,
    command_line_read_at: u64,
    /// Records may have been lost since its mappings were known.
    is_stale: bool,
}

impl Process {
    fn new(time: u64, cgroup: Option<Cgroup>, mappings: Arc<Mappings>) -> Self {
        Self {
            mappings,
            cgroup,
            command_line: None,
            budget: Budget::default(),
            generated: None,
            cgroup_read_at: time,
            command_line_read_at: time,
            is_stale: false,
            is_launching: false,
        }
    }

    /// Takes the command line that came with a sample, or else reads it now and then.
    pub(crate) fn update_command_line(&mut self, pid: u32, time: u64, sampled: &[u8]) {
        let is_old = time > self.command_line_read_at + COMMAND_LINE_SHELF_LIFE;
        let line = if self.is_launching {
            return;
        } else if !sampled.is_empty() {
            procfs::command_line_label(sampled)
        } else if is_old && self.command_line.is_some() {
            procfs::command_line(pid)
        } else {
            return;
        };
        self.command_line_read_at = time;
        if line.is_some() && line.as_deref() != self.command_line.as_deref() {
            self.command_line = line.map(Arc::from);
        }
    }
}

/// Replays the watcher's changes in step with the samples.
pub(crate) struct Processes {
    watcher: Arc<Mutex<Watcher>>,
    by_pid: HashMap<u32, Process>,
    queue: VecDeque<(u64, Change)>,
    /// The queue has every change up to this time.
    horizon: u64,
    /// Those that have lost a thread. The main thread need not be the last.
    ending: HashSet<u32>,
    /// Those that were gone at the last sweep. Their last samples have been read by the next.
    ended: HashSet<u32>,
    /// The targets since the window opened. None when every process is one.
    covered: Option<BTreeSet<u32>>,
    next_sweep: Every,
    has_missed_exits: bool,
    /// When a process last mapped room for generated code.
    pub(crate) generated_at: u64,
    pub(crate) lost_records: u64,
    pub(crate) kernel_symbols: Vec<KernelSymbol>,
}

impl Processes {
    pub(crate) fn new(watcher: Arc<Mutex<Watcher>>) -> Self {
        let covered = watcher.lock().target_pids();
        Self {
            watcher,
            covered,
            by_pid: HashMap::default(),
            queue: VecDeque::new(),
            horizon: 0,
            ending: HashSet::default(),
            ended: HashSet::default(),
            next_sweep: Every::new(SECOND / 2),
            has_missed_exits: false,
            generated_at: 0,
            lost_records: 0,
            kernel_symbols: Vec::new(),
        }
    }

    /// Fetches the watcher's changes, and returns the time up to which they are complete.
    pub(crate) fn catch_up(&mut self) -> u64 {
        self.horizon = self.watcher.lock().take_changes(&mut self.queue);
        self.horizon
    }

    /// Applies the changes up to `time`, and returns the time up to which later ones are known.
    pub(crate) fn advance_to(&mut self, time: u64) -> u64 {
        if time > self.horizon {
            self.catch_up();
        }
        while let Some((time, change)) = self.queue.pop_front_if(|&mut (at, _)| at <= time) {
            self.apply(time, change);
        }
        self.horizon
    }

    /// A process that no record has described is read from `/proc`.
    pub(crate) fn get(&mut self, pid: u32, time: u64) -> &mut Process {
        let read_mappings = || Arc::new(self.watcher.lock().read_mappings(pid));
        let process = self.by_pid.entry(pid).or_insert_with(|| {
            // Its exit may have been recorded, and swept, before this sample.
            self.ending.insert(pid);
            let command_line = self.watcher.lock().command_line(pid);
            Process { command_line, ..Process::new(time, Cgroup::of(pid), read_mappings()) }
        });
        if std::mem::take(&mut process.is_stale) && procfs::exists(pid) {
            process.mappings = read_mappings();
            process.command_line =
                self.watcher.lock().command_line(pid).or(process.command_line.take());
        }
        if time > process.cgroup_read_at + CGROUP_SHELF_LIFE {
            (process.cgroup, process.cgroup_read_at) =
                (Cgroup::of(pid).or(process.cgroup.take()), time);
        }
        process
    }

    fn apply(&mut self, time: u64, change: Change) {
        let (pid, process) = match change {
            Change::Fork { pid, parent } => {
                let parent = self.get(parent, time);
                let child = Process::new(time, parent.cgroup.clone(), parent.mappings.clone());
                (pid, Process { command_line: parent.command_line.clone(), ..child })
            }
            Change::Exec { pid, cgroup } => {
                // The budget that suited the last program says nothing about this one.
                if self.by_pid.get(&pid).is_some_and(|old| old.budget.is_decided()) {
                    self.watcher.lock().set_budget(pid, profiler_common::UNDECIDED_BUDGET);
                }
                let cgroup = cgroup.or_else(|| match self.by_pid.get(&pid) {
                    Some(old) => old.cgroup.clone(),
                    None => Cgroup::of(pid),
                });
                (pid, Process::new(time, cgroup, Arc::default()))
            }
            Change::Adopt { pid, cgroup, mappings } => {
                (pid, Process::new(time, cgroup, Arc::new(mappings)))
            }
            Change::Launch { pid } => (
                pid,
                Process {
                    is_launching: true,
                    ..Process::new(time, Cgroup::of(pid), Arc::default())
                },
            ),
            Change::Map { pid, mapping } => {
                if matches!(mapping.backing, Backing::Generated) {
                    self.generated_at = time;
                }
                let process = self.get(pid, time);
                Arc::make_mut(&mut process.mappings).insert(mapping);
                process.is_stale = process.mappings.is_overgrown();
                return;
            }
            Change::Move { pid, cgroup } => {
                let process = self.get(pid, time);
                if process.cgroup.as_ref().is_none_or(|earlier| cgroup.supersedes(earlier)) {
                    process.cgroup = Some(cgroup);
                }
                return;
            }
            Change::CommandLine { pid, line } => {
                self.get(pid, time).command_line = Some(line);
                return;
            }
            Change::Exit { pid } => return self.ending.extend([pid]),
            Change::KernelSymbol(symbol) => return self.kernel_symbols.push(symbol),
            Change::Lost(count) => {
                self.lost_records += count;
                self.has_missed_exits = true;
                return self.by_pid.values_mut().for_each(|process| process.is_stale = true);
            }
        };
        if let Some(covered) = &mut self.covered {
            covered.insert(pid);
        }
        self.ended.remove(&pid);
        self.by_pid.insert(pid, process);
    }

    /// Starts the coverage of a recording or a run, which has none of the last run's targets.
    pub(crate) fn reset_coverage(&mut self) {
        self.advance_to(crate::clock::now());
        self.covered = self.watcher.lock().target_pids();
    }

    /// Moves the targets so far into a window's coverage. Those that live on start the next one's.
    pub(crate) fn take_coverage(&mut self, coverage: &mut Option<Coverage>) {
        let mut pids = self.covered.clone();
        if let Some(covered) = &mut self.covered {
            covered.retain(|pid| self.by_pid.contains_key(pid) && !self.ended.contains(pid));
        }
        // A window that the namer had no room for is closed again later.
        if let (Some(pids), Some(earlier)) = (&mut pids, coverage.take().and_then(|it| it.pids)) {
            pids.extend(earlier);
        }
        *coverage =
            Some(Coverage { pid_namespace: procfs::own_namespace("pid").unwrap_or(0), pids });
    }

    /// Forgets the processes that have ended. Call it when the samples have been drained.
    pub(crate) fn sweep(&mut self) {
        if !self.next_sweep.is_due() {
            return;
        }
        let mut watcher = self.watcher.lock();
        if std::mem::take(&mut self.has_missed_exits) {
            self.ending.extend(self.by_pid.keys());
            watcher.review_targets();
        }
        for pid in self.ended.drain().filter(|&pid| !procfs::exists(pid)) {
            self.by_pid.remove(&pid);
            watcher.forget(pid);
        }
        self.ending.retain(|&pid| {
            if !procfs::exists(pid) {
                self.ended.insert(pid);
                return false;
            }
            // One whose memory is gone is on its way out, or waits for its parent.
            procfs::stat(pid).is_none_or(|stat| !stat.has_memory)
        });
    }
}
