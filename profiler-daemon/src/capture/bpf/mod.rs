//! The sampler whose programs run in the kernel.

mod automaton;
mod cause;
mod census;
mod filter;
mod kernel_names;
mod load;
mod offsets;
pub(super) mod probes;
pub(crate) mod records;
mod sampler;

pub(super) use self::sampler::start;
