//! Which compiler made a binary, and so which flags would mend it.

use profiler_binary::{Elf, Source};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Toolchain {
    Rust,
    Go,
    C,
}

impl Toolchain {
    pub(super) fn of(elf: &Elf, file: &impl Source) -> Self {
        let comment =
            elf.section(".comment").and_then(|section| section.read(file).ok()).unwrap_or_default();
        if elf.section(".go.buildinfo").is_some() {
            Self::Go
        } else if String::from_utf8_lossy(&comment).contains("rustc version") {
            Self::Rust
        } else {
            Self::C
        }
    }
}
