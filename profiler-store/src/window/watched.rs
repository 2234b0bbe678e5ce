//! A window's coverage as it is stored: a field of its header.

use std::collections::BTreeSet;
use std::num::NonZeroU64;

use profiler_model::{Coverage, INITIAL_PID_NAMESPACE};
use serde::{Deserialize, Serialize};

/// Hours and days outlive the label `pid`, and keep a list of processes only if it is this short.
const MAX_COARSE_PIDS: usize = 1024;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Watched {
    /// None if it is not known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) boot: Option<NonZeroU64>,
    #[serde(rename = "ns")]
    pub(crate) pid_namespace: u64,
    pub(crate) pids: Pids,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Pids {
    /// Every process of the namespace, and of those nested in it.
    All,
    These(#[serde(with = "differences")] BTreeSet<u32>),
    /// Some processes, too many to keep.
    Unlisted,
}

impl From<&Coverage> for Watched {
    fn from(coverage: &Coverage) -> Self {
        let pids = coverage.pids.clone().map_or(Pids::All, Pids::These);
        Self { boot: NonZeroU64::new(coverage.boot), pid_namespace: coverage.pid_namespace, pids }
    }
}

impl Watched {
    /// The coverage of two windows of one recording together.
    pub(crate) fn merge(self, other: Self) -> Self {
        let pids = match (self.pids, other.pids) {
            (Pids::All, Pids::All) => Pids::All,
            (Pids::These(mut own), Pids::These(others)) => {
                own.extend(others);
                Pids::These(own)
            }
            _ => Pids::Unlisted,
        };
        Self { pids, ..self }
    }

    pub(crate) fn is_of_another_boot(&self, other: &Self) -> bool {
        self.boot.zip(other.boot).is_some_and(|(own, theirs)| own != theirs)
    }

    /// Whether it has every process that another recorder can have watched. One that does not say
    /// is taken to be in the same namespace.
    pub(crate) fn includes_all_of(&self, other: Option<&Self>) -> bool {
        let is_within = |other: &Self| {
            !self.is_of_another_boot(other)
                && [other.pid_namespace, INITIAL_PID_NAMESPACE].contains(&self.pid_namespace)
        };
        self.pids == Pids::All && other.is_none_or(is_within)
    }

    /// None if the processes are not listed.
    pub(crate) fn into_coverage(self) -> Option<Coverage> {
        let pids = match self.pids {
            Pids::All => None,
            Pids::These(pids) => Some(pids),
            Pids::Unlisted => return None,
        };
        let boot = self.boot.map_or(0, NonZeroU64::get);
        Some(Coverage { boot, pid_namespace: self.pid_namespace, pids })
    }

    pub(crate) fn coarsen(&mut self) {
        if matches!(&self.pids, Pids::These(pids) if pids.len() > MAX_COARSE_PIDS) {
            self.pids = Pids::Unlisted;
        }
    }
}

/// Process IDs come in runs, so their differences compress to almost nothing.
mod differences {
    use std::collections::BTreeSet;

    use serde::{Deserialize, Deserializer, Serializer};

    pub(super) fn serialize<S: Serializer>(pids: &BTreeSet<u32>, to: S) -> Result<S::Ok, S::Error> {
        let previous = std::iter::once(&0).chain(pids);
        to.collect_seq(pids.iter().zip(previous).map(|(pid, previous)| pid - previous))
    }

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(
        from: D,
    ) -> Result<BTreeSet<u32>, D::Error> {
        let mut pid = 0u32;
        let next = |difference| {
            pid = pid.wrapping_add(difference);
            pid
        };
        Ok(Vec::<u32>::deserialize(from)?.into_iter().map(next).collect())
    }
}
