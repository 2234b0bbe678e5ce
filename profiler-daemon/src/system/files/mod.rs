//! Opening and reading the files of targets: binaries, debug files and perf maps.
//!
//! A network or FUSE file system may stop answering. Whoever then reads, or even closes, one of its
//! files is stuck for good, and cannot be killed. So the daemon never holds such a file: a helper
//! process for each of those file systems does, and the daemon waits for it only briefly.

mod direct;
mod mapped;
mod mounts;
mod protocol;
mod remote;
mod root;
pub(crate) mod server;
mod target_file;

pub(crate) use self::direct::{FileStat, descriptor_path};
pub(crate) use self::mapped::MappedFile;
pub(crate) use self::remote::release_idle_servers;
pub(crate) use self::root::Root;
pub(crate) use self::target_file::{TargetFile, open_proc_link};
