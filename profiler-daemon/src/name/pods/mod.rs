//! Labels the samples of Kubernetes pods, without the API server or the runtime's socket.

mod images;
mod log_folders;
#[cfg(test)]
mod tests;

use std::path::Path;

use foldhash::HashMap;
use profiler_model::cgroup::PodPath;
use profiler_model::reasons::Unlabeled;
use profiler_model::{LabelSetId, Profile, label};

use self::images::Images;
use self::log_folders::LogFolders;

/// The container that holds a pod's namespaces has no name and no log. It runs this program, and
/// before that the runtime, under these names.
const SANDBOX_PROGRAMS: [&str; 4] = ["pause", "runc", "crun", "exe"];

pub(crate) struct Pods {
    logs: LogFolders,
    images: Option<Images>,
}

/// The labels of one window's pods, by the path of a cgroup.
#[derive(Default)]
pub(super) struct PodLabels<'a>(HashMap<&'a str, Vec<Label>>);

/// A key, and its value or why there is none.
type Label = (&'static str, Result<String, Unlabeled>);

impl Pods {
    /// `root` is where the node's folders are.
    pub(crate) fn new(root: &Path, with_images: bool) -> Self {
        Self { logs: LogFolders::new(root), images: with_images.then(|| Images::new(root)) }
    }

    /// Takes in the containers that have started, while their runtime still has their files.
    pub(super) fn catch_up(&mut self) {
        for id in self.logs.catch_up() {
            if let Some(images) = &mut self.images {
                images.of(&id);
            }
        }
    }

    pub(super) fn label<'a>(&mut self, cgroups: impl Iterator<Item = &'a str>) -> PodLabels<'a> {
        self.catch_up();
        let (mut all, mut has_listed) = (PodLabels::default(), false);
        for path in cgroups {
            if all.0.contains_key(path) {
                continue;
            }
            let Some(pod) = PodPath::of(path) else { continue };
            let mut labels = self.logs.labels(&pod);
            if !has_listed && labels.iter().any(|(_, value)| value.is_err()) {
                self.logs.list();
                (labels, has_listed) = (self.logs.labels(&pod), true);
            }
            if let Some((images, id)) = self.images.as_mut().zip(pod.container) {
                labels.push((label::IMAGE, images.of(id).ok_or(Unlabeled::NoImage)));
            }
            all.0.insert(path, labels);
        }
        all
    }
}

impl PodLabels<'_> {
    pub(super) fn of(&self, cgroup: &str) -> impl Iterator<Item = (&'static str, String)> {
        let labels = self.0.get(cgroup).into_iter().flatten();
        labels.filter_map(|(key, value)| Some((*key, value.clone().ok()?)))
    }

    /// Adds the CPU samples that lack one of these labels to the profile's losses.
    pub(super) fn count_missing(&self, profile: &mut Profile) {
        if self.0.is_empty() {
            return;
        }
        let reasons: Vec<_> =
            profile.label_set_ids().map(|set| self.why_missing(profile, set)).collect();
        let mut losses = profile.losses.take().unwrap_or_default();
        for sample in profile.samples() {
            if let Some(reason) = reasons[sample.labels.index()] {
                *losses.unlabeled.entry(reason).or_default() += sample.cost.count;
            }
        }
        profile.losses = Some(losses);
    }

    fn why_missing(&self, profile: &Profile, set: LabelSetId) -> Option<Unlabeled> {
        let program = profile.label(set, label::COMM).and_then(|comm| comm.split(':').next());
        let is_sandbox = program.is_some_and(|program| SANDBOX_PROGRAMS.contains(&program));
        let is_due = |key| !is_sandbox || [label::POD, label::NAMESPACE].contains(&key);
        let mut labels = self.0.get(profile.label(set, label::CGROUP)?)?.iter();
        let (_, value) =
            labels.find(|(key, _)| is_due(key) && profile.label(set, key).is_none())?;
        value.as_ref().err().copied()
    }
}
