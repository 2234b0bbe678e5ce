//! Turns the addresses of a binary into functions and lines, and fetches debug files for that.
//!
//! Binaries are untrusted. [`Sandboxed`] parses them in a child without privileges, which runs
//! [`InProcess`].

mod assembly;
pub mod child;
mod closures;
mod debuginfod;
mod demangle;
mod dwarf;
pub mod helper;
mod in_process;
pub mod message;
mod protocol;
mod resolver;
mod sandbox;
mod sandboxed;
mod symbolizer;

pub use debuginfod::{Debuginfod, Download};
pub use in_process::InProcess;
pub use sandboxed::Sandboxed;
pub use symbolizer::{BinaryId, Failure, Files, Symbol, Symbolizer};
