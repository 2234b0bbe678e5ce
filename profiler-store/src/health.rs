//! What a running recorder says about itself, for `profctl status`.

use std::fmt;
use std::time::Duration;

use jiff::Timestamp;
use profiler_model::Quality;
use serde::{Deserialize, Serialize};

use crate::Recording;

/// Counts run from the recorder's start. Stored as JSON, so fields can be added.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Health {
    /// [`Self::REVISION`], or 1 from a recorder that knows only store format 1. The `quality` of
    /// such a recorder counts unnamed frames, and no unnamed samples.
    #[serde(default = "first_revision")]
    pub revision: u32,
    pub pid: u32,
    pub version: String,
    pub uptime: Duration,
    /// The time between heartbeats. After three are missed, the recorder counts as dead.
    pub interval: Duration,
    /// Samples taken, lost, cut and named.
    pub quality: Quality,
    /// The CPU time of the daemon and its child together.
    pub cpu_time: Duration,
    /// Resident, of the daemon and its child together.
    pub memory_bytes: u64,
    pub symbolizer_restarts: u64,
    /// Writes to the store that failed.
    pub store_errors: u64,
    /// Windows that wait in memory for the store to take them.
    pub windows_waiting: u64,
    pub last_error: Option<String>,
    pub push: Vec<PushHealth>,
    /// What a service's last search of its history found, and is not mended.
    pub regressions: Vec<Regression>,
}

impl Health {
    pub const REVISION: u32 = 2;
}

fn first_revision() -> u32 {
    1
}

impl Default for Health {
    fn default() -> Self {
        Self {
            revision: Self::REVISION,
            pid: 0,
            version: String::new(),
            uptime: Duration::ZERO,
            interval: Duration::ZERO,
            quality: Quality::default(),
            cpu_time: Duration::ZERO,
            memory_bytes: 0,
            symbolizer_restarts: 0,
            store_errors: 0,
            windows_waiting: 0,
            last_error: None,
            push: Vec::new(),
            regressions: Vec::new(),
        }
    }
}

/// How pushing to one destination goes. The counts are of windows, but for `failures`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct PushHealth {
    pub destination: String,
    /// Windows that wait in the store to be sent.
    pub backlog: u64,
    pub sent: u64,
    /// Rolled up before they could be sent, or refused for good, wholly or in part.
    pub dropped: u64,
    /// Attempts that failed, and are made again.
    pub failures: u64,
    /// Why the last attempt failed.
    pub error: Option<String>,
}

/// A row of `profctl changes`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Regression {
    pub service: String,
    pub name: String,
    pub time: Timestamp,
    /// In percent of the service.
    pub before: f64,
    pub after: f64,
    pub cores: f64,
    pub command: String,
}

impl Regression {
    fn is_in_same_code(&self, other: &Self) -> bool {
        self.service == other.service && self.name == other.name
    }

    /// Its time is an estimate, which moves a little as history grows.
    pub fn is_same(&self, other: &Self) -> bool {
        self.is_in_same_code(other) && self.time.duration_since(other.time).as_hours().abs() < 3
    }

    /// That of a drift may move by days. A further regression would start where this one ended.
    pub fn has_same_start(&self, other: &Self) -> bool {
        self.is_in_same_code(other) && other.before < self.before.midpoint(self.after)
    }
}

impl fmt::Display for Regression {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { service, name, before, after, cores, .. } = self;
        let time = self.time.to_zoned_datetime(jiff::tz::TimeZone::system());
        let time = time.strftime("%F %R %Z");
        write!(
            f,
            "{name} went from {before:.1}% to {after:.1}% of {service} at {time}, and costs {cores:.3} cores more"
        )
    }
}

/// The last thing that a recorder said.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Heartbeat {
    pub recording: Recording,
    pub time: Timestamp,
    pub health: Health,
}
