//! What the watcher tells the recorder about the targets.

use std::sync::Arc;

use super::{Cgroup, KernelSymbol, Mapping, Mappings};

pub(super) enum Change {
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
        cgroup: Option<Cgroup>,
        mappings: Mappings,
    },
    Move {
        pid: u32,
        cgroup: Cgroup,
    },
    /// With `--cmdline`, after `Exec` or `Adopt`.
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
