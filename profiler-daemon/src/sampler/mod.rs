//! Where samples come from: a timer on every CPU, and a BPF program or plain perf events behind it.

mod bpf;
mod plain;
mod refusal;
mod registers;
mod timer;

use std::os::fd::BorrowedFd;

use anyhow::Result;
use profiler_model::Quality;
use profiler_model::quality::ChainEnd;

use self::bpf::BpfSampler;
pub(crate) use self::bpf::KernelNamer;
use self::plain::PlainSampler;
pub(crate) use self::registers::HOST_ARCH;
use crate::perf::Scope;
use crate::processes::{Record, Selectors};
use crate::settings::{Experiment, SamplerKind};
use crate::unwind::{Registers, StackMemory};
use crate::waiting::Step;

#[derive(Clone, Copy, Debug)]
pub(crate) struct SamplerOptions {
    /// None for the best that the kernel allows.
    pub(crate) kind: Option<SamplerKind>,
    pub(crate) frequency: u32,
    pub(crate) sample_all: bool,
    pub(crate) copy_stacks: bool,
    pub(crate) copy_command_lines: bool,
    pub(crate) off_cpu: bool,
    pub(crate) experiment: Option<Experiment>,
}

impl SamplerOptions {
    /// In nanoseconds.
    pub(crate) fn period(&self) -> u64 {
        crate::clock::SECOND / u64::from(self.frequency)
    }
}

/// Takes an event with its time, and says whether to go on.
pub(crate) type Each<'a> = &'a mut dyn FnMut(u64, Event) -> bool;

pub(crate) trait Sampler: Send {
    /// Readable when the buffer should not wait for the next timed drain.
    fn backlog(&self) -> BorrowedFd<'_>;

    /// While the reader is idle, a few samples are such a backlog.
    fn set_reader_idle(&mut self, _is_idle: bool) {}

    /// Goes on for as long as `each` says. Returns whether the buffer was emptied. The list of
    /// targets is complete up to the time `horizon`.
    fn drain(&mut self, horizon: u64, each: Each) -> bool;

    /// Drains, with a report on the state of every target thread among the events. Returns
    /// whether it got to all of them.
    fn take_census(&mut self, each: &mut dyn FnMut(u64, Event)) -> bool;

    /// Does the timer's chores. Call it after each drain.
    fn tend(&mut self);

    /// Adds what was lost since the last call to `quality`.
    fn count_losses(&mut self, quality: &mut Quality);
}

/// The sampler's list of the processes to sample. It adds their children by itself.
pub(crate) trait TargetFilter: Send {
    /// Whose side-band records this user may have.
    fn scope(&self) -> Scope;

    /// False if it cannot be followed. It has been a target from the time `since`.
    fn add(&mut self, pid: u32, since: u64) -> bool;

    /// For a child that the sampler has missed if its parent became a target only after the fork.
    fn add_child(&mut self, pid: u32, since: u64);

    fn set_budget(&mut self, pid: u32, bytes: u32);

    fn remove(&mut self, pid: u32);

    fn pids(&self) -> Vec<u32>;

    fn clear(&mut self);

    /// Readable when the filter has selected a target. None if it leaves that to the daemon, and
    /// tells of no moves between cgroups either.
    fn selections(&self) -> Option<BorrowedFd<'_>> {
        None
    }

    /// Adds what it has seen of processes, with the times.
    fn take_records(&mut self, _records: &mut Vec<(u64, Record)>) {}
}

pub(crate) struct Started {
    pub(crate) sampler: Box<dyn Sampler>,
    pub(crate) filter: Box<dyn TargetFilter>,
    pub(crate) kernel_namer: Option<KernelNamer>,
}

pub(crate) fn start(options: SamplerOptions, selectors: &Selectors) -> Result<Started> {
    let bpf = || {
        refusal::check_privileges()
            .and_then(|()| BpfSampler::start(options, selectors))
            .map_err(refusal::of_bpf)
    };
    match options.kind {
        Some(SamplerKind::Bpf) => bpf(),
        Some(SamplerKind::Perf) => PlainSampler::start(options, selectors),
        None => bpf().or_else(|why| {
            let started = PlainSampler::start(options, selectors)?;
            tracing::info!("Sampling by perf events instead: {why:#}.");
            Ok(started)
        }),
    }
}

pub(crate) enum Event<'a> {
    Sample(&'a Sample<'a>),
    /// The stack of the wait that began at `since`, and the chance that it was taken.
    WaitStack {
        sample: &'a Sample<'a>,
        since: u64,
        chance: f64,
    },
    Step {
        tid: u32,
        step: Step,
    },
    /// `cpu_time` is the kernel's own count, if it has told.
    Identity {
        who: Identity,
        cpu_time: Option<u64>,
    },
    /// Some steps since the last one never arrived.
    StepsLost,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Identity {
    pub(crate) pid: u32,
    pub(crate) tid: u32,
    pub(crate) uid: u32,
    pub(crate) process_name: [u8; 16],
    pub(crate) thread_name: [u8; 16],
}

/// One stack of one thread. It borrows the target's stack bytes, which go no further than the unwinder.
pub(crate) struct Sample<'a> {
    pub(crate) time: u64,
    /// The nanoseconds that a tick stands for.
    pub(crate) weight: u64,
    pub(crate) who: Identity,
    /// Its start as it was at that moment. Empty if the sampler has not read it.
    pub(crate) command_line: &'a [u8],
    /// From the leaf.
    pub(crate) kernel_stack: &'a [u64],
    pub(crate) user: Option<UserState<'a>>,
}

pub(crate) struct UserState<'a> {
    pub(crate) registers: Registers,
    pub(crate) is_32_bit: bool,
    pub(crate) memory: StackMemory<'a>,
    pub(crate) chain_end: ChainEnd,
}
