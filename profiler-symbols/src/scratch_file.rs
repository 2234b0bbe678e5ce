//! Finds room on a disk for the scratch files of the child, which may not create any itself.

use std::fs::File;
use std::path::PathBuf;

use rustix::fs::{FsWord, fstatfs};
use rustix::process::{Resource, getrlimit};

/// Files of tmpfs and ramfs are memory that the kernel cannot take back.
const IN_MEMORY: [FsWord; 2] = [0x0102_1994, 0x8584_58f6];

/// A file without a name, and how long it may become: a quarter of the free space.
pub(crate) fn create() -> Option<(File, u64)> {
    // systemd sets it for a unit with `CacheDirectory=`.
    let folder = std::env::var_os("CACHE_DIRECTORY").map_or("/var/tmp".into(), PathBuf::from);
    let file = tempfile::tempfile_in(folder).ok()?;
    let disk = fstatfs(&file).ok().filter(|disk| !IN_MEMORY.contains(&disk.f_type))?;
    let free = disk.f_bavail.saturating_mul(disk.f_bsize.unsigned_abs());
    Some((file, getrlimit(Resource::Fsize).maximum.unwrap_or(u64::MAX).min(free / 4)))
}
