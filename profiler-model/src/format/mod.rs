//! Profiles as files: ours, and those of other tools.

mod error;
pub mod folded;
mod limits;
mod lines;
mod perf_script;
pub mod pprof;
mod read;
pub mod speedscope;
pub mod valgrind;

use std::borrow::Cow;

pub use error::ReadError;
pub use limits::MOST_BYTES;
pub use read::{Imported, read};

/// `text` with a stand-in for each character that would end a line, drive a terminal, reorder the
/// text around it or break XML.
pub fn printable(text: &str) -> Cow<'_, str> {
    let unsafe_char = |c: char| {
        c.is_control()
            || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
    };
    if text.contains(unsafe_char) {
        text.replace(unsafe_char, "\u{fffd}").into()
    } else {
        text.into()
    }
}
