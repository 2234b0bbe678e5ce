//! Where each version of CPython keeps what is read of it, and the recipe that follows from that.
//!
//! The offsets are those of its headers, on any 64-bit machine.

use std::fmt;

use profiler_common::recipe::{Bits, Load, Recipe, ThreadSearch, start, word};
use profiler_model::Language;

use crate::image::Image;
use crate::loads::Loads;
use crate::memory::Block;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Version {
    pub(super) minor: u8,
    /// The binary says from 3.11 on.
    pub(super) patch: Option<u8>,
    pub(super) is_free_threaded: bool,
}

pub(super) struct Layout {
    pub(super) version: Version,
    /// The linker's address of the pointer to the first interpreter.
    pub(super) root: u64,
    pub(super) recipe: Recipe,
    pub(super) code: CodeFields,
    /// By how much the head of an object is larger than the usual two words.
    pub(super) extra_head: u64,
    /// The byte of a frame's mark that tells an entry into the evaluator.
    pub(super) mark_byte: u32,
}

/// Of `PyCodeObject`.
#[derive(Clone, Copy)]
pub(super) struct CodeFields {
    pub(super) first_line: u64,
    pub(super) file: u64,
    /// The qualified one, from 3.11 on.
    pub(super) name: u64,
    pub(super) line_table: u64,
    /// Where the bytecode starts. Up to 3.10, a frame has an index into it and no pointer.
    pub(super) bytecode: u64,
}

/// `_Py_DebugOffsets` starts with this, the version, and whether the build is free-threaded.
const DEBUG_COOKIE: &[u8] = b"xdebugpy";
const DEBUG_BYTES: u64 = 512;

impl Version {
    pub(super) fn of(image: &Image) -> Option<Self> {
        let Some(address) = image.address_of("Py_Version") else {
            // Each of these functions came with its version.
            let marks = [("Py_NewRef", 10), ("PyFrame_GetCode", 9), ("PyConfig_Read", 8)];
            let (_, minor) =
                marks.into_iter().find(|(name, _)| image.address_of(name).is_some())?;
            return Some(Self { minor, patch: None, is_free_threaded: false });
        };
        let [_, patch, minor, major] = image.i32_at(address).to_le_bytes();
        let is_free_threaded = debug_offsets(image).is_some_and(|table| table.word(16) == 1);
        (major == 3).then_some(Self { minor, patch: Some(patch), is_free_threaded })
    }
}

impl fmt::Display for Version {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "3.{}", self.minor)?;
        self.patch.iter().try_for_each(|patch| write!(out, ".{patch}"))?;
        out.write_str(if self.is_free_threaded { " (free-threaded)" } else { "" })
    }
}

fn debug_offsets(image: &Image) -> Option<Block> {
    let table = image.contents("_PyRuntime", DEBUG_BYTES)?;
    table.starts_with(DEBUG_COOKIE).then_some(Block(table))
}

impl Layout {
    /// None for a version that is not known.
    pub(super) fn read(version: Version, image: &Image) -> Option<Self> {
        Self::new(version, image.address_of("_PyRuntime")?, || debug_offsets(image))
    }

    pub(super) fn new(
        version: Version,
        runtime: u64,
        debug_offsets: impl FnOnce() -> Option<Block>,
    ) -> Option<Self> {
        let (first_interpreter, threads) = threads(version.minor, debug_offsets)?;
        let extra_head = if version.is_free_threaded { 16 } else { 0 };
        let [first_line, file, name, line_table, bytecode] = match version.minor {
            9 | 10 => [40, 104, 112, 120, 0],
            11 => [72, 112, 128, 136, 184],
            12 => [68, 112, 128, 136, 192],
            13 => [68, 112, 128, 136, 200],
            _ if version.is_free_threaded => [68, 112, 128, 136, 216],
            _ => [68, 112, 128, 136, 208],
        }
        .map(|offset| offset + extra_head);
        let code = CodeFields { first_line, file, name, line_table, bytecode };
        let mark = match version.minor {
            ..=11 => 68,
            12 | 13 => 70,
            _ if version.is_free_threaded => 78,
            _ => 74,
        };
        let recipe = if version.minor < 12 {
            recipe_without_versions(version.minor, code)
        } else {
            recipe_with_versions(version, code, mark)
        };
        let (runtime_id, start) = (Language::Python as u32, start::THREAD_STATE);
        Some(Self {
            version,
            root: runtime.checked_add(first_interpreter.into())?,
            recipe: Recipe { runtime: runtime_id, start, threads, ..recipe },
            code,
            extra_head,
            mark_byte: mark % 8,
        })
    }

    /// Where the characters of a string start, if they are all ASCII.
    pub(super) fn ascii_text(&self) -> u64 {
        self.extra_head + if self.version.minor < 12 { 48 } else { 40 }
    }
}

/// With the offset in `_PyRuntime` of the pointer to the first interpreter.
fn threads(minor: u8, debug: impl FnOnce() -> Option<Block>) -> Option<(u32, ThreadSearch)> {
    let search = |first_state, owner, anchor, frame, frame_is_in_anchor| ThreadSearch {
        next_state: 8,
        first_state,
        owner,
        anchor,
        frame,
        frame_is_in_anchor,
        ..ThreadSearch::default()
    };
    // These move with patch releases and with the build's options, so the binary's table is asked.
    let [next_state, frame, owner] = match minor {
        9 | 10 => return Some((32, search(8, 176, 48, 24, 0))),
        11 => return Some((40, search(16, 152, 56, 8, 1))),
        12 => return Some((40, search(72, 136, 56, 0, 1))),
        13 => [168, 184, 192],
        14 => [192, 208, 216],
        15 => [192, 208, 240],
        _ => return None,
    };
    let table = debug()?;
    let search = ThreadSearch {
        next_interpreter: table.u32(64),
        next_state: table.u32(next_state),
        ..search(table.u32(72), table.u32(owner), 0, table.u32(frame), 0)
    };
    Some((table.u32(40), search))
}

/// Reads a string's length, its first word of text, and its last two.
fn string_parts(loads: &mut Loads, string: u32, length: u64, text: u64) -> [Bits; 4] {
    let head = loads.span(string, length, text + 8);
    let (index, offset) = (Bits::all(head(length)), text as i32 - 16);
    let end = loads.add(Load { pointer: string, index, scale: 1, offset, ..Load::default() }, 2);
    [head(length), head(text), end, end + 1].map(Bits::all)
}

/// From 3.12 on, each code object has a number. Another interpreter of the process counts afresh,
/// and may have the same addresses, so the stamp takes in some of the name too.
fn recipe_with_versions(version: Version, code: CodeFields, mark: u32) -> Recipe {
    let mut loads = Loads::default();
    let frame = loads.span(word::FRAME, 0, (mark + 1).into());
    let fields = loads.span(frame(0), code.first_line, code.line_table + 8);
    let numbers = [code.first_line, code.first_line + 24].map(|at| Bits::high_half(fields(at)));
    let extra_head = if version.is_free_threaded { 16 } else { 0 };
    let name = string_parts(&mut loads, fields(code.name), 16 + extra_head, 40 + extra_head);
    loads.stamp(&[&numbers[..], &name].concat());
    let mut own_bytecode = word::ZERO;
    if version.is_free_threaded && version.minor >= 14 {
        // Each thread runs its own copy of the bytecode, which the frame has the index of.
        let copies = code.bytecode - 8;
        let pointer = loads.span(frame(0), copies, copies + 8)(copies);
        let index = Bits::low_half(frame(72));
        own_bytecode =
            loads.add(Load { pointer, index, scale: 8, offset: 8, ..Load::default() }, 1);
    }
    let (link, function, position, mark) = (frame(8), frame(0), frame(56), frame(mark.into()));
    Recipe { link, function, position, code: own_bytecode, mark, ..loads.recipe }
}

/// Freed code is followed by code at the very same addresses, so the stamp takes in some of the
/// name and of the path.
fn recipe_without_versions(minor: u8, code: CodeFields) -> Recipe {
    let (link, function, position) = match minor {
        9 => (24, 32, 104),
        10 => (24, 32, 96),
        _ => (48, 32, 56),
    };
    let mut loads = Loads::default();
    let frame = loads.span(word::FRAME, 24, position.max(64) + 8);
    let fields = loads.span(frame(function), code.first_line, code.line_table + 8);
    let own = [Bits::low_half(fields(code.first_line)), Bits::all(fields(code.line_table))];
    let [name, file] =
        [code.name, code.file].map(|text| string_parts(&mut loads, fields(text), 16, 48));
    loads.stamp(&[&own[..], &name, &file].concat());
    let (link, function, position, mark) =
        (frame(link), frame(function), frame(position), frame(64));
    Recipe { link, function, position, mark, ..loads.recipe }
}
