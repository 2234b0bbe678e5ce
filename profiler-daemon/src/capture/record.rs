//! What the kernel tells of processes and their code.

use std::ops::Range;

use crate::system::files::MappedFile;

pub(crate) enum Record {
    Fork {
        pid: u32,
        parent: u32,
    },
    /// A new program, or a new name for the old one.
    Name {
        pid: u32,
        name: String,
        is_exec: bool,
    },
    Map {
        pid: u32,
        file: MappedFile,
    },
    /// Of any one thread.
    Exit {
        pid: u32,
    },
    /// The kernel's filter has made it a target.
    Selected {
        pid: u32,
        is_in_execve: bool,
    },
    /// It is now in that cgroup of one hierarchy.
    Cgroup {
        pid: u32,
        hierarchy: u32,
        path: String,
    },
    /// Of the program that it has just started.
    CommandLine {
        pid: u32,
        bytes: Vec<u8>,
    },
    KernelSymbol(KernelSymbol),
    Lost(u64),
}

/// A BPF program, or other code that the kernel has just generated.
#[derive(Clone, Debug)]
pub(crate) struct KernelSymbol {
    pub(crate) addresses: Range<u64>,
    pub(crate) name: String,
}
