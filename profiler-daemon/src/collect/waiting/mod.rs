//! Accounts for all of each thread's time, from the scheduler's events. It knows nothing of the
//! kernel or of names, so that it can be run on made-up schedules.

mod ledger;
mod slots;
#[cfg(test)]
mod tests;
mod thread;
mod tracker;

pub(crate) use self::ledger::{Amounts, Charge, Episode};
pub(crate) use self::slots::Phase;
pub(crate) use self::thread::ThreadTotals;
pub(crate) use self::tracker::Schedule;
pub(super) use self::tracker::WaitTracker;
