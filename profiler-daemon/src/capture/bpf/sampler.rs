//! Starts the BPF programs, and drains their ring.

use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;

use anyhow::Result;
use aya::Ebpf;
use aya::maps::{Array, MapData, PerCpuArray, RingBuf};
use aya_log::EbpfLogger;
use parking_lot::Mutex;
use profiler_common::{Controls, counter};
use profiler_model::Losses;
use profiler_model::reasons::{Limit, Loss};

use super::automaton::Automaton;
use super::census::Census;
use super::filter::KernelFilter;
use super::kernel_names::BpfKernelNamer;
use super::load::{self, take_map};
use super::probes::Probes;
use super::records::Decoder;
use crate::capture::choices::PerfEvent;
use crate::capture::event::Event;
use crate::capture::options::SamplerOptions;
use crate::capture::sampler::{Capture, EventHandler, Sampler};
use crate::capture::selectors::Selectors;
use crate::capture::side_band;
use crate::capture::timer::Timer;
use crate::system::clock::{self, Interval, SECOND};
use crate::system::perf::{EventSet, Scope};

type ControlWords = [u32; size_of::<Controls>() / 4];

struct BpfSampler {
    timer: Timer,
    ticks: EventSet,
    /// With `--event`.
    events: Option<EventSet>,
    has_probes: bool,
    next_check: Interval,
    ring: RingBuf<MapData>,
    controls: Controls,
    controls_map: Array<MapData, ControlWords>,
    /// Whether the selectors were too much for the kernel's automaton.
    selects_late: bool,
    decoder: Decoder,
    census: Census,
    /// With `--off-cpu`.
    dropped: Option<Array<MapData, u32>>,
    counters: PerCpuArray<MapData, u64>,
    counted: [u64; counter::COUNT as usize],
    logger: EbpfLogger<&'static dyn log::Log>,
    programs: Arc<Mutex<Ebpf>>,
}

pub(crate) fn start(options: SamplerOptions, selectors: &Selectors) -> Result<Capture> {
    #[cfg(feature = "experiments")]
    if options.experiment == Some(crate::capture::choices::Experiment::KeepRecords) {
        crate::capture::tape::start()?;
    }
    let automaton = Automaton::new(&selectors.name_patterns(), &selectors.cgroup_patterns());
    let (mut programs, on_tick) = load::load(options, &automaton)?;
    let mut open = |event: PerfEvent, name| {
        event.open(options.frequency, load::for_perf_event(&mut programs, name)?)
    };
    let counted = options.event.map(|event| open(event, "take_event")).transpose()?;
    let faults = options.memory.then(|| open(PerfEvent::PageFaults, "note_fault")).transpose()?;
    let probes = options.memory.then(|| Probes::load(&mut programs)).transpose()?.zip(faults);
    let filter = KernelFilter {
        targets: take_map(&mut programs, "TARGETS")?,
        recipes: take_map(&mut programs, "RECIPES")?,
        installed: Vec::new(),
        threads: take_map(&mut programs, "THREADS")?,
        events: take_map(&mut programs, "PROCESS_EVENTS")?,
        event_bytes: load::process_ring_bytes(options, &automaton) as usize,
        samples_all: options.sample_all,
    };
    let answer = take_map(&mut programs, "KERNEL_NAME")?;
    let timer = Timer::new(options.period());
    let controls = Controls { period: timer.period_at(0) as u32, reader_is_idle: 0 };
    let mut controls_map: Array<_, _> = take_map(&mut programs, "CONTROLS")?;
    controls_map.set(0, bytemuck::cast::<_, ControlWords>(controls), 0)?;
    // It holds the notices of throttling, up to two for each tick of the kernel's clock.
    let ring_bytes = if options.frequency < 250 { 4 << 10 } else { 64 << 10 };
    let sampler = BpfSampler {
        ticks: EventSet::open(timer.attributes(), Scope::Host, ring_bytes, Some(on_tick))?,
        events: counted,
        has_probes: options.memory,
        next_check: Interval::new(2 * SECOND),
        timer,
        ring: take_map(&mut programs, "SAMPLES")?,
        controls,
        controls_map,
        selects_late: !automaton.is_complete,
        decoder: Decoder::default(),
        census: Census::default(),
        dropped: options.off_cpu.then(|| take_map(&mut programs, "DROPPED")).transpose()?,
        counters: take_map(&mut programs, "COUNTERS")?,
        counted: Default::default(),
        logger: EbpfLogger::init(&mut programs)?,
        programs: Arc::new(Mutex::new(programs)),
    };
    Ok(Capture {
        kernel_namer: Some(Box::new(BpfKernelNamer { programs: sampler.programs.clone(), answer })),
        sampler: Box::new(sampler),
        filter: Box::new(filter),
        side_band: side_band::subscribe(Scope::Host)?,
        probes,
    })
}

impl BpfSampler {
    fn send_controls(&mut self) {
        let _ = self.controls_map.set(0, bytemuck::cast::<_, ControlWords>(self.controls), 0);
    }

    fn increase(&mut self, counter: u32) -> u64 {
        let counted = &mut self.counted[counter as usize];
        let total = self.counters.get(&counter, 0).map_or(*counted, |by_cpu| by_cpu.iter().sum());
        total - std::mem::replace(counted, total)
    }
}

impl Sampler for BpfSampler {
    fn backlog(&self) -> Option<BorrowedFd<'_>> {
        Some(self.ring.as_fd())
    }

    fn set_reader_idle(&mut self, is_idle: bool) {
        self.controls.reader_is_idle = is_idle.into();
        self.send_controls();
    }

    fn drain(&mut self, _: u64, handle: EventHandler) {
        // Read first: if the ring then empties without a record that shows the loss, none will come.
        let dropped = self.dropped.as_ref().and_then(|map| map.get(&0, 0).ok());
        while let Some(record) = self.ring.next() {
            prefetch_after(&record);
            #[cfg(feature = "experiments")]
            crate::capture::tape::keep_sample(&record);
            if self.decoder.decode(&record, handle) == Some(false) {
                return;
            }
        }
        if let Some(dropped) = dropped {
            self.decoder.note_dropped(dropped, clock::now(), handle);
        }
    }

    fn take_census(&mut self, handle: &mut dyn FnMut(u64, Event)) -> bool {
        let (mut census, programs) = (std::mem::take(&mut self.census), self.programs.clone());
        let taken = census.take(&programs, || {
            // Under a flood of events the ring is never empty.
            let horizon = clock::now();
            self.drain(horizon, &mut |time, event| {
                handle(time, event);
                time < horizon
            });
        });
        self.census = census;
        taken
            .inspect_err(|error| {
                tracing::warn!("threads that never wake may be missing: {error:#}")
            })
            .unwrap_or(false)
    }

    fn maintain(&mut self) {
        self.logger.flush();
        self.ticks.drain(|cpu, kind, _, body| self.timer.note_throttle(cpu, kind, body));
        if let Some(events) = self.events.as_mut().filter(|_| self.next_check.is_due(clock::now()))
        {
            events.reopen_dead();
        }
        if let Some(period) = self.timer.maintain(&mut self.ticks) {
            self.controls.period = period as u32;
            self.send_controls();
        }
    }

    fn count_losses(&mut self, losses: &mut Losses) {
        if self.selects_late {
            losses.limits.insert(Limit::LateTargets);
        }
        losses.lost_mappings += self.increase(counter::TARGETS_FULL);
        if self.dropped.is_some() {
            losses.lost_switches += self.increase(counter::SWITCHES_LOST);
        }
        losses.add_lost(Loss::BufferFull, self.increase(counter::BUFFER_FULL));
        if self.has_probes {
            losses.add_lost(Loss::BufferFull, self.increase(counter::HEAP_EVENTS_LOST));
        }
        self.timer.count_losses(losses);
    }
}

/// The next record is likely as long as this one, and lies in the cache of the CPU that wrote it.
#[cfg(target_arch = "x86_64")]
fn prefetch_after(record: &[u8]) {
    use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
    for offset in (0..record.len().min(2048)).step_by(64) {
        // SAFETY: every x86-64 processor has the instruction, and no address makes it fault.
        unsafe { _mm_prefetch(record.as_ptr_range().end.wrapping_add(offset).cast(), _MM_HINT_T0) };
    }
}

#[cfg(not(target_arch = "x86_64"))]
fn prefetch_after(_: &[u8]) {}
