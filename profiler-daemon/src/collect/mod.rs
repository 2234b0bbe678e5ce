//! Collect: drains the sampler, unwinds each stack, and counts the stacks of a stretch of time in
//! a window. Nothing here has a name yet.

mod collector;
mod generated;
mod heap_stacks;
mod open_window;
mod pace;
mod pauses;
mod perf_map;
mod process;
mod processes;
mod requests;
pub(crate) mod resident;
mod runtime_walk;
mod runtimes;
mod stack_builder;
mod stack_key;
mod thread;
mod unwind;
mod unwind_rules;
pub(crate) mod waiting;
mod walk;
pub(crate) mod window;

pub(crate) use self::collector::{Collector, CollectorOptions, Progress, Recorded};
pub(crate) use self::perf_map::PerfMap;
pub(crate) use self::thread::spawn;
