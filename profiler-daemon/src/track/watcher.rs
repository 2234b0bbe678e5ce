//! Turns side-band records into changes of the targets, while their processes still exist.
//!
//! A thread of its own keeps up with the records, since a binary can be opened and a cgroup read
//! only for as long as the process lives. The recorder comes by later and takes the changes.

use std::collections::{BTreeSet, VecDeque};
use std::io;
use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;
use rustix::event::epoll;

use super::binaries::Binaries;
use super::change::Change;
use super::mappings::{Backing, Mapping, Mappings};
use super::records::{self, Record};
use super::targets::{self, Targets};
use super::vigil::{self, News};
use super::{Binary, Cgroup, CgroupNamespace, procfs};
use crate::alarm::Alarm;
use crate::clock::{self, Every, SECOND};
use crate::perf::{EventSet, Scope};
use crate::sampler::TargetFilter;
use crate::settings::Settings;

/// Some 8 MB. Past it, changes count as lost, and processes are read from `/proc` again.
const MOST_CHANGES: usize = 100_000;

pub(crate) struct Watcher {
    events: EventSet,
    /// Records from after the last horizon: an earlier one may yet turn up on another CPU.
    /// They came after the last wake-up too, so another is on its way.
    early: Vec<(u64, Record)>,
    targets: Targets,
    binaries: Binaries,
    changes: VecDeque<(u64, Change)>,
    next_chores: Every,
    news: News,
    recorder: Alarm,
    last_alarm: u64,
    reads_command_lines: bool,
    /// Whether no record tells of a move to another cgroup, which mostly comes just before an `exec`.
    reads_cgroup_at_exec: bool,
    /// The time of each one's `exec`, of which the kernel tells before the arguments are in place.
    awaited_command_lines: HashMap<u32, u64>,
}

impl Watcher {
    /// The thread ends when the watcher is dropped.
    pub(crate) fn start(
        filter: Box<dyn TargetFilter>,
        settings: &Settings,
        recorder: Alarm,
    ) -> io::Result<Arc<Mutex<Self>>> {
        let events = records::subscribe(filter.scope())?;
        if events.scope() == Scope::Tasks && !settings.selectors.is_empty() {
            tracing::warn!(
                "without root, new processes that match are found only every few seconds, and shorter ones are missed"
            );
        }
        let readable = events.readable().try_clone_to_owned()?;
        if let Some(selections) = filter.selections() {
            let flags = epoll::EventFlags::IN | epoll::EventFlags::ET;
            epoll::add(&readable, selections, epoll::EventData::new_u64(0), flags)?;
        }
        let reads_cgroup_at_exec =
            filter.selections().is_none() || CgroupNamespace::own().top.is_some();
        let mut watcher = Self {
            events,
            early: Vec::new(),
            targets: Targets::new(filter, settings.selectors.clone(), settings.sampler.sample_all),
            binaries: Binaries::new(),
            changes: VecDeque::new(),
            next_chores: Every::new(2 * SECOND),
            news: News::default(),
            recorder,
            last_alarm: 0,
            reads_command_lines: settings.sampler.copy_command_lines,
            reads_cgroup_at_exec,
            awaited_command_lines: HashMap::default(),
        };
        watcher.adopt(&watcher.targets.newly_selected());
        let shared = Arc::new(Mutex::new(watcher));
        let (weak, period) = (Arc::downgrade(&shared), settings.sampler.period());
        crate::threads::spawn_urgent("watcher", move || vigil::keep(&weak, &readable, period))?;
        Ok(shared)
    }

    /// Makes targets of running processes, and of their descendants.
    pub(crate) fn adopt(&mut self, pids: &[u32]) {
        if !pids.is_empty() {
            // Parents first, so that the kernel follows the children that the search misses.
            pids.iter().for_each(|&pid| self.adopt_one(pid));
            targets::descendants(pids).into_iter().for_each(|pid| self.adopt_one(pid));
        }
    }

    /// Makes a target of a process that is about to run a program, and has no children.
    pub(crate) fn adopt_before_exec(&mut self, pid: u32) {
        self.catch_up();
        let now = clock::now();
        self.push(now, Change::Launch { pid });
        self.add_target(pid, now);
    }

    fn adopt_one(&mut self, pid: u32) {
        // Its own fork, seen later, would strike it off again.
        self.catch_up();
        if !self.targets.contains(pid) {
            let since = clock::now();
            self.add_target(pid, since);
            self.note_state(since, pid);
        }
    }

    fn add_target(&mut self, pid: u32, since: u64) {
        if !(self.events.follow(pid) && self.targets.add(pid, since)) {
            self.push(clock::now(), Change::Lost(1));
        }
    }

    fn note_state(&mut self, time: u64, pid: u32) {
        let mappings = self.read_mappings(pid);
        self.push(time, Change::Adopt { pid, cgroup: self.cgroup_of(pid), mappings });
        if let Some(line) = self.command_line(pid) {
            self.push(time, Change::CommandLine { pid, line });
        }
    }

    /// A process that has ended already most likely shared the cgroup of its nearest living ancestor.
    fn cgroup_of(&self, pid: u32) -> Option<Cgroup> {
        self.binaries.lineage(pid).find_map(Cgroup::of)
    }

    pub(crate) fn has_targets(&self) -> bool {
        self.targets.pids.as_ref().is_none_or(|pids| !pids.is_empty())
    }

    /// None when every process is a target.
    pub(super) fn target_pids(&self) -> Option<BTreeSet<u32>> {
        self.targets.pids.as_ref().map(|pids| pids.iter().copied().collect())
    }

    pub(crate) fn drop_targets(&mut self) {
        self.catch_up();
        self.targets.clear();
    }

    pub(super) fn read_mappings(&mut self, pid: u32) -> Mappings {
        let mut mappings = Mappings::default();
        procfs::executable_mappings(pid)
            .into_iter()
            .for_each(|file| mappings.insert(self.binaries.mapping(file)));
        mappings
    }

    pub(super) fn command_line(&self, pid: u32) -> Option<Arc<str>> {
        self.reads_command_lines.then(|| procfs::command_line(pid))?.map(Arc::from)
    }

    pub(crate) fn reopen(&mut self, tid: u32, mapping: &Mapping, binary: &Arc<Binary>) {
        self.binaries.reopen(tid, mapping, binary);
    }

    pub(crate) fn set_budget(&mut self, pid: u32, bytes: u32) {
        self.targets.filter.set_budget(pid, bytes);
    }

    pub(super) fn forget(&mut self, pid: u32) {
        self.targets.remove(pid);
    }

    /// For when forks and exits may be among the records that were lost.
    pub(super) fn review_targets(&mut self) {
        let ended = self.targets.filter.pids().into_iter().filter(|&pid| !procfs::exists(pid));
        ended.for_each(|pid| self.targets.remove(pid));
        // The ended ones may have filled the kernel's filter, and kept new children out.
        // Events that follow tasks are inherited without fail, and a second one would count twice.
        if self.targets.pids.is_some() && self.events.scope() == Scope::Host {
            self.targets.copy_from_kernel();
            let living = self.targets.filter.pids();
            targets::descendants(&living).into_iter().for_each(|pid| self.adopt_one(pid));
        }
    }

    /// Moves the changes to `queue`, and returns the time up to which they are complete.
    pub(super) fn take_changes(&mut self, queue: &mut VecDeque<(u64, Change)>) -> u64 {
        if self.next_chores.is_due() {
            self.binaries.let_go_of_idle();
            if self.events.reopen_dead() {
                self.push(clock::now(), Change::Lost(0));
            }
            // Records can be lost, and the perf sampler has none of a move to another cgroup.
            self.adopt(&self.targets.newly_selected());
        }
        let horizon = self.catch_up();
        queue.append(&mut self.changes);
        horizon
    }

    pub(super) fn take_news(&mut self) -> News {
        self.catch_up();
        std::mem::take(&mut self.news)
    }

    fn catch_up(&mut self) -> u64 {
        let horizon = clock::now();
        let mut records = std::mem::take(&mut self.early);
        self.events.drain(|_, kind, misc, body| records.extend(records::parse(kind, misc, body)));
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
            } else if now < time + SECOND && procfs::exists(pid) {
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
            let (cgroup, mappings) = (self.cgroup_of(pid), Mappings::default());
            self.push(time, Change::Adopt { pid, cgroup, mappings });
        } else {
            self.note_state(time, pid);
        }
    }

    fn handle_name(&mut self, time: u64, pid: u32, name: &str, is_exec: bool) {
        let selectors = &self.targets.selectors;
        if !self.targets.contains(pid)
            && (selectors.matches_name(pid, name)
                || self.reads_cgroup_at_exec && selectors.matches_cgroup(pid))
        {
            self.select(time, pid, is_exec);
        }
        if is_exec && self.targets.contains(pid) {
            if self.reads_command_lines {
                self.awaited_command_lines.insert(pid, time);
            }
            let cgroup = self.reads_cgroup_at_exec.then(|| Cgroup::of(pid)).flatten();
            self.push(time, Change::Exec { pid, cgroup });
        }
    }

    fn handle(&mut self, time: u64, record: Record) {
        self.news.has_start |= matches!(
            record,
            Record::Fork { parent: pid, .. } | Record::Name { pid, .. } | Record::Map { pid, .. }
                if self.targets.may_concern(pid)
        );
        self.news.expects_more =
            !matches!(record, Record::Exit { pid } if self.targets.may_concern(pid));
        let change = match record {
            // Outside our PID namespace.
            Record::Fork { pid: 0, .. }
            | Record::Name { pid: 0, .. }
            | Record::Map { pid: 0, .. }
            | Record::Exit { pid: 0 } => return,
            Record::Fork { pid, parent } => {
                if self.targets.may_concern(parent) {
                    self.binaries.note_fork(pid, parent);
                }
                if !self.targets.note_fork(pid, parent, time) {
                    return;
                }
                Change::Fork { pid, parent }
            }
            Record::Name { pid, name, is_exec } => {
                return self.handle_name(time, pid, &name, is_exec);
            }
            Record::Selected { pid, is_in_execve } if !self.targets.contains(pid) => {
                return self.select(time, pid, is_in_execve);
            }
            Record::Cgroup { pid, hierarchy, path } if self.targets.contains(pid) => {
                Change::Move { pid, cgroup: Cgroup::in_hierarchy(hierarchy, &path) }
            }
            Record::CommandLine { pid, bytes } if self.targets.contains(pid) => {
                let Some(line) = procfs::command_line_label(&bytes) else { return };
                let since = self.awaited_command_lines.remove(&pid).unwrap_or(time);
                return self.insert_command_line(since, pid, line.into());
            }
            Record::Map { pid, file } if self.targets.contains(pid) => {
                let mapping = self.binaries.mapping(file);
                // A runtime's perf map can be found only while it lives.
                if matches!(mapping.backing, Backing::Generated) && time > self.last_alarm + SECOND
                {
                    self.last_alarm = time;
                    self.recorder.ring();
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
            Some((last, Change::Lost(count))) if is_full => (*last, *count) = (time, *count + 1),
            _ => self.changes.push_back((time, if is_full { Change::Lost(1) } else { change })),
        }
    }
}
