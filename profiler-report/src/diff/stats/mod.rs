//! Tells a change in cost from noise.
//!
//! A replicate's cost varies by sampling and, in proportion to its size, from run to run. Both
//! parts are fitted over all functions, and each function's own variance is drawn toward that fit.

mod counts;
mod design;
mod durations;
mod estimate;
mod noise;

pub(crate) use design::{Design, Observed, Replicate};
pub(crate) use durations::compare_durations;
pub(crate) use estimate::{Estimate, SIGNIFICANCE};
pub(crate) use noise::Noise;
