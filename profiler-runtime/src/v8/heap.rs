//! Reads objects of V8's heap. A pointer to one has its lowest bit set, and a small integer lies in
//! the high half of its word.

use profiler_common::recipe::is_user_address;

use super::layout::Layout;
use crate::memory::{Block, Memory};

const TYPE_IN_MAP: u64 = 12;
/// Where the elements of an array start, and the characters of a string.
const CONTENTS: u64 = 16;
const LARGEST_ARRAY: u64 = 4 << 20;
/// How many pieces a string may be joined from.
const MOST_PIECES: usize = 4096;
const CHUNK: u64 = 1 << 16;

/// The bits of a string's type.
mod string {
    pub(super) const FIRST_OTHER_TYPE: u16 = 128;
    pub(super) const SHAPE: u16 = 7;
    pub(super) const SEQUENTIAL: u16 = 0;
    pub(super) const JOINED: u16 = 1;
    pub(super) const EXTERNAL: u16 = 2;
    pub(super) const SLICE: u16 = 3;
    pub(super) const FORWARDED: u16 = 5;
    pub(super) const ONE_BYTE: u16 = 8;
    /// An external one that does not hold the address of its characters.
    pub(super) const UNCACHED: u16 = 16;
}

#[derive(Clone, Copy)]
pub(super) struct Heap<'a> {
    pub(super) layout: &'a Layout,
    pub(super) memory: &'a dyn Memory,
}

pub(super) fn small_integer(word: u64) -> Option<u32> {
    (word as u32 == 0).then_some((word >> 32) as u32)
}

impl Heap<'_> {
    /// The first `len` bytes of an object, with its type. A weak pointer will do.
    pub(super) fn object(&self, pointer: u64, len: u64) -> Option<(u16, Block)> {
        let address = Some(pointer & !3).filter(|&it| pointer & 1 == 1 && is_user_address(it))?;
        let object = self.memory.block(address, len.max(8))?;
        Some((self.type_of_map(object.word(0))?, object))
    }

    /// An object that has been moved has its new address in place of its map, without the tag.
    pub(super) fn type_of_map(&self, map: u64) -> Option<u16> {
        (map & 7 == 1 && is_user_address(map)).then(|| self.memory.u16(map - 1, TYPE_IN_MAP))?
    }

    pub(super) fn type_of(&self, pointer: u64) -> Option<u16> {
        Some(self.object(pointer, 8)?.0)
    }

    pub(super) fn of_type(&self, pointer: u64, expected: u16, len: u64) -> Option<Block> {
        self.object(pointer, len).filter(|&(found, _)| found == expected).map(|(_, object)| object)
    }

    pub(super) fn field(&self, pointer: u64, offset: u64) -> Option<u64> {
        self.memory.word(pointer & !3, offset)
    }

    pub(super) fn element(&self, array: u64, index: u64) -> Option<u64> {
        let len = small_integer(self.field(array, 8)?)?;
        (index < len.into()).then(|| self.field(array, CONTENTS + 8 * index))?
    }

    /// The contents of an array of bytes.
    pub(super) fn bytes(&self, array: u64) -> Option<Vec<u8>> {
        let (its_type, head) = self.object(array, CONTENTS)?;
        self.layout.types.byte_arrays.contains(&its_type).then_some(())?;
        self.contents(array, &head, CONTENTS)
    }

    /// Those of an array whose head has been read, from this offset on.
    pub(super) fn contents(&self, array: u64, head: &Block, offset: u64) -> Option<Vec<u8>> {
        let len = Some(small_integer(head.word(8))?.into()).filter(|&len| len <= LARGEST_ARRAY)?;
        self.memory.bytes((array & !3) + offset, len)
    }

    /// None for what is no string.
    pub(super) fn length(&self, pointer: u64) -> Option<u64> {
        let (its_type, head) = self.object(pointer, CONTENTS)?;
        (its_type < string::FIRST_OTHER_TYPE).then(|| head.u32(12).into())
    }

    pub(super) fn text(&self, pointer: u64, limit: u64) -> Option<String> {
        let (len, mut units) = (self.length(pointer)?, Vec::new());
        self.characters(pointer, len.min(limit), &mut |piece| units.extend_from_slice(piece))?;
        Some(String::from_utf16_lossy(&units) + if len > limit { "…" } else { "" })
    }

    /// Hands over the first `len` characters of a string, in pieces.
    pub(super) fn characters(
        &self,
        pointer: u64,
        len: u64,
        take: &mut dyn FnMut(&[u16]),
    ) -> Option<()> {
        // Each is a string, and a stretch of it. The next to be read is the last.
        let mut pieces = vec![(pointer, 0, len)];
        for _ in 0..MOST_PIECES {
            let Some((pointer, from, len)) = pieces.pop() else { return Some(()) };
            let (its_type, head) = self.object(pointer, CONTENTS)?;
            if its_type >= string::FIRST_OTHER_TYPE || from + len > head.u32(12).into() {
                return None;
            }
            let field = |offset| self.field(pointer, offset);
            let start = match its_type & string::SHAPE {
                string::SEQUENTIAL => (pointer & !3) + CONTENTS,
                string::EXTERNAL if its_type & string::UNCACHED == 0 => field(24)?,
                string::FORWARDED => {
                    pieces.push((field(16)?, from, len));
                    continue;
                }
                string::SLICE => {
                    pieces.push((field(16)?, from + u64::from(small_integer(field(24)?)?), len));
                    continue;
                }
                string::JOINED => {
                    let first_len = self.length(field(16)?)?;
                    let in_first = first_len.saturating_sub(from).min(len);
                    let second = (field(24)?, from.saturating_sub(first_len), len - in_first);
                    let halves = [second, (field(16)?, from, in_first)];
                    pieces.extend(halves.into_iter().filter(|&(.., len)| len > 0));
                    continue;
                }
                _ => return None,
            };
            let width = if its_type & string::ONE_BYTE != 0 { 1 } else { 2 };
            for at in (from..from + len).step_by(CHUNK as usize) {
                let count = CHUNK.min(from + len - at);
                let bytes = self.memory.bytes(start.checked_add(at * width)?, count * width)?;
                let units: Vec<u16> = match width {
                    1 => bytes.into_iter().map(u16::from).collect(),
                    _ => bytes.as_chunks().0.iter().map(|&unit| u16::from_ne_bytes(unit)).collect(),
                };
                take(&units);
            }
        }
        None
    }
}
