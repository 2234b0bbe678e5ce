//! A sample's labels as those of a Pyroscope series.

use std::collections::BTreeSet;

use profiler_model::{Labels, label};

use crate::conventions::{MEMORY, cut_to_size};
use crate::error::Error;

/// Pyroscope's defaults.
const MAX_LABELS: usize = 30;
const MAX_NAME_BYTES: usize = 1024;

const FAMILY: &str = "__name__";
/// Without it, Pyroscope takes allocations for totals since the start, and subtracts the last.
const NO_DELTA: (&str, &str) = ("__delta__", "false");
const SERVICE: &str = "service_name";
const USERS_SERVICE: [&str; 2] = [SERVICE, "service"];
/// The name of a container in a pod.
const POD_CONTAINER: &str = "container";
/// The built-in labels that are sent. The others have too many values: each would be a series.
const RENAMED: [(&str, &str); 4] = [
    (label::HOST, "instance"),
    (label::COMM, "comm"),
    (label::UNIT, "systemd_unit"),
    (label::CONTAINER, "container_id"),
];
/// In place of the process names that a window has no room for.
const OTHERS: &str = "[others]";

/// How much of a sample its series tells.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Detail {
    /// Also the labels that a program has set for its requests.
    Request,
    Process,
    /// For a process that gets no series of its own.
    Others,
}

/// The labels of the series for a sample. `own` are those that the user gave to all of them.
pub(super) fn series_labels<'a>(
    family: &str,
    sample: impl Iterator<Item = (&'a str, &'a str)>,
    own: &Labels,
    detail: Detail,
) -> Labels {
    let as_others = detail == Detail::Others;
    let (mut labels, mut optional) = (Labels::new(), BTreeSet::new());
    for (key, value) in sample {
        let is_of_pod = label::OF_PODS.contains(&key) && !own.contains_key(key);
        let is_of_process = own.contains_key(key)
            || label::BUILT_IN
                .iter()
                .chain(&label::OF_PODS)
                .chain(&USERS_SERVICE)
                .any(|it| *it == key);
        let value = match key {
            _ if !is_of_process && detail != Detail::Request => continue,
            label::COMM if as_others => OTHERS,
            label::UNIT | label::CONTAINER if as_others => continue,
            _ if is_of_pod && as_others => continue,
            // Kernel threads are numbered by CPU: `kworker/3:1`.
            label::COMM => value.split('/').find(|part| !part.is_empty()).unwrap_or(value),
            // Scopes are named after a session or a container.
            label::UNIT if !value.ends_with(".service") => continue,
            _ => value,
        };
        let name = match key {
            label::CONTAINER_NAME if is_of_pod => Some(POD_CONTAINER.to_owned()),
            _ => name(key),
        };
        let Some(name) = name.filter(|_| !value.is_empty()) else { continue };
        if key != label::HOST && !own.contains_key(key) {
            optional.insert(name.clone());
        }
        labels.insert(name, cut_to_size(value));
    }
    labels.insert(SERVICE.to_owned(), service_name(&labels));
    labels.insert(FAMILY.to_owned(), family.to_owned());
    if family == MEMORY {
        labels.insert(NO_DELTA.0.to_owned(), NO_DELTA.1.to_owned());
    }
    // The user's labels are known to fit. Ours give way to them, the least telling first.
    optional.remove(SERVICE);
    let spare = ["container_id", label::IMAGE, "systemd_unit", "comm"].map(str::to_owned);
    for name in spare.iter().filter(|&name| optional.contains(name)).chain(&optional) {
        if labels.len() > MAX_LABELS {
            labels.remove(name);
        }
    }
    labels
}

fn service_name(labels: &Labels) -> String {
    let first_of = |keys: [&str; 2]| keys.into_iter().find_map(|key| labels.get(key)).cloned();
    // As Grafana's own agent names a container.
    let container = labels.get(label::NAMESPACE).zip(labels.get(POD_CONTAINER));
    let name = first_of(USERS_SERVICE)
        .or(container.map(|(namespace, container)| format!("{namespace}/{container}")))
        .or(first_of(["systemd_unit", "comm"]));
    name.map_or("unknown".to_owned(), |it| cut_to_size(it.strip_suffix(".service").unwrap_or(&it)))
}

fn name(key: &str) -> Option<String> {
    match RENAMED.iter().find(|(ours, _)| *ours == key) {
        Some((_, theirs)) => Some((*theirs).to_owned()),
        None => (!label::BUILT_IN.contains(&key)).then(|| key.replace(['-', '.'], "_")),
    }
}

/// Refuses the user's keys if Pyroscope would refuse every profile for them, or mix two up.
pub fn check_labels<'a>(keys: impl Iterator<Item = &'a String>) -> Result<(), Error> {
    let keys: BTreeSet<_> = keys.map(String::as_str).chain(RENAMED.map(|(ours, _)| ours)).collect();
    let mut names = BTreeSet::from([FAMILY.to_owned()]);
    for name in keys.into_iter().filter_map(name) {
        if name.len() > MAX_NAME_BYTES {
            return Err(Error::BadLabels(format!(
                "Pyroscope takes no label key over {MAX_NAME_BYTES} bytes; shorten it"
            )));
        }
        if let Some(name) = names.replace(name) {
            return Err(Error::BadLabels(format!(
                "two labels would be `{name}` in Pyroscope; rename yours"
            )));
        }
    }
    names.insert(SERVICE.to_owned());
    match names.len().saturating_sub(MAX_LABELS) {
        0 => Ok(()),
        extra => Err(Error::BadLabels(format!(
            "Pyroscope takes {MAX_LABELS} labels, profilerd's own included; drop {extra} of yours"
        ))),
    }
}
