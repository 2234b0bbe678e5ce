//! How the runs of a command ended, which their samples do not say.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// The serialized names of the fields are part of our pprof files.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default)]
pub struct RunOutcome {
    /// `run` and the `--vary` labels, which the run's samples carry too.
    pub labels: BTreeMap<String, String>,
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
