//! Decodes which line each word of bytecode belongs to.
//!
//! A body has a list of lines, and a set of the positions at which the next of them begins. That
//! set starts with running counts for the first positions, and goes on in blocks of bits.

use super::layout::Offsets;
use crate::function::Lines;
use crate::memory::{Block, Memory};

const COUNTED_POSITIONS: u64 = 54;
const COUNTS_A_WORD: u64 = 9;
const COUNT_BYTES: u64 = COUNTED_POSITIONS / COUNTS_A_WORD * 8;
/// A block has two words of counts, and then eight of bits.
const BLOCK_BYTES: u64 = 80;
const BLOCK_POSITIONS: u64 = 512;
/// In words. That of a file of 100,000 lines is shorter.
const LONGEST_BYTECODE: u64 = 2 << 20;

pub(super) fn read(memory: &dyn Memory, at: &Offsets, body: u64, length: u64) -> Option<Lines> {
    let count = u64::from(memory.u32(body, at.body_line_count)?);
    if length > LONGEST_BYTECODE || count > length {
        return None;
    }
    let entries = memory.block(memory.word(body, at.body_lines)?, count * at.line_size)?;
    let line = |entry: u64| (entries.u32(entry * at.line_size) as i32).max(0) as u32;
    let end = (length as u32, 0);
    if count == 1 {
        return Some(Lines::new(vec![(0, line(0)), end]));
    }
    let bytes = match length.checked_sub(COUNTED_POSITIONS) {
        Some(more) => COUNT_BYTES + more.div_ceil(BLOCK_POSITIONS) * BLOCK_BYTES,
        None => length.div_ceil(COUNTS_A_WORD) * 8,
    };
    let index = memory.block(memory.word(body, at.body_line_index)?, bytes)?;
    let starts = (0..length).filter(|&position| begins_entry(&index, position));
    let lines = starts.zip(0..count).map(|(start, at)| (start as u32, line(at)));
    Some(Lines::new(lines.chain([end]).collect()))
}

fn begins_entry(index: &Block, position: u64) -> bool {
    let count = |at: u64| index.word(at / COUNTS_A_WORD * 8) >> (at % COUNTS_A_WORD * 7) & 0x7f;
    let Some(at) = position.checked_sub(COUNTED_POSITIONS) else {
        return count(position) > position.checked_sub(1).map_or(0, count);
    };
    let bits = COUNT_BYTES + at / BLOCK_POSITIONS * BLOCK_BYTES + 16;
    index.word(bits + at % BLOCK_POSITIONS / 64 * 8) >> (at % 64) & 1 != 0
}
