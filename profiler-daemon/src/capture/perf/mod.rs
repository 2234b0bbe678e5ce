//! The sampler for when BPF is not to be had: perf events copy the registers and the top of the stack.

mod records;
mod sampler;
mod tasks;

pub(super) use self::sampler::start;
