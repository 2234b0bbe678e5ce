//! Turns the addresses of a binary into functions and lines, and fetches debug files for that.
//!
//! Binaries are untrusted. [`Sandboxed`] parses them in a child without privileges, which runs
//! [`InProcess`]. [`LocalBinary`] is for `profctl`, which has no privileges to give up.

mod assembly;
#[cfg(target_os = "linux")]
pub mod child;
mod closures;
mod debuginfod;
mod demangle;
mod dwarf;
#[cfg(target_os = "linux")]
pub mod helper;
#[cfg(target_os = "linux")]
mod in_process;
mod library;
mod local;
mod merged;
#[cfg(target_os = "linux")]
pub mod message;
mod pages;
#[cfg(target_os = "linux")]
mod protocol;
mod resolver;
#[cfg(target_os = "linux")]
mod sandbox;
#[cfg(target_os = "linux")]
mod sandboxed;
mod scratch;
#[cfg(target_os = "linux")]
mod scratch_file;
mod symbolizer;
mod texts;

pub use debuginfod::{Debuginfod, Download};
#[cfg(target_os = "linux")]
pub use in_process::InProcess;
pub use library::{Library, Names, Wanted};
pub use local::{Described, LocalBinary, open_regular};
#[cfg(target_os = "linux")]
pub use sandboxed::Sandboxed;
pub use symbolizer::{BinaryId, Failure, Files, SharedCode, Symbol, Symbolizer};
