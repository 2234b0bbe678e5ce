//! Opens files by the paths that a process gave, without letting it steer a privileged reader.

use std::fs::{File, Metadata};
use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use rustix::fs::{FileType, Mode, OFlags, ResolveFlags};
use serde::{Deserialize, Serialize};

pub(super) const HANDLE_ONLY: OFlags = OFlags::PATH.union(OFlags::CLOEXEC);

/// Times are seconds and nanoseconds since 1970.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct FileStat {
    pub(crate) device: u64,
    pub(crate) inode: u64,
    pub(crate) size: u64,
    pub(crate) changed: (i64, i64),
    pub(crate) modified: (i64, i64),
    pub(crate) owner: u32,
    pub(crate) links: u64,
}

impl From<&Metadata> for FileStat {
    fn from(stat: &Metadata) -> Self {
        Self {
            device: stat.dev(),
            inode: stat.ino(),
            size: stat.size(),
            changed: (stat.ctime(), stat.ctime_nsec()),
            modified: (stat.mtime(), stat.mtime_nsec()),
            owner: stat.uid(),
            links: stat.nlink(),
        }
    }
}

/// Symbolic links and `..` under `root` stay under it.
pub(super) fn resolve(root: impl AsFd, path: &Path, flags: OFlags) -> io::Result<OwnedFd> {
    let resolve = ResolveFlags::IN_ROOT | ResolveFlags::NO_MAGICLINKS;
    Ok(rustix::fs::openat2(root, path, HANDLE_ONLY | flags, Mode::empty(), resolve)?)
}

/// `follows_link` is about a symbolic link at the end of `path`.
pub(super) fn open_below(root: impl AsFd, path: &Path, follows_link: bool) -> io::Result<File> {
    let flags = if follows_link { OFlags::empty() } else { OFlags::NOFOLLOW };
    open_if_regular(&resolve(root, path, flags)?)
}

/// For the kernel's own links under `/proc`.
pub(super) fn open_link(path: &str) -> io::Result<File> {
    open_if_regular(&rustix::fs::open(path, HANDLE_ONLY, Mode::empty())?)
}

/// Opening a FIFO would block, and opening a device may do anything.
fn open_if_regular(handle: &OwnedFd) -> io::Result<File> {
    if FileType::from_raw_mode(rustix::fs::fstat(handle)?.st_mode) != FileType::RegularFile {
        return Err(io::ErrorKind::InvalidInput.into());
    }
    File::open(descriptor_path(handle))
}

/// The path by which this process reaches one of its open files.
pub(crate) fn descriptor_path(file: &impl AsRawFd) -> String {
    format!("/proc/self/fd/{}", file.as_raw_fd())
}
