//! The files of cachegrind and callgrind.

mod calls;
mod read;
mod words;
mod write;

pub(super) use read::{read, recognizes};
pub use write::write_cachegrind;
