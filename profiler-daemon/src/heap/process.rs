//! One probed process: its probes go on and off, its blocks are checked, and its epochs end.

use profiler_common::heap::{HeapEvent, kind};

use super::blocks::{Blocks, Contents};
use super::budget::Budget;
use super::code::Code;
use super::contents;
use super::epoch::{Block, CallId, Epoch, Origin};
use super::links::{self, Links};
use super::round::{Round, id_of};
use crate::capture::Probes;
use crate::system::clock::{self, SECOND};
use crate::system::linux::LINUX;
use crate::system::resident;

/// While probes stay on, what they have seen is settled this often.
const LONGEST_ROUND: u64 = SECOND / 2;
/// Frees are probed after calls for this long, or until they have cost this much.
const TAIL: u64 = SECOND / 200;
const TAIL_COST: f64 = 1e6;
const FIRST_TRAP: f64 = 1500.0;
const PAUSE_AFTER_REFUSAL: u64 = 10 * SECOND;
/// In cores.
const BUSY: f64 = 0.15;
/// What is freed this soon before a process ends is its cleaning up.
const TEARDOWN: u64 = SECOND;
/// Traps leave a thread's caches cold, so its work between them may take this many times as long.
const MOST_UNCERTAINTY: f64 = 4.0;

pub(super) struct Process {
    pid: u32,
    pub(super) budget: Budget,
    on: Option<On>,
    /// When the probes came off, and when they are due again.
    off_at: Option<u64>,
    due_at: u64,
    /// Whether the kernel would not set them at the last try.
    pub(super) is_refused: bool,
    /// What a trap costs it, beside its program, in nanoseconds.
    trap: f64,
    blocks: Blocks,
    has_only_glibc: bool,
    /// The calls whose weights are known, and have not been passed on.
    pub(super) calls: Vec<(CallId, f64)>,
    pub(super) epoch_start: u64,
    slowdown: f64,
    /// As in [`Epoch`], whose length bounds them. The first reading is that at its start.
    footprints: Vec<(u64, u64)>,
    bursts: Vec<u64>,
    /// With the time of its reading.
    cpu_time: Option<(u64, f64)>,
    cores: f64,
}

struct On {
    links: Links,
    round: Round,
    cost: f64,
    /// Setting them is paid for when they come off, so that it does not end a round before it begins.
    cost_of_links: f64,
    /// What `cost` was when all were set, and when only frees were left.
    cost_of_start: f64,
    cost_before_tail: f64,
}

impl Process {
    pub(super) fn new(pid: u32, budget: Budget, now: u64) -> Self {
        let footprint = contents::footprint(pid).unwrap_or(0);
        Self {
            pid,
            on: None,
            off_at: (!budget.is_steady()).then_some(now),
            due_at: if budget.is_steady() { now } else { now + budget.pause(fastrand::f64()) },
            is_refused: false,
            budget,
            trap: FIRST_TRAP,
            blocks: Blocks::default(),
            has_only_glibc: false,
            calls: Vec::new(),
            epoch_start: now,
            slowdown: 1.0,
            footprints: vec![(now, footprint)],
            bursts: Vec::new(),
            cpu_time: None,
            cores: 1.0,
        }
    }

    pub(super) fn is_probed(&self) -> bool {
        self.on.is_some()
    }

    /// The calls whose stacks are still wanted, and the time from which all are.
    pub(super) fn wanted(&self) -> (impl Iterator<Item = CallId>, Option<u64>) {
        (self.blocks.ids(), self.on.as_ref().map(|on| on.round.start))
    }

    /// `chance` is that with which page faults are being sampled at all.
    pub(super) fn take(&mut self, event: &HeapEvent, chance: f64) {
        match event.kind {
            kind::RUN => self.blocks.note_run(event.address),
            kind::PAGE => {
                let (size, time) = (rustix::param::page_size() as u64, event.time);
                let (id, bytes) = (id_of(event), size as f64 * f64::from(event.weight) / chance);
                let origin = Origin::Fault;
                let page =
                    Block { id, origin, size, bytes, born_at: time, seen_at: time, freed_at: None };
                self.blocks.add_page(event.address, page, event.size);
            }
            _ => {
                let cost = self.trap + f64::from(event.duration);
                self.budget.spend(cost, event.time);
                match &mut self.on {
                    Some(on) => {
                        on.cost += cost;
                        on.cost_of_start += if event.time < on.round.since { cost } else { 0.0 };
                        on.round.take(event, &mut self.blocks);
                    }
                    None if event.kind == kind::FREE => {
                        _ = self.blocks.free(event.address, event.time, false)
                    }
                    None => {}
                }
            }
        }
    }

    /// Sets or removes probes as is due. Returns when it wants to be asked again at the latest.
    pub(super) fn work(&mut self, probes: &Probes, code: &Code, now: u64) -> u64 {
        let Some(on) = &mut self.on else {
            if now >= self.due_at {
                self.attach(probes, code);
                return now;
            }
            return self.due_at;
        };
        match on.round.end {
            None if self.budget.is_spent(on.cost - on.cost_of_start, now - on.round.since) => {
                (on.round.end, on.cost_before_tail) = (Some(now), on.cost);
                on.links.detach_calls();
            }
            None if self.budget.is_steady() => {
                if now >= on.round.start + LONGEST_ROUND {
                    self.settle(now);
                }
                return now + LONGEST_ROUND;
            }
            Some(end) if now >= end + TAIL || on.cost >= on.cost_before_tail + TAIL_COST => {
                self.detach(now)
            }
            _ => {}
        }
        now + SECOND / 1000
    }

    fn attach(&mut self, probes: &Probes, code: &Code) {
        self.has_only_glibc = code.allocators.iter().all(|allocator| allocator.is_glibc);
        // Go moves its stacks, and does not know a return address that was replaced.
        let status = LINUX.read_text(self.pid, "status").filter(|_| !code.has_go);
        let may_replace_returns = status.is_some_and(|it| links::may_replace_returns(&it));
        let before = clock::own_cpu_time();
        match Links::attach(probes, &code.allocators, self.pid, may_replace_returns) {
            Ok(links) => {
                // Setting them holds up the process's page faults.
                let (start, cost) = (clock::now(), (clock::own_cpu_time() - before) as f64);
                // The time in which it was refused is reported as unseen, not made up for.
                if std::mem::take(&mut self.is_refused) {
                    self.off_at = None;
                }
                let round = Round::new(
                    start,
                    self.off_at.map_or(0, |off_at| start - off_at),
                    may_replace_returns,
                );
                self.on = Some(On {
                    links,
                    round,
                    cost,
                    cost_of_links: cost,
                    cost_of_start: cost,
                    cost_before_tail: 0.0,
                });
            }
            Err(error) => {
                let has_ended = error.raw_os_error() == Some(libc::ESRCH);
                if !has_ended && !std::mem::replace(&mut self.is_refused, true) {
                    tracing::warn!("cannot probe the allocator of process {}: {error}", self.pid);
                }
                self.due_at = clock::now() + PAUSE_AFTER_REFUSAL;
            }
        }
    }

    fn detach(&mut self, now: u64) {
        self.blocks.take_digests(now, contents::reader(self.pid, self.has_only_glibc));
        self.settle(now);
        let Some(On { links, round, cost, cost_of_links, cost_of_start, .. }) = self.on.take()
        else {
            return;
        };
        drop(links);
        self.budget.spend(cost_of_links, now);
        let (since, end) = (round.since, round.end.unwrap_or(now));
        self.due_at = now
            + self.budget.pause_after(cost, (cost - cost_of_start) / (end - since).max(1) as f64);
        self.off_at = Some(end);
        self.bursts.push(end);
    }

    /// For when it has mapped another allocator. The probes come back at once.
    pub(super) fn renew_probes(&mut self, now: u64) {
        if self.on.is_some() {
            self.blocks.take_digests(now, contents::reader(self.pid, self.has_only_glibc));
            self.settle(now);
            // Where every call is seen, none is made to stand for others.
            self.off_at = (!self.budget.is_steady()).then_some(now);
            (self.on, self.due_at) = (None, now);
        }
    }

    fn settle(&mut self, now: u64) {
        let Some(on) = &mut self.on else { return };
        let settled = on.round.settle(now, self.cores > BUSY, &mut self.blocks);
        tracing::debug!(
            "probes on process {} have cost {:.1} ms in {:.1} ms, and slowed it {:.0} times",
            self.pid,
            on.cost / 1e6,
            (now - on.round.since) as f64 / 1e6,
            settled.slowdown
        );
        self.calls.extend(settled.calls);
        self.slowdown = self.slowdown.max(settled.slowdown);
        self.trap = settled.trap.unwrap_or(self.trap);
    }

    /// Reads it, and checks its blocks. Returns how many cores it uses; none if it has ended.
    pub(super) fn maintain(&mut self, now: u64, most_blocks: usize) -> Option<f64> {
        self.footprints.push((now, contents::footprint(self.pid)?));
        self.blocks.check(now, false, contents::reader(self.pid, self.has_only_glibc));
        if self.blocks.len() > most_blocks {
            self.blocks.thin(most_blocks);
        }
        let cpu_time = resident::cpu_time(self.pid)?.as_nanos() as f64;
        if let Some((then, before)) = self.cpu_time.replace((now, cpu_time)) {
            self.cores = (cpu_time - before) / (now - then).max(1) as f64;
        }
        Some(self.cores)
    }

    /// Starts the next epoch with no blocks.
    pub(super) fn end_epoch(&mut self, code: &Code, now: u64, has_ended: bool) -> Epoch {
        self.settle(now);
        let footprint = contents::footprint(self.pid).filter(|_| !has_ended);
        let read = contents::reader(self.pid, self.has_only_glibc);
        let read = |address, block: &Block| match footprint {
            Some(_) => read(address, block),
            None => Contents::Unknown,
        };
        self.blocks.check(now, true, read);
        let last_readings = self.footprints.iter().rev().take(4).map(|reading| reading.1);
        let has_ended = footprint.is_none();
        let footprint = footprint.or(last_readings.max()).unwrap_or(0);
        let mut footprints = std::mem::replace(&mut self.footprints, vec![(now, footprint)]);
        footprints.push((now, footprint));
        let growth = footprint.saturating_sub(footprints[0].1) as f64;
        let (mut blocks, evicted) = std::mem::take(&mut self.blocks).into_epoch();
        if has_ended {
            let last =
                blocks.iter_mut().filter(|it| it.freed_at.is_none_or(|at| at + TEARDOWN >= now));
            last.for_each(|block| (block.freed_at, block.seen_at) = (None, now));
        }
        Epoch {
            blocks,
            length: now - std::mem::replace(&mut self.epoch_start, now),
            growth,
            footprints,
            bursts: std::mem::take(&mut self.bursts),
            evicted,
            uncertainty: std::mem::take(&mut self.slowdown).clamp(1.25, MOST_UNCERTAINTY),
            has_private_heap: code.private_heap.is_some(),
        }
    }
}
