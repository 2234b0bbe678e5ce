//! One thread: its state, and the time that it has spent in each.

use profiler_model::schedule::Wait;

use super::ledger::{Amounts, Charge, Ledger};
use super::slots::{Reading, Role, Slots};
use crate::capture::ThreadState;
use crate::collect::stack_key::Owner;

/// A thread that has run for less is not yet taken for a worker.
const LEAST_WORK: f64 = 1e6;
/// Nor is one whose last stretch of work was this much shorter than the wait before it.
const MOST_WAIT_TO_WORK: f64 = 100.0;

/// What a thread came to in one window, in nanoseconds.
pub(crate) struct ThreadTotals {
    pub(crate) owner: Owner,
    pub(crate) tid: u32,
    pub(crate) running: f64,
    pub(crate) share: f64,
    pub(crate) unknown: f64,
    /// On a CPU as far as the scheduler knew, while a hypervisor or interrupts had it.
    pub(crate) stolen: f64,
    pub(crate) waits: Vec<Charge>,
}

#[derive(Default)]
pub(super) struct Thread {
    pub(super) ledger: Ledger,
    /// Since the last census began.
    pub(super) is_heard_of: bool,
    owner: Option<Owner>,
    /// None until its first transition.
    stint: Option<Stint>,
    running: f64,
    share: f64,
    unknown: f64,
    stolen: f64,
    ever_ran: f64,
    /// How long it was last blocked, and has run since.
    last_cycle: (f64, f64),
    /// By how much the kernel's count of its CPU time has been ahead of `ever_ran`, at least.
    kernels_lead: Option<f64>,
}

/// The present state, and up to where its time has been counted.
struct Stint {
    state: ThreadState,
    role: Role,
    time: u64,
    reading: Reading,
}

impl Stint {
    /// Returns the time that has passed, and how far its role's clock has moved.
    fn advance(&mut self, slots: &Slots) -> (f64, Reading) {
        let length = slots.now - std::mem::replace(&mut self.time, slots.now);
        let before = std::mem::replace(&mut self.reading, slots.read(self.role));
        (length as f64, std::array::from_fn(|hand| self.reading[hand] - before[hand]))
    }
}

impl Thread {
    pub(super) fn state(&self) -> Option<ThreadState> {
        self.stint.as_ref().map(|stint| stint.state)
    }

    pub(super) fn is_away(&self) -> bool {
        !matches!(self.state(), None | Some(ThreadState::Running | ThreadState::Unknown))
    }

    /// It has been on a CPU unseen, so the time since its last event is unaccounted.
    pub(super) fn write_off(&mut self, slots: &mut Slots) {
        if let Some((length, slot_time)) = self.stint.as_mut().map(|stint| stint.advance(slots)) {
            self.unknown += length;
            slots.write_off(slot_time.iter().sum());
        }
        self.enter(Some(ThreadState::Unknown), 0, slots);
    }

    /// `since` names a wait that begins, for the stack that may follow.
    pub(super) fn enter(&mut self, state: Option<ThreadState>, since: u64, slots: &mut Slots) {
        self.catch_up(slots);
        let role = state.map(|state| self.role_in(state));
        match state {
            Some(ThreadState::Ready) if self.is_away() => {}
            Some(ThreadState::Ready) => self.ledger.begin(since, Wait::RunQueue, slots.now),
            Some(ThreadState::Blocked(reason)) => self.block(since, reason, slots),
            Some(ThreadState::Joining) => self.block(since, Wait::Peer, slots),
            Some(ThreadState::Running | ThreadState::Unknown) | None => self.ledger.end(slots.now),
        }
        if state == Some(ThreadState::Unknown) {
            self.kernels_lead = None;
        }
        slots.change(self.stint.as_ref().map(|stint| stint.role), role);
        self.stint = state.zip(role).map(|(state, role)| Stint {
            state,
            role,
            time: slots.now,
            reading: slots.read(role),
        });
    }

    fn block(&mut self, since: u64, reason: Wait, slots: &Slots) {
        self.ledger.begin(since, reason, slots.now);
        self.last_cycle = (0.0, 0.0);
    }

    fn role_in(&self, state: ThreadState) -> Role {
        let (waited, worked) = self.last_cycle;
        let is_worker = self.ever_ran >= LEAST_WORK && worked * MOST_WAIT_TO_WORK >= waited;
        match state {
            ThreadState::Running => Role::Running,
            ThreadState::Ready => Role::Ready,
            ThreadState::Blocked(Wait::Lock) => Role::Contender,
            ThreadState::Blocked(Wait::Peer) => Role::Spare,
            ThreadState::Blocked(_) if is_worker => Role::Worker,
            ThreadState::Blocked(_) => Role::Helper,
            ThreadState::Joining => Role::Bystander,
            ThreadState::Unknown => Role::Unknown,
        }
    }

    fn catch_up(&mut self, slots: &Slots) {
        let Some(stint) = &mut self.stint else { return };
        let (length, slot_time) = stint.advance(slots);
        let mut amounts = Amounts::default();
        match stint.role {
            Role::Running => {
                self.running += length;
                self.ever_ran += length;
                self.last_cycle.1 += length;
                self.share += slot_time[0];
                return;
            }
            Role::Unknown => return self.unknown += length,
            Role::Ready => (amounts.ready, amounts.slots_ready) = (length, slot_time[0]),
            Role::Spare => (amounts.blocked, amounts.slots_spare) = (length, slot_time),
            _ => (amounts.blocked, amounts.slots_blocked) = (length, slot_time[0]),
        }
        self.last_cycle.0 += amounts.blocked;
        self.ledger.add(&amounts);
    }

    /// Running time that the kernel has not charged it was taken from it.
    pub(super) fn identify(&mut self, owner: Owner, cpu_time: Option<u64>, slots: &Slots) {
        self.owner = Some(owner);
        self.catch_up(slots);
        let Some(lead) = cpu_time.map(|charged| charged as f64 - self.ever_ran) else { return };
        let before = self.kernels_lead.get_or_insert(lead);
        let stolen = (*before - lead).clamp(0.0, self.running);
        *before -= stolen;
        self.share *= 1.0 - stolen / self.running.max(1.0);
        self.running -= stolen;
        self.stolen += stolen;
    }

    /// None, keeping the time, while it is not known whose it is.
    pub(super) fn take_totals(&mut self, tid: u32, slots: &Slots) -> Option<ThreadTotals> {
        self.catch_up(slots);
        let owner = self.owner.clone()?;
        let [running, share, unknown, stolen] =
            [&mut self.running, &mut self.share, &mut self.unknown, &mut self.stolen]
                .map(std::mem::take);
        Some(ThreadTotals {
            owner,
            tid,
            running,
            share,
            unknown,
            stolen,
            waits: self.ledger.take_charges(slots.now),
        })
    }
}
