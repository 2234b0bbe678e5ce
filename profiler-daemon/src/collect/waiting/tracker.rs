//! Follows each thread through the scheduler's events.

use foldhash::HashMap;
use profiler_model::Span;
use profiler_model::schedule::Others;

use super::slots::{SlotTotals, Slots};
use super::thread::{Thread, ThreadTotals};
use crate::capture::{ThreadState, Transition};
use crate::collect::stack_key::{Owner, StackKey};

/// What the threads of one window came to.
#[derive(Default)]
pub(crate) struct Schedule {
    pub(crate) threads: Vec<ThreadTotals>,
    pub(crate) slots: SlotTotals,
    /// At most how many episodes the threads have, also those that have yet to hand theirs over.
    pub(crate) episodes: usize,
}

pub(crate) struct WaitTracker {
    /// Bounded by the sampler's own list of threads.
    threads: HashMap<u32, Thread>,
    slots: Slots,
    /// Whether the state of some threads may not be known.
    pub(crate) needs_census: bool,
    /// Those that have given a sign of life since the last loss, so that a flood of losses is cheap.
    known: Vec<u32>,
}

impl WaitTracker {
    /// `slots` is how many threads the program was given, if that is known.
    pub(crate) fn new(slots: Option<u32>, now: u64) -> Self {
        Self {
            threads: HashMap::default(),
            slots: Slots::new(slots, now),
            needs_census: true,
            known: Vec::new(),
        }
    }

    pub(crate) fn take(
        &mut self,
        time: u64,
        tid: u32,
        transition: Transition,
        schedule: &mut Schedule,
    ) {
        self.slots.advance_to(time);
        let thread = self.threads.entry(tid).or_default();
        thread.is_heard_of = true;
        let is_known = thread.state().is_some_and(|state| state != ThreadState::Unknown);
        let leaves_cpu = transition == Transition::Ends
            || matches!(transition, Transition::Enters(state) if state != ThreadState::Running);
        if leaves_cpu && thread.is_away() {
            thread.write_off(&mut self.slots);
        }
        let (state, since) = match transition {
            Transition::Enters(state) => (state, time),
            Transition::Found { state, since } if !is_known => (state, since),
            // It may be woken on its way to block, before it has left the CPU.
            Transition::Wakes if thread.state() != Some(ThreadState::Running) => {
                (ThreadState::Ready, time)
            }
            Transition::Found { .. } | Transition::Wakes => return,
            Transition::Ends => return self.remove(tid, schedule),
        };
        if !is_known && self.needs_census {
            self.known.push(tid);
        }
        thread.enter(Some(state), since, &mut self.slots);
        schedule.episodes += std::mem::take(&mut thread.ledger.new_episodes);
    }

    pub(crate) fn identify(&mut self, time: u64, tid: u32, owner: Owner, cpu_time: Option<u64>) {
        self.slots.advance_to(time);
        self.threads.entry(tid).or_default().identify(owner, cpu_time, &self.slots);
    }

    pub(crate) fn give_stack(
        &mut self,
        tid: u32,
        since: u64,
        stack: (StackKey, Option<Span>),
        chance: f64,
    ) {
        if let Some(thread) = self.threads.get_mut(&tid) {
            thread.ledger.give_stack(since, stack, chance);
        }
    }

    /// Nothing is known of any thread from the last event until its next.
    pub(crate) fn note_loss(&mut self) {
        if !std::mem::replace(&mut self.needs_census, true) {
            self.known = self.threads.keys().copied().collect();
        }
        for tid in self.known.drain(..) {
            if let Some(thread) = self.threads.get_mut(&tid) {
                thread.enter(Some(ThreadState::Unknown), 0, &mut self.slots);
            }
        }
    }

    pub(crate) fn begin_census(&mut self) {
        (self.needs_census, self.known) = (false, Vec::new());
        self.threads.values_mut().for_each(|thread| thread.is_heard_of = false);
    }

    /// Those that it did not find have ended unseen.
    pub(crate) fn end_census(&mut self, schedule: &mut Schedule) {
        let missing =
            self.threads.iter().filter(|(_, thread)| !thread.is_heard_of && !self.needs_census);
        for tid in missing.map(|(&tid, _)| tid).collect::<Vec<_>>() {
            self.remove(tid, schedule);
        }
    }

    fn remove(&mut self, tid: u32, schedule: &mut Schedule) {
        if let Some(mut thread) = self.threads.remove(&tid) {
            thread.enter(None, 0, &mut self.slots);
            schedule.threads.extend(thread.take_totals(tid, &self.slots));
        }
    }

    /// What keeps slots idle at this moment.
    pub(crate) fn others(&self) -> Option<Others> {
        self.slots.others()
    }

    /// Hands over all time so far, that of waits in progress too.
    pub(crate) fn close(&mut self, time: u64, schedule: &mut Schedule) {
        self.slots.advance_to(time);
        let totals = self
            .threads
            .iter_mut()
            .filter_map(|(&tid, thread)| thread.take_totals(tid, &self.slots));
        schedule.threads.extend(totals);
        self.slots.take_totals(&mut schedule.slots);
    }

    /// Carries the stacks of waits in progress over into another window.
    pub(crate) fn move_stacks(&mut self, mut copy: impl FnMut(StackKey) -> StackKey) {
        self.threads.values_mut().for_each(|thread| thread.ledger.move_stack(&mut copy));
    }
}
