//! What the watcher tells the collector about the targets.

use std::collections::VecDeque;
use std::sync::Arc;

use super::mappings::{Mapping, Mappings};
use crate::capture::KernelSymbol;
use crate::system::cgroup::Cgroup;

pub(crate) struct Changes {
    /// With their times, in order.
    pub(crate) list: VecDeque<(u64, Change)>,
    /// Every change up to this time has now been told.
    pub(crate) horizon: u64,
    /// How many processes the heap watcher has missed since the last changes.
    pub(crate) unprobed: u64,
}

/// A process as `/proc` shows it.
#[derive(Default)]
pub(crate) struct Snapshot {
    pub(crate) cgroup: Option<Cgroup>,
    pub(crate) mappings: Mappings,
    /// With `--cmdline`.
    pub(crate) command_line: Option<Arc<str>>,
}

pub(crate) enum Change {
    Fork {
        pid: u32,
        parent: u32,
    },
    Exec {
        pid: u32,
        /// None if it has not changed, or is not known.
        cgroup: Option<Cgroup>,
    },
    Map {
        pid: u32,
        mapping: Mapping,
    },
    /// A process that was running when it became a target.
    Adopt {
        pid: u32,
        snapshot: Snapshot,
    },
    Move {
        pid: u32,
        cgroup: Cgroup,
    },
    /// With `--cmdline`, after `Exec`.
    CommandLine {
        pid: u32,
        line: Arc<str>,
    },
    /// A copy of the daemon that is about to run the command.
    Launch {
        pid: u32,
    },
    Exit {
        pid: u32,
    },
    KernelSymbol(KernelSymbol),
    Lost(u64),
}
