//! The dictionaries: each string, frame, stack and label set is stored once, found by a hash of
//! its content, and known by its ID.
//!
//! A string's data is its text; the others' is numbers:
//!
//! | Dictionary | Numbers |
//! |---|---|
//! | frame | the strings of function, file, binary and build ID; line; flags |
//! | stack | the stack that it continues, whose ID is lower; then frames, towards the leaf |
//! | label set | the strings of a key and its value, in turn |

mod cache;
mod frames;
mod intern;
mod labels;
mod places;
mod stacks;

use profiler_model::FrameKind;

pub(crate) use intern::Interner;
pub(crate) use labels::LabelSets;
pub(crate) use stacks::{StackRows, WantedStacks};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Dictionary {
    Stack,
    LabelSet,
    Frame,
    String,
}

impl Dictionary {
    /// Each comes before those that it refers to.
    pub(crate) const ALL: [Self; 4] = [Self::Stack, Self::LabelSet, Self::Frame, Self::String];

    pub(crate) fn table(self) -> &'static str {
        ["stack", "label_set", "frame", "string"][self as usize]
    }
}

/// A frame's flags are the place of its kind here, and `MAIN_BINARY`.
const FRAME_KINDS: [FrameKind; 4] =
    [FrameKind::Native, FrameKind::Inlined, FrameKind::Kernel, FrameKind::Jit];
const MAIN_BINARY: u64 = 8;
