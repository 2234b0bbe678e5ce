//! The stage that turns windows into profiles.

use std::collections::BTreeSet;
use std::time::Duration;

use crossbeam_channel::{Receiver, RecvTimeoutError, Select, Sender};
use profiler_model::{Extent, Labels, Measure, Meta, Profile, RecordedWith, SampleType, SeriesId};
use profiler_symbols::Debuginfod;
use tokio::sync::watch;

use super::assemble::Assembler;
use super::kernel::KernelSymbols;
use super::native::NativeSymbols;
use super::perf_maps::PerfMaps;
use super::pods::{PodLabels, Pods};
use super::sites::{NamedSite, name_sites};
use super::symbolizers::{SymbolizerStatus, Symbolizers};
use super::{heap, resident, waits};
use crate::capture::KernelNamer;
use crate::collect::Recorded;
use crate::collect::window::Window;
use crate::system::cgroup::Cgroup;

/// Longer than the usual window, after each of which idle files are released too.
const LONGEST_SLEEP: Duration = Duration::from_secs(15);

pub(crate) struct NamerOptions {
    /// The labels that every sample has.
    pub(crate) labels: Labels,
    pub(crate) recorded_with: BTreeSet<RecordedWith>,
    pub(crate) debuginfod: Option<Debuginfod>,
    pub(crate) pods: Option<Pods>,
}

pub(crate) struct Namer {
    native: NativeSymbols,
    kernel: KernelSymbols,
    perf_maps: PerfMaps,
    pods: Option<Pods>,
    labels: Labels,
    recorded_with: BTreeSet<RecordedWith>,
}

impl Namer {
    pub(crate) fn new(
        symbolizers: Symbolizers,
        kernel_namer: Option<Box<dyn KernelNamer>>,
        NamerOptions { labels, mut recorded_with, debuginfod, pods }: NamerOptions,
    ) -> Self {
        if debuginfod.is_some() {
            recorded_with.insert(RecordedWith::Debuginfod);
        }
        let native = NativeSymbols::new(symbolizers, debuginfod);
        Self {
            native,
            kernel: KernelSymbols::new(kernel_namer),
            perf_maps: PerfMaps::default(),
            pods,
            labels,
            recorded_with,
        }
    }

    /// Returns when either channel has closed.
    pub(crate) fn run(
        mut self,
        windows: &Receiver<Recorded<Window>>,
        profiles: &Sender<Recorded<Profile>>,
        status: &watch::Sender<SymbolizerStatus>,
    ) {
        loop {
            let named = match windows.recv_timeout(LONGEST_SLEEP) {
                Ok(recorded) => Some(self.name(recorded, || is_closed(windows))),
                Err(RecvTimeoutError::Timeout) => None,
                Err(RecvTimeoutError::Disconnected) => return,
            };
            self.native.release_idle();
            self.perf_maps.release_ended();
            if let Some(pods) = &mut self.pods {
                pods.catch_up();
            }
            status.send_replace(self.native.symbolizers.status());
            if named.is_some_and(|named| profiles.send(named).is_err()) {
                return;
            }
        }
    }

    /// `is_last` says whether no other window will come.
    pub(crate) fn name(
        &mut self,
        Recorded { mut window, run }: Recorded<Window>,
        is_last: impl FnOnce() -> bool,
    ) -> Recorded<Profile> {
        let extent = if run.is_some() { Extent::Runs } else { Extent::Interval };
        let mut profile = self.empty_profile(&mut window, extent);
        self.kernel.announce(std::mem::take(&mut window.kernel_symbols));
        let sites = name_sites(
            &window,
            &mut self.native,
            &mut self.kernel,
            &mut self.perf_maps,
            &mut profile,
        );
        if is_last() {
            // The symbolizer and the finished profile then never take memory at once.
            self.native.symbolizers.stop();
        }
        let mut labels = self.labels.clone();
        labels.extend(run.iter().flat_map(|run| run.labels.clone()));
        let cgroups = window.all_owners().filter_map(|owner| owner.cgroup.as_ref());
        let pods = self.pods.as_mut().map(|pods| pods.label(cgroups.map(Cgroup::path)));
        let profile = assemble(&window, profile, &sites, &labels, &pods.unwrap_or_default());
        Recorded { window: Box::new(profile), run }
    }

    fn empty_profile(&self, window: &mut Window, extent: Extent) -> Profile {
        let (start, duration) = (Some(window.start), window.duration);
        let cpu = Measure { period: Some(window.period), ..SampleType::CPU.into() };
        let mut profile = Profile::new(Meta { start, duration, extent, ..Meta::default() }, cpu);
        window.losses.options.clone_from(&self.recorded_with);
        profile.losses = Some(std::mem::take(&mut window.losses));
        profile.coverage = window.coverage.take();
        profile
    }
}

fn assemble(
    window: &Window,
    profile: Profile,
    sites: &[NamedSite],
    labels: &Labels,
    pods: &PodLabels,
) -> Profile {
    let mut assembler = Assembler::new(window, profile, sites, labels, pods);
    assembler.add_samples(SeriesId::default(), &window.ticks);
    if let Some(event) = &window.event {
        let series = assembler.profile.intern_series(event.clone());
        assembler.add_samples(series, &window.counted);
    }
    heap::add_allocations(&mut assembler);
    waits::add_schedule(&mut assembler);
    resident::add_readings(&mut assembler);
    pods.count_missing(&mut assembler.profile);
    assembler.profile
}

fn is_closed<T>(channel: &Receiver<T>) -> bool {
    let mut select = Select::new();
    select.recv(channel);
    select.try_ready().is_ok() && channel.is_empty()
}
