//! Which processes a recorder was watching, whether or not it sampled them.

use std::collections::BTreeSet;

/// The inode that the kernel fixes for the PID namespace in which all others are nested.
pub const INITIAL_PID_NAMESPACE: u64 = 0xefff_fffc;

/// What one window covers. Two recorders that cover a process at one time both estimate its cost,
/// so only one of them may count.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Coverage {
    /// From the kernel's boot ID; 0 if not known. Machines may share a name, and never this.
    pub boot: u64,
    /// The inode of the recorder's PID namespace, in which its `pid` labels are numbered.
    pub pid_namespace: u64,
    /// The processes that were targets at any time in the window. None stands for every process of
    /// that namespace and of those nested in it.
    pub pids: Option<BTreeSet<u32>>,
}
