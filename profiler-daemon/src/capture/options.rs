//! How samples are to be taken.

#[cfg(feature = "experiments")]
use super::choices::Experiment;
use super::choices::{PerfEvent, SamplerKind};
use crate::system::clock::SECOND;

#[derive(Clone, Copy, Debug)]
pub(crate) struct SamplerOptions {
    /// None for the best that the kernel allows.
    pub(crate) kind: Option<SamplerKind>,
    pub(crate) frequency: u32,
    pub(crate) sample_all: bool,
    pub(crate) copy_stacks: bool,
    pub(crate) copy_command_lines: bool,
    pub(crate) off_cpu: bool,
    /// Whether the user has named keys of requests.
    pub(crate) reads_labels: bool,
    pub(crate) event: Option<PerfEvent>,
    pub(crate) memory: bool,
    #[cfg(feature = "experiments")]
    pub(crate) experiment: Option<Experiment>,
}

impl SamplerOptions {
    /// The flag that asks for what only the BPF sampler can do.
    pub(super) fn needs_bpf(&self) -> Option<&'static str> {
        let flags = [
            (self.memory, "--memory"),
            (self.event.is_some(), "--event"),
            (self.reads_labels, "--request-label"),
        ];
        flags.into_iter().find_map(|(is_given, flag)| is_given.then_some(flag))
    }

    /// In nanoseconds.
    pub(crate) fn period(&self) -> u64 {
        SECOND / u64::from(self.frequency)
    }
}
