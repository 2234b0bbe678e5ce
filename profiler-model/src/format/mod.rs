//! Profiles as files: ours, and those of other tools.

mod error;
pub mod firefox;
pub mod folded;
mod imported;
mod limits;
mod lines;
mod note;
mod perf_script;
pub mod pgo;
pub mod pprof;
mod printable;
mod read;
pub mod speedscope;
pub mod valgrind;

pub use error::ReadError;
pub use imported::Imported;
pub use limits::MOST_BYTES;
pub use note::ImportNote;
pub use printable::printable;
pub use read::read;
