//! How much input is read, and the readers that hold it to that.

use std::cell::Cell;
use std::io::{self, Read};

use crate::Profile;

const MIB: u64 = 1 << 20;
/// The most bytes of any file, once unpacked.
pub const MOST_BYTES: u64 = 4096 * MIB;
/// A pprof file is held in memory whole.
pub(super) const MOST_PPROF_BYTES: u64 = 256 * MIB;
const MOST_DEPTH: usize = 65_536;
pub(super) const LONGEST_LINE: u64 = 16 * MIB;
const MOST_STACK_NODES: usize = 50_000_000;
/// Profiles pack at 5:1 to 50:1, and bombs at up to 1,000:1.
const HIGHEST_RATIO: u64 = 200;
const RATIO_APPLIES_FROM: u64 = 32 * MIB;

/// Counts the bytes that pass.
pub(super) struct Counted<'a, R>(pub(super) R, pub(super) &'a Cell<u64>);

impl<R: Read> Read for Counted<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read(buffer)?;
        self.1.set(self.1.get() + count as u64);
        Ok(count)
    }
}

/// Fails when more comes out than the limits allow for the `packed` bytes that went in.
pub(super) struct Bounded<'a, R> {
    pub(super) input: R,
    pub(super) packed: &'a Cell<u64>,
    pub(super) unpacked: u64,
}

impl<R: Read> Read for Bounded<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.input.read(buffer)?;
        self.unpacked += count as u64;
        if self.unpacked > MOST_BYTES {
            return Err(io::Error::other("it is over the limit of 4 GiB; split it"));
        }
        if self.unpacked > RATIO_APPLIES_FROM.max(self.packed.get() * HIGHEST_RATIO) {
            return Err(io::Error::other(format!(
                "it unpacks to over {HIGHEST_RATIO} times its size, as a decompression bomb does; if you trust it, gunzip it first"
            )));
        }
        Ok(count)
    }
}

/// Refuses a profile that has grown too large, or whose last stack was too deep.
pub(super) fn check_size(profile: &Profile, depth: usize) -> Result<(), String> {
    if depth > MOST_DEPTH {
        return Err(format!("a stack is deeper than the limit of {MOST_DEPTH} frames"));
    }
    if profile.stack_ids().len() > MOST_STACK_NODES {
        return Err(format!(
            "its call tree is over the limit of {MOST_STACK_NODES} frames; split it"
        ));
    }
    Ok(())
}
