//! What a symbolizer is asked, and what it answers.

use std::io;
use std::os::fd::OwnedFd;

use serde::{Deserialize, Serialize};

/// The caller's number for a binary, under which a symbolizer keeps what it has parsed.
pub type BinaryId = u64;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Symbol {
    pub function: String,
    /// The linker's name, for code that clang has compiled: its sample profiles go by that.
    pub system_name: String,
    /// The line on which the function is declared; 0 when not known.
    pub start_line: u32,
    pub file: String,
    pub line: u32,
    /// Which of the line's blocks it is, for the same code as `system_name`.
    pub discriminator: u16,
    /// On the outermost function, if its code is that of other functions too.
    pub shared: Option<SharedCode>,
    /// On the outermost function, if the instruction calls such code.
    pub callee: Option<SharedCode>,
}

/// One of the functions that have been merged into the same code.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SharedCode {
    pub start: u64,
    pub function: String,
}

/// The files of one binary.
pub trait Files {
    /// The binary's descriptor, then those of its debug, `dwz` and `.dwp` files, where it has them. In
    /// place of each may stand a socket on which it arrives, as a [`crate::message`].
    fn descriptors(&self) -> io::Result<Vec<OwnedFd>>;

    /// Those of the files that may be the `.dwo` file of which the binary gives this path.
    fn split_files(&self, path: &str) -> Vec<OwnedFd>;

    /// Whether holding them open could keep a file system from being unmounted.
    fn pin_a_mount(&self) -> bool;
}

/// Why a binary got no names.
#[derive(Debug)]
pub enum Failure {
    BadFile(String),
    /// No child lived long enough, through no fault of the file.
    Killed,
    /// The file's file system did not answer.
    Stalled,
}

pub trait Symbolizer {
    /// For each address as the linker gave it, its function and those inlined there, outermost
    /// first. An address that no symbol covers gets none.
    fn name(
        &mut self,
        binary: BinaryId,
        files: &dyn Files,
        addresses: &[u64],
    ) -> Result<Vec<Vec<Symbol>>, Failure>;

    /// If so, it needs no files to name more of the binary.
    fn has_loaded(&mut self, binary: BinaryId) -> bool;

    /// Says that the binary is still being sampled, so that it does not count as idle.
    fn keep(&mut self, _binary: BinaryId) {}

    fn unload(&mut self, binary: BinaryId);

    /// Lets go of what has not been used lately. Call it now and then.
    fn release_idle(&mut self) {}

    /// The process that does the work, if it is another, and is running or stuck.
    fn pid(&self) -> Option<u32> {
        None
    }

    /// How often that process has died at work since the last call.
    fn take_deaths(&mut self) -> u64 {
        0
    }
}
