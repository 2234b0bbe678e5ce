//! The root folder of a process, under which the paths that it gives are opened.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags};

use super::direct::{self, HANDLE_ONLY};
use super::mounts::Mounts;
use super::remote::RemoteFile;
use super::target_file::TargetFile;

pub(crate) struct Root {
    folder: OwnedFd,
    /// What stands before each path.
    prefix: PathBuf,
    /// As they were when the root was opened.
    mounts: Mounts,
    /// Whether it is in another mount namespace than the daemon.
    pub(crate) is_foreign: bool,
}

impl Root {
    pub(crate) fn of(tid: u32) -> Option<Self> {
        let namespace = |process: &str| std::fs::read_link(format!("/proc/{process}/ns/mnt")).ok();
        let root =
            Self::with_mounts(&format!("/proc/{tid}/root"), &format!("/proc/{tid}/mountinfo"));
        Some(Self { is_foreign: namespace(&tid.to_string()) != namespace("self"), ..root? })
    }

    pub(crate) fn own() -> Option<Self> {
        Self::with_mounts("/", "/proc/self/mountinfo")
    }

    fn with_mounts(folder: &str, mountinfo: &str) -> Option<Self> {
        let root = Self::at(folder.as_ref())?;
        let mounts = Mounts::parse(&String::from_utf8_lossy(&std::fs::read(mountinfo).ok()?));
        Some(Self { mounts, ..root })
    }

    /// A folder under which all is local.
    pub(crate) fn at(folder: &Path) -> Option<Self> {
        rustix::fs::open(folder, HANDLE_ONLY | OFlags::DIRECTORY, Mode::empty())
            .ok()
            .map(Self::local)
    }

    fn local(folder: OwnedFd) -> Self {
        Self { folder, prefix: "/".into(), mounts: Mounts::default(), is_foreign: false }
    }

    /// None if the device is not mounted under it.
    pub(super) fn is_remote(&self, device: u64) -> Option<bool> {
        self.mounts.is_remote(device)
    }

    /// A folder under it, for the files right in that. A local one stays readable when its mount
    /// namespace ends.
    pub(crate) fn into_folder(self, path: &str) -> Option<Self> {
        if self.mounts.remote_device_of(path.as_ref()).is_some() {
            return Some(Self { prefix: path.into(), ..self });
        }
        direct::resolve(&self.folder, path.as_ref(), OFlags::DIRECTORY).ok().map(Self::local)
    }

    pub(crate) fn open(&self, path: &Path) -> io::Result<TargetFile> {
        self.open_below(path, true)
    }

    /// Refuses a symbolic link at the end of `path`.
    pub(crate) fn open_no_link(&self, path: &Path) -> io::Result<TargetFile> {
        self.open_below(path, false)
    }

    fn open_below(&self, path: &Path, follows_link: bool) -> io::Result<TargetFile> {
        let (root, path) = (self.folder.as_fd(), self.prefix.join(path));
        Ok(match self.mounts.remote_device_of(&path) {
            Some(device) => {
                TargetFile::Remote(RemoteFile::open_below(device, root, &path, follows_link)?)
            }
            None => TargetFile::Local(direct::open_below(root, &path, follows_link)?),
        })
    }
}
