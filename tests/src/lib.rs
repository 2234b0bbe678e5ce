//! What the end-to-end tests and the benchmarks share: the real binaries, and workloads.

pub mod clickhouse;
mod folded;
mod footprint;
pub mod guest;
mod lab;
mod running;

use std::path::PathBuf;

pub use folded::{Folded, Stack};
pub use footprint::{Footprint, children};
pub use lab::{FRAME_POINTERS, Lab, Outcome, Recorded};
pub use running::{Running, wait_until};

/// A binary of this workspace, from the same build as the running test.
pub fn binary(name: &str) -> PathBuf {
    let test = std::env::current_exe().expect("a running program has a path");
    let built = test
        .ancestors()
        .skip(1)
        .take(2)
        .map(|folder| folder.join(name))
        .find(|path| path.is_file());
    built.unwrap_or_else(|| panic!("{name} is not built; run the tests with `cargo xtask test`"))
}

/// Where `cargo xtask test` keeps QEMU, the kernels and the other programs that it fetches.
pub fn rig() -> PathBuf {
    std::env::var_os("PROFILERD_RIG").expect("run the tests with `cargo xtask test`").into()
}

/// The samples that profilerd's closing words count as taken, and as lost to a full buffer.
pub fn taken_and_lost(said: &str) -> (u64, u64) {
    let number_before = |words| {
        let (before, _) = said.split_once(words)?;
        before.split_whitespace().last()?.replace(',', "").parse().ok()
    };
    (number_before(" samples in").unwrap_or(0), number_before(" buffer-full").unwrap_or(0))
}
