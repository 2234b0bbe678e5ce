//! The runs of a command and how they ended, which their samples do not say.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::Labels;

/// One run of a command.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Run {
    /// `run` and the `--vary` labels, which tell it from the others. The samples carry them too.
    pub labels: Labels,
    /// None until it has ended.
    pub wall: Option<Duration>,
    /// As a shell gives it: 128 + N for signal N.
    pub exit_status: Option<i32>,
    /// A failed run is left out of reports, unless every selected run failed.
    pub failed: bool,
}

impl Run {
    /// None until it has ended.
    pub fn outcome(&self) -> Option<RunOutcome> {
        let (labels, exit_status) = (self.labels.clone(), self.exit_status);
        Some(RunOutcome { labels, elapsed: self.wall?, exit_status })
    }
}

/// A run that has ended, as a file keeps it. The serialized names of the fields are part of our pprof files.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default)]
pub struct RunOutcome {
    /// `run` and the `--vary` labels, which the run's samples carry too.
    pub labels: Labels,
    pub elapsed: Duration,
    /// The status as a shell gives it. None if it is not known, or the recording ended before the run did.
    pub exit_status: Option<i32>,
}

impl RunOutcome {
    pub fn failed(&self) -> bool {
        self.exit_status.is_some_and(|status| status != 0)
    }

    /// The runs that reports count: those that did not fail, or all of them if all did.
    pub fn counted(runs: &[Self]) -> impl Iterator<Item = &Self> {
        let all_failed = runs.iter().all(Self::failed);
        runs.iter().filter(move |run| all_failed || !run.failed())
    }
}
