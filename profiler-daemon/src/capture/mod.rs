//! Capture: what the kernel sends. Samples come from a timer on every CPU, through a BPF program
//! or plain perf events; side-band records tell of processes and what they map.

pub(crate) mod bpf;
mod choices;
mod event;
mod options;
mod perf;
mod perf_event;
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

pub(crate) use self::bpf::probes::{Link, Probe, Probes, Sites};
#[cfg(feature = "experiments")]
pub(crate) use self::choices::Experiment;
pub(crate) use self::choices::{PerfEvent, SamplerKind};
pub(crate) use self::event::{Event, Identity, Sample, ThreadState, Transition, UserState};
pub(crate) use self::options::SamplerOptions;
pub(crate) use self::record::{KernelSymbol, Record};
pub(crate) use self::registers::{HOST_ARCH, Registers};
pub(crate) use self::sampler::{Capture, KernelNamer, RecordSource, Sampler, TargetFilter};
pub(crate) use self::selectors::Selectors;
pub(crate) use self::stack_memory::StackMemory;
pub(crate) use self::start::start;
#[cfg(test)]
pub(crate) use self::{sampler::EventHandler, stack_memory::Copied};
