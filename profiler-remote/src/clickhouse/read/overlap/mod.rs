//! Counting each process once where several recorders ran on one machine at the same time.
//!
//! Recorders are ranked, and a window loses the processes that a higher recorder covered beside it.

mod conditions;
mod recorders;
mod survey;
mod verdicts;

pub(super) use conditions::Overlap;
