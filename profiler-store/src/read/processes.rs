//! Which processes a window holds, and whether its recorder was watching those of another window.

use std::collections::hash_map::Entry;
use std::num::NonZeroUsize;
use std::rc::Rc;

use foldhash::fast::RandomState;
use foldhash::{HashMap, HashSet};
use lru::LruCache;
use profiler_model::cgroup::PodPath;
use profiler_model::{Cost, INITIAL_PID_NAMESPACE, Labels, Measure, SampleType, Table, label};

use super::Databases;
use crate::dictionary::LabelSets;
use crate::error::Result;
use crate::window::{HOUR_TIER, PartReader, Pids, RowKey, Watched, WindowRow};

/// IDs may wrap within a window. One in a list this short is another process's by chance less than
/// once in a hundred, even where the kernel has only 32,768.
const FEW_PIDS: usize = 300;
const MAX_CACHED_WINDOWS: NonZeroUsize = NonZeroUsize::new(64).unwrap();

/// What a label set says about its process. Text is known by its number in `ProcessReader::texts`.
#[derive(Clone, Copy)]
pub(super) struct Process {
    pid: Option<u32>,
    comm: u32,
    cgroup: u32,
    /// Stands for its name, user and cgroup: all that tells processes apart without their IDs.
    pub(super) program: u32,
}

pub(super) struct Total {
    pub(super) labels: u64,
    pub(super) process: Process,
    pub(super) cost: Cost,
}

pub(super) struct SeriesTotals {
    pub(super) measure: Measure,
    pub(super) totals: Vec<Total>,
}

pub(super) struct WindowProcesses {
    pub(super) window: WindowRow,
    pub(super) series: Vec<SeriesTotals>,
    /// None in windows of the first release.
    watched: Option<Watched>,
    sampled_pids: HashMap<u32, Vec<Process>>,
    sampled_programs: HashSet<u32>,
    sampled_cgroups: HashSet<u32>,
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

/// Reads the processes of windows, and keeps those of the last few.
pub(super) struct ProcessReader<'a> {
    databases: &'a Databases<'a>,
    processes: HashMap<(usize, u64), Process>,
    texts: Table<String>,
    recent: LruCache<RowKey, Rc<WindowProcesses>, RandomState>,
    /// For each folder, the readers of its parts and its label sets.
    readers: Vec<(PartReader<'a>, LabelSets<'a>)>,
}

/// Higher for a recorder that can have watched more.
pub(super) fn breadth(window: &WindowProcesses) -> u8 {
    match window.watched {
        Some(Watched { pid_namespace: INITIAL_PID_NAMESPACE, pids: Pids::All, .. }) => 2,
        Some(Watched { pids: Pids::All, .. }) => 1,
        _ => 0,
    }
}

impl WindowProcesses {
    pub(super) fn series_of(&self, sample_type: &SampleType) -> Option<&SeriesTotals> {
        self.series.iter().find(|series| series.measure.sample_type == *sample_type)
    }

    /// How to tell which processes of `other` this window's recorder was watching.
    pub(super) fn matching(&self, other: &Self) -> Match {
        let has_pids = self.window.tier.max(other.window.tier) < HOUR_TIER;
        let by_samples = if has_pids { Match::ByPid } else { Match::ByProgram };
        let Some(own) = &self.watched else { return by_samples };
        let theirs = other.watched.as_ref();
        let namespace = theirs.map_or(own.pid_namespace, |theirs| theirs.pid_namespace);
        let is_same_namespace = namespace == own.pid_namespace;
        let is_first = own.pid_namespace == INITIAL_PID_NAMESPACE;
        match (&own.pids, theirs.map(|theirs| &theirs.pids)) {
            _ if theirs.is_some_and(|theirs| own.is_of_another_boot(theirs)) => Match::Nothing,
            _ if own.includes_all_of(theirs) => Match::All,
            (Pids::These(own), Some(Pids::These(theirs)))
                if is_same_namespace && own.is_disjoint(theirs) =>
            {
                Match::Nothing
            }
            _ if is_same_namespace => by_samples,
            _ if is_first || namespace == INITIAL_PID_NAMESPACE => Match::ByProgram,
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
            (Match::ByPid, Some(pid)) => self.covers_pid(pid, process),
        }
    }

    /// An ID may have been used again, so the name or the cgroup must agree too. Among many IDs,
    /// only the cgroup is evidence: unrelated services run the same short programs.
    fn covers_pid(&self, pid: u32, process: &Process) -> bool {
        let Some(watched) = &self.watched else { return self.sampled_pids.contains_key(&pid) };
        let (is_listed, has_few) = match &watched.pids {
            Pids::These(pids) => (pids.contains(&pid), pids.len() <= FEW_PIDS),
            Pids::All | Pids::Unlisted => (false, false),
        };
        match self.sampled_pids.get(&pid) {
            Some(seen) => seen
                .iter()
                .any(|seen| seen.cgroup == process.cgroup || has_few && seen.comm == process.comm),
            None => is_listed && (has_few || self.sampled_cgroups.contains(&process.cgroup)),
        }
    }
}

impl<'a> ProcessReader<'a> {
    pub(super) fn new(databases: &'a Databases<'a>) -> Self {
        let readers = |folder| {
            let db = databases.get(folder);
            (PartReader::new(db), LabelSets::new(db))
        };
        Self {
            databases,
            processes: HashMap::default(),
            texts: Table::default(),
            recent: LruCache::with_hasher(MAX_CACHED_WINDOWS, RandomState::default()),
            readers: databases.folders().map(readers).collect(),
        }
    }

    pub(super) fn of(&mut self, window: &WindowRow) -> Result<Rc<WindowProcesses>> {
        if let Some(known) = self.recent.get(&window.key()) {
            return Ok(known.clone());
        }
        self.databases.note_use(window.folder);
        let (parts, label_sets) = &mut self.readers[window.folder];
        let header = parts.header(window)?;
        let mut found = WindowProcesses {
            window: *window,
            series: Vec::new(),
            watched: header.watched.clone(),
            sampled_pids: HashMap::default(),
            sampled_programs: HashSet::default(),
            sampled_cgroups: HashSet::default(),
        };
        for (series, measure) in header.series.iter().enumerate() {
            let mut totals = Vec::new();
            for (labels, cost) in parts.totals(window, &header, series)? {
                let process = *match self.processes.entry((window.folder, labels)) {
                    Entry::Occupied(known) => known.into_mut(),
                    Entry::Vacant(slot) => {
                        slot.insert(Process::new(&label_sets.get(labels)?, &mut self.texts))
                    }
                };
                if let Some(pid) = process.pid {
                    found.sampled_pids.entry(pid).or_default().push(process);
                }
                found.sampled_programs.insert(process.program);
                found.sampled_cgroups.insert(process.cgroup);
                totals.push(Total { labels, process, cost });
            }
            found.series.push(SeriesTotals { measure: measure.clone(), totals });
        }
        Ok(self.recent.get_or_insert(window.key(), || Rc::new(found)).clone())
    }
}

impl Process {
    fn new(labels: &Labels, texts: &mut Table<String>) -> Self {
        let value = |key| labels.get(key).map_or("", String::as_str);
        // Coarse tiers keep only the parent of a pod's cgroup.
        let cgroup = PodPath::of(value(label::CGROUP)).map_or(value(label::CGROUP), |it| it.parent);
        let mut number = |text: String| texts.intern(&text, Clone::clone);
        Self {
            pid: value(label::PID).parse().ok(),
            comm: number(value(label::COMM).to_owned()),
            cgroup: number(value(label::CGROUP).to_owned()),
            program: number([value(label::COMM), value(label::UID), cgroup].join("\0")),
        }
    }
}
