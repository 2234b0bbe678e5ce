//! A window's samples as one blob, sorted by stack and label set, and sums of such blobs.
//!
//! A blob is a run of sections and a checksum. A section decodes on its own, so that a window of
//! any size is read and written in little memory.

mod decode;
mod encode;
mod sum;

use profiler_model::Cost;

pub(crate) use decode::for_each;
pub(crate) use encode::Encoder;
pub(crate) use sum::Sum;

const SECTION_ENTRIES: usize = 8192;

/// The cost of one stack and label set, by their IDs in the dictionaries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Entry {
    pub(crate) stack: u64,
    pub(crate) labels: u64,
    pub(crate) cost: Cost,
}

fn checksum(sections: &[u8]) -> [u8; 4] {
    (twox_hash::XxHash3_64::oneshot(sections) as u32).to_le_bytes()
}
