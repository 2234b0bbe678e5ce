//! Labels: the `key=value` pairs that say whose samples these are.

use std::collections::BTreeMap;
use std::fmt::Display;

pub type Labels = BTreeMap<String, String>;

pub const HOST: &str = "host";
pub const PID: &str = "pid";
pub const COMM: &str = "comm";
pub const THREAD: &str = "thread";
pub const UID: &str = "uid";
pub const CGROUP: &str = "cgroup";
pub const UNIT: &str = "unit";
pub const CONTAINER: &str = "container";
/// The names in Kubernetes. A user's own label with one of these keys wins.
pub const POD: &str = "pod";
pub const NAMESPACE: &str = "namespace";
pub const CONTAINER_NAME: &str = "container_name";
/// Only with `--pod-images`.
pub const IMAGE: &str = "image";
pub const OF_PODS: [&str; 4] = [POD, NAMESPACE, CONTAINER_NAME, IMAGE];
/// Only with `--cmdline`.
pub const CMDLINE: &str = "cmdline";
pub const RUN: &str = "run";
/// On waits and on scheduler totals, as [`crate::schedule`] describes them.
pub const WAIT: &str = "wait";
pub const ACCOUNT: &str = "sched";
pub const TID: &str = "tid";
/// On CPU samples that were taken while slots stood idle.
pub const OTHERS: &str = "others";
/// On a sample of no bytes: the runtime whose own heap `--memory` cannot see, or [`PROBED_HEAP`].
pub const HEAP: &str = "heap";
pub const PROBED_HEAP: &str = "malloc";
/// The user's own label for how many threads a run was given.
pub const THREADS: &str = "threads";

/// The labels that profilerd sets itself.
pub const BUILT_IN: [&str; 14] = [
    HOST, PID, COMM, THREAD, UID, CGROUP, UNIT, CONTAINER, CMDLINE, RUN, WAIT, ACCOUNT, TID, OTHERS,
];
/// The IDs of a span, in hexadecimal. Events hold them, and a query makes labels of them.
pub const OF_SPANS: [&str; 2] = ["trace_id", "span_id"];
/// Stands for the values of a request's label that are beyond the limit.
pub const OTHER_VALUES: &str = "[other]";
/// Words that `--by` already gives a meaning, so that no label can have them as its key.
pub const RESERVED: [&str; 4] = ["function", "line", "file", "module"];

/// What a value of the label [`THREADS`] says, if it is a count.
pub fn thread_count(value: impl AsRef<str>) -> Option<u32> {
    value.as_ref().parse().ok().filter(|&count| count > 0)
}

/// As they follow a source: `@comm=nginx@pid=7`.
pub fn as_filters(labels: impl IntoIterator<Item = (impl Display, impl Display)>) -> String {
    labels.into_iter().map(|(key, value)| format!("@{key}={value}")).collect()
}
