//! Charges the waits of one thread to stacks.
//!
//! A long wait has its own stack. Of the short ones only a few do, drawn by lot: those share the
//! exact time of all short waits with the same reason.

use foldhash::HashMap;
use profiler_common::scheduler::LONG_WAIT;
use profiler_model::schedule::Wait;
use profiler_model::{EventKind, Span};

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
    /// They add up to the time that `amounts` has blocked and ready.
    pub(crate) episodes: Vec<Episode>,
}

/// A stretch in which a thread was blocked, or ready to run; or an estimate of some short ones.
pub(crate) struct Episode {
    pub(crate) start: u64,
    pub(crate) length: f64,
    pub(crate) is_ready: bool,
    pub(crate) kind: EventKind,
    pub(crate) span: Option<Span>,
}

/// From leaving the CPU to having it again.
struct Absence {
    since: u64,
    reason: Wait,
    began: u64,
    /// Its stack may still come after it has ended.
    ended: Option<u64>,
    amounts: Amounts,
    /// How long it had been blocked, and ready, when it was last charged.
    charged: [f64; 2],
    charged_at: u64,
    stack: Option<(StackKey, f64)>,
    span: Option<Span>,
}

/// The short waits with one reason.
struct Pool {
    reason: Wait,
    amounts: Amounts,
    /// How many of them blocked, and how many waited for a CPU.
    counts: [u64; 2],
    first_start: u64,
    drawn: Vec<Drawn>,
}

/// A short wait that has a stack.
struct Drawn {
    stack: Option<StackKey>,
    start: u64,
    /// How much time, and how many waits, it stands for beside the others.
    time: f64,
    waits: f64,
}

#[derive(Default)]
pub(super) struct Ledger {
    last: Option<Absence>,
    own: HashMap<(Option<StackKey>, Wait), Charge>,
    pools: Vec<Pool>,
    /// How many episodes it has made, or will make, since this was last reset.
    pub(super) new_episodes: usize,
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
            charged: [0.0; 2],
            charged_at: now,
            stack: None,
            span: None,
        });
    }

    pub(super) fn add(&mut self, amounts: &Amounts) {
        self.last.iter_mut().for_each(|absence| absence.amounts.add(amounts, 1.0));
    }

    pub(super) fn end(&mut self, now: u64) {
        self.last.as_mut().map(|absence| absence.ended.get_or_insert(now));
    }

    pub(super) fn give_stack(
        &mut self,
        since: u64,
        (stack, span): (StackKey, Option<Span>),
        chance: f64,
    ) {
        if let Some(absence) = self.last.as_mut().filter(|absence| absence.since == since) {
            (absence.stack, absence.span) = (Some((stack, chance)), span);
        }
    }

    pub(super) fn move_stack(&mut self, copy: impl FnOnce(StackKey) -> StackKey) {
        if let Some((stack, _)) = self.last.as_mut().and_then(|absence| absence.stack.as_mut()) {
            *stack = copy(*stack);
        }
    }

    fn charge(&mut self, stack: Option<StackKey>, reason: Wait) -> &mut Charge {
        self.own.entry((stack, reason)).or_insert_with(|| Charge {
            stack,
            reason,
            amounts: Amounts::default(),
            count: 0,
            episodes: Vec::new(),
        })
    }

    /// Charges what the last absence has come to so far.
    fn settle(&mut self, now: u64) {
        let Some(absence) = &mut self.last else { return };
        let Absence { reason, stack, span, began, ended, charged, charged_at: start, .. } =
            *absence;
        let amounts = std::mem::take(&mut absence.amounts);
        let lengths = [amounts.blocked, amounts.ready];
        absence.charged = [charged[0] + lengths[0], charged[1] + lengths[1]];
        absence.charged_at = now;
        let is_long = ended.unwrap_or(now) - began >= LONG_WAIT.into();
        if is_long || stack.is_some_and(|(_, chance)| chance >= 1.0) {
            let episodes =
                [0, 1].into_iter().filter(|&part| lengths[part] > 0.0).map(|part| Episode {
                    start: if part == 0 { start } else { start + amounts.blocked as u64 },
                    length: lengths[part],
                    is_ready: part == 1,
                    span,
                    kind: match charged[part] {
                        0.0 => EventKind::Wait,
                        before => EventKind::RestOfWait((before / 1e6).round() as u32),
                    },
                });
            self.new_episodes += 2;
            let charge = self.charge(stack.map(|(stack, _)| stack), reason);
            charge.amounts.add(&amounts, 1.0);
            charge.count += u64::from(stack.is_some());
            charge.episodes.extend(episodes);
            return;
        }
        let at = self.pools.iter().position(|pool| pool.reason == reason).unwrap_or_else(|| {
            let (amounts, drawn) = Default::default();
            self.pools.push(Pool { reason, amounts, counts: [0; 2], first_start: start, drawn });
            self.pools.len() - 1
        });
        let pool = &mut self.pools[at];
        pool.amounts.add(&amounts, 1.0);
        for part in [0, 1] {
            pool.counts[part] += u64::from(lengths[part] > 0.0 && charged[part] == 0.0);
        }
        if let Some((stack, chance)) = stack {
            let time = (amounts.blocked + amounts.ready).max(1.0) / chance;
            pool.drawn.push(Drawn { stack: Some(stack), start, time, waits: 1.0 / chance });
            self.new_episodes += 2;
        }
    }

    /// Gives each drawn wait its share of the pool's exact time and count.
    fn share_out(&mut self, Pool { reason, amounts, counts, first_start, mut drawn }: Pool) {
        if drawn.is_empty() {
            drawn.push(Drawn { stack: None, start: first_start, time: 1.0, waits: 1.0 });
        }
        let all_time: f64 = drawn.iter().map(|one| one.time).sum();
        let all_waits: f64 = drawn.iter().map(|one| one.waits).sum();
        let mut waits_before = 0.0;
        for Drawn { stack, start, time, waits } in drawn {
            let charge = self.charge(stack, reason);
            charge.amounts.add(&amounts, time / all_time);
            charge.count += u64::from(stack.is_some());
            for (part, length) in [amounts.blocked, amounts.ready].into_iter().enumerate() {
                let count_up_to = |waits: f64| (counts[part] as f64 * waits / all_waits).round();
                let count = count_up_to(waits_before + waits) - count_up_to(waits_before);
                charge.episodes.push(Episode {
                    start,
                    length: length * time / all_time,
                    is_ready: part == 1,
                    kind: EventKind::ShortWaits(count as u32),
                    // It stands for the waits of other requests too.
                    span: None,
                });
            }
            waits_before += waits;
        }
    }

    pub(super) fn take_charges(&mut self, now: u64) -> Vec<Charge> {
        self.settle(now);
        self.last.take_if(|absence| absence.ended.is_some());
        std::mem::take(&mut self.pools).into_iter().for_each(|pool| self.share_out(pool));
        self.new_episodes = 0;
        std::mem::take(&mut self.own).into_values().collect()
    }
}
