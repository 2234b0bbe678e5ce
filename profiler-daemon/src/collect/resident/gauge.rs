//! Decides whose memory is read, and when.
//!
//! A process that has not run has not grown. So a *round* reads only those that are busy or have
//! just changed, and a rarer *sweep* looks for new ones and asks the CPU clock of all the others.

use std::collections::BTreeSet;
use std::hash::BuildHasher;
use std::sync::Arc;
use std::time::Duration;

use foldhash::fast::FixedState;
use foldhash::{HashMap, HashSet};

use super::kills::{Circumstances, KillWatch};
use super::ledger::Ledger;
use super::readings::{Identity, Kill, Readings};
use crate::collect::stack_key::Owner;
use crate::collect::window::Window;
use crate::system::cgroup::Cgroup;
use crate::system::clock::SECOND;
use crate::system::command_lines::CommandLines;
use crate::system::host::Host;
use crate::system::procfs::padded_name;
use crate::system::resident::{
    KillCounter, MemoryStatus, cpu_time, is_fork, most_inherited, own_memory,
};

/// Rounds are a tenth of the recording's age apart, within these bounds.
const BETWEEN_ROUNDS: [u64; 2] = [SECOND / 20, SECOND];
/// Each process puts the next sweep off by this much, so that sweeps cost any host the same.
const DELAY_A_PROCESS: u64 = SECOND / 16;
const MOST_BETWEEN_SWEEPS: u64 = 60 * SECOND;
/// The kernel takes pages from a process that sleeps, too.
const OLDEST_READING: u64 = 600 * SECOND;
/// A process that changed by this much is read in the next round.
const RESTLESS: u64 = 1 << 20;
/// A process may move to another cgroup, or give itself a new title.
const OLDEST_LABELS: u64 = 60 * SECOND;
/// Samples wait meanwhile. The rest are left to the next sweep.
const MOST_READS: usize = 2000;

/// None stands for all processes.
type Targets<'a> = Option<&'a BTreeSet<u32>>;

pub(in crate::collect) struct Gauge {
    host: &'static dyn Host,
    /// With `--cmdline`.
    command_lines: Option<CommandLines>,
    /// Whether a command is being recorded.
    is_run: bool,
    /// The process that is to become the command.
    launcher: Option<u32>,
    processes: HashMap<u32, Watched>,
    /// Kernel threads and zombies.
    without_memory: HashSet<u32>,
    restless: Vec<u32>,
    ledger: Ledger,
    kill_watch: KillWatch,
    kills: Vec<Kill>,
    began_at: u64,
    last_round: u64,
    last_sweep: u64,
    /// How many of the window's samples the rounds have looked at.
    ticks_seen: usize,
}

struct Watched {
    who: Arc<Identity>,
    counter: Option<Arc<KillCounter>>,
    /// Of the file `cgroup` that `counter` was found by.
    cgroups_hash: u64,
    status: MemoryStatus,
    cpu_time: Option<Duration>,
    labelled_at: u64,
    read_at: u64,
    /// When it was last known not to have changed.
    checked_at: u64,
}

impl Gauge {
    pub(in crate::collect) fn new(host: &'static dyn Host, reads_command_lines: bool) -> Self {
        Self {
            host,
            command_lines: reads_command_lines.then(|| CommandLines::new(host)),
            is_run: false,
            launcher: None,
            processes: HashMap::default(),
            without_memory: HashSet::default(),
            restless: Vec::new(),
            ledger: Ledger::default(),
            kill_watch: KillWatch::default(),
            kills: Vec::new(),
            began_at: 0,
            last_round: 0,
            last_sweep: 0,
            ticks_seen: 0,
        }
    }

    /// Reads all targets, before the first window opens.
    pub(in crate::collect) fn begin(&mut self, targets: Targets, is_run: bool) {
        let (command_lines, kill_watch) = (self.command_lines.take(), KillWatch::new());
        *self = Self { command_lines, is_run, kill_watch, ..Self::new(self.host, false) };
        let (host, now, pids) = (self.host, self.host.now(), self.list(targets));
        let is_command = |&pid: &u32| is_run && host.parent(pid) == Some(std::process::id());
        self.launcher = pids.iter().copied().find(is_command);
        for pid in pids {
            self.read(pid, now, true);
        }
        self.restless.clear();
        self.ledger.settle();
        self.began_at = self.host.now();
        (self.last_round, self.last_sweep) = (self.began_at, self.began_at);
        self.ledger.open(self.began_at);
    }

    /// Makes a round, if one is due.
    pub(in crate::collect) fn work(&mut self, window: &Window, targets: Targets) {
        let pause = (window.end().saturating_sub(self.began_at) / 10)
            .clamp(BETWEEN_ROUNDS[0], BETWEEN_ROUNDS[1]);
        if window.end() >= self.last_round + pause {
            self.round(window, targets, Occasion::Due);
        }
    }

    /// None if no process could be read.
    pub(in crate::collect) fn close(
        &mut self,
        window: &Window,
        targets: Targets,
        is_last: bool,
    ) -> Option<Readings> {
        self.round(window, targets, if is_last { Occasion::End } else { Occasion::Close });
        self.ticks_seen = 0;
        let kills = std::mem::take(&mut self.kills);
        let readings = Readings { kills, ..self.ledger.close(window.end(), is_last) };
        (!readings.processes.is_empty() || !readings.kills.is_empty()).then_some(readings)
    }

    fn round(&mut self, window: &Window, targets: Targets, occasion: Occasion) {
        let now = window.end();
        let mut wanted = std::mem::take(&mut self.restless);
        wanted.extend(self.busy(window));
        wanted.sort_unstable();
        wanted.dedup();
        let mut newcomers = Vec::new();
        for pid in wanted.into_iter().take(MOST_READS) {
            let is_new = !self.processes.contains_key(&pid);
            if !self.without_memory.contains(&pid) && self.read(pid, now, false) && is_new {
                newcomers.push(pid);
            }
        }
        self.drop_predecessors(&newcomers, now);
        self.last_round = now;
        let age = now.saturating_sub(self.began_at);
        let delay = (DELAY_A_PROCESS * self.processes.len() as u64).min(MOST_BETWEEN_SWEEPS);
        // A list of all processes is worth its cost once a window.
        let is_worth_it = occasion == Occasion::Close || targets.is_some() || age < 10 * SECOND;
        let has_swept = occasion == Occasion::End || is_worth_it && now >= self.last_sweep + delay;
        if has_swept {
            self.sweep(targets, now, occasion);
        }
        let is_check_due = occasion != Occasion::Due || self.kill_watch.has_suspects();
        if let Some(count) = is_check_due.then(|| self.kill_watch.check()).flatten() {
            if !has_swept {
                self.sweep(targets, now, occasion);
            }
            let (is_last, watches_all) = (occasion == Occasion::End, targets.is_none());
            let member = |counter: &Arc<KillCounter>| {
                let members =
                    self.processes.values().filter(|it| it.counter.as_ref() == Some(counter));
                members.max_by_key(|it| it.status.parts[0]).map(|it| it.who.clone())
            };
            let circumstances = Circumstances { time: now, is_last, watches_all };
            self.kills.extend(self.kill_watch.explain(count, circumstances, member));
        }
        self.ledger.settle();
    }

    /// A quiet process that has ended would be counted beside its successor until the next sweep.
    fn drop_predecessors(&mut self, newcomers: &[u32], now: u64) {
        let program = |it: &Watched| (it.who.owner.process_name, it.who.owner.cgroup.clone());
        let programs: HashSet<_> =
            newcomers.iter().filter_map(|pid| self.processes.get(pid)).map(program).collect();
        if programs.is_empty() {
            return;
        }
        let others = self
            .processes
            .iter()
            .filter(|(_, it)| it.read_at != now && programs.contains(&program(it)));
        let ended = others.map(|(&pid, _)| pid).filter(|&pid| !self.host.exists(pid));
        ended.collect::<Vec<_>>().into_iter().for_each(|pid| _ = self.read(pid, now, false));
    }

    /// The processes that used a tenth of a CPU since the last round.
    fn busy(&mut self, window: &Window) -> impl Iterator<Item = u32> + use<> {
        let mut times = HashMap::<u32, u64>::default();
        for tick in
            window.ticks.iter().skip(std::mem::replace(&mut self.ticks_seen, window.ticks.len()))
        {
            let (key, _) = window.places.values()[tick.place as usize];
            *times.entry(window.owners.values()[key.owner as usize].pid).or_default() +=
                tick.weight;
        }
        let least = window.end().saturating_sub(self.last_round).min(2 * SECOND) / 10;
        times.into_iter().filter(move |&(_, time)| time >= least).map(|(pid, _)| pid)
    }

    fn list(&self, targets: Targets) -> Vec<u32> {
        targets.map_or_else(|| self.host.pids(), |pids| pids.iter().copied().collect())
    }

    fn sweep(&mut self, targets: Targets, now: u64, occasion: Occasion) {
        let listed = self.list(targets);
        let mut due = Vec::new();
        for (&pid, process) in self.processes.iter_mut().filter(|(_, it)| it.read_at != now) {
            let time = cpu_time(pid);
            // Those that were found together are not all due together.
            let oldest = OLDEST_READING - u64::from(pid) % 8 * (OLDEST_READING / 16);
            if time.is_none() || time != process.cpu_time || now > process.read_at + oldest {
                due.push((process.read_at, pid));
            } else {
                process.checked_at = now;
            }
        }
        // An ID may have been used again.
        let forgets = now / OLDEST_READING != self.last_sweep / OLDEST_READING;
        let known = std::mem::take(&mut self.without_memory);
        for pid in listed.into_iter().filter(|pid| !self.processes.contains_key(pid)) {
            if known.contains(&pid) && !forgets {
                self.without_memory.insert(pid);
            } else {
                due.push((self.last_sweep, pid));
            }
        }
        due.sort_unstable();
        due.truncate(if occasion == Occasion::End { usize::MAX } else { MOST_READS });
        for (_, pid) in due {
            if !self.read(pid, now, false) {
                self.without_memory.insert(pid);
            }
        }
        self.last_sweep = now;
    }

    /// Returns whether the process has memory. `is_old` says that it ran before the recording.
    fn read(&mut self, pid: u32, now: u64, is_old: bool) -> bool {
        // Until its `exec`, the command has its name already, but a copy of our own memory.
        if self.launcher == Some(pid) {
            if is_fork(self.host, pid) {
                return true;
            }
            self.launcher = None;
        }
        // First, so that it moves on if the process runs while it is read.
        let cpu_time = cpu_time(pid);
        let Some(status) = MemoryStatus::of(self.host, pid) else {
            if let Some(Watched { who, status, counter, .. }) = self.forget(pid, now) {
                self.kill_watch.note_end(who, status.parts.iter().sum(), counter);
            }
            return false;
        };
        let known = self.processes.get(&pid);
        let is_another =
            known.is_none_or(|it| it.status.name != status.name || cpu_time < it.cpu_time);
        let has_old_labels = |it: &Watched| {
            it.status.uid != status.uid
                || it.status.parts != status.parts && now > it.labelled_at + OLDEST_LABELS
        };
        // An `exec` of a program of the same name shows only in the pages that it gives up.
        let has_new_program =
            |it: &Watched| own_memory(status.parts) < it.who.inherited && !is_fork(self.host, pid);
        if is_another || known.is_some_and(|it| has_old_labels(it) || has_new_program(it)) {
            self.label(pid, &status, now, is_old, is_another);
        }
        let Some(process) = self.processes.get_mut(&pid) else { return false };
        let (before, [anonymous, file, shared, _]) = (&process.status, status.parts);
        // The kernel's mark shows a spike between two readings, if that was the highest so far.
        let has_new_mark = status.high_water > before.high_water;
        let excess =
            status.high_water.saturating_sub(anonymous + file + shared) * u64::from(has_new_mark);
        if status.parts != before.parts || excess > 0 {
            self.ledger.update(pid, [process.checked_at, now], status.parts, excess);
        }
        if status.parts[0].abs_diff(before.parts[0]) >= RESTLESS {
            self.restless.push(pid);
        }
        (process.status, process.cpu_time, process.read_at, process.checked_at) =
            (status, cpu_time, now, now);
        true
    }

    /// Under other labels it is another process, which starts with nothing.
    fn label(&mut self, pid: u32, status: &MemoryStatus, now: u64, is_old: bool, is_another: bool) {
        // Each file costs as much as the reading itself, and mostly nothing has changed.
        let known = self.processes.get(&pid).filter(|_| !is_another);
        let read_name = || {
            let name = self.host.read_proc(pid, "comm", 64)?;
            Some(padded_name(name.strip_suffix(b"\n").unwrap_or(&name)))
        };
        let Some(process_name) = known.map(|it| it.who.owner.process_name).or_else(read_name)
        else {
            return;
        };
        // One that is stuck now is still the same process.
        let command_line = (self.command_lines.as_mut().and_then(|lines| lines.read(pid)))
            .or_else(|| known?.who.owner.command_line.clone());
        let cgroups = self.host.read_text(pid, "cgroup").unwrap_or_default();
        let owner = Owner {
            pid,
            uid: status.uid,
            process_name,
            cgroup: Cgroup::parse(&cgroups),
            command_line,
            ..Owner::default()
        };
        let cgroups_hash = FixedState::default().hash_one(&cgroups);
        let counter = match known.filter(|it| it.cgroups_hash == cgroups_hash) {
            Some(unmoved) => unmoved.counter.clone(),
            None => KillCounter::of_cgroups(&cgroups).and_then(|it| self.kill_watch.watch(it)),
        };
        let inherited = match self.processes.get(&pid).map(|it| it.who.inherited) {
            None if self.is_run => most_inherited(self.host, pid).min(own_memory(status.parts)),
            Some(inherited @ 1..) if is_fork(self.host, pid) => inherited,
            _ => 0,
        };
        let is_same = |it: &&mut Watched| it.who.owner == owner && it.who.inherited == inherited;
        if let Some(same) = self.processes.get_mut(&pid).filter(is_same) {
            (same.counter, same.cgroups_hash, same.labelled_at) = (counter, cgroups_hash, now);
            return;
        }
        self.ledger.end(pid, now, true);
        let earlier = self.processes.remove(&pid);
        let high_water = match &earlier {
            Some(earlier) => earlier.status.high_water.min(status.high_water),
            None if is_old => status.high_water,
            None => 0,
        };
        let checked_at = if earlier.is_some() { now } else { self.last_round };
        let who = Arc::new(Identity { owner, inherited, labels: Default::default() });
        self.ledger.start(who.clone(), checked_at);
        let status = MemoryStatus { high_water, ..MemoryStatus::default() };
        let process = Watched {
            who,
            counter,
            cgroups_hash,
            status,
            cpu_time: None,
            labelled_at: now,
            read_at: now,
            checked_at,
        };
        self.processes.insert(pid, process);
    }

    fn forget(&mut self, pid: u32, now: u64) -> Option<Watched> {
        self.ledger.end(pid, now, false);
        self.processes.remove(&pid)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Occasion {
    Due,
    /// A window closes.
    Close,
    /// The recording or the run ends.
    End,
}
