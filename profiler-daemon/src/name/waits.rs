//! Makes samples of a window's waits and scheduler totals.

use profiler_model::schedule::{Account, NO_STACK, Wait};
use profiler_model::{Cost, StackId, label};

use super::Assembler;
use crate::waiting::{Amounts, Charge, Phase, Schedule, ThreadTotals};
use crate::window::Owner;

/// Locks that wait as condition variables do, and are known by these parts of a name alone.
const LOCK_FUNCTIONS: [&str; 14] = [
    "pthread_mutex_",
    "pthread_rwlock_",
    "lock_contended",
    "::read_contended",
    "::write_contended",
    "::lock_slow",
    "::lock_exclusive_slow",
    "::lock_shared_slow",
    "Mutex::LockSlow",
    "ObjectMonitor::enter",
    "runtime.lock2",
    "take_gil",
    "LWLockAcquire",
    "LWLockWaitForVar",
];
/// PostgreSQL waits for everything in `epoll`. These are the functions that say what for.
const POLLING_FUNCTIONS: [(&str, Wait); 6] = [
    ("ProcSleep", Wait::Lock),
    ("LockAcquireExtended", Wait::Lock),
    ("LockBufferForCleanup", Wait::Lock),
    ("ConditionVariableTimedSleep", Wait::Peer),
    ("pg_sleep", Wait::Sleep),
    ("SyncRepWaitForLSN", Wait::Io),
];

impl<'a> Assembler<'a> {
    pub(super) fn add_schedule(&mut self, schedule: &'a Schedule, has_slots: bool) {
        schedule.threads.iter().for_each(|thread| self.add_thread(thread, has_slots));
        let slots = &schedule.slots;
        let vacant = Phase::ALL.map(|phase| (account_of(phase), slots.vacant[phase as usize]));
        let rest = [
            (Account::Wall, slots.wall),
            (Account::SlotsUnknown, slots.unknown),
            (Account::SlotsExcess, slots.excess),
        ];
        for (account, time) in vacant.into_iter().chain(rest) {
            self.add_time(None, StackId::default(), &[(label::ACCOUNT, account.name())], time, 0);
        }
    }

    fn add_thread(&mut self, thread: &'a ThreadTotals, has_slots: bool) {
        let (owner, tid) = (Some(&thread.owner), thread.tid.to_string());
        let total = |this: &mut Self, account: Account, wait: Option<Wait>, time| {
            let mut labels = vec![(label::ACCOUNT, account.name()), (label::TID, &tid)];
            labels.extend(wait.map(|wait| (label::WAIT, wait.name())));
            this.add_time(owner, StackId::default(), &labels, time, 0);
        };
        total(self, Account::Running, None, thread.running);
        total(self, Account::Share, None, thread.share);
        total(self, Account::Unknown, None, thread.unknown);
        total(self, Account::Waiting, Some(Wait::RunQueue), thread.stolen);
        if has_slots {
            total(self, Account::SlotsWaiting, Some(Wait::RunQueue), thread.stolen);
        }
        for charge in &thread.waits {
            let reason = self.add_charge(charge, &thread.owner);
            total(self, Account::Waiting, Some(reason), charge.amounts.blocked);
            total(self, Account::Waiting, Some(Wait::RunQueue), charge.amounts.ready);
        }
    }

    /// Returns the reason, now that the stack has its names.
    fn add_charge(&mut self, charge: &Charge, thread: &'a Owner) -> Wait {
        let Charge { mut reason, amounts, count, .. } = *charge;
        let Amounts { blocked, ready, mut slots_blocked, slots_ready, mut slots_spare } = amounts;
        let window = self.window;
        let (owner, stack) = match charge.stack {
            Some(key) => {
                (&window.owners.values()[key.owner as usize], self.stack(key, count, true))
            }
            None => (thread, self.push_stand_in(StackId::default(), NO_STACK)),
        };
        // A call that a signal or a debugger interrupted goes on under another number.
        if reason == Wait::Sleep && self.functions(stack).any(|name| name == "do_restart_poll") {
            reason = Wait::Poll;
        }
        if reason == Wait::Poll {
            reason = self.reason_for_polling(stack).unwrap_or(reason);
            if reason == Wait::Peer {
                slots_spare[Phase::Alone as usize] = std::mem::take(&mut slots_blocked);
            }
        } else if reason == Wait::Peer && self.waits_for_lock(stack) {
            (reason, slots_blocked) = (Wait::Lock, std::mem::take(&mut slots_spare).iter().sum());
        } else if reason == Wait::Lock && self.is_condition_of_musl(stack) {
            (reason, slots_spare[Phase::Alone as usize]) =
                (Wait::Peer, std::mem::take(&mut slots_blocked));
        }
        for (wait, time, slots) in
            [(reason, blocked, slots_blocked), (Wait::RunQueue, ready, slots_ready)]
        {
            let labels =
                [(label::WAIT, wait.name()), (label::ACCOUNT, Account::SlotsWaiting.name())];
            if time >= 1.0 {
                let with_leaf = self.push_stand_in(stack, wait.leaf());
                let count = if wait == reason { count } else { 0 };
                self.add_time(Some(owner), with_leaf, &labels[..1], time, count);
                self.add_time(Some(owner), stack, &labels, slots, 0);
            }
        }
        for (phase, time) in Phase::ALL.into_iter().zip(slots_spare) {
            let labels = [(label::WAIT, reason.name()), (label::ACCOUNT, account_of(phase).name())];
            self.add_time(Some(owner), stack, &labels, time, 0);
        }
        reason
    }

    fn functions(&self, stack: StackId) -> impl Iterator<Item = &str> {
        self.profile.frames_from_leaf(stack).map(|frame| self.profile.function(frame))
    }

    /// The innermost functions in user space. Those further out may hold a lock, and wait for none.
    fn waiting_functions(&self, stack: StackId) -> impl Iterator<Item = &str> {
        let frames = self.profile.frames_from_leaf(stack).map(|id| self.profile.frame(id));
        let own = frames.filter(|frame| frame.kind != profiler_model::FrameKind::Kernel);
        own.take(16).map(|frame| self.profile.string(frame.function))
    }

    fn waits_for_lock(&self, stack: StackId) -> bool {
        self.waiting_functions(stack)
            .any(|name| LOCK_FUNCTIONS.iter().any(|part| name.contains(part)))
    }

    fn reason_for_polling(&self, stack: StackId) -> Option<Wait> {
        self.waiting_functions(stack).find_map(|name| {
            POLLING_FUNCTIONS.iter().find(|(known, _)| *known == name).map(|&(_, reason)| reason)
        })
    }

    /// musl's condition variables and joins expect the value that marks a contended lock elsewhere.
    fn is_condition_of_musl(&self, stack: StackId) -> bool {
        self.profile.frames_from_leaf(stack).any(|id| {
            let (binary, name) = (
                self.profile.module_name(self.profile.frame(id).module),
                self.profile.function(id),
            );
            binary.starts_with("ld-musl")
                && (name.contains("pthread_cond_") || name.contains("join"))
        })
    }

    fn add_time(
        &mut self,
        owner: Option<&'a Owner>,
        stack: StackId,
        labels: &[(&str, &str)],
        time: f64,
        count: u64,
    ) {
        let value = time.round() as u64;
        if value > 0 {
            let labels = self.label_set(owner, labels);
            self.profile.add(stack, labels, Cost { count, value });
        }
    }
}

fn account_of(phase: Phase) -> Account {
    match phase {
        Phase::Alone => Account::SlotsAlone,
        Phase::Serial => Account::SlotsSerial,
        Phase::Imbalance => Account::SlotsImbalance,
    }
}
