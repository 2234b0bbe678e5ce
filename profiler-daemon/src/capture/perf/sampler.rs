//! Opens the perf events, and drains their rings in order of time.

use std::collections::VecDeque;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;

use anyhow::{Result, ensure};
use byteorder::NativeEndian;
use foldhash::HashMap;
use linux_perf_event_reader::LostRecord;
use parking_lot::Mutex;
use perf_event_open_sys::bindings as sys;
use profiler_model::Losses;
use profiler_model::reasons::{Limit, Loss};

use super::records::{self, BufferedRecord};
use super::tasks::Tasks;
use crate::capture::event::Event;
use crate::capture::options::SamplerOptions;
use crate::capture::sampler::{Capture, EventHandler, Sampler, TargetFilter};
use crate::capture::selectors::Selectors;
use crate::capture::timer::Timer;
use crate::capture::{refusal, side_band};
use crate::system::clock;
use crate::system::linux::LINUX;
use crate::system::perf::{EventSet, Scope};

const STACK_BYTES: u32 = 32 * 1024;
/// With less free than this, a ring may have dropped a switch.
const NO_ROOM: usize = 128;
const LARGEST_RING: usize = 2 << 20;

struct PerfSampler {
    shared: Arc<Mutex<Shared>>,
    timer: Timer,
    readable: OwnedFd,
    /// In order of time. It holds no more than the rings do.
    unread: VecDeque<BufferedRecord>,
    tasks: Tasks,
    limits: Vec<Limit>,
    /// Since the start: what the rings have told of, and what has been passed on.
    lost_told: u64,
    lost_counted: u64,
}

struct Shared {
    events: EventSet,
    /// With the time at which each became one. None when every process is.
    targets: Option<HashMap<u32, u64>>,
}

pub(crate) fn start(options: SamplerOptions, selectors: &Selectors) -> Result<Capture> {
    let timer = Timer::new(options.period());
    let (events, sees_kernel) = open_widest(&timer, options).map_err(refusal::of_perf)?;
    ensure!(
        events.scope() == Scope::Host || !options.sample_all,
        "without root, only your own processes can be sampled; give --pid, --comm or a command, or run `sudo profilerd`"
    );
    let selects_late = match events.scope() {
        Scope::Host => !selectors.cgroup_patterns().is_empty(),
        Scope::Tasks => !selectors.is_empty(),
    };
    if selects_late && events.scope() == Scope::Tasks {
        tracing::warn!(
            "without root, new processes that match are found only every few seconds, and shorter ones are missed"
        );
    }
    let limits = [
        (Limit::ShortStacks, true),
        (Limit::NoKernelTime, !sees_kernel),
        (Limit::NoShortProcesses, events.scope() == Scope::Tasks),
        (Limit::LateTargets, selects_late),
        (Limit::NoWaitReasons, options.off_cpu),
    ];
    let readable = events.readable().try_clone_to_owned()?;
    let targets = (!options.sample_all).then(HashMap::default);
    let shared = Arc::new(Mutex::new(Shared { events, targets }));
    let sampler = PerfSampler {
        shared: shared.clone(),
        timer,
        readable,
        unread: VecDeque::new(),
        tasks: Tasks::new(options),
        limits: limits.into_iter().filter_map(|(limit, holds)| holds.then_some(limit)).collect(),
        lost_told: 0,
        lost_counted: 0,
    };
    let side_band = side_band::subscribe(shared.scope())?;
    Ok(Capture {
        sampler: Box::new(sampler),
        filter: Box::new(shared),
        side_band,
        kernel_namer: None,
        probes: None,
    })
}

/// As much as `kernel.perf_event_paranoid` lets this user see, and whether that includes the kernel.
fn open_widest(timer: &Timer, options: SamplerOptions) -> io::Result<(EventSet, bool)> {
    let open = |scope, sees_kernel: bool| {
        let mut attributes = timer.attributes();
        records::ask_for_stacks(&mut attributes, if options.copy_stacks { STACK_BYTES } else { 0 });
        attributes.set_exclude_kernel((!sees_kernel).into());
        attributes.set_exclude_callchain_kernel((!sees_kernel).into());
        attributes.set_context_switch(options.off_cpu.into());
        let open = |attributes| EventSet::open(attributes, scope, LARGEST_RING, None);
        // Linux 6.0 has it.
        let read_format = attributes.read_format | u64::from(sys::PERF_FORMAT_LOST);
        let events =
            open(sys::perf_event_attr { read_format, ..attributes }).or_else(|_| open(attributes));
        Ok((events?, sees_kernel))
    };
    open(Scope::Host, true)
        .or_else(|_: io::Error| open(Scope::Tasks, true))
        .or_else(|_| open(Scope::Tasks, false))
}

impl Sampler for PerfSampler {
    fn backlog(&self) -> Option<BorrowedFd<'_>> {
        Some(self.readable.as_fd())
    }

    /// A record from after the horizon waits: it may also lack an earlier one from another CPU.
    fn drain(&mut self, horizon: u64, handle: EventHandler) {
        let mut shared = self.shared.lock();
        let (mut filled, room) = (HashMap::<u32, usize>::default(), shared.events.ring_bytes());
        shared.events.drain(|cpu, kind, misc, body| {
            self.timer.note_throttle(cpu, kind, body);
            let Some(record) = BufferedRecord::copy(kind, misc, body) else { return };
            let (bytes, time) = (filled.entry(cpu).or_default(), record.time);
            *bytes += body.len() + 8;
            self.unread.push_back(record);
            // The kernel tells of a loss only once it has room again, which is too late to place it.
            if *bytes + NO_ROOM > room {
                self.unread.push_back(BufferedRecord::loss_at(time));
            }
        });
        drop(shared);
        self.unread.make_contiguous().sort_by_key(|record| record.time);
        while let Some(record) = self.unread.pop_front_if(|record| record.time <= horizon) {
            if record.kind == sys::PERF_RECORD_LOST {
                let lost = LostRecord::parse::<NativeEndian>(record.data());
                self.lost_told += lost.map_or(0, |lost| lost.count);
                handle(record.time, Event::TransitionsLost);
            } else if self.shared.lock().follows(&record) {
                self.tasks.take(&record, self.timer.period_at(record.time), handle);
            }
        }
    }

    fn take_census(&mut self, handle: &mut dyn FnMut(u64, Event)) -> bool {
        let handle = &mut |time, event: Event| {
            handle(time, event);
            true
        };
        self.drain(clock::now(), handle);
        let samples_all = self.shared.lock().targets.is_none();
        self.tasks
            .take_census(&if samples_all { LINUX.pids() } else { self.shared.pids() }, handle);
        true
    }

    fn maintain(&mut self) {
        self.tasks.forget_ended();
        self.timer.maintain(&mut self.shared.lock().events);
    }

    fn count_losses(&mut self, losses: &mut Losses) {
        losses.limits.extend(&self.limits);
        // A ring tells of a loss with its next record, and there is none if the target left that CPU.
        let lost = self.shared.lock().events.dropped().max(self.lost_told).max(self.lost_counted);
        losses.add_lost(Loss::BufferFull, lost - std::mem::replace(&mut self.lost_counted, lost));
        self.timer.count_losses(losses);
    }
}

impl Shared {
    /// Whether the record is of a target. A fork passes that on, or clears an ID that is used again.
    fn follows(&mut self, record: &BufferedRecord) -> bool {
        let Some(targets) = &mut self.targets else { return record.pid != 0 };
        // Its name comes with a record of about the time at which it is selected.
        let is_target = targets
            .get(&record.pid)
            .is_some_and(|&since| record.kind != sys::PERF_RECORD_SAMPLE || record.time >= since);
        match record.new_process() {
            Some(child) if is_target => drop(targets.insert(child, record.time)),
            // The watcher is ahead, and may have adopted it since.
            Some(child) if targets.get(&child).is_some_and(|&added| added < record.time) => {
                targets.remove(&child);
            }
            _ => {}
        }
        is_target
    }
}

impl TargetFilter for Arc<Mutex<Shared>> {
    fn scope(&self) -> Scope {
        self.lock().events.scope()
    }

    fn add(&mut self, pid: u32, since: u64) -> bool {
        self.add_child(pid, since);
        self.lock().events.follow(pid)
    }

    fn add_child(&mut self, pid: u32, since: u64) {
        if let Some(targets) = &mut self.lock().targets {
            targets.insert(pid, since);
        }
    }

    fn remove(&mut self, pid: u32) {
        self.lock().targets.as_mut().map(|targets| targets.remove(&pid));
    }

    fn pids(&self) -> Vec<u32> {
        self.lock().targets.iter().flat_map(HashMap::keys).copied().collect()
    }

    fn clear(&mut self) {
        self.lock().targets.iter_mut().for_each(HashMap::clear);
    }
}
