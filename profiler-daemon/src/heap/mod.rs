//! Heap: with `--memory`, probes the allocators of targets within a budget, follows the blocks that
//! it has seen allocated, and judges which of them are growth. The collector has their stacks.

mod allocator;
mod blocks;
mod budget;
mod code;
mod contents;
mod digest;
mod epoch;
mod fault_budget;
mod fit;
mod judge;
mod links;
mod process;
mod round;
mod slowdown;
#[cfg(test)]
mod tests;
mod watcher;

pub(crate) use self::allocator::is_allocator;
pub(crate) use self::epoch::CallId;
pub(crate) use self::judge::judge;
pub(crate) use self::watcher::{Findings, HeapWatcher, spawn};
