//! How samples are to be taken.

#[cfg(feature = "experiments")]
use super::choices::Experiment;
use super::choices::SamplerKind;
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
    #[cfg(feature = "experiments")]
    pub(crate) experiment: Option<Experiment>,
}

impl SamplerOptions {
    /// In nanoseconds.
    pub(crate) fn period(&self) -> u64 {
        SECOND / u64::from(self.frequency)
    }
}
