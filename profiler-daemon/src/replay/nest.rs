//! The fixture program, as `nm` describes it.

use std::ops::Range;

pub(super) const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/src/replay/fixtures");
/// Where the linker put the start of the file.
pub(super) const BASE: u64 = 0x40_0000;

fn functions() -> impl Iterator<Item = (&'static str, Range<u64>)> {
    include_str!("fixtures/nest.symbols").lines().map(|line| {
        let fields: Vec<_> = line.split(' ').collect();
        let [start, size] = [0, 1].map(|at| u64::from_str_radix(fields[at], 16).unwrap());
        (fields[3], start..start + size)
    })
}

pub(super) fn addresses(function: &str) -> Range<u64> {
    functions().find(|(name, _)| *name == function).unwrap().1
}

/// An address after the function's prologue.
pub(super) fn inside(function: &str) -> u64 {
    addresses(function).start + 5
}

pub(super) fn function_at(address: u64) -> Option<&'static str> {
    functions().find(|(_, range)| range.contains(&address)).map(|(name, _)| name)
}
