//! Where the daemon's cgroup namespace lies among the host's cgroups.
//!
//! In a namespace, `/proc` shows every cgroup from the reader's own, as in `/../../other.service`.
//! The names that are left out are found by looking for the daemon in a mount that reaches further
//! up: its own, or that of process 1.

use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};
use std::sync::LazyLock;

use procfs_core::process::MountInfo;

use super::linux::LINUX;
use super::own;

/// The inodes that the kernel fixes for the initial namespace, and for the root of a hierarchy.
const INITIAL_NAMESPACE: u64 = 0xefff_fffb;
const HOSTS_ROOT: u64 = 1;

#[derive(Default)]
pub(crate) struct CgroupNamespace {
    /// The path of its root in each hierarchy, from the topmost cgroup in sight.
    roots: Vec<(u32, PathBuf)>,
    /// The ID of that topmost cgroup in version 2, unless it is the host's root.
    pub(crate) top: Option<u64>,
}

/// A line of `/proc/PID/cgroup`.
pub(super) struct Membership<'a> {
    pub(super) hierarchy: u32,
    pub(super) controllers: &'a str,
    /// From the root of the reader's cgroup namespace.
    pub(super) path: &'a str,
}

pub(super) fn memberships(text: &str) -> impl Iterator<Item = Membership<'_>> {
    text.lines().filter_map(|line| {
        let (hierarchy, rest) = line.split_once(':')?;
        let (controllers, path) = rest.split_once(':')?;
        // The cgroup of a process that has ended may be gone.
        let path = path.trim_end_matches(" (deleted)");
        Some(Membership { hierarchy: hierarchy.parse().ok()?, controllers, path })
    })
}

impl CgroupNamespace {
    pub(crate) fn own() -> &'static Self {
        static OWN: LazyLock<CgroupNamespace> = LazyLock::new(CgroupNamespace::find);
        &OWN
    }

    fn find() -> Self {
        let mut namespace = Self::default();
        if own::namespace("cgroup").is_ok_and(|inode| inode == INITIAL_NAMESPACE) {
            return namespace;
        }
        let own = LINUX.read_text(std::process::id(), "cgroup").unwrap_or_default();
        for membership in memberships(&own) {
            let mounts =
                [std::process::id(), 1].into_iter().flat_map(|pid| mounts(pid, &membership));
            let found = mounts.filter_map(|(top, depth)| {
                Some((depth, find_root(&top, depth, membership.path)?, top))
            });
            let Some((_, root, top)) = found.max() else { continue };
            if membership.hierarchy == 0 {
                namespace.top =
                    top.metadata().map(|it| it.ino()).ok().filter(|&id| id != HOSTS_ROOT);
            }
            let root = Path::new("/").join(root.strip_prefix(&top).unwrap_or(&root));
            namespace.roots.push((membership.hierarchy, root));
        }
        namespace
    }

    /// The path from the top of a cgroup that `/proc` shows as `shown`.
    pub(super) fn resolve(&self, hierarchy: u32, shown: &str) -> String {
        let Some((_, root)) = self.roots.iter().find(|(its, _)| *its == hierarchy) else {
            return shown.to_owned();
        };
        let mut path = root.clone();
        for part in Path::new(shown).components() {
            match part {
                Component::Normal(name) => path.push(name),
                Component::ParentDir if !path.pop() => return shown.to_owned(),
                _ => {}
            }
        }
        path.to_string_lossy().into_owned()
    }
}

/// Where a process has the hierarchy mounted at our namespace's root or above, and how far above.
fn mounts(pid: u32, membership: &Membership) -> Vec<(PathBuf, usize)> {
    let is_of_hierarchy = |mount: &MountInfo| match membership.controllers {
        "" => mount.fs_type == "cgroup2",
        controllers => {
            mount.fs_type == "cgroup"
                && controllers.split(',').all(|controller| {
                    let (key, value) = controller.split_once('=').unzip();
                    let option = mount.super_options.get(key.unwrap_or(controller));
                    option.is_some_and(|option| option.as_deref() == value)
                })
        }
    };
    let table = LINUX.read_text(pid, "mountinfo").unwrap_or_default();
    let all = table.lines().flat_map(MountInfo::from_line).filter(is_of_hierarchy);
    all.filter(|mount| mount.root.chars().all(|it| it == '/' || it == '.'))
        .map(|mount| {
            let folder = format!("/proc/{pid}/root{}", mount.mount_point.display());
            (folder.into(), mount.root.matches("..").count())
        })
        .collect()
}

/// The folder `depth` levels below `folder` under which the daemon is in the cgroup `own_path`.
fn find_root(folder: &Path, depth: usize, own_path: &str) -> Option<PathBuf> {
    if depth == 0 {
        let members = folder.join(own_path.trim_start_matches('/')).join("cgroup.procs");
        let members = std::fs::read_to_string(members).ok()?;
        let is_ours = members.lines().any(|pid| pid.parse() == Ok(std::process::id()));
        return is_ours.then(|| folder.to_owned());
    }
    let entries = folder.read_dir().ok()?.flatten();
    let mut children = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
    children.find_map(|child| find_root(&child.path(), depth - 1, own_path))
}

#[test]
fn a_path_outside_the_namespace_gets_the_names_that_proc_leaves_out() {
    let namespace = CgroupNamespace { roots: vec![(0, "/pods/a/app".into())], top: None };
    let resolved = ["/", "/sub", "/../../b/db", "/../../..", "/../../../../beyond"]
        .map(|shown| namespace.resolve(0, shown));
    assert_eq!(
        resolved,
        ["/pods/a/app", "/pods/a/app/sub", "/pods/b/db", "/", "/../../../../beyond"]
    );
}
