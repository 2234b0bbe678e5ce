//! The days and hashes by which rows are found. They are part of the schema.

use profiler_model::Labels;
use profiler_store::Recording;
use profiler_store::time::DAY;
use twox_hash::XxHash3_64;

use super::sql::{date, set};

/// The stack of the one "sample" in a window's own row, whose value is the window's duration.
pub(super) const DURATION_STACK: u64 = 0;
/// Keeps a query under ClickHouse's default size.
const IDS_A_QUERY: usize = 8000;

/// Days since 1970 in UTC, as ClickHouse's `Date` counts them.
pub(super) fn day_of(nanoseconds: i64) -> u16 {
    (nanoseconds / DAY).clamp(1, 49_000) as u16
}

/// The hash of some texts, continued from `seed`.
pub(super) fn hash_texts<'a>(seed: u64, texts: impl IntoIterator<Item = &'a str>) -> u64 {
    texts.into_iter().fold(seed, |hash, text| XxHash3_64::oneshot_with_seed(hash, text.as_bytes()))
}

pub(super) fn hash_pair(first: u64, second: u64) -> u64 {
    XxHash3_64::oneshot([first, second].map(u64::to_le_bytes).as_flattened())
}

/// A recording's ID is too short to be unique in a fleet.
pub(super) fn recorder_key(recording: &Recording) -> u64 {
    hash_texts(0, [recording.host.as_str(), &recording.id])
}

/// A stream is the windows of one run, or of a recording that has no runs.
pub(super) fn stream_key(recorder: u64, run: &Labels) -> u64 {
    hash_texts(recorder, run.iter().flat_map(|(key, value)| [key.as_str(), value]))
}

/// Conditions, one for each query, that find these stacks or frames from the first day to the last.
/// The IDs are sorted, so that each query reads another stretch of the table.
pub(super) fn id_conditions(days: (u16, u16), ids: impl IntoIterator<Item = u64>) -> Vec<String> {
    let mut ids: Vec<_> = ids.into_iter().collect();
    ids.sort_unstable();
    ids.dedup();
    let days = format!("day BETWEEN {} AND {}", date(days.0), date(days.1));
    let condition = |ids: &[u64]| format!("{days} AND id IN {}", set(ids.iter().copied()));
    ids.chunks(IDS_A_QUERY).map(condition).collect()
}
