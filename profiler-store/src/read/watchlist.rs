//! Which processes a window holds, and whether its recorder was watching those of another window.

use std::collections::hash_map::Entry;
use std::rc::Rc;

use foldhash::{HashMap, HashSet};
use profiler_model::{Cost, Table, label};

use super::Databases;
use crate::Labels;
use crate::dictionary::LabelSets;
use crate::error::Result;
use crate::watched::{Pids, Watched};
use crate::window::{HOUR_TIER, Key, Window};

/// The inode of the first PID namespace, in which all others are nested: `PROC_PID_INIT_INO`.
const FIRST_PID_NAMESPACE: u64 = 0xefff_fffc;
const MAX_CACHED_WATCHLISTS: usize = 64;

/// Costs of different measures cannot be added or compared.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Measure {
    Cpu,
    Wait,
    SchedulerTotal,
}

/// What a label set says about its process. Text is known by its number in `Watchlists::texts`.
#[derive(Clone, Copy)]
pub(super) struct Process {
    pid: Option<u32>,
    comm: u32,
    cgroup: u32,
    /// Its name, user and cgroup: all that tells processes apart without their IDs.
    pub(super) program: u32,
    pub(super) measure: Measure,
}

pub(super) struct Total {
    pub(super) labels: u64,
    pub(super) process: Process,
    pub(super) cost: Cost,
}

pub(super) struct Watchlist {
    pub(super) window: Window,
    pub(super) totals: Vec<Total>,
    pub(super) has_waits: bool,
    /// None in windows of the first release.
    watched: Option<Watched>,
    sampled_pids: HashMap<u32, Vec<Process>>,
    sampled_programs: HashSet<u32>,
}

/// How the processes of one window are recognized in another.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Match {
    All,
    ByPid,
    ByProgram,
    Nothing,
    /// Two PID namespaces, of which neither is known to hold the other.
    Unrelated,
}

/// Reads watchlists, and keeps the last few.
pub(super) struct Watchlists<'a> {
    databases: &'a Databases<'a>,
    processes: HashMap<(usize, u64), Process>,
    texts: Table<String>,
    recent: HashMap<Key, Rc<Watchlist>>,
}

/// Higher for a recorder that can have watched more.
pub(super) fn breadth(watched: Option<Watched>) -> u8 {
    match watched {
        Some(Watched { pid_namespace: FIRST_PID_NAMESPACE, pids: Pids::All }) => 2,
        Some(Watched { pids: Pids::All, .. }) => 1,
        _ => 0,
    }
}

impl Watchlist {
    /// How to tell which processes of `other` this window's recorder was watching.
    pub(super) fn matching(&self, other: &Self) -> Match {
        let has_pids = self.window.tier.max(other.window.tier) < HOUR_TIER;
        let by_samples = if has_pids { Match::ByPid } else { Match::ByProgram };
        let Some(own) = &self.watched else { return by_samples };
        let theirs = other.watched.as_ref();
        let namespace = theirs.map_or(own.pid_namespace, |theirs| theirs.pid_namespace);
        let is_same_namespace = namespace == own.pid_namespace;
        let is_first = own.pid_namespace == FIRST_PID_NAMESPACE;
        match (&own.pids, theirs.map(|theirs| &theirs.pids)) {
            (Pids::All, _) if is_same_namespace || is_first => Match::All,
            (Pids::These(own), Some(Pids::These(theirs)))
                if is_same_namespace && own.is_disjoint(theirs) =>
            {
                Match::Nothing
            }
            _ if is_same_namespace => by_samples,
            _ if is_first || namespace == FIRST_PID_NAMESPACE => Match::ByProgram,
            _ => Match::Unrelated,
        }
    }

    pub(super) fn covers(&self, process: &Process, matching: Match) -> bool {
        match (matching, process.pid) {
            (Match::All, _) => true,
            (Match::Nothing | Match::Unrelated, _) => false,
            (Match::ByProgram, _) | (Match::ByPid, None) => {
                self.sampled_programs.contains(&process.program)
            }
            (Match::ByPid, Some(pid)) => match (self.sampled_pids.get(&pid), &self.watched) {
                // With another name and another cgroup, the ID was used again by another process.
                (Some(seen), Some(_)) => seen
                    .iter()
                    .any(|seen| seen.comm == process.comm || seen.cgroup == process.cgroup),
                (Some(_), None) => true,
                (None, Some(Watched { pids: Pids::These(pids), .. })) => pids.contains(&pid),
                (None, _) => false,
            },
        }
    }
}

impl<'a> Watchlists<'a> {
    pub(super) fn new(databases: &'a Databases<'a>) -> Self {
        let (processes, texts, recent) = Default::default();
        Self { databases, processes, texts, recent }
    }

    pub(super) fn of(&mut self, window: &Window) -> Result<Rc<Watchlist>> {
        if let Some(known) = self.recent.get(&window.key()) {
            return Ok(known.clone());
        }
        let db = self.databases.get(window.folder);
        let mut label_sets = LabelSets::new(db);
        let mut list = Watchlist {
            window: *window,
            totals: Vec::new(),
            has_waits: false,
            watched: window.watched(db)?,
            sampled_pids: HashMap::default(),
            sampled_programs: HashSet::default(),
        };
        for (labels, cost) in window.totals(db)? {
            let process = *match self.processes.entry((window.folder, labels)) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(slot) => {
                    slot.insert(Process::new(&label_sets.get(labels)?, &mut self.texts))
                }
            };
            if let Some(pid) = process.pid {
                list.sampled_pids.entry(pid).or_default().push(process);
            }
            list.sampled_programs.insert(process.program);
            list.has_waits |= process.measure != Measure::Cpu;
            list.totals.push(Total { labels, process, cost });
        }
        if self.recent.len() == MAX_CACHED_WATCHLISTS {
            self.recent.clear();
        }
        Ok(self.recent.entry(window.key()).or_insert(Rc::new(list)).clone())
    }
}

impl Process {
    fn new(labels: &Labels, texts: &mut Table<String>) -> Self {
        let value = |key| labels.get(key).map_or("", String::as_str);
        let mut number = |text: String| texts.intern(&text, Clone::clone);
        let measure = if labels.contains_key(label::ACCOUNT) {
            Measure::SchedulerTotal
        } else if labels.contains_key(label::WAIT) {
            Measure::Wait
        } else {
            Measure::Cpu
        };
        Self {
            pid: value(label::PID).parse().ok(),
            comm: number(value(label::COMM).to_owned()),
            cgroup: number(value(label::CGROUP).to_owned()),
            program: number([label::COMM, label::UID, label::CGROUP].map(value).join("\0")),
            measure,
        }
    }
}
