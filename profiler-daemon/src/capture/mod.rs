//! Capture: what the kernel sends. Samples come from a timer on every CPU, through a BPF program
//! or plain perf events; side-band records tell of processes and what they map.

pub(crate) mod bpf;
mod event;
mod options;
mod perf;
mod record;
mod refusal;
mod registers;
mod sampler;
mod selectors;
pub(crate) mod side_band;
mod stack_memory;
mod start;
#[cfg(feature = "experiments")]
mod tape;
mod timer;

pub(crate) use self::event::{Event, Identity, Sample, ThreadState, Transition, UserState};
#[cfg(feature = "experiments")]
pub(crate) use self::options::Experiment;
pub(crate) use self::options::{SamplerKind, SamplerOptions};
pub(crate) use self::record::{KernelSymbol, Record};
pub(crate) use self::registers::{HOST_ARCH, Registers};
pub(crate) use self::sampler::{Capture, EventHandler, KernelNamer, RecordSource, Sampler, TargetFilter};
pub(crate) use self::selectors::Selectors;
pub(crate) use self::stack_memory::{Copied, StackMemory};
pub(crate) use self::start::start;
