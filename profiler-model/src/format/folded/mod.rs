//! Folded stacks: a line of `;`-separated frames and a count for each stack.

mod names;
mod read;
mod weights;
mod write;

pub use names::{escape, suffix};
pub(super) use read::{has_two_counts, read};
pub use write::write;
