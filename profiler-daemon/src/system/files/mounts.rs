//! Which of a process's mounts may stop answering. Finding that out touches none of them.

use std::path::{Path, PathBuf};

/// The starts of the names of file systems that a server or another process stands behind.
const REMOTE_TYPES: [&str; 14] = [
    "fuse", "nfs", "cifs", "smb", "9p", "virtiofs", "ceph", "lustre", "gpfs", "beegfs", "afs",
    "pvfs", "coda", "autofs",
];

#[derive(Clone, Default)]
pub(super) struct Mounts {
    /// (mount point, device)
    remote: Vec<(PathBuf, u64)>,
    local_devices: Vec<u64>,
}

impl Mounts {
    /// From the text of `mountinfo`. A node can have thousands of mounts, so only the three fields
    /// that matter are parsed.
    pub(super) fn parse(table: &str) -> Self {
        let mut mounts = Self::default();
        for (device, point, fs_type) in table.lines().filter_map(fields) {
            if REMOTE_TYPES.iter().any(|start| fs_type.starts_with(start)) {
                let escapes = [(r"\040", " "), (r"\011", "\t"), (r"\012", "\n"), (r"\134", "\\")];
                let point =
                    escapes.iter().fold(point.to_owned(), |it, (from, to)| it.replace(from, to));
                mounts.remote.push((point.into(), device));
            } else {
                mounts.local_devices.push(device);
            }
        }
        mounts.local_devices.sort_unstable();
        mounts.local_devices.dedup();
        mounts
    }

    /// None if the device is not mounted here.
    pub(super) fn is_remote(&self, device: u64) -> Option<bool> {
        let is_remote = self.remote.iter().any(|&(_, its)| its == device);
        (is_remote || self.local_devices.binary_search(&device).is_ok()).then_some(is_remote)
    }

    /// The innermost remote file system on the way to `path`. Of two at one place, the later is on top.
    pub(super) fn remote_device_of(&self, path: &Path) -> Option<u64> {
        let on_the_way = self.remote.iter().filter(|(point, _)| path.starts_with(point));
        on_the_way.max_by_key(|(point, _)| point.as_os_str().len()).map(|&(_, device)| device)
    }
}

fn fields(line: &str) -> Option<(u64, &str, &str)> {
    let (mount, file_system) = line.split_once(" - ")?;
    let mut mount = mount.split(' ');
    let (major, minor) = mount.nth(2)?.split_once(':')?;
    let device = rustix::fs::makedev(major.parse().ok()?, minor.parse().ok()?);
    Some((device, mount.nth(1)?, file_system.split(' ').next()?))
}

#[test]
fn a_path_is_remote_if_any_mount_on_the_way_to_it_is() {
    let mounts = Mounts::parse(
        "20 1 8:1 / / rw shared:1 - ext4 /dev/sda1 rw\n\
         21 20 0:40 / /mnt/my\\040apps rw - nfs4 server:/apps rw\n\
         22 21 0:41 / /mnt/my\\040apps/scratch rw - tmpfs none rw\n\
         23 21 0:42 / /mnt/my\\040apps/image rw - fuse.squashfuse none rw\n",
    );
    let found = ["/bin/ls", "/mnt/my apps/scratch/a", "/mnt/my apps/image/a", "/mnt/my apps2"]
        .map(|path| mounts.remote_device_of(Path::new(path)));
    assert_eq!(found, [None, Some(40), Some(42), None]);
    assert_eq!(
        [40, 41, 43].map(|device| mounts.is_remote(device)),
        [Some(true), Some(false), None]
    );
}

#[cfg(test)]
proptest::proptest! {
    #![proptest_config(crate::seeded_proptest())]

    #[test]
    fn fuzz_a_remote_device_is_known_as_one(
        table in r"(1 2 (0|7|9{10}):[0-3] / /(a|é|\\040|\\|/){0,3} rw( -)? (nfs|ext4)\n|.){0,8}",
    ) {
        let mounts = Mounts::parse(&table);
        let device = mounts.remote_device_of(Path::new("/a/é"));
        proptest::prop_assert!(device.is_none_or(|device| mounts.is_remote(device) == Some(true)));
    }
}
