//! A sample's labels as those of a Pyroscope series.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use profiler_model::label;
use profiler_store::Labels;

/// Pyroscope's defaults.
const MOST_LABELS: usize = 30;
const LONGEST_NAME: usize = 1024;
const LONGEST_VALUE: usize = 2048;

const TYPE: (&str, &str) = ("__name__", "process_cpu");
const SERVICE: &str = "service_name";
/// The built-in labels that are sent. The others have too many values: each would be a series.
const RENAMED: [(&str, &str); 4] = [
    (label::HOST, "instance"),
    (label::COMM, "comm"),
    (label::UNIT, "systemd_unit"),
    (label::CONTAINER, "container_id"),
];
/// In place of the process names that a window has no room for.
const OTHERS: &str = "[others]";

/// With `lump`, for a process that gets no series of its own.
pub(super) fn series<'a>(own: impl Iterator<Item = (&'a str, &'a str)>, lump: bool) -> Labels {
    let mut labels = Labels::from([(TYPE.0.to_owned(), TYPE.1.to_owned())]);
    for (key, value) in own {
        let value = match key {
            label::COMM if lump => OTHERS,
            label::UNIT | label::CONTAINER if lump => continue,
            // Kernel threads are numbered by CPU: `kworker/3:1`.
            label::COMM => value.split('/').find(|part| !part.is_empty()).unwrap_or(value),
            // Scopes are named after a session or a container.
            label::UNIT if !value.ends_with(".service") => continue,
            _ => value,
        };
        if let Some(name) = name(key).filter(|_| !value.is_empty()) {
            labels.insert(name, value[..value.floor_char_boundary(LONGEST_VALUE)].to_owned());
        }
    }
    let named =
        [SERVICE, "service", "systemd_unit", "comm"].into_iter().find_map(|key| labels.get(key));
    let service = named.map_or("unknown", |name| name.strip_suffix(".service").unwrap_or(name));
    labels.insert(SERVICE.to_owned(), service.to_owned());
    labels
}

fn name(key: &str) -> Option<String> {
    match RENAMED.iter().find(|(ours, _)| *ours == key) {
        Some((_, theirs)) => Some((*theirs).to_owned()),
        None => (!label::BUILT_IN.contains(&key)).then(|| key.replace(['-', '.'], "_")),
    }
}

/// Refuses the user's keys if Pyroscope would refuse every profile for them, or mix two up.
pub(crate) fn check_labels<'a>(keys: impl Iterator<Item = &'a String>) -> Result<()> {
    let keys: BTreeSet<_> = keys.map(String::as_str).chain(RENAMED.map(|(ours, _)| ours)).collect();
    let mut names = BTreeSet::from([TYPE.0.to_owned()]);
    for name in keys.into_iter().filter_map(name) {
        ensure!(
            name.len() <= LONGEST_NAME,
            "Pyroscope takes no label key over {LONGEST_NAME} bytes; shorten it"
        );
        ensure!(!names.contains(&name), "two labels would be `{name}` in Pyroscope; rename yours");
        names.insert(name);
    }
    names.insert(SERVICE.to_owned());
    let extra = names.len().saturating_sub(MOST_LABELS);
    ensure!(
        extra == 0,
        "Pyroscope takes {MOST_LABELS} labels, profilerd's own included; drop {extra} of yours"
    );
    Ok(())
}
