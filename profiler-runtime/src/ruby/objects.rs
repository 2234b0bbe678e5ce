//! Reads strings and arrays, and the names of IDs.

use std::ops::Range;

use profiler_common::recipe::is_user_address;

use super::layout::Offsets;
use crate::function::{LONGEST_NAME, LONGEST_PATH};
use crate::interpreter::shortened;
use crate::memory::{Block, Memory};

pub(super) const CLASS: u64 = 2;
pub(super) const MODULE: u64 = 3;
const STRING: u64 = 5;
const ARRAY: u64 = 7;
pub(super) const INTERNED: u64 = 1 << 29;
/// The table of symbols is an array of arrays, each with a name and a symbol for so many IDs.
const IDS_AN_ARRAY: u64 = 512;
/// Ruby's are a twentieth of this.
const MOST_VARIABLES: u64 = 256 << 10;

#[derive(Clone, Copy)]
pub(super) struct Objects<'a> {
    pub(super) at: &'a Offsets,
    pub(super) memory: &'a dyn Memory,
    /// The address of the variable that points to the table of symbols.
    pub(super) symbols: u64,
}

impl Objects<'_> {
    /// The words that every object has. One that was freed or moved has a type of its own.
    pub(super) fn object(&self, address: u64, types: &[u64]) -> Option<Block> {
        let is_object = is_user_address(address) && address.is_multiple_of(8);
        let object = self.memory.block(Some(address).filter(|_| is_object)?, 40)?;
        types.contains(&(object.word(0) & 0x1f)).then_some(object)
    }

    pub(super) fn string(&self, address: u64, limit: u64) -> Option<String> {
        let string = self.object(address, &[STRING])?;
        let flags = string.word(0);
        let (start, len) = match self.at.string_length_mask {
            _ if flags & self.at.string_heap_flag != 0 => {
                (string.word(self.at.string_pointer), string.word(16))
            }
            0 => (address + self.at.string_embedded, string.word(16)),
            mask => (address + self.at.string_embedded, bits(flags, mask)),
        };
        Some(shortened(&self.memory.bytes(start, len.min(4 * limit + 1))?, limit))
    }

    /// Ruby interns paths, and not what a program reads, which may take the place of a freed one.
    pub(super) fn path(&self, address: u64) -> Option<String> {
        let interned = || self.object(address, &[STRING]).filter(|it| it.word(0) & INTERNED != 0);
        interned()?;
        let path = self.string(address, LONGEST_PATH)?;
        interned().and(Some(path))
    }

    pub(super) fn element(&self, address: u64, index: u64) -> Option<u64> {
        let array = self.object(address, &[ARRAY])?;
        let (start, len) = match array.word(0) {
            flags if flags & self.at.array_embedded_flag != 0 => {
                (address + 16, bits(flags, self.at.array_length_mask))
            }
            _ => (array.word(self.at.array_pointer), array.word(16)),
        };
        self.memory.word(start, Some(index).filter(|&index| index < len)?.checked_mul(8)?)
    }

    pub(super) fn name_of(&self, id: u64) -> Option<String> {
        let number = if id > self.at.last_operator_id { id >> 4 } else { id };
        let names = self.element(self.memory.word(self.symbols, 0)?, number / IDS_AN_ARRAY)?;
        self.string(self.element(names, number % IDS_AN_ARRAY * 2)?, LONGEST_NAME)
    }

    /// The variable is not exported. It is the one by which operators have their own names, and
    /// lies two words after the count of IDs.
    pub(super) fn find_symbols(&self, data: Range<u64>) -> Option<u64> {
        let len = data.end.checked_sub(data.start)?.min(MOST_VARIABLES);
        let variables = self.memory.block(data.start, len)?;
        let is_likely = |&at: &u64| {
            let count = u64::from(variables.u32(at - 16));
            count > self.at.last_operator_id && count < 1 << 28 && variables.u32(at - 12) == 0
        };
        let places = (16..len).step_by(8).filter(is_likely);
        let places = places.filter(|&at| is_user_address(variables.word(at)));
        places.map(|at| data.start + at).find(|&symbols| {
            let guess = Self { symbols, ..*self };
            ['+', '<'].iter().all(|&it| guess.name_of(it.into()) == Some(it.to_string()))
        })
    }
}

fn bits(word: u64, mask: u64) -> u64 {
    (word & mask) >> mask.trailing_zeros()
}
