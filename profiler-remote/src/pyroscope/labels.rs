//! A sample's labels as those of a Pyroscope series.

use std::collections::BTreeSet;

use profiler_model::label;
use profiler_store::Labels;

use crate::error::Error;

/// Pyroscope's defaults.
const MAX_LABELS: usize = 30;
const MAX_NAME_BYTES: usize = 1024;
const MAX_VALUE_BYTES: usize = 2048;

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

/// The labels of the series for a sample. `as_others` is for a process that gets none of its own.
pub(super) fn series_labels<'a>(
    own: impl Iterator<Item = (&'a str, &'a str)>,
    as_others: bool,
) -> Labels {
    let mut labels = Labels::from([(TYPE.0.to_owned(), TYPE.1.to_owned())]);
    for (key, value) in own {
        let value = match key {
            label::COMM if as_others => OTHERS,
            label::UNIT | label::CONTAINER if as_others => continue,
            // Kernel threads are numbered by CPU: `kworker/3:1`.
            label::COMM => value.split('/').find(|part| !part.is_empty()).unwrap_or(value),
            // Scopes are named after a session or a container.
            label::UNIT if !value.ends_with(".service") => continue,
            _ => value,
        };
        if let Some(name) = name(key).filter(|_| !value.is_empty()) {
            labels.insert(name, value[..value.floor_char_boundary(MAX_VALUE_BYTES)].to_owned());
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
pub fn check_labels<'a>(keys: impl Iterator<Item = &'a String>) -> Result<(), Error> {
    let keys: BTreeSet<_> = keys.map(String::as_str).chain(RENAMED.map(|(ours, _)| ours)).collect();
    let mut names = BTreeSet::from([TYPE.0.to_owned()]);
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
