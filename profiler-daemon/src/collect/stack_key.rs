//! What a window counts by: a stack, and whose it is.

use std::sync::Arc;

use profiler_model::reasons::Cut;

use crate::system::cgroup::Cgroup;

/// Whose samples they are. These become labels.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct Owner {
    pub(crate) pid: u32,
    /// Only where the number of threads is known, and so is small.
    pub(crate) tid: Option<u32>,
    pub(crate) uid: u32,
    pub(crate) process_name: [u8; 16],
    pub(crate) thread_name: [u8; 16],
    pub(crate) cgroup: Option<Cgroup>,
    pub(crate) command_line: Option<Arc<str>>,
    /// The keys that the user has named, with the values that the thread's request gives them.
    pub(crate) request: Vec<(Arc<str>, Arc<str>)>,
}

/// `stack` and `owner` index a window's tables.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct StackKey {
    pub(crate) stack: u32,
    pub(crate) owner: u32,
    pub(crate) cut: Option<Cut>,
}
