//! Answering a selection from the shared store. Filters and sums run in the database.
//!
//! `plan` chooses the streams and rows that count. `answers` and `timeline` add those up.

mod answers;
mod backend;
mod levels;
mod overlap;
mod plan;
mod scope;
mod series;
mod stacks;
mod streams;
mod sums;
mod timeline;

pub use backend::connect;
