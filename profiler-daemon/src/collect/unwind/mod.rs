//! The unwinder: a pure function from a sample's registers and memory to its frames.
//!
//! Every step follows the rule that the binary gives for the frame's address. Where a function
//! has its frame set up, the words that the rule asks for are those of the kernel's chain, so the
//! walk needs no stack bytes there, and finds back to the chain by itself after bridging a gap.

mod budget;
mod memory;
mod registers;
mod step;
#[cfg(test)]
mod tests;
mod walk;

pub(super) use self::budget::Budget;
pub(super) use self::memory::StackReader;
pub(super) use self::walk::{follow_chain, unwind};
