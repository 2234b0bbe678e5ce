//! What a blob of samples is a list of.

use profiler_model::Cost;

pub(super) const SECTION_ENTRIES: usize = 8192;

/// The cost of one stack and label set, by their IDs in the dictionaries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Entry {
    pub(crate) stack: u64,
    pub(crate) labels: u64,
    pub(crate) cost: Cost,
}
