//! Counting each process once where several recorders ran on one host at the same time.
//!
//! Recorders are ranked, services first. A window of another recording does not count while a
//! service ran. Otherwise a window loses the processes that a higher recorder covered beside it.

mod conditions;
mod survey;
mod verdicts;

pub(super) use conditions::Overlap;
