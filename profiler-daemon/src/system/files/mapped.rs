//! A stretch of a file, or of anonymous memory, that a process has mapped as code.

use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use super::root::Root;

#[derive(Clone, Debug)]
pub(crate) struct MappedFile {
    /// A thread through which `/proc` shows the mapping.
    pub(crate) tid: u32,
    pub(crate) addresses: Range<u64>,
    pub(crate) offset: u64,
    /// Tells the mapped file from another that has since taken its path or its addresses.
    pub(crate) inode: u64,
    /// Of its file system. On btrfs and overlays, `stat` gives another.
    pub(crate) device: u64,
    pub(crate) path: PathBuf,
}

impl MappedFile {
    /// The kernel's link to whatever is mapped at these addresses now.
    pub(crate) fn link(&self) -> String {
        format!("/proc/{}/map_files/{:x}-{:x}", self.tid, self.addresses.start, self.addresses.end)
    }

    pub(crate) fn is_memory_file(&self) -> bool {
        self.path.as_os_str().as_bytes().starts_with(b"/memfd:")
    }

    /// Its device, unless that is known to be local. One that is mounted nowhere in sight may have
    /// been detached because it hung.
    pub(crate) fn remote_device(&self, root: Option<&Root>) -> Option<u64> {
        let is_disk = rustix::fs::major(self.device) != 0;
        let as_mounted = root.and_then(|root| root.is_remote(self.device));
        let is_remote = as_mounted
            .or_else(|| (is_disk || self.is_memory_file()).then_some(false))
            .or_else(|| Root::own()?.is_remote(self.device));
        is_remote.unwrap_or(true).then_some(self.device)
    }
}
