//! The names of pods and containers, from the entries of the kubelet's log folders. No log is opened.
//!
//! A pod may come and go within a window, so the folders are also watched: the kernel keeps the
//! name of each new entry until it is read.

use std::mem::MaybeUninit;
use std::num::NonZeroUsize;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use lru::LruCache;
use profiler_model::cgroup::{PodPath, is_container_id, is_pod_uid};
use profiler_model::label;
use profiler_model::reasons::Unlabeled;
use rustix::fs::inotify::{self, CreateFlags, WatchFlags};

/// Of pods, and of containers. A node runs a few hundred at most.
pub(super) const MOST_KNOWN: NonZeroUsize = NonZeroUsize::new(4096).unwrap();
/// As few digits of an ID as the kubelet itself goes by.
const SHORTEST_ID: usize = 6;
const LONGEST_POD: usize = 253;
/// Of a namespace or a container.
const LONGEST_NAME: usize = 63;

pub(super) struct LogFolders {
    /// Has a folder `NAMESPACE_POD_UID` for each pod.
    pods: Folder,
    /// Has a link `POD_NAMESPACE_CONTAINER-ID.log` for each container, cut to 255 bytes.
    containers: Folder,
    inotify: Option<OwnedFd>,
    /// By a pod's UID; by a container's ID; or by `UID/DIGITS` where that ID was cut.
    known: LruCache<String, Names>,
}

struct Folder {
    path: PathBuf,
    watch: Option<i32>,
    is_readable: bool,
}

#[derive(Clone, Default)]
struct Names {
    pod: String,
    namespace: String,
    /// Empty in the entry of a pod.
    container: String,
}

impl LogFolders {
    pub(super) fn new(root: &Path) -> Self {
        let [pods, containers] = ["var/log/pods", "var/log/containers"].map(|path| Folder {
            path: root.join(path),
            watch: None,
            is_readable: false,
        });
        let known = LruCache::sparse(MOST_KNOWN.saturating_add(MOST_KNOWN.get()));
        let mut folders = Self { pods, containers, inotify: None, known };
        folders.list();
        folders
    }

    pub(super) fn list(&mut self) {
        for name in self.pods.list(&mut self.inotify) {
            self.add_pod(&name);
        }
        for name in self.containers.list(&mut self.inotify) {
            self.add_container(&name);
        }
    }

    /// Takes in the entries that were made since the last call. Returns the IDs of the containers.
    pub(super) fn catch_up(&mut self) -> Vec<String> {
        let Some(inotify) = self.inotify.take() else { return Vec::new() };
        let (mut buffer, mut ids) = ([MaybeUninit::uninit(); 4096], Vec::new());
        let mut events = inotify::Reader::new(&inotify, &mut buffer);
        // What is left, or was lost, is found by the next listing.
        for _ in 0..2 * MOST_KNOWN.get() {
            let Ok(event) = events.next() else { break };
            let name = event.file_name().unwrap_or_default().to_string_lossy();
            if Some(event.wd()) == self.pods.watch {
                self.add_pod(&name);
            } else {
                ids.extend(self.add_container(&name));
            }
        }
        self.inotify = Some(inotify);
        ids
    }

    fn add_pod(&mut self, folder: &str) {
        if let Some((uid, names)) = parse_pod(folder) {
            self.known.put(uid.to_owned(), names);
        }
    }

    /// Returns its ID, if that is whole.
    fn add_container(&mut self, link: &str) -> Option<String> {
        let stem = link.strip_suffix(".log")?;
        if let Some((id, names)) = parse_container(stem) {
            self.known.put(id.to_owned(), names);
            return Some(id.to_owned());
        }
        // The link leads to `NAMESPACE_POD_UID/CONTAINER/0.log`, in which nothing is cut.
        let target = self.containers.path.join(link).read_link().ok()?;
        let mut parts = target.to_str()?.rsplit('/').skip(1);
        let (container, (uid, names)) = (parts.next()?, parse_pod(parts.next()?)?);
        let digits =
            stem.strip_prefix(&format!("{}_{}_{container}-", names.pod, names.namespace))?;
        let names = Names { container: container.to_owned(), ..names };
        self.known.put(format!("{uid}/{digits}"), names);
        None
    }

    /// Each label that the processes of that cgroup should have: its value, or why there is none.
    pub(super) fn labels(
        &mut self,
        path: &PodPath,
    ) -> Vec<(&'static str, Result<String, Unlabeled>)> {
        let container = path.container.and_then(|id| {
            let cut =
                (SHORTEST_ID..id.len()).rev().map(|end| format!("{}/{}", path.uid, &id[..end]));
            [id.to_owned()].into_iter().chain(cut).find_map(|key| self.known.get(&key).cloned())
        });
        let pod = self.known.get(&path.uid).or(container.as_ref());
        let pod = pod.ok_or(self.pods.why_not_listed());
        let mut labels = vec![
            (label::POD, pod.and_then(|it| checked(&it.pod, LONGEST_POD))),
            (label::NAMESPACE, pod.and_then(|it| checked(&it.namespace, LONGEST_NAME))),
        ];
        if path.container.is_some() {
            let container = container.ok_or(self.containers.why_not_listed());
            let name = container.and_then(|it| checked(&it.container, LONGEST_NAME));
            labels.push((label::CONTAINER_NAME, name));
        }
        labels
    }
}

impl Folder {
    /// Its entries. It is watched from now on, unless the node has run out of watches.
    fn list(&mut self, inotify: &mut Option<OwnedFd>) -> Vec<String> {
        let entries = self.path.read_dir();
        self.is_readable = entries.is_ok();
        let Ok(entries) = entries else { return Vec::new() };
        if inotify.is_none() {
            *inotify = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok();
        }
        let new_entries = WatchFlags::CREATE | WatchFlags::MOVED_TO;
        self.watch =
            inotify.as_ref().and_then(|it| inotify::add_watch(it, &self.path, new_entries).ok());
        let entries = entries.map_while(Result::ok).take(MOST_KNOWN.get());
        entries.map(|entry| entry.file_name().to_string_lossy().into_owned()).collect()
    }

    fn why_not_listed(&self) -> Unlabeled {
        if self.is_readable { Unlabeled::PodNotListed } else { Unlabeled::NoPodLogs }
    }
}

/// `NAMESPACE_POD_UID`
fn parse_pod(folder: &str) -> Option<(&str, Names)> {
    let (names, uid) = folder.rsplit_once('_').filter(|(_, uid)| is_pod_uid(uid))?;
    let (namespace, pod) = names.split_once('_')?;
    Some((uid, Names { pod: pod.to_owned(), namespace: namespace.to_owned(), ..Names::default() }))
}

/// `POD_NAMESPACE_CONTAINER-ID`
fn parse_container(stem: &str) -> Option<(&str, Names)> {
    let (names, id) = stem.rsplit_once('-').filter(|(_, id)| is_container_id(id))?;
    // With more `_` than these two, no part can be trusted.
    let parts: Vec<_> = names.split('_').map(str::to_owned).collect();
    let [pod, namespace, container] = parts.try_into().unwrap_or_default();
    Some((id, Names { pod, namespace, container }))
}

/// Kubernetes allows names as the DNS does, in lower case.
fn checked(name: &str, longest: usize) -> Result<String, Unlabeled> {
    let is_allowed = |it: u8| it.is_ascii_lowercase() || it.is_ascii_digit() || b"-.".contains(&it);
    let is_sound = (1..=longest).contains(&name.len()) && name.bytes().all(is_allowed);
    is_sound.then(|| name.to_owned()).ok_or(Unlabeled::OddPodName)
}
