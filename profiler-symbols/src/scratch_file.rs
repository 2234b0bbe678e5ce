//! Finds a disk for the scratch files of the child, which may not create any itself.

use std::fs::File;
use std::path::PathBuf;
use std::sync::LazyLock;

use rustix::fs::{fstatvfs, statfs};
use rustix::process::{Resource, getrlimit};

use crate::scratch::MOST_BYTES;

/// ext4, XFS, Btrfs, F2FS, ZFS, bcachefs and overlays. Others may be memory, or may stall.
const DISKS: [u32; 7] =
    [0xef53, 0x5846_5342, 0x9123_683e, 0xf2f5_2010, 0x2fc1_2fc1, 0xca45_1a4e, 0x794c_7630];

static FOLDER: LazyLock<Option<PathBuf>> = LazyLock::new(|| {
    // systemd sets it for a unit with `CacheDirectory=`.
    let folder = std::env::var_os("CACHE_DIRECTORY").map_or("/var/tmp".into(), PathBuf::from);
    let is_disk = DISKS.contains(&(statfs(&folder).ok()?.f_type as u32));
    // A write past that limit would kill the child.
    let may_write = getrlimit(Resource::Fsize).maximum.is_none_or(|most| most >= MOST_BYTES);
    (is_disk && may_write).then_some(folder)
});

/// A file without a name, and the free space on its disk.
pub(crate) fn create() -> Option<(File, u64)> {
    let file = tempfile::tempfile_in(FOLDER.as_ref()?).ok()?;
    let disk = fstatvfs(&file).ok()?;
    Some((file, disk.f_bavail.saturating_mul(disk.f_frsize)))
}
