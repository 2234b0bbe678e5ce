//! Perf events with a ring on every CPU, kept alive as CPUs go and come.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};

use perf_event_open_sys::bindings::{self as sys, perf_event_attr};
use perf_event_open_sys::{ioctls, perf_event_open};
use rustix::event::{PollFd, PollFlags, Timespec, epoll, poll};

use super::hotplug::Hotplug;
use super::ring::Ring;
use crate::system::linux::LINUX;

/// A ring is made no smaller than this to fit under the limit on locked memory.
const SMALLEST_RING: usize = 64 * 1024;

/// What the events of a set see.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scope {
    Host,
    /// The processes that it is told to follow, and their descendants. This needs no privileges.
    Tasks,
}

pub(crate) struct EventSet {
    attributes: perf_event_attr,
    scope: Scope,
    /// One for each followed thread and CPU. They write to the rings of `cpus`.
    of_tasks: Vec<File>,
    ring_bytes: usize,
    program: Option<OwnedFd>,
    cpus: BTreeMap<u32, CpuEvent>,
    readable: OwnedFd,
    hotplug: Hotplug,
    dropped_by_closed: u64,
}

struct CpuEvent {
    event: File,
    ring: Ring,
}

/// What reading an event gives. Whatever the kernel does not tell is 0.
struct Counts {
    value: u64,
    time_enabled: u64,
    dropped: u64,
}

impl Counts {
    fn of(event: &File) -> Self {
        let mut words = [0_u64; 3];
        let _ = rustix::io::read(event, bytemuck::bytes_of_mut(&mut words));
        let [value, time_enabled, dropped] = words;
        Self { value, time_enabled, dropped }
    }
}

/// A software event whose records carry our clock.
pub(crate) fn software_event(config: u32) -> perf_event_attr {
    let mut attributes = perf_event_attr {
        type_: sys::PERF_TYPE_SOFTWARE,
        size: size_of::<perf_event_attr>() as u32,
        config: config.into(),
        sample_type: sys::PERF_SAMPLE_TIME.into(),
        read_format: sys::PERF_FORMAT_TOTAL_TIME_ENABLED.into(),
        clockid: libc::CLOCK_MONOTONIC,
        ..Default::default()
    };
    attributes.set_use_clockid(1);
    attributes.set_sample_id_all(1);
    attributes.set_disabled(1);
    attributes
}

impl EventSet {
    /// `program` is a BPF program to run at each overflow.
    pub(crate) fn open(
        attributes: perf_event_attr,
        scope: Scope,
        ring_bytes: usize,
        program: Option<OwnedFd>,
    ) -> io::Result<Self> {
        let (readable, cpus) = (epoll::create(epoll::CreateFlags::CLOEXEC)?, BTreeMap::new());
        let mut set = Self {
            attributes,
            scope,
            of_tasks: Vec::new(),
            ring_bytes,
            program,
            cpus,
            readable,
            hotplug: Hotplug::new(),
            dropped_by_closed: 0,
        };
        let is_over_limit = |opened: io::Result<()>| {
            opened.is_err_and(|it| it.kind() == io::ErrorKind::QuotaExceeded)
        };
        while set.ring_bytes > SMALLEST_RING && is_over_limit(set.open_all()) {
            set.ring_bytes /= 2;
        }
        // Where memory is short, half of what fits is left for the next set.
        if set.ring_bytes < ring_bytes {
            set.ring_bytes = (set.ring_bytes / 2).max(SMALLEST_RING);
            set.cpus.clear();
        }
        set.open_all().map(|()| set)
    }

    /// On the CPUs that have none yet. A failure closes them all.
    fn open_all(&mut self) -> io::Result<()> {
        let mut missing = online_cpus()?;
        missing.retain(|cpu| !self.cpus.contains_key(cpu));
        missing.into_iter().try_for_each(|cpu| self.open_on(cpu)).inspect_err(|_| self.cpus.clear())
    }

    pub(crate) fn scope(&self) -> Scope {
        self.scope
    }

    pub(crate) fn ring_bytes(&self) -> usize {
        self.ring_bytes
    }

    fn open_on(&mut self, cpu: u32) -> io::Result<()> {
        // For tasks, an event of our own that is never enabled holds the ring.
        let event =
            open_event(self.attributes, if self.scope == Scope::Host { -1 } else { 0 }, cpu)?;
        let ring = Ring::map(&event, self.ring_bytes).map_err(|error| match error.kind() {
            io::ErrorKind::PermissionDenied => io::Error::new(
                io::ErrorKind::QuotaExceeded,
                "its buffers are over the limit on locked memory; raise `ulimit -l` or kernel.perf_event_mlock_kb",
            ),
            _ => error,
        })?;
        // Edge-triggered, or a dead event would wake its reader for ever.
        epoll::add(
            &self.readable,
            &event,
            epoll::EventData::new_u64(0),
            epoll::EventFlags::IN | epoll::EventFlags::ET,
        )?;
        // SAFETY: both requests take plain numbers.
        unsafe {
            if let Some(program) = &self.program {
                check(ioctls::SET_BPF(event.as_raw_fd(), program.as_raw_fd() as u32))?;
            }
            if self.scope == Scope::Host {
                check(ioctls::ENABLE(event.as_raw_fd(), 0))?;
            }
        }
        self.cpus.insert(cpu, CpuEvent { event, ring });
        Ok(())
    }

    /// Makes sure that the process's threads are seen, and those that they start.
    pub(crate) fn follow(&mut self, pid: u32) -> bool {
        let threads = if self.scope == Scope::Tasks { LINUX.threads(pid) } else { Vec::new() };
        let failures = threads.into_iter().filter_map(|tid| self.follow_thread(tid).err());
        let failures = failures.filter(|error| error.raw_os_error() != Some(libc::ESRCH));
        failures
            .last()
            .inspect(|error| tracing::warn!("cannot follow process {pid}: {error}"))
            .is_none()
    }

    fn follow_thread(&mut self, tid: u32) -> io::Result<()> {
        let mut attributes = self.attributes;
        attributes.set_inherit(1);
        for (&number, cpu) in &self.cpus {
            let event = open_event(attributes, tid as i32, number)?;
            // SAFETY: both requests take plain numbers.
            unsafe {
                check(ioctls::SET_OUTPUT(event.as_raw_fd(), cpu.event.as_raw_fd()))?;
                check(ioctls::ENABLE(event.as_raw_fd(), 0))?;
            }
            self.of_tasks.push(event);
        }
        Ok(())
    }

    /// An event dies when its CPU goes offline, and stays dead when it comes back. Its clock
    /// stops, which shows even an absence too short to be seen in the list of CPUs.
    /// Returns whether any CPU had been without an event.
    pub(crate) fn reopen_dead(&mut self) -> bool {
        if self.scope == Scope::Tasks {
            let ended = self.of_tasks.extract_if(.., |event| has_hung_up(event));
            self.dropped_by_closed += ended.map(|event| Counts::of(&event).dropped).sum::<u64>();
            return false;
        }
        if !self.hotplug.may_have_happened() {
            return false;
        }
        self.cpus.retain(|_, cpu| {
            let (first, second) = (Counts::of(&cpu.event), Counts::of(&cpu.event));
            let is_alive = first.time_enabled < second.time_enabled;
            self.dropped_by_closed += if is_alive { 0 } else { second.dropped };
            is_alive
        });
        let mut missing = online_cpus().unwrap_or_default();
        missing.retain(|cpu| !self.cpus.contains_key(cpu));
        missing.retain(|&cpu| {
            self.open_on(cpu).inspect_err(|error| tracing::debug!("CPU {cpu}: {error}")).is_ok()
        });
        !missing.is_empty()
    }

    pub(crate) fn set_period(&mut self, period: u64) {
        self.attributes.__bindgen_anon_1.sample_period = period;
        for cpu in self.cpus.values() {
            // SAFETY: the request reads one `u64`. It fails only on a dead event, which is reopened.
            unsafe { libc::ioctl(cpu.event.as_raw_fd(), sys::PERIOD as _, &raw const period) };
        }
    }

    pub(crate) fn set_enabled(&self, is_enabled: bool) {
        let request = if is_enabled { ioctls::ENABLE } else { ioctls::DISABLE };
        for cpu in self.cpus.values() {
            // SAFETY: both requests take a plain number. They fail only on a dead event.
            unsafe { request(cpu.event.as_raw_fd(), 0) };
        }
    }

    /// How many events there have been while it was enabled.
    pub(crate) fn count(&self) -> u64 {
        self.cpus.values().map(|cpu| Counts::of(&cpu.event).value).sum()
    }

    /// Gives each record's CPU, type, `misc` field and body. Records are in order within a CPU only.
    pub(crate) fn drain(&mut self, mut each: impl FnMut(u32, u32, u16, &[u8])) {
        for (&number, cpu) in &mut self.cpus {
            cpu.ring.drain(|kind, misc, body| each(number, kind, misc, body));
        }
    }

    /// The records that found their ring full, if the events were opened with `PERF_FORMAT_LOST`.
    pub(crate) fn dropped(&self) -> u64 {
        let events = self.cpus.values().map(|cpu| &cpu.event).chain(&self.of_tasks);
        self.dropped_by_closed + events.map(|event| Counts::of(event).dropped).sum::<u64>()
    }

    /// An epoll descriptor that reports each wake-up of any of the rings.
    pub(crate) fn readable(&self) -> BorrowedFd<'_> {
        self.readable.as_fd()
    }
}

fn open_event(mut attributes: perf_event_attr, tid: i32, cpu: u32) -> io::Result<File> {
    let flags = sys::PERF_FLAG_FD_CLOEXEC.into();
    // SAFETY: the attributes are initialized, and a result that is not an error is a new descriptor.
    unsafe {
        Ok(File::from_raw_fd(check(perf_event_open(&mut attributes, tid, cpu as i32, -1, flags))?))
    }
}

/// Its thread has ended, and so have all that inherited it.
fn has_hung_up(event: &File) -> bool {
    let mut asked = [PollFd::new(event, PollFlags::empty())];
    poll(&mut asked, Some(&Timespec::default())).is_ok()
        && asked[0].revents().contains(PollFlags::HUP)
}

fn online_cpus() -> io::Result<Vec<u32>> {
    aya::util::online_cpus().map_err(|(_, error)| error)
}

fn check(result: i32) -> io::Result<i32> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}
