//! The dictionaries: each string, frame, stack and label set is stored once, found by a hash of
//! its content, and known by its ID.
//!
//! A string's data is its text; the others' is numbers:
//!
//! | Dictionary | Numbers |
//! |---|---|
//! | frame | the strings of function, file, binary and build ID; line; flags; then any details, of which the first may be the string of the system name |
//! | stack | the stack that it continues, whose ID is lower; then frames, towards the leaf |
//! | label set | the strings of a key and its value, in turn |

mod frame_fields;
mod frames;
mod intern;
mod labels;
mod stacks;
mod table;
mod wanted;

pub(crate) use frame_fields::system_name_of_frame;
pub(crate) use frames::FrameOutlines;
pub(crate) use intern::{Interner, ProfileIds};
pub(crate) use labels::LabelSets;
pub(crate) use stacks::{StackRows, WantedStacks};
pub(crate) use table::Dictionary;
