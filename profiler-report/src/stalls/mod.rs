//! The longest stretches in which one thread ran, or waited, in one place.
//! docs/timelines.md gives the method.

mod layout;
mod meanwhile;
mod rates;
mod report;
mod running;
mod safepoints;
mod stretch;
mod waiting;

pub use report::{Stall, StallOptions, Stalls, stalls};
