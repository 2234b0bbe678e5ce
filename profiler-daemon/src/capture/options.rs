//! How samples are to be taken.

use clap::ValueEnum;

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

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum SamplerKind {
    /// Our own walker, in the kernel
    Bpf,
    /// Plain perf events, which need no root for your own processes
    Perf,
}

/// Ways of running that only benchmarks and tests need.
#[cfg(feature = "experiments")]
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub(crate) enum Experiment {
    /// Time the walk beside the kernel's own, and log both
    RaceWalks,
    /// Run an empty program on the timer
    EmptyProgram,
    /// Take the stacks of waits as on a kernel without sched_exit_tp
    WalkOnLeaving,
    /// Also write the kernel's records to ./kernel-records, for the replay tests
    KeepRecords,
}

impl SamplerOptions {
    /// In nanoseconds.
    pub(crate) fn period(&self) -> u64 {
        SECOND / u64::from(self.frequency)
    }
}
