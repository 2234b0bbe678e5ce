//! Folders as the kubelet and containerd lay them out, sound and otherwise.

use std::fs;
use std::os::unix::fs::symlink;

use profiler_model::{Cost, StackId};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use tempfile::TempDir;

use super::*;

struct Node(TempDir);

fn uid(number: u8) -> String {
    format!("{number:08x}-0000-4000-8000-000000000000")
}

fn id(number: u8) -> String {
    format!("{number:02x}").repeat(32)
}

fn cgroup(pod: u8, container: u8) -> String {
    format!("/kubepods/burstable/pod{}/{}", uid(pod), id(container))
}

impl Node {
    fn new() -> Self {
        let node = Self(TempDir::new().unwrap());
        for folder in ["var/log/pods", "var/log/containers"] {
            fs::create_dir_all(node.0.path().join(folder)).unwrap();
        }
        node
    }

    fn pods(&self, with_images: bool) -> Pods {
        Pods::new(self.0.path(), with_images)
    }

    /// The pod and its container have the same `number`.
    fn start(&self, number: u8, namespace: &str, pod: &str, container: &str) {
        let folder = format!("var/log/pods/{namespace}_{pod}_{}/{container}", uid(number));
        fs::create_dir_all(self.0.path().join(&folder)).unwrap();
        let stem = format!("{pod}_{namespace}_{container}-{}", id(number));
        let link = format!("var/log/containers/{}.log", &stem[..stem.floor_char_boundary(251)]);
        symlink(format!("/{folder}/0.log"), self.0.path().join(link)).unwrap();
    }

    fn configure(&self, number: u8, json: &str) {
        let tasks = self.0.path().join("run/containerd/io.containerd.runtime.v2.task/k8s.io");
        fs::create_dir_all(tasks.join(id(number))).unwrap();
        fs::write(tasks.join(id(number)).join("config.json"), json).unwrap();
    }

    fn remove(&self, folder: &str) {
        fs::remove_dir_all(self.0.path().join(folder)).unwrap();
    }
}

/// The values of the labels that three samples of `comm` get, and then what is counted.
fn label(pods: &mut Pods, cgroup: &str, comm: &str) -> String {
    let labels = pods.label([cgroup].into_iter());
    let mut profile = Profile::default();
    let own = [(label::CGROUP, cgroup), (label::COMM, comm)];
    let found = Vec::from_iter(labels.of(cgroup));
    let set = profile.intern_labels(found.iter().map(|(key, value)| (*key, &**value)).chain(own));
    profile.add(StackId::default(), set, Cost { count: 3, value: 1 });
    labels.count_missing(&mut profile);
    let values = Vec::from_iter(labels.of(cgroup).map(|(_, value)| value)).join(" ");
    format!("{values} {:?}", profile.losses.unwrap_or_default().unlabeled)
}

#[test]
fn a_pod_has_its_names_even_if_it_came_and_went_between_two_windows() {
    let node = Node::new();
    node.start(1, "shop", "api-7d9f8-x2x4z", "side-car");
    let mut pods = node.pods(false);
    node.start(2, "batch", "report.eu-1", "main");
    node.remove("var/log");
    assert_eq!(label(&mut pods, &cgroup(1, 1), "a"), "api-7d9f8-x2x4z shop side-car {}");
    assert_eq!(label(&mut pods, &cgroup(2, 2), "a"), "report.eu-1 batch main {}");
    for sandbox in ["pause", "runc:[2:INIT]"] {
        assert_eq!(label(&mut pods, &cgroup(1, 9), sandbox), "api-7d9f8-x2x4z shop {}");
    }
    assert_eq!(label(&mut pods, &format!("/docker/{}", id(1)), "a"), " {}");
}

#[test]
fn a_cut_link_names_its_container_while_it_has_enough_of_the_id() {
    let node = Node::new();
    let (long, longer) = ("p".repeat(200), "q".repeat(210));
    node.start(1, "shop", &long, "api");
    node.start(2, "shop", &longer, &"c".repeat(32));
    let mut pods = node.pods(false);
    assert_eq!(label(&mut pods, &cgroup(1, 1), "a"), format!("{long} shop api {{}}"));
    assert_eq!(label(&mut pods, &cgroup(1, 9), "a"), format!("{long} shop {{PodNotListed: 3}}"));
    assert_eq!(label(&mut pods, &cgroup(2, 2), "a"), format!("{longer} shop {{PodNotListed: 3}}"));
}

#[test]
fn odd_names_and_missing_folders_cost_only_their_labels_and_are_counted() {
    let node = Node::new();
    node.start(1, "shop", "<b>\n", "api");
    node.start(2, "shop", "a_b", "api");
    node.start(3, "shop", "web", "api");
    let mut pods = node.pods(false);
    assert_eq!(label(&mut pods, &cgroup(1, 1), "a"), "shop api {OddPodName: 3}");
    assert_eq!(label(&mut pods, &cgroup(2, 2), "a"), "shop {OddPodName: 3}");
    assert_eq!(label(&mut pods, &cgroup(7, 7), "a"), " {PodNotListed: 3}");

    node.remove("var/log/pods");
    assert_eq!(label(&mut node.pods(false), &cgroup(3, 3), "a"), "web shop api {}");
    node.remove("var/log/containers");
    let mut pods = node.pods(false);
    assert_eq!(label(&mut pods, &cgroup(3, 3), "a"), " {NoPodLogs: 3}");
    // The kubelet may start after the service.
    fs::create_dir(node.0.path().join("var/log/containers")).unwrap();
    node.start(3, "shop", "web", "api");
    assert_eq!(label(&mut pods, &cgroup(3, 3), "a"), "web shop api {}");
}

#[test]
fn the_image_is_read_on_request_and_nothing_else_of_its_file() {
    let node = Node::new();
    let mut pods = node.pods(true);
    let config = |image: &str| {
        let annotations = serde_json::json!({"io.kubernetes.cri.image-name": image, "x": "s3cret"});
        format!(r#"{{"process": {{"env": ["KEY=s3cret"]}}, "annotations": {annotations}}}"#)
    };
    let sound = config("r.example:5000/api:1.4");
    let files = [&sound, &sound[..60], &config("a b"), &config(&"x".repeat(9000)), "{}", ""];
    for (file, number) in files.into_iter().zip(1..) {
        node.start(number, "shop", "web", "api");
        node.configure(number, file);
    }
    assert_eq!(label(&mut node.pods(false), &cgroup(1, 1), "a"), "web shop api {}");
    for number in 2..=6 {
        assert_eq!(label(&mut pods, &cgroup(number, number), "a"), "web shop api {NoImage: 3}");
    }
    // The first container ends before any window has a sample of it.
    node.remove("run");
    assert_eq!(label(&mut pods, &cgroup(1, 1), "a"), "web shop api r.example:5000/api:1.4 {}");
}

proptest! {
    #![proptest_config(Config { cases: 64, rng_seed: RngSeed::Fixed(23), ..Config::default() })]

    #[test]
    fn a_label_is_the_true_name_or_is_counted_as_missing(
        namespace in "[a-cé]{1,9}", pod in "[a-c.-]{1,190}[é_ ]?", container in "[a-f-]{1,70}_?",
    ) {
        let node = Node::new();
        node.start(1, &namespace, &pod, &container);
        let (mut pods, path) = (node.pods(false), cgroup(1, 1));
        let labels = pods.label([path.as_str()].into_iter());
        let truth = [(label::POD, &*pod), (label::NAMESPACE, &namespace), (label::CONTAINER_NAME, &container)];
        prop_assert!(labels.of(&path).all(|(key, value)| truth.contains(&(key, &value))));
        prop_assert_eq!(labels.of(&path).count() == 3, label(&mut pods, &path, "a").ends_with("{}"));
    }
}
