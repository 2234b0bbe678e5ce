//! What an executable file says: its build ID, unwind rules, Go tables and use of frame pointers.
//!
//! The files are untrusted and may change while they are read. So nothing here maps them, and
//! every read has a bound.

mod debug_file;
mod elf;
mod exports;
pub mod frame_pointers;
pub mod go;
mod goroutines;
pub mod maps;
mod plt;
mod source;
mod symbols;
mod thread_local;
pub mod unwind;

pub use debug_file::{SupplementLink, debug_file_path, find_companions, split_file_paths};
pub use elf::{Arch, Elf, Section};
pub use goroutines::GoLabels;
pub use plt::Stubs;
pub use source::{Error, MAX_FILE_BYTES, Result, Source, fingerprint};
pub use symbols::{Symbol, SymbolTable};
pub use thread_local::ThreadLocal;
