//! Answering a selection: choosing its windows, and summing them into profiles or a timeline.

mod counted;
mod coverage;
mod databases;
mod entries;
mod filter;
mod merged_pods;
mod outline;
mod overlap;
mod plan;
mod processes;
mod reader;
mod services;
mod shares;
mod slices;

pub use coverage::coverage_notes;
pub(crate) use databases::Databases;
pub use filter::{MAX_EXAMPLES, NO_WAITS, NONE_PASSES_ALL, no_match};
pub(crate) use plan::Plan;
pub use plan::leave_out_failed;
pub(crate) use reader::Reader;
pub(crate) use slices::SliceReader;
