//! What a blob of samples is a list of.

use profiler_model::{Aggregation, Cost, SampleType};

pub(super) const SECTION_ENTRIES: usize = 8192;

/// The cost of one stack and label set, by their IDs in the dictionaries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Entry {
    pub(crate) stack: u64,
    pub(crate) labels: u64,
    pub(crate) cost: Cost,
}

/// What becomes of the values of two entries with the same stack and labels. Their counts add up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Combine {
    Add,
    Max,
}

impl Combine {
    pub(crate) fn of(sample_type: &SampleType) -> Self {
        if sample_type.aggregation == Aggregation::Peak { Self::Max } else { Self::Add }
    }

    #[inline]
    pub(crate) fn apply(self, sum: &mut Cost, more: Cost) {
        match self {
            Self::Add => *sum += more,
            Self::Max => {
                sum.count = sum.count.saturating_add(more.count);
                sum.value = sum.value.max(more.value);
            }
        }
    }
}
