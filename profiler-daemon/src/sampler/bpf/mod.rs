//! The sampler whose programs run in the kernel.

mod automaton;
mod cause;
mod census;
mod filter;
mod kernel_names;
mod load;
mod offsets;
mod records;

use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;

use anyhow::Result;
use aya::Ebpf;
use aya::maps::{Array, MapData, PerCpuArray, RingBuf};
use aya_log::EbpfLogger;
use parking_lot::Mutex;
use profiler_common::counter;
use profiler_model::Quality;
use profiler_model::quality::Loss;

use self::automaton::Automaton;
use self::census::Census;
use self::filter::KernelFilter;
pub(crate) use self::kernel_names::KernelNamer;
use self::load::take_map;
use self::records::Decoder;
use super::timer::Timer;
use super::{Each, Event, Sampler, SamplerOptions, Started};
use crate::perf::{EventSet, Scope};
use crate::processes::Selectors;

pub(super) struct BpfSampler {
    timer: Timer,
    ticks: EventSet,
    ring: RingBuf<MapData>,
    reader_is_idle: Array<MapData, u32>,
    decoder: Decoder,
    census: Census,
    /// With `--off-cpu`.
    dropped: Option<Array<MapData, u32>>,
    counters: PerCpuArray<MapData, u64>,
    counted: [u64; counter::COUNT as usize],
    logger: EbpfLogger<&'static dyn log::Log>,
    programs: Arc<Mutex<Ebpf>>,
}

impl BpfSampler {
    pub(super) fn start(options: SamplerOptions, selectors: &Selectors) -> Result<Started> {
        let automaton = Automaton::new(&selectors.name_patterns(), &selectors.cgroup_patterns())?;
        let (mut programs, on_tick) = load::load(options, &automaton)?;
        let timer = Timer::new(options.period());
        let filter = KernelFilter {
            budgets: take_map(&mut programs, "TARGETS")?,
            threads: take_map(&mut programs, "THREADS")?,
            events: take_map(&mut programs, "PROCESS_EVENTS")?,
            event_bytes: load::process_ring_bytes(options, &automaton) as usize,
            samples_all: options.sample_all,
        };
        let answer = take_map(&mut programs, "KERNEL_NAME")?;
        // It holds the notices of throttling, up to two for each tick of the kernel's clock.
        let ring_bytes = if options.frequency < 250 { 4 << 10 } else { 64 << 10 };
        let sampler = Self {
            ticks: EventSet::open(timer.attributes(), Scope::Host, ring_bytes, Some(on_tick))?,
            timer,
            ring: take_map(&mut programs, "SAMPLES")?,
            reader_is_idle: take_map(&mut programs, "READER_IS_IDLE")?,
            decoder: Decoder::default(),
            census: Census::default(),
            dropped: options.off_cpu.then(|| take_map(&mut programs, "DROPPED")).transpose()?,
            counters: take_map(&mut programs, "COUNTERS")?,
            counted: Default::default(),
            logger: EbpfLogger::init(&mut programs)?,
            programs: Arc::new(Mutex::new(programs)),
        };
        let kernel_namer = Some(KernelNamer { programs: sampler.programs.clone(), answer });
        Ok(Started { sampler: Box::new(sampler), filter: Box::new(filter), kernel_namer })
    }

    fn increase(&mut self, counter: u32) -> u64 {
        let counted = &mut self.counted[counter as usize];
        let total = self.counters.get(&counter, 0).map_or(*counted, |by_cpu| by_cpu.iter().sum());
        total - std::mem::replace(counted, total)
    }
}

impl Sampler for BpfSampler {
    fn backlog(&self) -> BorrowedFd<'_> {
        self.ring.as_fd()
    }

    fn set_reader_idle(&mut self, is_idle: bool) {
        let _ = self.reader_is_idle.set(0, u32::from(is_idle), 0);
    }

    fn drain(&mut self, _: u64, each: Each) -> bool {
        // Read first: if the ring then empties without a record that shows the loss, none will come.
        let dropped = self.dropped.as_ref().and_then(|map| map.get(&0, 0).ok());
        while let Some(record) = self.ring.next() {
            prefetch_after(&record);
            if self.decoder.decode(&record, &self.timer, each) == Some(false) {
                return false;
            }
        }
        if let Some(dropped) = dropped {
            self.decoder.note_dropped(dropped, crate::clock::now(), each);
        }
        true
    }

    fn take_census(&mut self, each: &mut dyn FnMut(u64, Event)) -> bool {
        let (mut census, programs) = (std::mem::take(&mut self.census), self.programs.clone());
        let taken = census.take(&programs, || {
            // Under a flood of events the ring is never empty.
            let horizon = crate::clock::now();
            self.drain(horizon, &mut |time, event| {
                each(time, event);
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

    fn tend(&mut self) {
        self.logger.flush();
        self.ticks.drain(|cpu, kind, _, body| self.timer.note_throttle(cpu, kind, body));
        self.timer.tend(&mut self.ticks);
    }

    fn count_losses(&mut self, quality: &mut Quality) {
        quality.lost_mappings += self.increase(counter::TARGETS_FULL);
        if self.dropped.is_some() {
            quality.lost_switches += self.increase(counter::SWITCHES_LOST);
        }
        quality.add_lost(Loss::BufferFull, self.increase(counter::BUFFER_FULL));
        self.timer.count_losses(quality);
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
