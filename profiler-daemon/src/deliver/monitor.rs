//! How the daemon is doing, from what each stage last said of itself.

use std::time::Duration;

use profiler_model::Quality;
use profiler_remote::PushHandle;
use profiler_store::{Health, Regression};
use rustix::time::{ClockId, clock_gettime};
use tokio::sync::watch;

use crate::collect::Progress;
use crate::name::SymbolizerStatus;
use crate::system::clock::{self, SECOND};
use crate::system::linux::LINUX;
use crate::system::procfs::from_ticks;

/// The collector drains every few seconds at least, until its window is full. The namer may take
/// this long over the window before: a symbolizer gets a minute, twice.
const LONGEST_SILENCE: u64 = 150 * SECOND;

/// The writer's counts since its start.
#[derive(Clone, Default)]
pub(crate) struct WriterStatus {
    pub(crate) quality: Quality,
    pub(crate) store_bytes: u64,
    pub(crate) store_errors: u64,
    pub(crate) windows_waiting: u64,
    pub(crate) last_error: Option<String>,
}

#[derive(Clone)]
pub(crate) struct Monitor {
    pub(crate) started_at: u64,
    pub(crate) window_length: Duration,
    pub(crate) progress: watch::Receiver<Progress>,
    pub(crate) symbolizers: watch::Receiver<SymbolizerStatus>,
    pub(crate) writer: watch::Receiver<WriterStatus>,
    pub(crate) pushers: Vec<PushHandle>,
    pub(crate) regressions: watch::Receiver<Vec<Regression>>,
}

impl Monitor {
    pub(crate) fn is_sampling(&self) -> bool {
        clock::now().saturating_sub(self.progress.borrow().drained_at) < LONGEST_SILENCE
    }

    /// With the present cost of the daemon and its symbolizers.
    pub(crate) fn health(&self) -> Health {
        let (writer, symbolizers) =
            (self.writer.borrow().clone(), self.symbolizers.borrow().clone());
        let own = LINUX.stat(std::process::id());
        let children: Vec<_> = symbolizers.pids.iter().filter_map(|&pid| LINUX.stat(pid)).collect();
        let ticks_of_ended = own.as_ref().map_or(0, |own| (own.cutime + own.cstime) as u64);
        let ticks_of_living: u64 = children.iter().map(|child| child.utime + child.stime).sum();
        let own_time =
            Duration::try_from(clock_gettime(ClockId::ProcessCPUTime)).unwrap_or_default();
        let pages: u64 = own.iter().chain(&children).map(|process| process.rss).sum();
        Health {
            pid: std::process::id(),
            version: env!("CARGO_PKG_VERSION").to_owned(),
            uptime: Duration::from_nanos(clock::now() - self.started_at),
            interval: self.window_length,
            quality: writer.quality,
            cpu_time: own_time + from_ticks(ticks_of_ended + ticks_of_living),
            memory_bytes: pages * rustix::param::page_size() as u64,
            symbolizer_restarts: symbolizers.deaths,
            store_errors: writer.store_errors,
            windows_waiting: writer.windows_waiting,
            last_error: writer.last_error,
            push: self.pushers.iter().map(PushHandle::health).collect(),
            regressions: self.regressions.borrow().clone(),
            ..Health::default()
        }
    }
}
