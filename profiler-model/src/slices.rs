//! A source's CPU time in consecutive slices, of which only one is in memory at a time.

use std::ops::Range;

use crate::profile::Profile;
use crate::series::{Cost, Sample};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Slice {
    /// In nanoseconds since 1970. As a time range, it selects just this slice.
    pub span: Range<i64>,
    /// For how much of it anything was recorded.
    pub recorded: i64,
}

/// What a slice holds: indexes into [`Slices::samples`], each with a cost. One may come twice.
pub type SliceCosts = Vec<(u32, Cost)>;

#[derive(Default)]
pub struct Slices {
    /// Has the stacks and labels of `samples`.
    pub tables: Profile,
    /// The sums over all slices.
    pub samples: Vec<Sample>,
    /// In order of time. Where nothing was recorded, there is none.
    pub list: Vec<Slice>,
}
