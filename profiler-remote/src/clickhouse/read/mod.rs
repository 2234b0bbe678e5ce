//! Answering a selection from the shared store. Filters and sums run in the database.
//!
//! `plan` chooses the streams and rows that count. `answers`, `timeline` and `slices` add those up.

mod answers;
mod backend;
mod levels;
mod overlap;
mod plan;
mod scope;
mod series;
mod slices;
mod stacks;
mod streams;
mod sums;
mod timeline;

pub use backend::connect;
