//! What the kernel tells of a process while it is sure to be alive, and how it selects targets.

use bytemuck::{Pod, Zeroable};

/// The most that is sent of a command line or of a cgroup's path.
pub const TEXT_BYTES: usize = 1024;
/// The longest name of a file or a cgroup, with its NUL.
pub const NAME_BYTES: usize = 256;

/// Values of [`ProcessEvent::kind`].
pub mod kind {
    /// The process is in the cgroup whose path is the text.
    pub const CGROUP: u32 = 0;
    /// The process has started a program with the command line in the text.
    pub const COMMAND_LINE: u32 = 1;
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct ProcessEvent {
    pub kind: u32,
    pub pid: u32,
    pub time: u64,
    /// The first field of its line in `/proc/PID/cgroup`.
    pub hierarchy: u32,
    /// Whether the process met a selector just now, and so became a target.
    pub is_selected: u16,
    pub is_in_execve: u16,
    /// The part of `text` that is used.
    pub start: u32,
    pub end: u32,
    /// The verifier wants room for the longest name at the last offset.
    pub text: [u8; TEXT_BYTES + NAME_BYTES],
    /// Working space.
    pub name: [u8; NAME_BYTES],
}

/// One state of the automaton that matches selectors: the next state for each byte. NUL ends a text.
pub type Transitions = [u16; 256];

/// The states of that automaton that end a match.
pub mod state {
    pub const REJECTED: u16 = 0;
    pub const ACCEPTED: u16 = 1;
}
