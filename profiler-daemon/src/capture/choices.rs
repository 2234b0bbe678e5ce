//! The ways of sampling that the command line chooses among.

use clap::ValueEnum;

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
    /// Name each frame by its address in its binary
    NameByAddress,
}

/// The generic perf events, by perf's names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub(crate) enum PerfEvent {
    #[value(alias = "cpu-cycles")]
    Cycles,
    Instructions,
    CacheReferences,
    CacheMisses,
    #[value(alias = "branch-instructions")]
    Branches,
    BranchMisses,
    BusCycles,
    RefCycles,
    StalledCyclesFrontend,
    StalledCyclesBackend,
    #[value(alias = "faults")]
    PageFaults,
    MinorFaults,
    MajorFaults,
    #[value(alias = "cs")]
    ContextSwitches,
    #[value(alias = "migrations")]
    CpuMigrations,
    AlignmentFaults,
    EmulationFaults,
}
