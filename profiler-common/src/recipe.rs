//! How the BPF walker finds and reads the frames of a language runtime.
//!
//! The walker knows no runtime. For each frame it makes the recipe's loads into a small buffer of
//! words, and sends a few of those words as a [`RuntimeFrame`]. The daemon makes sense of them.

use bytemuck::{Pod, Zeroable};

pub const MAX_RUNTIME_FRAMES: usize = 1024;
/// How many thread states are searched for that of the sampled thread.
pub const MAX_THREAD_STATES: usize = 4096;
/// How many different recipes can be in use. Number 0 stands for none.
pub const MAX_RECIPES: u32 = 64;
pub const MAX_LOADS: usize = 6;
pub const MAX_LOAD_BYTES: u32 = 120;
pub const STAMP_PARTS: usize = 10;
/// The words of the buffer that loads may fill.
pub const BUFFER_WORDS: usize = 48;

/// The verifier wants room for the longest load at any index that a mask lets through.
pub type Buffer = [u64; 80];

/// The words of the buffer that no load writes.
pub mod word {
    /// Always 0. A field of a recipe that is left out refers to it.
    pub const ZERO: u32 = 0;
    /// The address of the frame.
    pub const FRAME: u32 = 1;
    pub const FIRST_FREE: u32 = 2;
}

/// Values of [`Recipe::start`].
pub mod start {
    /// No frames are walked.
    pub const NONE: u32 = 0;
    /// From the state of the sampled thread, which [`super::ThreadSearch`] finds.
    pub const THREAD_STATE: u32 = 1;
    /// From the frame pointer, and only ever upward.
    pub const FRAME_POINTER: u32 = 2;
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Recipe {
    /// Comes back with the frames, and says which runtime they are of.
    pub runtime: u32,
    /// One of [`start`].
    pub start: u32,
    pub threads: ThreadSearch,
    /// A length of 0 ends them.
    pub loads: [Load; MAX_LOADS],
    /// The word that points to the calling frame.
    pub link: u32,
    /// The words that are sent, as the fields of [`RuntimeFrame`] with these names.
    pub function: u32,
    pub position: u32,
    pub code: u32,
    pub mark: u32,
    pub padding: u32,
    pub stamp: [Bits; STAMP_PARTS],
}

/// The offsets of a list of interpreters, each with a list of thread states. The root points to the
/// first interpreter.
///
/// A search needs no knowledge of the C library's thread-local storage, and finds a thread that has
/// released its interpreter's lock too.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct ThreadSearch {
    pub next_interpreter: u32,
    pub first_state: u32,
    pub next_state: u32,
    /// Of the `pthread_t` of the state's thread.
    pub owner: u32,
    /// Of a word of the state that is sent along.
    pub anchor: u32,
    /// Of the pointer to the innermost frame: in the state, or in what the anchor points to.
    pub frame: u32,
    pub frame_is_in_anchor: u32,
    pub padding: u32,
}

/// Some bits of a word of the buffer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Bits {
    pub word: u64,
    pub mask: u64,
}

/// Reads `bytes` at `pointer + index * scale + offset` into the buffer, from the word `to` on.
/// If that fails, those words stay 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Load {
    /// A word. Its two lowest bits are a tag, and no part of the address.
    pub pointer: u32,
    /// The bits that the tag must have set. Reading through what is no pointer costs a page fault.
    pub tag: u32,
    pub index: Bits,
    pub scale: u32,
    pub offset: i32,
    pub to: u32,
    pub bytes: u32,
}

/// One frame, as the walker sends it. The runtime gives the words their meaning.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct RuntimeFrame {
    pub address: u64,
    pub function: u64,
    pub position: u64,
    pub code: u64,
    pub mark: u64,
    /// A digest of what tells the function from any other that had or will have its address.
    pub stamp: u64,
}

/// Nothing is mapped below the first, and nothing of a runtime above the second.
const USER_ADDRESSES: core::ops::Range<u64> = 0x1_0000..1 << 52;
const MIXER: u64 = 0x9e37_79b9_7f4a_7c15;

#[inline(always)]
pub fn is_user_address(address: u64) -> bool {
    USER_ADDRESSES.contains(&address)
}

#[inline(always)]
pub fn word_of(buffer: &Buffer, word: u32) -> u64 {
    buffer[word as usize % 64]
}

impl Bits {
    pub const fn all(word: u32) -> Self {
        Self { word: word as u64, mask: u64::MAX }
    }

    pub const fn low_half(word: u32) -> Self {
        Self { word: word as u64, mask: u32::MAX as u64 }
    }

    pub const fn high_half(word: u32) -> Self {
        Self { word: word as u64, mask: (u32::MAX as u64) << 32 }
    }

    #[inline(always)]
    fn of(&self, buffer: &Buffer) -> u64 {
        word_of(buffer, self.word as u32) & self.mask
    }
}

impl Load {
    /// None if there is nothing to read.
    #[inline(always)]
    pub fn address(&self, buffer: &Buffer) -> Option<u64> {
        let (pointer, tag) = (word_of(buffer, self.pointer), u64::from(self.tag));
        let index = self.index.of(buffer).wrapping_mul(self.scale.into());
        (is_user_address(pointer) && pointer & tag == tag)
            .then(|| (pointer & !3).wrapping_add(index).wrapping_add_signed(self.offset.into()))
    }
}

impl Recipe {
    #[inline(always)]
    pub fn stamp(&self, buffer: &Buffer) -> u64 {
        let mix =
            |sum: u64, part: &Bits| (sum.rotate_left(23) ^ part.of(buffer)).wrapping_mul(MIXER);
        self.stamp.iter().fold(0, mix)
    }
}
