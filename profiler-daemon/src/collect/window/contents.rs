//! A window: its tables, its counts, and how much it may hold.

use std::time::Duration;

use foldhash::{HashMap, HashSet};
use jiff::Timestamp;
use profiler_binary::unwind::Rule;
use profiler_model::reasons::Cut;
use profiler_model::schedule::Others;
use profiler_model::{Cost, Coverage, EventKind, Losses, SampleType, Span, Step, Table};
use profiler_runtime::SourceFrame;

use super::recent::RecentSites;
use super::site::{Code, CodeAddress, Site, Unwinding};
use super::stacks::Stacks;
use crate::capture::KernelSymbol;
use crate::collect::resident::readings::Readings;
use crate::collect::stack_key::{Owner, StackKey};
use crate::collect::waiting::Schedule;
use crate::system::host::Host;
use crate::track::CodeId;

/// A window that holds more than this closes early: the first bounds descriptors, the others memory.
const MOST_FILES: usize = 256;
const MOST_FRAMES: usize = 4 << 20;
/// Each takes some 150 bytes on its way to the store.
const MOST_EVENTS: usize = 100_000;
/// The two clocks are not read at one instant. If windows followed each such difference they would
/// overlap, and a range that ends with one would take in a sliver of the next.
const CLOCK_SLACK: Duration = Duration::from_millis(20);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Waits {
    NotTracked,
    Tracked,
    /// The number of threads that the program was given is known.
    TrackedWithSlots,
}

pub(crate) struct Tick {
    /// By the clock of the samples.
    pub(crate) time: u64,
    pub(crate) weight: u64,
    pub(crate) tid: u32,
    /// An index into the window's `places`.
    pub(crate) place: u32,
    pub(crate) kind: EventKind,
    pub(crate) span: Option<Span>,
}

/// What `--memory` has found.
#[derive(Default)]
pub(crate) struct HeapSamples {
    pub(crate) allocated: HashMap<StackKey, Cost>,
    pub(crate) retained: HashMap<StackKey, Cost>,
    /// Each process, with the value of its label `heap`.
    pub(crate) heaps: Vec<(Owner, &'static str)>,
}

pub(crate) struct Window {
    pub(crate) start: Timestamp,
    /// `start`, by the clock of the samples.
    pub(crate) opened_at: u64,
    pub(crate) duration: Duration,
    /// The time between two samples, in nanoseconds.
    pub(crate) period: u64,
    /// If so, it takes the samples that were still on their way when the other window closed.
    pub(crate) follows_another: bool,
    pub(crate) losses: Losses,
    pub(crate) coverage: Option<Coverage>,
    pub(crate) resident: Option<Readings>,
    pub(crate) code: HashMap<CodeId, Code>,
    pub(crate) sites: Table<Site>,
    /// By the number of a site.
    unwindings: Vec<Unwinding>,
    pub(crate) stacks: Stacks,
    pub(crate) owners: Table<Owner>,
    /// The CPU samples, and what they are summed by.
    pub(crate) ticks: Vec<Tick>,
    pub(crate) places: Table<(StackKey, Option<Others>)>,
    /// With `--event`: its type, and its samples, which share the places.
    pub(crate) event: Option<SampleType>,
    pub(crate) counted: Vec<Tick>,
    pub(crate) heap: Option<HeapSamples>,
    pub(crate) waits: Waits,
    pub(crate) schedule: Schedule,
    /// How many stacks of waits were taken.
    pub(crate) wait_stacks: usize,
    pub(crate) kernel_symbols: Vec<KernelSymbol>,
    pub(crate) recent: RecentSites,
    /// The binaries and perf maps that `code` keeps open.
    files: HashSet<CodeId>,
    most_files: usize,
    most_frames: usize,
}

impl Window {
    pub(crate) fn open(host: &dyn Host, period: u64) -> Self {
        let code = [(CodeId::KERNEL, Code::Kernel), (CodeId::UNMAPPED, Code::Unmapped)];
        Self {
            start: host.wall_time(),
            opened_at: host.now(),
            duration: Duration::ZERO,
            period,
            follows_another: false,
            losses: Losses::default(),
            coverage: None,
            resident: None,
            code: code.into_iter().collect(),
            sites: Table::default(),
            unwindings: Vec::new(),
            stacks: Stacks::default(),
            owners: Table::default(),
            ticks: Vec::new(),
            places: Table::default(),
            event: None,
            counted: Vec::new(),
            heap: None,
            waits: Waits::NotTracked,
            schedule: Schedule::default(),
            wait_stacks: 0,
            kernel_symbols: Vec::new(),
            recent: RecentSites::default(),
            files: HashSet::default(),
            most_files: MOST_FILES,
            most_frames: MOST_FRAMES,
        }
    }

    /// By the clock of the samples.
    pub(crate) fn end(&self) -> u64 {
        self.opened_at + self.duration.as_nanos() as u64
    }

    /// With those that have no stack in it.
    pub(crate) fn all_owners(&self) -> impl Iterator<Item = &Owner> {
        let of_threads = self.schedule.threads.iter().map(|thread| &thread.owner);
        let of_heaps = self.heap.iter().flat_map(|heap| &heap.heaps).map(|(owner, _)| owner);
        let of_readings = self.resident.iter().flat_map(|readings| {
            let killed = readings.kills.iter().filter_map(|kill| kill.who.as_ref());
            readings.processes.iter().map(|it| &it.who).chain(killed).map(|who| &who.owner)
        });
        self.owners.values().iter().chain(of_threads).chain(of_heaps).chain(of_readings)
    }

    /// Turns times by the clock of the samples into nanoseconds since 1970, within the window.
    /// They are rounded down to a multiple of `precision` from its start, which saves disk.
    pub(crate) fn dates(&self, precision: u64) -> impl Fn(u64) -> i64 + use<> {
        let (opened_at, start) = (self.opened_at, profiler_model::time::nanoseconds(self.start));
        let last = (self.duration.as_nanos() as u64).saturating_sub(1);
        move |time| {
            let offset = time.saturating_sub(opened_at).min(last);
            start.saturating_add_unsigned(offset - offset % precision)
        }
    }

    /// The window that starts where this one ends, unless the wall clock has been set.
    pub(crate) fn successor(&self, host: &dyn Host) -> Self {
        let now = Self::open(host, self.period);
        let since_end = Duration::from_nanos(now.opened_at - self.end());
        let by_the_clock = now.start.checked_sub(since_end).unwrap_or(now.start);
        let seamless = self.start.checked_add(self.duration).ok();
        let agrees =
            |end: &Timestamp| end.duration_since(by_the_clock).unsigned_abs() < CLOCK_SLACK;
        Self {
            start: seamless.filter(agrees).unwrap_or(by_the_clock),
            opened_at: self.end(),
            follows_another: true,
            waits: self.waits,
            event: self.event.clone(),
            ..now
        }
    }

    /// The number of a site. `describe` is asked only when the window first meets it.
    pub(crate) fn site(
        &mut self,
        site: CodeAddress,
        describe: impl FnOnce(&mut HashMap<CodeId, Code>) -> Unwinding,
    ) -> u32 {
        let number = self.sites.intern(&Site::Machine(site), Clone::clone);
        if number as usize == self.unwindings.len() {
            self.unwindings.push(describe(&mut self.code));
            self.files.insert(match self.code.get(&site.code) {
                Some(Code::Generated(prefix)) => prefix.map.id,
                _ => site.code,
            });
        }
        number
    }

    /// The number of a frame that a runtime has named.
    pub(crate) fn source_site(&mut self, frame: SourceFrame, step: Step) -> u32 {
        let number = self.sites.intern(&Site::Source(frame, step), Clone::clone);
        if number as usize == self.unwindings.len() {
            self.unwindings.push(Unwinding::new(Rule::Missing, step));
        }
        number
    }

    #[inline]
    pub(crate) fn unwinding(&self, site: u32) -> &Unwinding {
        &self.unwindings[site as usize]
    }

    pub(crate) fn key(&mut self, sites: &[u32], owner: &Owner, cut: Option<Cut>) -> StackKey {
        StackKey {
            stack: self.stacks.intern(sites),
            owner: self.owners.intern(owner, Clone::clone),
            cut,
        }
    }

    /// The same stack in this window, for a wait that outlasts the other window.
    pub(crate) fn inherit(&mut self, other: &Self, key: StackKey) -> StackKey {
        let copy = |&number: &u32| match other.sites.values()[number as usize] {
            Site::Source(ref frame, step) => self.source_site(frame.clone(), step),
            Site::Machine(site) => self.site(site, |code| {
                code.extend(other.code.get(&site.code).map(|it| (site.code, it.clone())));
                *other.unwinding(number)
            }),
        };
        let sites: Vec<u32> = other.stacks.sites(key.stack).iter().map(copy).collect();
        self.key(&sites, &other.owners.values()[key.owner as usize], key.cut)
    }

    /// The stacks of waits that a window has inherited must not make it full before its first sample.
    pub(crate) fn exempt_contents_from_limits(&mut self) {
        self.most_files += self.files.len();
        self.most_frames += self.stacks.frames();
    }

    pub(crate) fn is_full(&self) -> bool {
        let entries = self.places.values().len()
            + self.kernel_symbols.len()
            + self.wait_stacks
            + 8 * self.schedule.threads.len();
        self.files.len() > self.most_files
            || self.stacks.frames() + 16 * entries > self.most_frames
            || self.ticks.len() + self.counted.len() + self.schedule.episodes > MOST_EVENTS
    }
}
