//! Opens the perf events that `--event` can sample.

use std::io;
use std::os::fd::OwnedFd;

use anyhow::{Result, anyhow};
use clap::ValueEnum;
use perf_event_open_sys::bindings as sys;
use profiler_model::SampleType;

use super::choices::PerfEvent;
use crate::system::perf::{self, EventSet, Scope};

impl PerfEvent {
    pub(crate) fn name(self) -> String {
        self.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default()
    }

    pub(crate) fn sample_type(self) -> SampleType {
        SampleType::event(&self.name())
    }

    /// Has `program` run at each software event, or about `frequency` times a second for a counter.
    pub(super) fn open(self, frequency: u32, program: OwnedFd) -> Result<EventSet> {
        let (kind, config) = self.numbers();
        let mut attributes = sys::perf_event_attr { type_: kind, ..perf::software_event(config) };
        attributes.sample_type |= u64::from(sys::PERF_SAMPLE_PERIOD);
        let is_counter = kind == sys::PERF_TYPE_HARDWARE;
        attributes.set_freq(is_counter.into());
        attributes.__bindgen_anon_1.sample_period = if is_counter { frequency.into() } else { 1 };
        EventSet::open(attributes, Scope::Host, 4 << 10, Some(program))
            .map_err(|it| self.refusal(it))
    }

    fn refusal(self, error: io::Error) -> anyhow::Error {
        match error.raw_os_error() {
            Some(libc::ENOENT | libc::EOPNOTSUPP | libc::ENODEV | libc::EINVAL) => anyhow!(
                "this machine has no counter that samples {}, as most virtual machines have none; page-faults and context-switches need no counter",
                self.name()
            ),
            _ => error.into(),
        }
    }

    fn numbers(self) -> (u32, u32) {
        let (hardware, software) = (sys::PERF_TYPE_HARDWARE, sys::PERF_TYPE_SOFTWARE);
        match self {
            Self::Cycles => (hardware, sys::PERF_COUNT_HW_CPU_CYCLES),
            Self::Instructions => (hardware, sys::PERF_COUNT_HW_INSTRUCTIONS),
            Self::CacheReferences => (hardware, sys::PERF_COUNT_HW_CACHE_REFERENCES),
            Self::CacheMisses => (hardware, sys::PERF_COUNT_HW_CACHE_MISSES),
            Self::Branches => (hardware, sys::PERF_COUNT_HW_BRANCH_INSTRUCTIONS),
            Self::BranchMisses => (hardware, sys::PERF_COUNT_HW_BRANCH_MISSES),
            Self::BusCycles => (hardware, sys::PERF_COUNT_HW_BUS_CYCLES),
            Self::RefCycles => (hardware, sys::PERF_COUNT_HW_REF_CPU_CYCLES),
            Self::StalledCyclesFrontend => (hardware, sys::PERF_COUNT_HW_STALLED_CYCLES_FRONTEND),
            Self::StalledCyclesBackend => (hardware, sys::PERF_COUNT_HW_STALLED_CYCLES_BACKEND),
            Self::PageFaults => (software, sys::PERF_COUNT_SW_PAGE_FAULTS),
            Self::MinorFaults => (software, sys::PERF_COUNT_SW_PAGE_FAULTS_MIN),
            Self::MajorFaults => (software, sys::PERF_COUNT_SW_PAGE_FAULTS_MAJ),
            Self::ContextSwitches => (software, sys::PERF_COUNT_SW_CONTEXT_SWITCHES),
            Self::CpuMigrations => (software, sys::PERF_COUNT_SW_CPU_MIGRATIONS),
            Self::AlignmentFaults => (software, sys::PERF_COUNT_SW_ALIGNMENT_FAULTS),
            Self::EmulationFaults => (software, sys::PERF_COUNT_SW_EMULATION_FAULTS),
        }
    }
}
