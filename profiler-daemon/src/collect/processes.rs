//! Replays the watcher's changes in step with the samples, so that each sample meets its process
//! as that then was.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use profiler_common::CopyPlan;
use profiler_model::Coverage;

use super::process::Process;
use crate::capture::KernelSymbol;
use crate::system::cgroup::Cgroup;
use crate::system::clock::{Interval, SECOND};
use crate::system::host::Host;
use crate::system::mailbox::Client;
use crate::system::own;
use crate::track::{Backing, Change, Changes, Snapshot, Watcher};

pub(super) struct Processes {
    host: &'static dyn Host,
    watcher: Client<Watcher>,
    by_pid: HashMap<u32, Process>,
    queue: VecDeque<(u64, Change)>,
    /// The queue has every change up to this time.
    horizon: u64,
    /// The processes that have lost a thread. The main thread need not be the last.
    ending: HashSet<u32>,
    /// The processes that were gone at the last sweep. Their last samples have been read by the next.
    ended: HashSet<u32>,
    /// The processes that have been swept, and that the watcher has yet to hear of.
    swept: Vec<u32>,
    /// Its `pids` are the targets since the window opened.
    coverage: Coverage,
    next_sweep: Interval,
    has_missed_exits: bool,
    /// When a process last mapped room for generated code.
    pub(super) generated_at: u64,
    pub(super) lost_records: u64,
    pub(super) unprobed: u64,
    pub(super) kernel_symbols: Vec<KernelSymbol>,
}

impl Processes {
    pub(super) fn new(host: &'static dyn Host, watcher: Client<Watcher>) -> Self {
        Self {
            host,
            watcher,
            by_pid: HashMap::default(),
            queue: VecDeque::new(),
            horizon: 0,
            ending: HashSet::default(),
            ended: HashSet::default(),
            swept: Vec::new(),
            coverage: Coverage {
                boot: own::boot_id().unwrap_or(0),
                pid_namespace: own::namespace("pid").unwrap_or(0),
                pids: Some(BTreeSet::new()),
            },
            next_sweep: Interval::new(SECOND / 2),
            has_missed_exits: false,
            generated_at: 0,
            lost_records: 0,
            unprobed: 0,
            kernel_symbols: Vec::new(),
        }
    }

    /// Fetches the watcher's changes, and returns the time up to which they are complete.
    pub(super) fn catch_up(&mut self) -> u64 {
        let swept = std::mem::take(&mut self.swept);
        let Changes { mut list, horizon, unprobed } = self.watcher.ask(|watcher| {
            watcher.forget(swept);
            watcher.take_changes()
        });
        self.queue.append(&mut list);
        self.unprobed += unprobed;
        self.horizon = horizon;
        horizon
    }

    /// Applies the changes up to `time`, and returns the time up to which later ones are known.
    pub(super) fn advance_to(&mut self, time: u64) -> u64 {
        if time > self.horizon {
            self.catch_up();
        }
        while let Some((time, change)) = self.queue.pop_front_if(|&mut (at, _)| at <= time) {
            self.apply(time, change);
        }
        self.horizon
    }

    /// A process that no record has described is read from `/proc`.
    pub(super) fn get(&mut self, pid: u32, time: u64) -> &mut Process {
        let snapshot = || self.watcher.ask(move |watcher| watcher.snapshot(pid));
        let process = self.by_pid.entry(pid).or_insert_with(|| {
            // Its exit may have been recorded, and swept, before this sample.
            self.ending.insert(pid);
            Process::new(time, snapshot())
        });
        if process.stale_from.take_if(|from| *from <= time).is_some() && self.host.exists(pid) {
            let Snapshot { mappings, command_line, .. } = snapshot();
            process.mappings = Arc::new(mappings);
            process.command_line = command_line.or(process.command_line.take());
        }
        process.update_cgroup(self.host, pid, time);
        process
    }

    /// A thread that runs at `address` has code there, even if no record has said so.
    pub(super) fn look_for_mapping(&mut self, pid: u32, time: u64, address: u64) {
        let process = self.get(pid, time);
        if process.mappings.find(address).is_some() || !process.may_search_mappings(time) {
            return;
        }
        let Snapshot { mappings, .. } = self.watcher.ask(move |watcher| watcher.snapshot(pid));
        self.catch_up();
        // `/proc` tells of the present, which may be that of another program.
        let is_replaced = self.queue.iter().any(|(_, change)| {
            matches!(change, Change::Exec { pid: it, .. } | Change::Fork { pid: it, .. } if *it == pid)
        });
        if mappings.find(address).is_some() && !is_replaced {
            self.get(pid, time).mappings = Arc::new(mappings);
        }
    }

    fn apply(&mut self, time: u64, change: Change) {
        match change {
            Change::Fork { pid, parent } => {
                let child = self.get(parent, time).fork(time);
                self.start(pid, child);
            }
            Change::Exec { pid, cgroup } => {
                let old = self.by_pid.get(&pid);
                // The budget that suited the last program says nothing about this one.
                if old.is_some_and(|old| old.budget.is_decided()) {
                    self.watcher
                        .tell(move |watcher| watcher.set_copy_plan(pid, CopyPlan::UNDECIDED));
                }
                let cgroup = cgroup.or_else(|| match old {
                    Some(old) => old.cgroup.clone(),
                    None => Cgroup::of(self.host, pid),
                });
                self.start(pid, Process::new(time, Snapshot { cgroup, ..Snapshot::default() }));
            }
            Change::Adopt { pid, snapshot } => self.start(pid, Process::new(time, snapshot)),
            Change::Launch { pid } => {
                let cgroup = Cgroup::of(self.host, pid);
                let mut process = Process::new(time, Snapshot { cgroup, ..Snapshot::default() });
                process.is_launching = true;
                self.start(pid, process);
            }
            Change::Map { pid, mapping } => {
                if matches!(mapping.backing, Backing::Generated) {
                    self.generated_at = time;
                }
                let process = self.get(pid, time);
                // Code is moved onto huge pages by mapping anonymous memory over it. A program is
                // never unloaded; whether a library was, only `/proc` tells.
                let replaced = process.mappings.find(mapping.addresses.start).map(|it| &it.backing);
                if let (Backing::Generated, Some(Backing::Binary(old))) =
                    (&mapping.backing, replaced)
                {
                    if old.elf.as_ref().is_ok_and(|elf| elf.is_program) {
                        return;
                    }
                    process.stale_from = Some(time);
                }
                Arc::make_mut(&mut process.mappings).insert(mapping);
                if process.mappings.is_overgrown() {
                    process.stale_from = Some(time);
                }
            }
            Change::Move { pid, cgroup } => {
                let process = self.get(pid, time);
                if process.cgroup.as_ref().is_none_or(|earlier| cgroup.supersedes(earlier)) {
                    process.cgroup = Some(cgroup);
                }
            }
            Change::CommandLine { pid, line } => self.get(pid, time).command_line = Some(line),
            Change::Exit { pid } => drop(self.ending.insert(pid)),
            Change::KernelSymbol(symbol) => self.kernel_symbols.push(symbol),
            Change::Lost(count) => {
                self.lost_records += count;
                self.has_missed_exits = true;
                self.by_pid.values_mut().for_each(|process| process.stale_from = Some(0));
            }
        }
    }

    /// A process begins, or begins anew with another program.
    fn start(&mut self, pid: u32, process: Process) {
        if let Some(covered) = &mut self.coverage.pids {
            covered.insert(pid);
        }
        self.ended.remove(&pid);
        self.by_pid.insert(pid, process);
    }

    /// Starts the coverage of a recording or a run, which has none of the last run's targets.
    pub(super) fn reset_coverage(&mut self) {
        let horizon = self.catch_up();
        self.advance_to(horizon);
        self.coverage.pids = self.watcher.ask(|watcher| watcher.target_pids());
    }

    /// The targets since the window opened; none for all processes.
    pub(super) fn targets(&self) -> Option<&BTreeSet<u32>> {
        self.coverage.pids.as_ref()
    }

    /// The coverage of a window that closes. The targets that live on start the next one's.
    pub(super) fn take_coverage(&mut self) -> Coverage {
        let coverage = self.coverage.clone();
        if let Some(covered) = &mut self.coverage.pids {
            covered.retain(|pid| self.by_pid.contains_key(pid) && !self.ended.contains(pid));
        }
        coverage
    }

    /// Forgets the processes that have ended. Call it when the samples have been drained.
    pub(super) fn sweep(&mut self) {
        if !self.next_sweep.is_due(self.horizon) {
            return;
        }
        if std::mem::take(&mut self.has_missed_exits) {
            self.ending.extend(self.by_pid.keys());
            self.watcher.tell(Watcher::review_targets);
        }
        for pid in self.ended.drain().filter(|&pid| !self.host.exists(pid)) {
            self.by_pid.remove(&pid);
            self.swept.push(pid);
        }
        self.ending.retain(|&pid| {
            if !self.host.exists(pid) {
                self.ended.insert(pid);
                return false;
            }
            // One whose memory is gone is on its way out, or waits for its parent.
            self.host.stat(pid).is_none_or(|stat| stat.vsize == 0)
        });
    }
}
