//! Reports on memory: who holds it and who grew, and how much of that sampled allocations explain.

mod account;
mod comparison;
mod resident;
mod sizes;

pub use account::{Account, account};
pub(crate) use comparison::verdict;
pub use comparison::{ResidentDiff, resident_diff};
pub use resident::{Resident, kill_sentences, resident};
pub use sizes::{NOTABLE, Readings};
