//! Quality counts as (path, count) pairs, which the database can add up.

use profiler_model::Quality;
use serde_json::{Map, Value};

/// Of a window, those with the most samples.
const MAX_BINARIES: usize = 24;

/// Paths are those of the JSON form, as in `cut/too-deep`; a member of a set is `limits=NAME`.
pub(super) fn flatten(quality: &Quality) -> Vec<(String, u64)> {
    let binaries = quality.binaries.iter().map(|(name, counts)| (name.replace('/', "_"), *counts));
    let mut quality = Quality { binaries: binaries.collect(), ..quality.clone() };
    quality.keep_busiest_binaries(MAX_BINARIES);
    let tree = serde_json::to_value(quality).unwrap_or_default();

    let (mut pairs, mut open) = (Vec::new(), vec![(String::new(), &tree)]);
    while let Some((path, value)) = open.pop() {
        let slash = if path.is_empty() { "" } else { "/" };
        match value {
            Value::Object(fields) => {
                open.extend(
                    fields.iter().map(|(name, value)| (format!("{path}{slash}{name}"), value)),
                );
            }
            Value::Array(members) => {
                let names = members.iter().filter_map(Value::as_str);
                pairs.extend(names.map(|name| (format!("{path}={name}"), 1)));
            }
            _ => pairs.extend(value.as_u64().filter(|&count| count > 0).map(|count| (path, count))),
        }
    }
    pairs
}

/// Adds one pair of [`flatten`]. One that only a newer version knows is passed over.
pub(super) fn add(quality: &mut Quality, path: &str, count: u64) {
    let (path, leaf) = match path.split_once('=') {
        Some((set, member)) if !set.contains('/') => (set, Value::from([member])),
        _ => (path, count.into()),
    };
    let names: Vec<_> = path.splitn(3, '/').collect();
    let wrap = |inner, name: &&str| Value::Object(Map::from_iter([((*name).to_owned(), inner)]));
    if let Ok(one) = serde_json::from_value(names.iter().rev().fold(leaf, wrap)) {
        quality.merge(&one);
    }
}
