//! How the BPF walker finds and reads the frames of a language runtime.
//!
//! The walker knows no runtime. For each frame it makes the recipe's loads into a small buffer of
//! words, and sends a few of those words as a [`RuntimeFrame`]. The daemon makes sense of them.

use bytemuck::{Pod, Zeroable};

use crate::MIXER;

pub const MAX_RUNTIME_FRAMES: usize = 1024;
/// How many thread states are searched for that of the sampled thread.
pub const MAX_THREAD_STATES: usize = 4096;
/// How many different recipes can be in use. Number 0 stands for none.
pub const MAX_RECIPES: u32 = 64;
pub const MAX_LOADS: usize = 16;
pub const MAX_LOAD_BYTES: u32 = 120;
pub const STAMP_PARTS: usize = 10;
/// The words of the buffer that loads may fill.
pub const BUFFER_WORDS: usize = 64;
/// How many words of a C string go into its [`digest`].
pub const TEXT_WORDS: usize = MAX_LOAD_BYTES as usize / 8;

/// The verifier wants room for the longest load at any index that a mask lets through.
pub type Buffer = [u64; 80];

/// The words of the buffer that no load writes.
pub mod word {
    /// Always 0. A field of a recipe that is left out refers to it.
    pub const ZERO: u32 = 0;
    /// The address of the frame.
    pub const FRAME: u32 = 1;
    /// For the head only: the address of the interpreter's state, and the recipe's register.
    pub const STATE: u32 = 2;
    pub const REGISTER: u32 = 3;
    /// The [`super::digest`] of each of the recipe's texts.
    pub const DIGESTS: [u32; 2] = [4, 5];
    pub const FIRST_FREE: u32 = 6;
}

/// Values of [`Recipe::start`].
pub mod start {
    /// No frames are walked.
    pub const NONE: u32 = 0;
    /// From the state of the sampled thread, which [`super::ThreadSearch`] finds.
    pub const THREAD_STATE: u32 = 1;
    /// From the frame pointer, and only ever upward.
    pub const FRAME_POINTER: u32 = 2;
    /// From a state that lies at the root.
    pub const GLOBAL: u32 = 3;
    /// From a state that a thread-local variable points to, which [`super::LocalSearch`] finds.
    pub const THREAD_LOCAL: u32 = 4;

    /// Whether the frames lie apart from the machine's stack, so that only the walker can get them.
    pub fn is_needed(start: u32) -> bool {
        matches!(start, THREAD_STATE | GLOBAL | THREAD_LOCAL)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Recipe {
    /// Comes back with the frames, and says which runtime they are of.
    pub runtime: u32,
    /// One of [`start`].
    pub start: u32,
    pub threads: ThreadSearch,
    pub local: LocalSearch,
    pub arrays: Arrays,
    /// A length of 0 ends them.
    pub loads: [Load; MAX_LOADS],
    /// The word that points to the calling frame. The head's points to the innermost frame, or to
    /// what holds the innermost array.
    pub link: u32,
    /// The words that are sent, as the fields of [`RuntimeFrame`] with these names.
    pub function: u32,
    pub position: u32,
    pub code: u32,
    pub mark: u32,
    pub extra: [u32; 6],
    /// The word of `struct pt_regs` that the head's loads may read through.
    pub register: u32,
    /// Each is 0, or the first of [`TEXT_WORDS`] words that hold the start of a C string.
    pub texts: [u32; 2],
    pub stamp: [Bits; STAMP_PARTS],
}

/// How a pointer to an interpreter's state is told from the other words around the thread pointer.
/// That needs no knowledge of where the C library and the loader put thread-local storage.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct LocalSearch {
    /// The offset of a word of the state. It equals the root, unless `back` is set.
    pub field: u32,
    /// In what that word points to, the offset of a pointer back to the state. Lists have such
    /// pointers too, so the state must also hold an array, with its innermost frame inside.
    pub back: u32,
}

/// The offsets in a structure that holds an array of frames, for frames that are not linked.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Arrays {
    /// From a frame to its caller, in bytes. 0 if frames are linked.
    pub stride: i32,
    /// Of the pointer to the array.
    pub base: u32,
    /// Of a signed 32-bit index into it, and what one step of that is in bytes. With a negative
    /// stride it is the innermost frame's. Otherwise the array ends there.
    pub index: u32,
    pub scale: u32,
    /// With a positive stride, of the pointer to the innermost frame.
    pub innermost: u32,
    /// Of the pointer to what holds the callers' array; 0 if there is only one.
    pub outer: u32,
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
    /// The load is made only if these bits have that value.
    pub when: Bits,
    pub equals: u64,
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

/// What is sent in place of a [`RuntimeFrame`] by a recipe that [has a head](Recipe::has_head).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct WideFrame {
    pub frame: RuntimeFrame,
    pub extra: [u64; 6],
}

/// Nothing is mapped below the first, and nothing of a runtime above the second.
const USER_ADDRESSES: core::ops::Range<u64> = 0x1_0000..1 << 52;

#[inline(always)]
pub fn is_user_address(address: u64) -> bool {
    USER_ADDRESSES.contains(&address)
}

#[inline(always)]
pub fn word_of(buffer: &Buffer, word: u32) -> u64 {
    buffer[word as usize % 64]
}

/// Of a C string, whatever follows its NUL.
#[inline(always)]
pub fn digest(word: impl Fn(usize) -> u64) -> u64 {
    const ONES: u64 = u64::MAX / 0xff;
    let (mut sum, mut kept) = (0_u64, u64::MAX);
    // Without a branch, since the verifier would try both ways at each word.
    for at in 0..TEXT_WORDS {
        let word = word(at);
        let nuls = word.wrapping_sub(ONES) & !word & ONES << 7;
        let before_nul = nuls.wrapping_sub(1) & !nuls;
        sum = (sum.rotate_left(23) ^ word & before_nul & kept).wrapping_mul(MIXER);
        kept &= (before_nul as i64 >> 63) as u64;
    }
    sum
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
        (is_user_address(pointer) && pointer & tag == tag && self.when.of(buffer) == self.equals)
            .then(|| (pointer & !3).wrapping_add(index).wrapping_add_signed(self.offset.into()))
    }
}

impl Recipe {
    /// Whether its loads are first made once for the interpreter's state, with no frame. What they
    /// find is sent as the head, whose address is the recipe's register.
    #[inline(always)]
    pub fn has_head(&self) -> bool {
        self.start >= start::GLOBAL
    }

    /// This comes between the loads and the stamp.
    #[inline(always)]
    pub fn make_digests(&self, buffer: &mut Buffer) {
        for (first, to) in self.texts.into_iter().zip(word::DIGESTS) {
            if first != 0 {
                buffer[to as usize] = digest(|at| buffer[first as usize % 64 + at]);
            }
        }
    }

    #[inline(always)]
    pub fn stamp(&self, buffer: &Buffer) -> u64 {
        let mix =
            |sum: u64, part: &Bits| (sum.rotate_left(23) ^ part.of(buffer)).wrapping_mul(MIXER);
        self.stamp.iter().fold(0, mix)
    }
}
