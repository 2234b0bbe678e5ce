//! Charges the waits of one thread to stacks.
//!
//! A long wait has its own stack. Of the short ones only a few do, drawn by lot: those share the
//! exact time of all short waits with the same reason.

use foldhash::HashMap;
use profiler_common::scheduler::LONG_WAIT;
use profiler_model::schedule::Wait;

use crate::collect::stack_key::StackKey;

/// In nanoseconds: how long a thread waited, and how much idle slot time that made.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Amounts {
    pub(crate) blocked: f64,
    pub(crate) ready: f64,
    pub(crate) slots_blocked: f64,
    pub(crate) slots_ready: f64,
    /// While it waited for other threads, by phase.
    pub(crate) slots_spare: [f64; 3],
}

pub(crate) struct Charge {
    pub(crate) stack: Option<StackKey>,
    pub(crate) reason: Wait,
    pub(crate) amounts: Amounts,
    /// How many stacks were taken.
    pub(crate) count: u64,
}

/// From leaving the CPU to having it again.
struct Absence {
    since: u64,
    reason: Wait,
    began: u64,
    /// Its stack may still come after it has ended.
    ended: Option<u64>,
    amounts: Amounts,
    stack: Option<(StackKey, f64)>,
}

/// The short waits with one reason.
struct Pool {
    reason: Wait,
    amounts: Amounts,
    /// The time that each stack stands for, as estimated, and how often it was drawn.
    drawn: HashMap<StackKey, (f64, u64)>,
}

#[derive(Default)]
pub(super) struct Ledger {
    last: Option<Absence>,
    own: HashMap<(Option<StackKey>, Wait), (Amounts, u64)>,
    pools: Vec<Pool>,
}

impl Amounts {
    fn add(&mut self, more: &Self, factor: f64) {
        self.blocked += more.blocked * factor;
        self.ready += more.ready * factor;
        self.slots_blocked += more.slots_blocked * factor;
        self.slots_ready += more.slots_ready * factor;
        self.slots_spare
            .iter_mut()
            .zip(more.slots_spare)
            .for_each(|(sum, more)| *sum += more * factor);
    }
}

impl Ledger {
    pub(super) fn begin(&mut self, since: u64, reason: Wait, now: u64) {
        self.settle(now);
        self.last = Some(Absence {
            since,
            reason,
            began: now,
            ended: None,
            amounts: Amounts::default(),
            stack: None,
        });
    }

    pub(super) fn add(&mut self, amounts: &Amounts) {
        self.last.iter_mut().for_each(|absence| absence.amounts.add(amounts, 1.0));
    }

    pub(super) fn end(&mut self, now: u64) {
        self.last.as_mut().map(|absence| absence.ended.get_or_insert(now));
    }

    pub(super) fn give_stack(&mut self, since: u64, stack: StackKey, chance: f64) {
        if let Some(absence) = self.last.as_mut().filter(|absence| absence.since == since) {
            absence.stack = Some((stack, chance));
        }
    }

    pub(super) fn move_stack(&mut self, copy: impl FnOnce(StackKey) -> StackKey) {
        if let Some((stack, _)) = self.last.as_mut().and_then(|absence| absence.stack.as_mut()) {
            *stack = copy(*stack);
        }
    }

    /// Charges what the last absence has come to so far.
    fn settle(&mut self, now: u64) {
        let Some(absence) = &mut self.last else { return };
        let Absence { reason, stack, began, ended, .. } = *absence;
        let amounts = std::mem::take(&mut absence.amounts);
        let is_long = ended.unwrap_or(now) - began >= LONG_WAIT.into();
        if is_long || stack.is_some_and(|(_, chance)| chance >= 1.0) {
            let (sum, count) = self.own.entry((stack.map(|(stack, _)| stack), reason)).or_default();
            sum.add(&amounts, 1.0);
            *count += u64::from(stack.is_some());
            return;
        }
        let at = self.pools.iter().position(|pool| pool.reason == reason).unwrap_or_else(|| {
            self.pools.push(Pool {
                reason,
                amounts: Amounts::default(),
                drawn: HashMap::default(),
            });
            self.pools.len() - 1
        });
        self.pools[at].amounts.add(&amounts, 1.0);
        if let Some((stack, chance)) = stack {
            let (time, count) = self.pools[at].drawn.entry(stack).or_default();
            *time += (amounts.blocked + amounts.ready).max(1.0) / chance;
            *count += 1;
        }
    }

    pub(super) fn take_charges(&mut self, now: u64) -> Vec<Charge> {
        self.settle(now);
        self.last.take_if(|absence| absence.ended.is_some());
        for Pool { reason, amounts, drawn } in self.pools.drain(..) {
            let all: f64 = drawn.values().map(|(time, _)| time).sum();
            let shares =
                drawn.iter().map(|(&stack, &(time, count))| (Some(stack), time / all, count));
            for (stack, share, drawn) in shares.chain(drawn.is_empty().then_some((None, 1.0, 0))) {
                let (sum, count) = self.own.entry((stack, reason)).or_default();
                sum.add(&amounts, share);
                *count += drawn;
            }
        }
        let charge = |((stack, reason), (amounts, count))| Charge { stack, reason, amounts, count };
        std::mem::take(&mut self.own).into_iter().map(charge).collect()
    }
}
