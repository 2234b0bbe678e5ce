//! A made-up heap with one function in each tier, whole and damaged.

use std::sync::Arc;

use profiler_binary::Arch;
use profiler_binary::unwind::FrameAddress;
use proptest::prelude::*;

use super::layout::{CodeFields, Layout, Types, recipe};
use super::reader::V8Reader;
use crate::testing::{Arena, damage, packed, seeded};

const STRING: u16 = 8;
const JOINED_STRING: u16 = 9;
const SLICED_STRING: u16 = 11;
const ARRAY: u16 = 300;
const TYPES: Types = Types {
    oddball: 200,
    script: 201,
    shared: 202,
    scope: 203,
    bytecode_array: 204,
    byte_arrays: [205; 2],
    closures: 210..220,
    code: 206,
    instructions: 207,
};
const CODE_BYTES: u64 = 40;

fn layout() -> Layout {
    Layout {
        recipe: recipe(8, 24),
        types: TYPES,
        shared: 8,
        name_or_scope: 16,
        script: 24,
        literal_id: 40,
        first_variable: 4,
        bytecodes: 24,
        bytecode_positions: 16,
        code: CodeFields {
            header: 32,
            size: 24,
            data: 8,
            positions: 16,
            inlined_count: 0,
            literals: 1,
            function: 2,
            inlinings: 3,
        },
        bytecode_sizes: vec![1; 3 * 8],
        ..Layout::default()
    }
}

fn small(number: u64) -> u64 {
    number << 32
}

fn map(heap: &mut Arena, of_type: u16) -> u64 {
    heap.add(&[0, small(of_type.into())]) + 1
}

fn object(heap: &mut Arena, of_type: u16, fields: &[u64]) -> u64 {
    let map = map(heap, of_type);
    heap.add(&[&[map], fields].concat()) + 1
}

/// A string, or an array of bytes.
fn bytes(heap: &mut Arena, of_type: u16, bytes: &[u8]) -> u64 {
    object(heap, of_type, &[vec![small(bytes.len() as u64)], packed(bytes)].concat())
}

/// Returns the address of its first instruction.
fn code(heap: &mut Arena, data: u64, positions: &[u8]) -> u64 {
    let positions = bytes(heap, TYPES.byte_arrays[0], positions);
    let (code, map) =
        (object(heap, TYPES.code, &[data, positions, CODE_BYTES]), map(heap, TYPES.instructions));
    while !heap.end().is_multiple_of(32) {
        heap.add(&[0]);
    }
    heap.add(&[map, code, 0, 0]);
    heap.add(&packed(&[0x55, 0x48, 0x89, 0xe5, 0x48, 0x8b, 0xe5, 0x5d, 0xc3]))
}

/// Returns the heap, the frame pointer, and the starts of the baseline and the optimized code.
fn heap() -> (Arena, u64, [u64; 2]) {
    let heap = &mut Arena::default();
    let [first, second, path, name] =
        ["a\nb\n", "-c\nd", "/a.js", "add"].map(|it| bytes(heap, STRING, it.as_bytes()));
    let second = object(heap, SLICED_STRING, &[small(3), second, small(1)]);
    let source = object(heap, JOINED_STRING, &[small(7), first, second]);
    let script = object(heap, TYPES.script, &[source, path, 0, 0, 0, 0, 0, small(1)]);
    let scope = object(heap, TYPES.scope, &[0, 0, 0, small(2), name, 0, 0]);
    // From its entry on, the position is the fifth character, in line 3.
    let positions = bytes(heap, TYPES.byte_arrays[0], &[0, 20]);
    let bytecode = object(heap, TYPES.bytecode_array, &[small(2), positions, 0x0404]);
    let shared = object(heap, TYPES.shared, &[bytecode, scope, script, 0, small(1)]);
    let closure = object(heap, TYPES.closures.start, &[shared]);
    let baseline = code(heap, bytecode, &[4, 18, 18]);
    // It is inlined into itself at the seventh character, in line 4.
    let inlinings = bytes(heap, TYPES.byte_arrays[0], bytemuck::bytes_of(&[14_u64, 0]));
    let literals = object(heap, ARRAY, &[small(1), shared]);
    let data = object(heap, ARRAY, &[small(4), small(1), literals, shared, inlinings]);
    let optimized = code(heap, data, &[0, 0x80 | 20, 0x80, 0x80, 0x80, 0x10]);
    heap.add(&[baseline + 30, 0, 0, 0, 0, small(23), bytecode, 0, closure, 1]);
    (heap.clone(), heap.end(), [baseline, optimized])
}

#[test]
fn a_function_has_its_line_in_every_tier() {
    let (heap, fp, [baseline, optimized]) = heap();
    let mut reader = V8Reader::new(Some(Arc::new(layout())), 0);
    let mut names = |pc, is_builtin| {
        heap.names(&mut reader, Arch::X86_64, FrameAddress::Return(pc), fp, is_builtin)
    };
    assert_eq!(names(8, true), ["add (a.js):3"]);
    assert_eq!(names(baseline + 30, false), ["add (a.js):3"]);
    assert_eq!(names(optimized + 30, false), ["add (a.js):3", "add (a.js):4"]);
}

#[test]
fn fuzz_a_damaged_heap_gives_a_bounded_number_of_frames() {
    let ((heap, fp, code), layout) = (heap(), Arc::new(layout()));
    proptest!(seeded(256), |(damage in damage(), offset in 0..CODE_BYTES, is_x86 in any::<bool>())| {
        let (heap, mut reader) = (heap.damaged(&damage), V8Reader::new(Some(layout.clone()), 0));
        let arch = if is_x86 { Arch::X86_64 } else { Arch::Aarch64 };
        for (pc, is_builtin) in [(8, true), (code[0] + offset, false), (code[1] + offset, false)] {
            for address in [FrameAddress::Return(pc), FrameAddress::Interrupted(pc)] {
                prop_assert!(heap.names(&mut reader, arch, address, fp, is_builtin).len() <= 256);
            }
        }
    });
}
