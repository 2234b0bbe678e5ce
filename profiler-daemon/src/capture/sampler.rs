//! The parts of a running capture. Each goes to the stage that uses it.

use std::os::fd::BorrowedFd;

use profiler_common::Target;
use profiler_common::recipe::Recipe;
use profiler_model::Losses;

use super::bpf::probes::Probes;
use super::event::Event;
use super::record::Record;
use crate::system::perf::{EventSet, Scope};

pub(crate) struct Capture {
    /// For the collector.
    pub(crate) sampler: Box<dyn Sampler>,
    /// For the watcher, like `side_band`.
    pub(crate) filter: Box<dyn TargetFilter>,
    pub(crate) side_band: Box<dyn RecordSource>,
    /// For the namer.
    pub(crate) kernel_namer: Option<Box<dyn KernelNamer>>,
    /// For the heap watcher, with `--memory`: the probes, and the event of page faults.
    pub(crate) probes: Option<(Probes, EventSet)>,
}

/// Takes an event with its time, and says whether to go on.
pub(crate) type EventHandler<'a> = &'a mut dyn FnMut(u64, Event) -> bool;

pub(crate) trait Sampler: Send {
    /// Readable when the buffer should not wait for the next timed drain.
    fn backlog(&self) -> Option<BorrowedFd<'_>>;

    /// While the reader is idle, a few samples are such a backlog.
    fn set_reader_idle(&mut self, _is_idle: bool) {}

    /// Goes on for as long as `handle` says. The list of targets is complete up to the time
    /// `horizon`.
    fn drain(&mut self, horizon: u64, handle: EventHandler);

    /// Drains, with a report on the state of every target thread among the events. Returns
    /// whether it got to all of them.
    fn take_census(&mut self, handle: &mut dyn FnMut(u64, Event)) -> bool;

    /// Keeps the timer going. Call it after each drain.
    fn maintain(&mut self) {}

    /// Adds what was lost since the last call.
    fn count_losses(&mut self, losses: &mut Losses);
}

/// The sampler's list of the processes to sample. It adds their children by itself.
pub(crate) trait TargetFilter: Send {
    /// Whose side-band records this user may have.
    fn scope(&self) -> Scope;

    /// False if it cannot be followed. It has been a target from the time `since`.
    fn add(&mut self, pid: u32, since: u64) -> bool;

    /// For a child that the sampler has missed if its parent became a target only after the fork.
    fn add_child(&mut self, pid: u32, since: u64);

    /// Changes how a process is sampled. Only the BPF sampler has a choice.
    fn update(&mut self, _pid: u32, _change: &dyn Fn(&mut Target)) {}

    /// The number by which [`Target::recipe`] refers to it; 0 if it cannot be used.
    fn install(&mut self, _recipe: &Recipe) -> u32 {
        0
    }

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

/// Where side-band records come from.
pub(crate) trait RecordSource: Send {
    fn readable(&self) -> Option<BorrowedFd<'_>>;

    /// Adds the records so far, with their times, in any order.
    fn take_records(&mut self, records: &mut Vec<(u64, Record)>);

    /// Makes sure that a process's records come too. False if that cannot be done.
    fn follow(&mut self, pid: u32) -> bool;

    /// Resumes on CPUs that have come back, and returns whether there were any.
    fn reopen_dead(&mut self) -> bool;
}

pub(crate) trait KernelNamer: Send {
    fn name(&self, address: u64) -> Option<Box<str>>;
}
