//! What a profile measures, and when.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{RunOutcome, TimeKind};

/// What the values of a profile measure.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Unit {
    #[default]
    Nanoseconds,
    /// Samples of unknown length, as in a folded file.
    Samples,
    /// Another tool's event, such as `cycles` or `Ir`.
    Other(String),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Meta {
    pub unit: Unit,
    pub kind: TimeKind,
    pub start: Option<Timestamp>,
    /// How long sampling was on. Gaps between merged profiles do not count.
    pub duration: Duration,
    /// The nominal value of one sample; none when unknown or mixed.
    pub period: Option<u64>,
    pub extent: Extent,
    /// Whether a run was ended before it had done its work.
    pub cut_short: bool,
    /// The runs of a command, with the failed ones whose samples were left out. Where profiles are
    /// the replicates of one source, one of them may list the runs of all.
    pub runs: Vec<RunOutcome>,
    /// Whether every event was counted, as by cachegrind, so that there is no sampling error.
    pub exact: bool,
    /// How many of a value's digits are decimals. Above 0 only for files with fractional counts.
    pub decimals: u8,
}

/// How much of a program's life a profile covers, which decides how two are compared.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Extent {
    /// A command from start to end, once for each `run` label. Its cost is that of a run.
    Runs,
    /// A stretch of time in processes that were attached to. Its cost is that of a second.
    Interval,
    #[default]
    #[serde(other)]
    Unknown,
}

impl Unit {
    pub fn name(&self) -> &str {
        match self {
            Self::Nanoseconds => "nanoseconds",
            Self::Samples => "samples",
            Self::Other(name) => name,
        }
    }
}

impl Meta {
    /// What a value of 1 amounts to in the unit.
    pub fn resolution(&self) -> f64 {
        10f64.powi(-i32::from(self.decimals))
    }

    /// A value without its decimals, for formats that hold whole numbers.
    pub(crate) fn rounded(&self, value: u64) -> u64 {
        let one = 10u64.saturating_pow(self.decimals.into());
        value.saturating_add(one / 2) / one
    }
}
