//! How a selection is cut into slices of time, by the same rule in every kind of store.

use profiler_model::{SliceCosts, Slices};

use crate::time::{HOUR, MINUTE, SECOND};
use crate::{Error, Note};

/// Each divides an hour, so that slices are made of whole summaries.
const LENGTHS: [i64; 11] = [
    SECOND,
    2 * SECOND,
    5 * SECOND,
    10 * SECOND,
    20 * SECOND,
    MINUTE,
    2 * MINUTE,
    5 * MINUTE,
    10 * MINUTE,
    20 * MINUTE,
    HOUR,
];
const ENOUGH_SLICES: i64 = 144;
/// Beyond this, slices are several hours.
const MOST_SLICES: i64 = 1500;

pub struct Sliced<'a> {
    pub slices: Slices,
    pub notes: Vec<Note>,
    /// Adds the costs of the slice with this index. It is quickest in order of time.
    pub read: &'a mut dyn FnMut(usize, &mut SliceCosts) -> Result<(), Error>,
}

/// For a selection that was recorded for `extent`, in windows that can be divided no finer than `resolution`.
/// Slices begin at its multiples.
pub fn slice_length(extent: i64, resolution: i64) -> i64 {
    // Windows close a moment late.
    let least = (extent / ENOUGH_SLICES).max(resolution / 10 * 9);
    let hours = [1, 2, 3, 6, 12].into_iter().find(|hours| extent / (hours * HOUR) <= MOST_SLICES);
    let longest = hours.unwrap_or(24 * (extent / (24 * HOUR) / MOST_SLICES + 1)) * HOUR;
    LENGTHS[..LENGTHS.len() - 1].iter().copied().find(|&length| length >= least).unwrap_or(longest)
}
