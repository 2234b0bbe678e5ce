//! A process's control group, and the systemd unit and container that its path names.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use profiler_model::cgroup::container_id;

use super::cgroup_namespace::{CgroupNamespace, Membership, memberships};
use super::host::Host;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Cgroup {
    /// Such as `/system.slice/nginx.service`.
    path: Arc<str>,
    hierarchy: u32,
    /// The hierarchy's place in [`TELLING_HIERARCHIES`].
    rank: Option<usize>,
}

/// By their controllers, those whose paths say most first: version 2, systemd's, the CPU's.
const TELLING_HIERARCHIES: [&str; 3] = ["", "name=systemd", "cpu"];

impl Cgroup {
    /// Of its cgroups in several hierarchies, the one that says most.
    pub(crate) fn of(host: &(dyn Host + 'static), pid: u32) -> Option<Self> {
        Self::parse(&host.read_text(pid, "cgroup")?)
    }

    /// Its cgroup in each hierarchy.
    pub(crate) fn all_of(host: &(dyn Host + 'static), pid: u32) -> Vec<Self> {
        memberships(&host.read_text(pid, "cgroup").unwrap_or_default()).map(Self::from).collect()
    }

    /// From the text of `/proc/PID/cgroup`.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        memberships(text).map(Self::from).min_by(|a, b| a.vagueness().cmp(&b.vagueness()))
    }

    pub(crate) fn in_hierarchy(host: &(dyn Host + 'static), hierarchy: u32, path: &str) -> Self {
        let mut own = Self::all_of(host, std::process::id()).into_iter();
        let rank = own.find(|cgroup| cgroup.hierarchy == hierarchy).and_then(|it| it.rank);
        Self { path: path.into(), hierarchy, rank }
    }

    /// Whether it is the one to show of a process that has moved to it, and was in `earlier`.
    pub(crate) fn supersedes(&self, earlier: &Self) -> bool {
        self.hierarchy == earlier.hierarchy || self.vagueness() < earlier.vagueness()
    }

    fn vagueness(&self) -> impl Ord {
        (self.rank.is_none(), self.path() == "/", self.rank, self.path())
    }

    pub(crate) fn path(&self) -> &str {
        &self.path
    }

    /// The innermost service or scope: a user's own units lie inside `user@.service`.
    /// Those inside a container are its own business.
    pub(crate) fn unit(&self) -> Option<&str> {
        let mut unit = None;
        for part in self.path.split('/') {
            if is_unit(part) {
                unit = Some(part);
            }
            if container_id(part).is_some() {
                break;
            }
        }
        unit
    }

    /// The twelve digits by which container tools list it.
    pub(crate) fn container(&self) -> Option<&str> {
        container_id(&self.path).map(|id| &id[..12])
    }
}

impl From<Membership<'_>> for Cgroup {
    fn from(Membership { hierarchy, controllers, path }: Membership) -> Self {
        let is_among_them = |wanted: &&str| controllers.split(',').any(|name| name == *wanted);
        Self {
            path: CgroupNamespace::own().resolve(hierarchy, path).into(),
            hierarchy,
            rank: TELLING_HIERARCHIES.iter().position(is_among_them),
        }
    }
}

/// A cgroup's path within its hierarchy, given that or its folder under `/sys/fs/cgroup`.
pub(crate) fn from_root(given: &str) -> PathBuf {
    const MOUNTS: &str = "/sys/fs/cgroup";
    let Ok(below) = Path::new(given).strip_prefix(MOUNTS) else {
        return Path::new("/").join(given);
    };
    // Version 1 has a folder for each hierarchy there.
    let hierarchy_folders = usize::from(!Path::new(MOUNTS).join("cgroup.procs").exists());
    Path::new("/").join(below.components().skip(hierarchy_folders).collect::<PathBuf>())
}

pub(crate) fn is_unit(part: &str) -> bool {
    [".service", ".scope", ".socket", ".mount", ".swap"].iter().any(|ending| part.ends_with(ending))
}

#[cfg(test)]
mod tests {
    use super::*;

    const ID: &str = "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef";

    fn cgroup(memberships: &str) -> Cgroup {
        Cgroup::parse(&memberships.replace("ID", ID)).unwrap()
    }

    #[test]
    fn finds_the_unit_on_every_kind_of_host() {
        for memberships in [
            "0::/system.slice/nginx.service\n",
            "3:cpu,cpuacct:/\n2:memory:/other\n1:name=systemd:/system.slice/nginx.service\n",
            "2:cpu,cpuacct:/system.slice\n1:name=systemd:/system.slice/nginx.service\n0::/system.slice/nginx.service\n",
            "0::/user.slice/user-1000.slice/user@1000.service/app.slice/nginx.service/workers\n",
        ] {
            assert_eq!(cgroup(memberships).unit(), Some("nginx.service"), "{memberships}");
        }
        assert_eq!(cgroup("0::/\n").unit(), None);
    }

    #[test]
    fn finds_the_container_of_each_runtime() {
        for path in [
            "/docker/ID",
            "/system.slice/docker-ID.scope",
            "/kubepods/burstable/pod1f2e/ID",
            "/kubepods.slice/kubepods-pod1f_2e.slice/cri-containerd-ID.scope",
            "/system.slice/containerd.service/kubepods-pod1f.slice:cri-containerd:ID",
            "/kubepods.slice/crio-ID.scope",
            "/machine.slice/libpod-ID.scope/container",
        ] {
            assert_eq!(
                cgroup(&format!("1:cpu:{path}\n0::/\n")).container(),
                Some("0123456789ab"),
                "{path}"
            );
        }
        assert_eq!(cgroup("0::/machine.slice/libpod-conmon-ID.scope\n").container(), None);
    }
}

#[cfg(test)]
proptest::proptest! {
    #![proptest_config(crate::seeded_proptest())]

    #[test]
    fn fuzz_the_names_of_a_cgroup_are_parts_of_its_path(
        text in r"([0-2]:(cpu|name=systemd|):(/|kubepods|pod|[-:_é]|a{32}|\.scope|\.service){0,12}\n|.){0,3}",
    ) {
        if let Some(cgroup) = Cgroup::parse(&text) {
            let parent = profiler_model::cgroup::PodPath::of(cgroup.path()).map(|pod| pod.parent);
            let mut names = [cgroup.unit(), cgroup.container(), parent].into_iter().flatten();
            proptest::prop_assert!(names.all(|name| cgroup.path().contains(name)));
        }
    }
}
