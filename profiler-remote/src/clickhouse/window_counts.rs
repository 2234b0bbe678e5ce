//! A window's losses as (path, count) pairs, which the database can add up.
//!
//! The paths are those of the JSON form, as in `lost/buffer-full`; a member of a set is
//! `limits=NAME`.

use profiler_model::{Losses, Profile, Quality};
use serde::Deserialize;
use serde_json::{Map, Value};

/// Only windows whose frames say why they were cut, unnamed or guessed have this path.
pub(super) const MARKED_FRAMES: &str = "marked_frames";

pub(super) fn flatten(window: &Profile) -> Vec<(String, u64)> {
    let tree = serde_json::to_value(schema_1_quality(window)).unwrap_or_default();
    let mut pairs = vec![(MARKED_FRAMES.to_owned(), 1)];
    let mut open = vec![(String::new(), &tree)];
    while let Some((path, value)) = open.pop() {
        match value {
            Value::Object(fields) => {
                let slash = if path.is_empty() { "" } else { "/" };
                for (name, value) in fields {
                    open.push((format!("{path}{slash}{name}"), value));
                }
            }
            Value::Array(members) => {
                let names = members.iter().filter_map(Value::as_str);
                pairs.extend(names.map(|name| (format!("{path}={name}"), 1)));
            }
            _ => {
                if let Some(count @ 1..) = value.as_u64() {
                    pairs.push((path, count));
                }
            }
        }
    }
    pairs
}

/// The window's losses, with the counts from which a reader of schema 1 takes its quality line.
fn schema_1_quality(window: &Profile) -> Quality {
    let samples = window.all_series().iter().flat_map(|series| series.samples());
    let quality = window.quality_of(samples).unwrap_or_default();
    let mut old = Quality {
        samples: quality.samples,
        frames: quality.frames,
        cut: quality.cut,
        guessed: quality.guessed,
        unnamed: quality.unnamed,
        losses: quality.losses,
        ..Quality::default()
    };
    // A window that was queued in store format 1 has its reasons here alone.
    let unmarked = &old.losses.unmarked;
    if unmarked.samples > 0 {
        old.guessed = unmarked.guessed;
        old.cut = unmarked.cut.clone();
        old.unnamed = unmarked.unnamed.clone();
    }
    old
}

/// Adds one pair, of windows with or without [`MARKED_FRAMES`]. Unknown paths are passed over.
pub(super) fn add(losses: &mut Losses, path: &str, count: u64, has_marked_frames: bool) {
    let (path, leaf) = match path.split_once('=') {
        Some((set, member)) if !set.contains('/') => (set, Value::from([member])),
        _ => (path, count.into()),
    };
    let wrap = |inner, name: &str| Value::Object(Map::from_iter([(name.to_owned(), inner)]));
    let tree = path.rsplit('/').fold(leaf, wrap);
    let read = if has_marked_frames {
        Losses::deserialize(&tree)
    } else {
        Losses::from_unmarked_counts(&tree)
    };
    if let Ok(more) = read {
        losses.merge(&more);
    }
}
