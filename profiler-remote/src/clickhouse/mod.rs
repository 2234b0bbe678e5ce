//! A store that many hosts share, on ClickHouse. docs/fleet.md describes its tables.
//!
//! Everything that a host sends has a key made from its content, and rows with one key count once.
//! So hosts need no coordination, and whatever is in doubt is simply sent again.

mod backend;
mod catalog;
mod client;
mod dictionary;
mod quality;
mod read;
mod rows;
mod schema;
mod settings;
mod uplink;

pub(crate) use client::Client;
pub use schema::{Cluster, Schema};
pub use uplink::Uplink;

use profiler_model::{TimeKind, label};
use twox_hash::XxHash3_64;

use crate::time::DAY;
use crate::{Labels, Recording};

type Result<T> = std::result::Result<T, crate::Error>;

/// The `kind` of the row that describes a window. Its one "sample" has the stack `DURATION`.
const WINDOW: &str = "window";
const DURATION: u64 = 0;
/// The `kind` of the row that says which processes a window covers. Readers that do not know it
/// pass it over. `label_set` is the PID namespace; `total_count` is 1 for every process, and else
/// `stack_ids` has the PIDs.
const COVERAGE: &str = "coverage";
/// The other kinds, each with the label that marks its samples.
const KINDS: [(&str, Option<&str>); 3] =
    [("scheduler", Some(label::ACCOUNT)), ("wait", Some(label::WAIT)), ("cpu", None)];

fn kind_of(has_label: impl Fn(&str) -> bool) -> &'static str {
    KINDS.iter().find(|(_, mark)| mark.is_none_or(&has_label)).map_or("", |(kind, _)| kind)
}

fn kinds_in(time: TimeKind) -> impl Iterator<Item = &'static str> {
    let included =
        KINDS.into_iter().filter(move |(_, mark)| time.includes(|key| Some(key) == *mark));
    included.map(|(kind, _)| kind)
}

/// Days since 1970 in UTC, as ClickHouse's `Date` counts them.
fn day_of(nanoseconds: i64) -> u16 {
    (nanoseconds / DAY).clamp(1, 49_000) as u16
}

/// The hash of some texts, continued from `seed`. Part of the format.
fn hash_texts<'a>(seed: u64, texts: impl IntoIterator<Item = &'a str>) -> u64 {
    texts.into_iter().fold(seed, |hash, text| XxHash3_64::oneshot_with_seed(hash, text.as_bytes()))
}

/// A recording's ID is too short to be alone in a fleet.
fn recorder_key(recording: &Recording) -> u64 {
    hash_texts(0, [recording.host.as_str(), &recording.id])
}

/// A stream is the windows of one run, or of a recording that has no runs.
fn stream_key(recorder: u64, run: &Labels) -> u64 {
    hash_texts(recorder, run.iter().flat_map(|(key, value)| [key.as_str(), value]))
}
