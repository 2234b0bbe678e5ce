//! Turns side-band records into changes of the targets, while their processes still exist.
//!
//! A thread of its own keeps up with the records, since a binary can be opened and a cgroup read
//! only for as long as the process lives. The collector asks for the changes later.

use std::collections::{BTreeSet, VecDeque};
use std::os::fd::BorrowedFd;
use std::sync::Arc;

use crossbeam_channel::Sender;
use foldhash::HashMap;
use profiler_common::CopyPlan;
use profiler_model::reasons::Unnamed;

use super::binaries::Binaries;
use super::binary::OpenBinary;
use super::change::{Change, Changes, Snapshot};
use super::lineage::Lineage;
use super::mappings::{Backing, Mapping, Mappings};
use super::notices::Notice;
use super::plans::Plans;
use super::targets::{self, Targets};
use crate::capture::{Record, RecordSource, Selectors, TargetFilter};
use crate::system::cgroup::Cgroup;
use crate::system::cgroup_namespace::CgroupNamespace;
use crate::system::clock::{Interval, SECOND};
use crate::system::command_lines::CommandLines;
use crate::system::files::MappedFile;
use crate::system::host::Host;
use crate::system::perf::Scope;
use crate::system::procfs;
use crate::system::waker::Waker;

/// Some 8 MB. Past it, changes count as lost, and processes are read from `/proc` again.
const MOST_CHANGES: usize = 100_000;

pub(crate) struct WatcherOptions {
    pub(crate) selectors: Selectors,
    /// Whether every process is a target.
    pub(crate) watches_all: bool,
    pub(crate) reads_command_lines: bool,
    /// Whether the user has named keys of requests.
    pub(crate) reads_labels: bool,
    pub(crate) heap_watcher: Option<(Sender<Notice>, Waker)>,
}

pub(crate) struct Watcher {
    host: &'static dyn Host,
    side_band: Box<dyn RecordSource>,
    /// Records from after the last horizon: an earlier one may yet turn up on another CPU.
    /// They came after the last wake-up too, so another is on its way.
    early: Vec<(u64, Record)>,
    targets: Targets,
    plans: Plans,
    binaries: Binaries,
    lineage: Lineage,
    changes: VecDeque<(u64, Change)>,
    next_maintenance: Interval,
    activity: Activity,
    collector: Waker,
    woke_collector_at: u64,
    /// With `--cmdline`.
    command_lines: Option<CommandLines>,
    /// Whether no record tells of a move to another cgroup, which mostly comes just before an `exec`.
    reads_cgroup_at_exec: bool,
    /// By process, the time of an `exec`. The kernel tells of that before the arguments are in place.
    awaited_command_lines: HashMap<u32, u64>,
}

/// What the last records were about.
#[derive(Default)]
pub(crate) struct Activity {
    /// Whether a target was starting, or a process that may become one.
    pub(super) has_start: bool,
    /// False after such a process's exit, which ends its burst of records.
    pub(super) expects_more: bool,
}

impl Watcher {
    pub(crate) fn new(
        host: &'static dyn Host,
        filter: Box<dyn TargetFilter>,
        side_band: Box<dyn RecordSource>,
        options: WatcherOptions,
        collector: Waker,
    ) -> Self {
        let reads_cgroup_at_exec =
            filter.selections().is_none() || CgroupNamespace::own().top.is_some();
        let mut watcher = Self {
            host,
            side_band,
            early: Vec::new(),
            targets: Targets::new(filter, options.selectors, options.watches_all),
            plans: Plans::new(options.reads_labels, options.heap_watcher),
            binaries: Binaries::new(host),
            lineage: Lineage::default(),
            changes: VecDeque::new(),
            next_maintenance: Interval::starting(2 * SECOND, host.now()),
            activity: Activity::default(),
            collector,
            woke_collector_at: 0,
            command_lines: options.reads_command_lines.then(|| CommandLines::new(host)),
            reads_cgroup_at_exec,
            awaited_command_lines: HashMap::default(),
        };
        watcher.adopt(&watcher.targets.newly_selected(host));
        watcher
    }

    /// The descriptors that are readable when there are records.
    pub(super) fn sources(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        self.side_band.readable().into_iter().chain(self.targets.filter.selections())
    }

    /// Makes targets of running processes, and of their descendants.
    pub(crate) fn adopt(&mut self, pids: &[u32]) {
        if !pids.is_empty() {
            // Parents first, so that the kernel follows the children that the search misses.
            pids.iter().for_each(|&pid| self.adopt_one(pid));
            targets::descendants(self.host, pids).into_iter().for_each(|pid| self.adopt_one(pid));
        }
    }

    /// Makes a target of a process that is about to run a program, and has no children.
    pub(crate) fn adopt_before_exec(&mut self, pid: u32) {
        self.catch_up();
        let now = self.host.now();
        self.push(now, Change::Launch { pid });
        self.add_target(pid, now);
    }

    fn adopt_one(&mut self, pid: u32) {
        // Its own fork, seen later, would strike it off again.
        self.catch_up();
        if !self.targets.contains(pid) {
            let since = self.host.now();
            self.add_target(pid, since);
            self.note_state(since, pid);
        }
    }

    fn add_target(&mut self, pid: u32, since: u64) {
        if !(self.side_band.follow(pid) && self.targets.add(pid, since)) {
            self.push(self.host.now(), Change::Lost(1));
        }
    }

    fn note_state(&mut self, time: u64, pid: u32) {
        let snapshot = self.snapshot(pid);
        self.push(time, Change::Adopt { pid, snapshot });
    }

    /// For a process that no record has described, or whose records may have been lost.
    pub(crate) fn snapshot(&mut self, pid: u32) -> Snapshot {
        // Its `exec` may be among the records that were lost.
        self.plans.forget(pid);
        let listed = self.host.executable_mappings(pid).into_iter();
        let mappings = Mappings::listed(listed.map(|mapped| self.mapping(pid, mapped)));
        Snapshot { cgroup: self.cgroup_of(pid), mappings, command_line: self.command_line(pid) }
    }

    fn mapping(&mut self, pid: u32, mapped: MappedFile) -> Mapping {
        let mapping = self.binaries.mapping(mapped, &self.lineage);
        self.plans.note_mapping(&mut *self.targets.filter, pid, &mapping, self.host.now());
        mapping
    }

    fn cgroup_of(&self, pid: u32) -> Option<Cgroup> {
        self.lineage.of(pid).find_map(|pid| Cgroup::of(self.host, pid))
    }

    pub(crate) fn has_targets(&self) -> bool {
        self.targets.pids.as_ref().is_none_or(|pids| !pids.is_empty())
    }

    /// None when every process is a target.
    pub(crate) fn target_pids(&self) -> Option<BTreeSet<u32>> {
        self.targets.pids.as_ref().map(|pids| pids.iter().copied().collect())
    }

    pub(crate) fn drop_targets(&mut self) {
        self.catch_up();
        self.targets.clear();
        self.plans.clear();
    }

    fn command_line(&mut self, pid: u32) -> Option<Arc<str>> {
        self.command_lines.as_mut()?.read(pid)
    }

    /// Opens the binary of a mapping again, after it was closed for being idle.
    pub(crate) fn reopen(
        &mut self,
        tid: u32,
        mapping: &Mapping,
    ) -> Result<Arc<OpenBinary>, Unnamed> {
        self.binaries.reopen(tid, mapping, &self.lineage)
    }

    pub(crate) fn set_copy_plan(&mut self, pid: u32, plan: CopyPlan) {
        self.targets.filter.update(pid, &|target| target.copy = plan);
    }

    /// Until that time, each sample of the process wakes the collector.
    pub(crate) fn set_urgent(&mut self, pid: u32, until: u64) {
        self.targets.filter.update(pid, &|target| target.urgent_until = until);
    }

    pub(crate) fn watch_faults(&mut self, pid: u32, are_watched: bool) {
        self.targets.filter.update(pid, &|target| target.has_watched_heap = are_watched.into());
    }

    pub(crate) fn set_root(&mut self, pid: u32, root: u64) {
        self.plans.recipes.set_root(&mut *self.targets.filter, pid, root);
    }

    /// For when forks and exits may be among the records that were lost.
    pub(crate) fn review_targets(&mut self) {
        self.forget(self.targets.filter.pids());
        // The ended ones may have filled the kernel's filter, and kept new children out.
        // Events that follow tasks are inherited without fail, and a second one would count twice.
        if self.targets.pids.is_some() && self.targets.filter.scope() == Scope::Host {
            self.targets.copy_from_kernel();
            let living = self.targets.filter.pids();
            targets::descendants(self.host, &living)
                .into_iter()
                .for_each(|pid| self.adopt_one(pid));
        }
    }

    /// Strikes off those of the processes that no longer exist.
    pub(crate) fn forget(&mut self, pids: Vec<u32>) {
        for pid in pids.into_iter().filter(|&pid| !self.host.exists(pid)) {
            self.targets.remove(pid);
            self.plans.forget(pid);
        }
    }

    pub(crate) fn take_changes(&mut self) -> Changes {
        if self.next_maintenance.is_due(self.host.now()) {
            self.binaries.release_idle();
            if self.side_band.reopen_dead() {
                self.push(self.host.now(), Change::Lost(0));
            }
            // Records can be lost, and the perf sampler has none of a move to another cgroup.
            self.adopt(&self.targets.newly_selected(self.host));
        }
        let horizon = self.catch_up();
        Changes {
            list: std::mem::take(&mut self.changes),
            horizon,
            unprobed: self.plans.take_unprobed(),
        }
    }

    pub(crate) fn take_activity(&mut self) -> Activity {
        self.catch_up();
        std::mem::take(&mut self.activity)
    }

    /// Handles the records so far, and returns the time up to which they are complete.
    fn catch_up(&mut self) -> u64 {
        let horizon = self.host.now();
        let mut records = std::mem::take(&mut self.early);
        self.side_band.take_records(&mut records);
        // Second, since a selection comes before the records of what the process then maps.
        self.targets.filter.take_records(&mut records);
        records.sort_by_key(|&(time, _)| time);
        self.early = records.split_off(records.partition_point(|&(time, _)| time <= horizon));
        records.into_iter().for_each(|(time, record)| self.handle(time, record));
        self.read_awaited_command_lines(horizon);
        horizon
    }

    fn read_awaited_command_lines(&mut self, now: u64) {
        for (pid, time) in std::mem::take(&mut self.awaited_command_lines) {
            if let Some(line) = self.command_line(pid) {
                self.insert_command_line(time, pid, line);
            } else if now < time + SECOND && self.host.exists(pid) {
                self.awaited_command_lines.insert(pid, time);
            }
        }
    }

    /// Right after the `exec` at `time`, so that the samples inside that call have it too.
    fn insert_command_line(&mut self, time: u64, pid: u32, line: Arc<str>) {
        if self.changes.len() < MOST_CHANGES {
            let at = self.changes.partition_point(|&(earlier, _)| earlier <= time);
            self.changes.insert(at, (time, Change::CommandLine { pid, line }));
        }
    }

    /// Makes a target of a process that has met a selector at `time`.
    fn select(&mut self, time: u64, pid: u32, is_in_execve: bool) {
        self.add_target(pid, time);
        if is_in_execve {
            let snapshot = Snapshot { cgroup: self.cgroup_of(pid), ..Snapshot::default() };
            self.push(time, Change::Adopt { pid, snapshot });
        } else {
            self.note_state(time, pid);
        }
    }

    fn handle_name(&mut self, time: u64, pid: u32, name: &str, is_exec: bool) {
        let selectors = &self.targets.selectors;
        if !self.targets.contains(pid)
            && (selectors.matches_name(self.host, pid, name)
                || self.reads_cgroup_at_exec && selectors.matches_cgroup(self.host, pid))
        {
            self.select(time, pid, is_exec);
        }
        if is_exec && self.targets.contains(pid) {
            self.plans.note_exec(&mut *self.targets.filter, pid);
            if self.command_lines.is_some() {
                self.awaited_command_lines.insert(pid, time);
            }
            let cgroup = self.reads_cgroup_at_exec.then(|| Cgroup::of(self.host, pid)).flatten();
            self.push(time, Change::Exec { pid, cgroup });
        }
    }

    fn handle(&mut self, time: u64, record: Record) {
        self.activity.has_start |= matches!(
            record,
            Record::Fork { parent: pid, .. } | Record::Name { pid, .. } | Record::Map { pid, .. }
                if self.targets.may_concern(pid)
        );
        self.activity.expects_more =
            !matches!(record, Record::Exit { pid } if self.targets.may_concern(pid));
        let change = match record {
            // Outside our PID namespace.
            Record::Fork { pid: 0, .. }
            | Record::Name { pid: 0, .. }
            | Record::Map { pid: 0, .. }
            | Record::Exit { pid: 0 } => return,
            Record::Fork { pid, parent } => {
                if self.targets.may_concern(parent) {
                    self.lineage.note_fork(pid, parent);
                }
                if !self.targets.note_fork(pid, parent, time) {
                    return;
                }
                self.plans.note_fork(&mut *self.targets.filter, pid, parent);
                Change::Fork { pid, parent }
            }
            Record::Name { pid, name, is_exec } => {
                return self.handle_name(time, pid, &name, is_exec);
            }
            Record::Selected { pid, is_in_execve } if !self.targets.contains(pid) => {
                return self.select(time, pid, is_in_execve);
            }
            Record::Cgroup { pid, hierarchy, path } if self.targets.contains(pid) => {
                Change::Move { pid, cgroup: Cgroup::in_hierarchy(self.host, hierarchy, &path) }
            }
            // The kernel's automaton leaves some paths to the daemon.
            Record::Cgroup { pid, path, .. } if self.targets.selectors.holds(&path) => {
                return self.select(time, pid, false);
            }
            Record::CommandLine { pid, bytes } if self.targets.contains(pid) => {
                let Some(line) = procfs::command_line_label(&bytes) else { return };
                let since = self.awaited_command_lines.remove(&pid).unwrap_or(time);
                return self.insert_command_line(since, pid, line.into());
            }
            Record::Map { pid, file } if self.targets.contains(pid) => {
                let mapping = self.mapping(pid, file);
                // A runtime's perf map can be found only while it lives.
                if matches!(mapping.backing, Backing::Generated)
                    && time > self.woke_collector_at + SECOND
                {
                    self.woke_collector_at = time;
                    self.collector.wake();
                }
                Change::Map { pid, mapping }
            }
            Record::Exit { pid } if self.targets.contains(pid) => Change::Exit { pid },
            Record::KernelSymbol(symbol) => Change::KernelSymbol(symbol),
            Record::Lost(count) => {
                self.targets.copy_from_kernel();
                Change::Lost(count)
            }
            _ => return,
        };
        self.push(time, change);
    }

    fn push(&mut self, time: u64, change: Change) {
        let is_full = self.changes.len() >= MOST_CHANGES;
        match self.changes.back_mut() {
            Some((last, Change::Lost(count))) if is_full => {
                *last = time;
                *count += 1;
            }
            _ => self.changes.push_back((time, if is_full { Change::Lost(1) } else { change })),
        }
    }
}
