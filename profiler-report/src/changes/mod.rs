//! What got lastingly slower or faster in each service of a history, and when.
//!
//! `shares` follows each function's share of its service through time. `shifts` finds the steps and
//! drifts in each such series, `candidate` joins those that happened together, and `cause` has the
//! diff name the function behind each. `finding` words the result, and `search` runs these in order.

mod calendar;
mod candidate;
mod cause;
mod counters;
mod drift;
mod evidence;
mod finding;
mod growth;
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

pub use evidence::{INTERLEAVED_BLOCKS, INTERLEAVED_TURNS};
pub use finding::ChangeOptions;
pub use growth::{LEAST_GROWTH, lasting_growth};
pub(crate) use layout::length;
pub use report::{Change, Changes, Growth, Limits, LoadRise, Shape};
pub use search::changes;
