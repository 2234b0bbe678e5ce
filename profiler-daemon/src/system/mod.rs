//! What the stages need of the operating system. Nothing here knows of samples.

pub(crate) mod cgroup;
pub(crate) mod cgroup_namespace;
pub(crate) mod clock;
pub(crate) mod command_lines;
pub(crate) mod fields;
pub(crate) mod files;
pub(crate) mod host;
pub(crate) mod leader;
pub(crate) mod linux;
pub(crate) mod mailbox;
pub(crate) mod own;
pub(crate) mod perf;
pub(crate) mod procfs;
pub(crate) mod resident;
pub(crate) mod threads;
pub(crate) mod user;
pub(crate) mod waker;
