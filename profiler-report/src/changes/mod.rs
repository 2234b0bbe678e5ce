//! What got lastingly slower or faster in each service of a history, and when.
//!
//! `shares` follows each function's share of its service through time. `shifts` finds the steps and
//! drifts in each such series, `candidate` joins those that happened together, and `cause` has the
//! diff name the function behind each. `search` runs these in order.

mod calendar;
mod candidate;
mod cause;
mod drift;
mod layout;
mod moved;
mod parallel;
mod report;
mod search;
mod seasons;
mod series;
mod shares;
mod shifts;
mod steps;

pub use cause::{INTERLEAVED_BLOCKS, INTERLEAVED_TURNS};
pub use report::{Change, Changes, LoadRise, Shape};
pub use search::{ChangeOptions, changes};
