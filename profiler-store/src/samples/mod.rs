//! The samples of one series as a blob, sorted by stack and label set; sums of such blobs; and the
//! events behind them.
//!
//! A blob is a run of sections and a checksum. A section decodes on its own, so that a window of
//! any size is read and written in little memory.

mod columns;
mod decode;
mod encode;
mod entry;
pub(crate) mod events;
mod sum;
#[cfg(test)]
mod tests;
mod totals;

pub(crate) use decode::{Relabel, for_each, for_each_label_set, for_each_relabelled};
pub(crate) use encode::{encode, encode_unordered, in_order};
pub(crate) use entry::{Combine, Entry};
pub(crate) use events::StoredEvent;
pub(crate) use sum::Sum;
pub(crate) use totals::{encode_totals, totals};
