//! An open file of a target, wherever it lies.

use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;
use std::sync::LazyLock;

use profiler_binary::Source;

use super::direct::{self, FileStat};
use super::remote::RemoteFile;

/// What is asked of a remote one fails with `TimedOut` while its file system is stalled.
pub(crate) enum TargetFile {
    Local(File),
    Remote(RemoteFile),
}

/// Opens one of the kernel's own links under `/proc`, to a file that is local or on `remote_device`.
pub(crate) fn open_proc_link(path: &str, remote_device: Option<u64>) -> io::Result<TargetFile> {
    Ok(match remote_device {
        Some(device) => TargetFile::Remote(RemoteFile::open_link(device, path)?),
        None => TargetFile::Local(direct::open_link(path)?),
    })
}

impl TargetFile {
    pub(crate) fn stat(&self) -> io::Result<FileStat> {
        match self {
            Self::Local(file) => Ok(FileStat::from(&file.metadata()?)),
            Self::Remote(file) => file.stat(),
        }
    }

    pub(crate) fn remote_device(&self) -> Option<u64> {
        match self {
            Self::Local(_) => None,
            Self::Remote(file) => Some(file.device()),
        }
    }

    /// Whether holding it open could keep a file system from being unmounted, or a deleted file
    /// from being freed. The daemon's own root is in use anyway.
    pub(crate) fn pins_a_mount(&self) -> bool {
        static OWN_ROOT: LazyLock<Option<u64>> =
            LazyLock::new(|| Some(std::fs::metadata("/").ok()?.dev()));
        let Self::Local(file) = self else { return true };
        !file.metadata().is_ok_and(|stat| stat.nlink() > 0 && Some(stat.dev()) == *OWN_ROOT)
    }

    /// For the symbolizer: the file, or a socket on which it arrives.
    pub(crate) fn descriptor(&self) -> io::Result<OwnedFd> {
        match self {
            Self::Local(file) => Ok(file.try_clone()?.into()),
            Self::Remote(file) => file.send(),
        }
    }

    /// What `work` comes to, unless the file system stalled meanwhile. Parsers pass over what they
    /// cannot read, so their result would then be short, and must not be kept.
    pub(crate) fn unless_stalled<T>(&self, work: impl FnOnce() -> T) -> Option<T> {
        let Self::Remote(file) = self else { return Some(work()) };
        let stalls = file.stalls();
        let result = work();
        (file.stalls() == stalls).then_some(result)
    }
}

impl Source for TargetFile {
    fn size(&self) -> io::Result<u64> {
        Ok(self.stat()?.size)
    }

    fn fill(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        match self {
            Self::Local(file) => file.fill(offset, buffer),
            Self::Remote(file) => file.fill(offset, buffer),
        }
    }
}
