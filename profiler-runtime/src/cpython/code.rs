//! Reads a code object's name, path and lines, if it is still alive.

use super::layout::Layout;
use super::lines;
use crate::function::{Function, LONGEST_NAME, LONGEST_PATH};
use crate::memory::{Block, Memory};

/// That of a module of 100,000 lines is smaller.
const LARGEST_LINE_TABLE: u64 = 4 << 20;

pub(super) struct Objects<'a> {
    pub(super) layout: &'a Layout,
    pub(super) memory: &'a dyn Memory,
    /// The addresses of the types of code, strings and bytes, once they have been met.
    pub(super) types: &'a mut [u64; 3],
}

#[derive(Clone, Copy)]
enum Type {
    Code,
    Str,
    Bytes,
}

impl Objects<'_> {
    /// None unless the object at `address` is still the one that had this stamp.
    pub(super) fn function(&mut self, address: u64, stamp: u64) -> Option<Function> {
        let fields = self.layout.code;
        let code = self.object(address, Type::Code, fields.line_table + 8)?;
        let name = self.text(code.word(fields.name), LONGEST_NAME)?;
        let file = self.text(code.word(fields.file), LONGEST_PATH)?;
        let first_line = code.u32(fields.first_line);
        let table = self.bytes(code.word(fields.line_table));
        let minor = self.layout.version.minor;
        let lines = table.map(|table| lines::decode(minor, first_line, &table)).unwrap_or_default();
        // Had it been freed meanwhile, its strings could be any others by now.
        self.object(address, Type::Code, 0)?;
        (self.memory.stamp(&self.layout.recipe, address) == stamp)
            .then(|| Function::in_file(&name, file, first_line, lines))
    }

    /// The first `len` bytes of a living object of that type, and its head in any case.
    fn object(&mut self, address: u64, expected: Type, len: u64) -> Option<Block> {
        let extra = self.layout.extra_head;
        let object = self.memory.block(address, len.max(16 + extra))?;
        // An allocator leaves a count of 0 in freed memory, or a pointer of its own.
        let is_alive = if self.layout.version.is_free_threaded {
            object.u32(12) != 0 || object.word(16) as i64 >> 2 > 0
        } else {
            object.u32(0) != 0 && object.u16(4) == 0
        };
        (is_alive && self.is_type(object.word(8 + extra), expected)).then_some(object)
    }

    /// By name: a program that links to the library may have its own copy of the type's symbol.
    fn is_type(&mut self, address: u64, expected: Type) -> bool {
        let known = &mut self.types[expected as usize];
        if *known == 0 {
            let name = self.memory.word(address, 24 + self.layout.extra_head);
            let name = name.and_then(|name| self.memory.c_string(name, 8));
            if name.as_deref() == Some(["code", "str", "bytes"][expected as usize]) {
                *known = address;
            }
        }
        *known == address && address != 0
    }

    fn bytes(&mut self, address: u64) -> Option<Vec<u8>> {
        let extra = self.layout.extra_head;
        let len = self.object(address, Type::Bytes, 24 + extra)?.word(16 + extra);
        self.memory.bytes(address + 32 + extra, Some(len).filter(|&len| len <= LARGEST_LINE_TABLE)?)
    }

    fn text(&mut self, address: u64, limit: u64) -> Option<String> {
        let (Layout { version, extra_head, .. }, ascii) = (self.layout, self.layout.ascii_text());
        let head = self.object(address, Type::Str, 40 + extra_head)?;
        let len = head.word(16 + extra_head);
        let has_wide_field = version.is_free_threaded && version.minor >= 14;
        let state = head.u32(32 + extra_head) >> if has_wide_field { 8 } else { 2 };
        let (width, is_compact, is_ascii) = (state as usize & 7, state & 8 != 0, state & 16 != 0);
        if !is_compact || ![1, 2, 4].contains(&width) {
            return None;
        }
        let wide_head = if version.minor < 12 { 24 } else { 16 };
        let start = address + ascii + if is_ascii { 0 } else { wide_head };
        let bytes = self.memory.bytes(start, len.min(limit) * width as u64)?;
        let characters = bytes.chunks(width).map(|unit| {
            let number = unit.iter().rev().fold(0, |sum, &byte| sum << 8 | u32::from(byte));
            // A path that is not UTF-8 has surrogates for its stray bytes.
            char::from_u32(number).unwrap_or(char::REPLACEMENT_CHARACTER)
        });
        Some(characters.chain((len > limit).then_some('…')).collect())
    }
}
