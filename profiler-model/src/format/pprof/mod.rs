//! The pprof format.

mod columns;
mod extras;
mod fields;
mod layout;
mod prune;
mod read;
mod tables;
mod write;

pub(super) use fields::recognizes;
pub(super) use read::read;
pub use write::{message, write};
