//! What one window knows of resident memory.

use std::sync::{Arc, OnceLock};

use crate::collect::stack_key::Owner;

/// One process, for as long as its labels stay the same.
pub(crate) struct Identity {
    pub(crate) owner: Owner,
    /// For a worker of a command, the anonymous and swapped bytes that came with its `fork`.
    pub(crate) inherited: u64,
    /// The namer makes them once: most processes are in every window.
    pub(crate) labels: OnceLock<Vec<(&'static str, String)>>,
}

/// Whose peak it is: the process's own, or that of all which share these labels with it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Group {
    Process,
    Program,
    Cgroup,
}

/// All sizes are in bytes.
pub(crate) struct Reading {
    pub(crate) who: Arc<Identity>,
    /// The mean of each part over the window.
    pub(crate) parts: [u64; 4],
    /// Of its anonymous and swapped memory.
    pub(crate) growth: i64,
    /// What it has given up of its parent's pages. They were no growth, so this is no part of that.
    pub(crate) released: u64,
    /// How much of those it had if it started, and if it ended.
    pub(crate) started_with: u64,
    pub(crate) ended_with: u64,
    /// Whether it has not ended, and is read under other labels.
    pub(crate) goes_on: bool,
}

pub(crate) struct Kill {
    /// When it was noticed, by the clock of the samples.
    pub(crate) time: u64,
    /// A process of the cgroup. None if there was only the host's count, and nothing ended.
    pub(crate) who: Option<Arc<Identity>>,
    /// Its last size, if it ended at that time.
    pub(crate) last_size: Option<u64>,
    /// Whether the count of that cgroup rose, and not only the host's.
    pub(crate) is_in_cgroup: bool,
}

#[derive(Default)]
pub(crate) struct Readings {
    pub(crate) processes: Vec<Reading>,
    pub(crate) peaks: Vec<(Arc<Identity>, Group, u64)>,
    pub(crate) kills: Vec<Kill>,
}
