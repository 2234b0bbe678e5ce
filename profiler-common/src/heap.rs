//! What the probes on an allocator send, with `--memory`.

use bytemuck::{Pod, Zeroable};

/// How much of a block goes into its [`digest`].
pub const DIGEST_WORDS: usize = 8;
/// From this many fresh pages in a row on, one loop is taken to be filling a large block.
pub const LEAST_RUN: u64 = 8;

/// Values of [`HeapEvent::kind`].
pub mod kind {
    /// An allocator is asked for `size` bytes. `address` is the block that it is to resize.
    pub const CALL: u8 = 0;
    /// It returns the block at `address`.
    pub const RETURN: u8 = 1;
    /// `size` is 0 if the allocator does not tell it.
    pub const FREE: u8 = 2;
    /// A loop has come to the page at `address`, after [`super::LEAST_RUN`] fresh ones.
    pub const RUN: u8 = 3;
    /// A sample of such pages. `size` is the digest of the one at `address`.
    pub const PAGE: u8 = 4;
}

/// How a function takes its arguments. It is the cookie of its probes.
pub mod signature {
    pub const MALLOC: u8 = 0;
    pub const CALLOC: u8 = 1;
    pub const REALLOC: u8 = 2;
    pub const MEMALIGN: u8 = 3;
    pub const POSIX_MEMALIGN: u8 = 4;
    /// As `malloc`, but it may throw.
    pub const NEW: u8 = 5;
    pub const FREE: u8 = 6;
    /// glibc's, which keeps a block's size just before it.
    pub const FREE_WITH_HEADER: u8 = 7;
}

#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct HeapEvent {
    /// With `tid`, it tells the sample that has the stack.
    pub time: u64,
    pub address: u64,
    pub size: u64,
    pub stack_pointer: u64,
    pub pid: u32,
    pub tid: u32,
    /// How long the BPF program ran, in nanoseconds.
    pub duration: u32,
    /// For how many calls or pages its stack stands; 0 if none was taken.
    pub weight: u32,
    /// How often the thread has blocked, and has been preempted. Both wrap.
    pub blocks: u16,
    pub preemptions: u16,
    /// One of [`kind`].
    pub kind: u8,
    /// One of [`signature`].
    pub signature: u8,
    /// The low bits of the probe's address, which tell one function from the others.
    pub site: u16,
}

/// Tells whether a block still holds what it held.
#[inline(always)]
pub fn digest(words: &[u64; DIGEST_WORDS]) -> u64 {
    words.iter().fold(0, |sum, word| (sum.rotate_left(23) ^ word).wrapping_mul(crate::MIXER))
}
