//! The stage that probes the heaps of the targets, and its thread.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use crossbeam_channel::Receiver;
use foldhash::{HashMap, HashSet};
use profiler_model::label;

use super::allocator::Allocator;
use super::budget::{Budget, MOST_CREDIT};
use super::code::Code;
use super::epoch::{CallId, Epoch};
use super::fault_budget::FaultBudget;
use super::links::Links;
use super::process::Process;
use crate::capture::{Identity, Probes};
use crate::system::clock::{self, Interval, SECOND};
use crate::system::linux::LINUX;
use crate::system::mailbox::{Client, mailbox};
use crate::system::perf::EventSet;
use crate::system::procfs::padded_name;
use crate::system::threads;
use crate::system::waker::{Sleeper, Waker};
use crate::track::{CodeId, Notice, Watcher};

/// Each trap asks the probes of all of them whether it is theirs.
const MOST_PROCESSES: usize = 64;
const MOST_BLOCKS: usize = 65_536;
/// What the sampling of faults may cost, beside the budget of probes.
const SHARE_OF_FAULTS: f64 = 0.5;
const MOST_BINARIES: usize = 4096;
/// A process is first probed once it has mapped nothing for this long, so that all its code is known.
const SETTLING: u64 = SECOND / 200;
const BETWEEN_READINGS: u64 = SECOND / 4;
const LONGEST_REMOVAL: u64 = 5 * SECOND;
/// A longer recording is judged in parts of this length.
const LONGEST_EPOCH: u64 = 600 * SECOND;

pub(crate) struct HeapWatcher {
    probes: Probes,
    faults: FaultBudget,
    notices: Receiver<Notice>,
    watcher: Client<Watcher>,
    /// The share of its CPU time that probes may cost a process.
    share: f64,
    /// New processes start with credit from here, so that a flood of them is not all probes.
    spare_credit: f64,
    allocators: HashMap<CodeId, Option<Arc<Allocator>>>,
    /// Each is a target, so their number is bounded.
    targets: HashMap<u32, Target>,
    next_reading: Interval,
    findings: Findings,
}

#[derive(Default)]
struct Target {
    code: Code,
    /// None once it has settled.
    mapped_at: Option<u64>,
    who: Option<Identity>,
    /// None if there are too many.
    process: Option<Process>,
}

/// What has been found since it was last asked for.
#[derive(Default)]
pub(crate) struct Findings {
    /// Calls, each with the bytes that it stands for.
    pub(crate) allocated: Vec<(CallId, f64)>,
    pub(crate) epochs: Vec<Epoch>,
    /// By process: the value of its label `heap`.
    pub(crate) heaps: HashMap<u32, (Identity, &'static str)>,
    /// The calls whose stacks will be needed later, beside those from the time `wanted_from` on.
    pub(crate) wanted: HashSet<CallId>,
    pub(crate) wanted_from: u64,
}

/// `waker` is woken for each of the `notices`.
pub(crate) fn spawn(
    (probes, faults): (Probes, EventSet),
    (notices, waker): (Receiver<Notice>, Waker),
    watcher: Client<Watcher>,
    share: f64,
) -> io::Result<Client<HeapWatcher>> {
    let sleeper = Sleeper::new(&waker, [probes.readable()])?;
    let (client, mailbox) = mailbox(waker);
    // Threads on all CPUs may then do nothing but trap.
    let share = if share < 1.0 { share } else { 1e4 };
    let mut stage = HeapWatcher {
        probes,
        faults: FaultBudget::new(faults, share * SHARE_OF_FAULTS, clock::now()),
        notices,
        watcher,
        share,
        spare_credit: 4.0 * MOST_CREDIT,
        allocators: HashMap::default(),
        targets: HashMap::default(),
        next_reading: Interval::new(BETWEEN_READINGS),
        findings: Findings::default(),
    };
    threads::spawn_urgent("heap", move || {
        while mailbox.serve(&mut stage) {
            let wakes_at = stage.work();
            sleeper.sleep(Some(Duration::from_nanos(wakes_at.saturating_sub(clock::now()))));
        }
    })?;
    Ok(client)
}

impl HeapWatcher {
    /// With `is_last`, every epoch ends.
    pub(crate) fn take_findings(&mut self, is_last: bool) -> Findings {
        let now = self.drain();
        let findings = &mut self.findings;
        // An event may be on its way.
        findings.wanted_from = now - SECOND / 10;
        for target in self.targets.values_mut() {
            let is_over = |it: &Process| is_last || now >= it.epoch_start + LONGEST_EPOCH;
            if let Some(process) = target.process.as_mut().filter(|it| is_over(it)) {
                findings.epochs.push(process.end_epoch(&target.code, now, false));
            }
            target.report(findings);
            if let Some((ids, from)) = target.process.as_ref().map(Process::wanted) {
                findings.wanted.extend(ids);
                findings.wanted_from = findings.wanted_from.min(from.unwrap_or(now) - SECOND / 10);
            }
        }
        std::mem::take(findings)
    }

    /// Runs `pause` while no process has probes. Every epoch ends before it, since nothing is known
    /// of what is allocated meanwhile.
    pub(crate) fn without_probes(&mut self, pause: impl FnOnce()) {
        let now = self.drain();
        for target in self.targets.values_mut() {
            let Some(process) = &mut target.process else { continue };
            self.findings.epochs.push(process.end_epoch(&target.code, now, false));
            target.report(&mut self.findings);
            target.process = None;
            target.mapped_at = Some(now);
        }
        // Links are closed on threads of their own, and that of a stuck process may never be.
        while self.probes.has_links() && clock::now() < now + LONGEST_REMOVAL {
            std::thread::sleep(Duration::from_millis(1));
        }
        self.faults.pause();
        pause();
        // The other watcher has yet to tell what was mapped meanwhile.
        let now = self.drain();
        let waiting = self.targets.values_mut().filter_map(|target| target.mapped_at.as_mut());
        waiting.for_each(|mapped_at| *mapped_at = now + SECOND / 10);
    }

    /// Returns when it wants to be woken at the latest.
    fn work(&mut self) -> u64 {
        self.drain();
        // A flood of them must not keep probes on past their budget.
        let until = clock::now() + SECOND / 1000;
        while clock::now() < until
            && let Ok(notice) = self.notices.try_recv()
        {
            self.note(notice);
        }
        let now = clock::now();
        if self.next_reading.is_due(now) {
            self.maintain(now);
        }
        let has_all = self.notices.is_empty();
        let is_ripe =
            |target: &Target| has_all && target.mapped_at.is_some_and(|at| now >= at + SETTLING);
        let ripe = self.targets.iter().filter(|(_, target)| is_ripe(target)).map(|(&pid, _)| pid);
        ripe.collect::<Vec<_>>().into_iter().for_each(|pid| self.begin(pid, now));
        let now = self.drain();
        let slot_end = self.faults.work(now);
        let wishes = self.targets.values_mut().filter_map(|target| match target {
            Target { process: Some(process), code, .. } if !code.allocators.is_empty() => {
                Some(process.work(&self.probes, code, now.max(clock::now())))
            }
            Target { mapped_at, .. } => mapped_at.map(|at| at + SETTLING),
        });
        wishes.fold(if has_all { slot_end } else { now }, u64::min)
    }

    /// Takes the events up to now, and returns that time. A flood of them must not keep it from ending.
    fn drain(&mut self) -> u64 {
        let now = clock::now();
        while let Some(event) = self.probes.next_event() {
            if let Some(process) =
                self.targets.get_mut(&event.pid).and_then(|it| it.process.as_mut())
            {
                process.take(&event, self.faults.chance);
            }
            if event.time > now {
                break;
            }
        }
        now
    }

    fn note(&mut self, notice: Notice) {
        let now = clock::now();
        match notice {
            Notice::Map { pid, binary } => {
                let allocator = self.allocators.entry(binary.id);
                let allocator = allocator.or_insert_with(|| Allocator::find(&binary).map(Arc::new));
                let target = self.targets.entry(pid).or_default();
                let is_changed = target.code.add(&binary, allocator.clone());
                match &mut target.process {
                    Some(process) if is_changed => process.renew_probes(now),
                    Some(_) => {}
                    None => target.mapped_at = Some(now),
                }
                if target.process.is_some() && !target.code.has_telling_faults() {
                    self.watcher.tell(move |watcher| watcher.watch_faults(pid, false));
                }
            }
            Notice::Fork { pid, parent } => {
                self.end(pid, now);
                let Some(Target { code, process, .. }) = self.targets.get_mut(&parent) else {
                    return;
                };
                // It has its parent's breakpoints, and pays for them, until probes are taken off it.
                if let Some(parent) = process.as_mut().filter(|it| it.is_probed()) {
                    let before = clock::own_cpu_time();
                    let _ = Links::clear(&self.probes, &code.allocators, pid);
                    parent.budget.spend((clock::own_cpu_time() - before) as f64, now);
                }
                let code = code.clone();
                self.targets
                    .insert(pid, Target { code, mapped_at: Some(now), ..Target::default() });
            }
            Notice::Exec { pid } => self.end(pid, now),
            Notice::Clear => self.targets.clear(),
        }
    }

    fn processes(&self) -> usize {
        self.targets.values().filter(|target| target.process.is_some()).count()
    }

    fn begin(&mut self, pid: u32, now: u64) {
        let processes = self.processes();
        let Some(target) = self.targets.get_mut(&pid) else { return };
        (target.mapped_at, target.who) = (None, identity(pid));
        if processes < MOST_PROCESSES && target.who.is_some() {
            let credit = self.spare_credit.min(MOST_CREDIT);
            self.spare_credit -= credit;
            let budget = Budget::new(self.share / (processes + 1) as f64, credit, now);
            target.process = Some(Process::new(pid, budget, now));
            let has_telling_faults = target.code.has_telling_faults();
            self.watcher.tell(move |watcher| watcher.watch_faults(pid, has_telling_faults));
        }
    }

    fn end(&mut self, pid: u32, now: u64) {
        let Some(mut target) = self.targets.remove(&pid) else { return };
        let epoch = target.process.as_mut().map(|it| it.end_epoch(&target.code, now, true));
        self.findings.epochs.extend(epoch.filter(|epoch| !epoch.blocks.is_empty()));
        target.report(&mut self.findings);
    }

    fn maintain(&mut self, now: u64) {
        let earned = self.share / 2.0 * BETWEEN_READINGS as f64;
        self.spare_credit = (self.spare_credit + earned).min(4.0 * MOST_CREDIT);
        let (processes, mut ended) = (self.processes().max(1), Vec::new());
        let mut all_cores = 0.0;
        for (&pid, target) in &mut self.targets {
            let Some(process) = &mut target.process else {
                ended.extend(Some(pid).filter(|&pid| !LINUX.exists(pid)));
                continue;
            };
            match process.maintain(now, MOST_BLOCKS / processes.max(4)) {
                Some(cores) => {
                    // Those that are mostly idle share one core's worth.
                    process.budget.rate = self.share * cores.max(1.0 / processes as f64);
                    all_cores += cores;
                }
                None => ended.push(pid),
            }
        }
        self.faults.rate = self.share * SHARE_OF_FAULTS * f64::max(all_cores, 1.0);
        ended.into_iter().for_each(|pid| self.end(pid, now));
        if self.allocators.len() > MOST_BINARIES {
            self.allocators.retain(|_, allocator| allocator.is_some());
        }
        // An open file pins its file system.
        self.allocators.retain(|_, it| it.as_ref().is_none_or(|it| Arc::strong_count(it) > 1));
    }
}

impl Target {
    fn report(&mut self, findings: &mut Findings) {
        findings.allocated.extend(self.process.iter_mut().flat_map(|it| it.calls.drain(..)));
        let heap = match &self.process {
            None | Some(Process { is_refused: true, .. }) => "unprobed",
            Some(_) if self.code.allocators.is_empty() => self.code.private_heap.unwrap_or("none"),
            Some(_) => self.code.private_heap.unwrap_or(label::PROBED_HEAP),
        };
        findings.heaps.extend(self.who.map(|who| (who.pid, (who, heap))));
    }
}

fn identity(pid: u32) -> Option<Identity> {
    let (status, name) = (LINUX.status(pid)?, padded_name(LINUX.name(pid)?.as_bytes()));
    Some(Identity { pid, tid: pid, uid: status.ruid, process_name: name, thread_name: name })
}
