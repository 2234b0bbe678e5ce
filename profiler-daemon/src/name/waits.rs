//! Makes the series of waits and of scheduler totals.

use profiler_model::schedule::{Account, NO_STACK, Wait};
use profiler_model::{Cost, Event, SampleType, SeriesId, StackId, label};

use super::assemble::Assembler;
use super::wait_reasons::reason_by_stack;
use crate::collect::waiting::{Amounts, Charge, Episode, Phase, ThreadTotals};
use crate::collect::window::{Owner, Waits};

/// Of the times at which waits begin, in nanoseconds.
const PRECISION: u64 = 1000;

struct WaitSeries<'a, 'b> {
    assembler: &'b mut Assembler<'a>,
    off_cpu: SeriesId,
    scheduler: SeriesId,
    /// The thread at hand, and its ID as a label if samples have that.
    tid: u32,
    tid_label: Option<String>,
}

pub(super) fn add_schedule(assembler: &mut Assembler) {
    let window = assembler.window;
    if window.waits == Waits::NotTracked {
        return;
    }
    let off_cpu = assembler.profile.intern_series(SampleType::OFF_CPU);
    let scheduler = assembler.profile.intern_series(SampleType::SCHEDULER);
    let mut series = WaitSeries { assembler, off_cpu, scheduler, tid: 0, tid_label: None };
    for thread in &window.schedule.threads {
        series.add_thread(thread, window.waits == Waits::TrackedWithSlots);
    }
    let slots = &window.schedule.slots;
    let vacant = Phase::ALL.map(|phase| (account_of(phase), slots.vacant[phase as usize]));
    let rest = [
        (Account::Wall, slots.wall),
        (Account::SlotsUnknown, slots.unknown),
        (Account::SlotsExcess, slots.excess),
    ];
    for (account, time) in vacant.into_iter().chain(rest) {
        series.add_total(None, StackId::default(), &[(label::ACCOUNT, account.name())], time);
    }
}

impl<'a> WaitSeries<'a, '_> {
    fn add_thread(&mut self, thread: &'a ThreadTotals, has_slots: bool) {
        self.tid = thread.tid;
        self.tid_label = has_slots.then(|| thread.tid.to_string());
        let mut totals = vec![
            (Account::Running, None, thread.running),
            (Account::Share, None, thread.share),
            (Account::Unknown, None, thread.unknown),
            (Account::Waiting, Some(Wait::RunQueue), thread.stolen),
        ];
        if has_slots {
            totals.push((Account::SlotsWaiting, Some(Wait::RunQueue), thread.stolen));
        }
        for charge in &thread.waits {
            let reason = self.add_charge(charge, &thread.owner);
            totals.push((Account::Waiting, Some(reason), charge.amounts.blocked));
            totals.push((Account::Waiting, Some(Wait::RunQueue), charge.amounts.ready));
        }
        let tid = thread.tid.to_string();
        for (account, wait, time) in totals {
            let mut labels = vec![(label::ACCOUNT, account.name()), (label::TID, &tid)];
            labels.extend(wait.map(|wait| (label::WAIT, wait.name())));
            self.add_total(Some(&thread.owner), StackId::default(), &labels, time);
        }
    }

    /// Returns the reason, now that the stack has its names.
    fn add_charge(&mut self, charge: &Charge, thread: &'a Owner) -> Wait {
        let owners = self.assembler.window.owners.values();
        let (owner, stack) = match charge.stack {
            Some(key) => (&owners[key.owner as usize], self.assembler.stack_of_wait(key)),
            None => (thread, self.assembler.push_marker(StackId::default(), NO_STACK)),
        };
        let reason = reason_by_stack(&self.assembler.profile, stack, charge.reason);
        let amounts = with_slots_for(reason, charge);
        for (wait, is_ready, slots) in
            [(reason, false, amounts.slots_blocked), (Wait::RunQueue, true, amounts.slots_ready)]
        {
            let episodes = charge.episodes.iter();
            let episodes = episodes.filter(|it| it.is_ready == is_ready && it.length >= 1.0);
            if episodes.clone().next().is_some() {
                let count = if wait == reason { charge.count } else { 0 };
                self.add_wait(owner, stack, wait, count, episodes);
                self.add_slots(owner, stack, wait, Account::SlotsWaiting, slots);
            }
        }
        for (phase, time) in Phase::ALL.into_iter().zip(amounts.slots_spare) {
            self.add_slots(owner, stack, reason, account_of(phase), time);
        }
        reason
    }

    /// `count` is how many stacks were taken.
    fn add_wait<'e>(
        &mut self,
        owner: &'a Owner,
        stack: StackId,
        wait: Wait,
        count: u64,
        episodes: impl Iterator<Item = &'e Episode>,
    ) {
        let stack = self.assembler.push_marker(stack, wait.leaf());
        // A wait without a stack has an owner that does not say which thread it is.
        let tid = self.tid_label.as_deref().map(|tid| (label::TID, tid));
        let more = Vec::from_iter([(label::WAIT, wait.name())].into_iter().chain(tid));
        let labels = self.assembler.label_set(Some(owner), &more);
        let (date, profile) = (self.assembler.window.dates(PRECISION), &mut self.assembler.profile);
        let (series, tid) = (self.off_cpu, self.tid);
        let (mut cost, waits) =
            (Cost { count, value: 0 }, profile.wait_counts.entry((stack, labels)));
        let waits = waits.or_default();
        for &Episode { start, length, kind, span, .. } in episodes {
            let (time, weight) = (date(start), length.round() as u64);
            cost.value += weight;
            waits.merge(kind.wait_count(weight));
            profile.events.push(Event { time, tid, kind, series, stack, labels, weight, span });
        }
        profile.add_to(series, stack, labels, cost);
    }

    fn add_slots(&mut self, owner: &'a Owner, stack: StackId, wait: Wait, to: Account, time: f64) {
        let labels = [(label::WAIT, wait.name()), (label::ACCOUNT, to.name())];
        self.add_total(Some(owner), stack, &labels, time);
    }

    fn add_total(
        &mut self,
        owner: Option<&'a Owner>,
        stack: StackId,
        labels: &[(&str, &str)],
        time: f64,
    ) {
        let value = time.round() as u64;
        if value > 0 {
            let labels = self.assembler.label_set(owner, labels);
            self.assembler.profile.add_to(self.scheduler, stack, labels, Cost { count: 0, value });
        }
    }
}

/// A wait for other threads leaves its slots spare, and any other wait keeps them idle. So they
/// change sides with the reason.
fn with_slots_for(reason: Wait, charge: &Charge) -> Amounts {
    let mut amounts = charge.amounts;
    if reason == Wait::Peer && charge.reason != Wait::Peer {
        amounts.slots_spare[Phase::Alone as usize] = std::mem::take(&mut amounts.slots_blocked);
    } else if reason != Wait::Peer && charge.reason == Wait::Peer {
        amounts.slots_blocked = std::mem::take(&mut amounts.slots_spare).iter().sum();
    }
    amounts
}

fn account_of(phase: Phase) -> Account {
    match phase {
        Phase::Alone => Account::SlotsAlone,
        Phase::Serial => Account::SlotsSerial,
        Phase::Imbalance => Account::SlotsImbalance,
    }
}
