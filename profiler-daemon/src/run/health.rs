//! How the daemon is doing, as its stages report it.

pub(crate) mod metrics;

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::Mutex;
use profiler_store::Health;
use rustix::time::{ClockId, clock_gettime};

use crate::clock::{self, SECOND};
use crate::processes::procfs;

/// The recorder drains every few seconds at least, but may wait for a symbolizer that gets a minute, twice.
const LONGEST_SILENCE: u64 = 150 * SECOND;

pub(crate) struct Progress {
    started_at: u64,
    drained_at: AtomicU64,
    samples: AtomicU64,
    cut: AtomicU64,
    lost: AtomicU64,
    pub(crate) store_bytes: AtomicU64,
    pub(crate) stored: crate::push::Bell,
    pub(crate) is_finishing: AtomicBool,
    /// As of the last window, like `health`.
    pub(crate) symbolizer: Mutex<Option<u32>>,
    pub(crate) health: Mutex<Health>,
}

impl Default for Progress {
    fn default() -> Self {
        let [samples, cut, lost, store_bytes] = Default::default();
        let health = Health {
            pid: std::process::id(),
            version: env!("CARGO_PKG_VERSION").to_owned(),
            ..Health::default()
        };
        let started_at = clock::now();
        Self {
            started_at,
            drained_at: started_at.into(),
            samples,
            cut,
            lost,
            store_bytes,
            stored: Default::default(),
            is_finishing: false.into(),
            symbolizer: Mutex::new(None),
            health: Mutex::new(health),
        }
    }
}

impl Progress {
    pub(crate) fn add(&self, samples: u64, cut: u64, lost: u64) {
        self.samples.fetch_add(samples, Relaxed);
        self.cut.fetch_add(cut, Relaxed);
        self.lost.fetch_add(lost, Relaxed);
        self.drained_at.store(clock::now(), Relaxed);
    }

    /// Samples taken, cut and lost so far.
    pub(crate) fn counts(&self) -> [u64; 3] {
        [&self.samples, &self.cut, &self.lost].map(|count| count.load(Relaxed))
    }

    pub(crate) fn is_sampling(&self) -> bool {
        clock::now().saturating_sub(self.drained_at.load(Relaxed)) < LONGEST_SILENCE
    }

    /// With the present cost of the daemon and its symbolizer.
    pub(crate) fn measure(&self) -> Health {
        let [own, child] = [Some(std::process::id()), *self.symbolizer.lock()]
            .map(|pid| pid.and_then(procfs::stat).unwrap_or_default());
        Health {
            uptime: Duration::from_nanos(clock::now() - self.started_at),
            cpu_time: Duration::try_from(clock_gettime(ClockId::ProcessCPUTime))
                .unwrap_or_default()
                + own.childrens_cpu_time
                + child.cpu_time,
            memory_bytes: own.resident_bytes + child.resident_bytes,
            ..self.health.lock().clone()
        }
    }
}

/// A reason of `Quality`, as the store spells it.
pub(crate) fn reason_name(reason: &impl serde::Serialize) -> String {
    serde_json::to_string(reason).unwrap_or_default().replace('"', "")
}
