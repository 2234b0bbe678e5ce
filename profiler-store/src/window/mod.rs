//! A stored window: a row, a header, and a part for each thing that it holds.

mod contents;
mod format_1;
mod header;
mod part;
mod row;
mod watched;

pub(crate) use contents::{PartReader, can_hold, insert};
pub(crate) use header::Header;
pub(crate) use part::{Part, RollUp};
pub use row::MAX_WINDOW_GAP;
pub(crate) use row::{FINE_LABELS, HOUR_TIER, RowKey, WindowRow, total_duration};
pub(crate) use watched::{Pids, Watched};
