//! When a profile was taken, and of how much of a program's life.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::run::RunOutcome;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Meta {
    pub start: Option<Timestamp>,
    /// How long sampling was on. Gaps between merged profiles do not count.
    pub duration: Duration,
    pub extent: Extent,
    /// Whether a run was ended before it had done its work.
    pub cut_short: bool,
    /// The runs of a command, with the failed ones whose samples were left out. Where profiles are
    /// the replicates of one source, one of them may list the runs of all.
    pub runs: Vec<RunOutcome>,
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
