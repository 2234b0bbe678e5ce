//! The machine, as the stages after the sampler see it. A replay puts a made-up one in its place.

use std::io;
use std::time::Duration;

use jiff::Timestamp;

use super::files::{FileStat, MappedFile, Root, TargetFile};

/// `system::procfs` adds the methods that parse what this gives.
pub(crate) trait Host: Sync {
    /// The clock that stamps samples, in nanoseconds.
    fn now(&self) -> u64;

    fn wall_time(&self) -> Timestamp;

    /// By the clock that stamps the start of a process, which runs on through a suspend.
    fn uptime(&self) -> Duration;

    /// Up to `limit` bytes of a file in `/proc/PID`.
    fn read_proc(&self, pid: u32, file: &str, limit: u64) -> Option<Vec<u8>>;

    /// The file name of the program that a process runs.
    fn program_name(&self, pid: u32) -> Option<String>;

    fn pids(&self) -> Vec<u32>;

    fn threads(&self, pid: u32) -> Vec<u32>;

    /// A process that has ended exists until its parent has waited for it.
    fn exists(&self, pid: u32) -> bool;

    fn read_memory(&self, pid: u32, address: u64, bytes: &mut [u8]) -> io::Result<()>;

    fn root_of(&self, pid: u32) -> Option<Root>;

    /// Of what is mapped there now. The mapping must be known to be on a local file system.
    fn stat_mapped(&self, mapped: &MappedFile) -> Option<FileStat>;

    /// `root` is that of the mapping's process. Fails with `TimedOut` if a file system has stalled.
    fn open_mapped(&self, mapped: &MappedFile, root: Option<&Root>) -> io::Result<TargetFile>;
}
