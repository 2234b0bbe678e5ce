//! Frame lists and objects that no healthy interpreter has, in the layout of 3.12.

use std::sync::Arc;

use profiler_binary::Arch;
use profiler_binary::unwind::FrameAddress;
use profiler_common::recipe::{MAX_RUNTIME_FRAMES, RuntimeFrame};
use profiler_model::Language;
use profiler_model::reasons::Cut;
use proptest::prelude::*;

use super::layout::{Layout, Version};
use super::lines;
use super::reader::PythonReader;
use crate::testing::{Garbage, Sparse, seeded, words};
use crate::{Cache, Captured, Context, Memory, Reader, Stack, Walked};

const CODE: u64 = 0x10_0000;
const NAME: u64 = 0x20_0000;
const EVALUATOR: u64 = 0x4000;

fn layout(minor: u8) -> Arc<Layout> {
    let version = Version { minor, patch: None, is_free_threaded: false };
    Arc::new(Layout::new(version, 0, || None).unwrap())
}

/// A code object for a function in `/srv/shop.py`, whose name has characters of this width.
fn process(name: &[u32], width: usize) -> Sparse {
    let mut memory = Sparse::default();
    let mut object = |address: u64, type_name: &str, len: usize| {
        let its_type = 0x90_0000 + 0x100 * type_name.len() as u64;
        memory.put(address, &vec![0; len]);
        memory.put_word(address, 1);
        memory.put_word(address + 8, its_type);
        memory.put_word(its_type + 24, its_type + 32);
        memory.put(its_type + 32, format!("{type_name}\0\0\0\0\0").as_bytes());
    };
    let (file, table) = (0x30_0000, 0x40_0000);
    object(CODE, "code", 192);
    object(NAME, "str", 56);
    object(file, "str", 40);
    object(table, "bytes", 32);
    for (offset, word) in [(64, 7 << 32), (88, 1 << 32), (112, file), (128, NAME), (136, table)] {
        memory.put_word(CODE + offset, word);
    }
    let units = name.iter().flat_map(|unit| unit.to_le_bytes().into_iter().take(width));
    memory.put(NAME + 56, &units.collect::<Vec<_>>());
    memory.put_word(NAME + 16, name.len() as u64);
    memory.put_word(NAME + 32, 0x20 | (width as u64) << 2);
    memory.put(file + 40, b"/srv/shop.py");
    memory.put_word(file + 16, 12);
    memory.put_word(file + 32, 0x64);
    memory
}

fn text(name: &str) -> Vec<u32> {
    name.chars().map(u32::from).collect()
}

fn frame(memory: &dyn Memory, address: u64) -> RuntimeFrame {
    let stamp = memory.stamp(&layout(12).recipe, CODE);
    RuntimeFrame { address, function: CODE, position: CODE + 192, stamp, ..Default::default() }
}

/// The frames as `native index:name`, and how the list ended.
fn read<M: Memory + Stack>(
    minor: u8,
    memory: &M,
    frames: &[RuntimeFrame],
) -> (Vec<String>, Result<(), Cut>) {
    let mut cache = Cache::default();
    let captured = Some(Captured { runtime: Language::Python as u32, anchor: 0x10_0000, frames });
    let mut context =
        Context { captured, ..crate::testing::context(Arch::X86_64, memory, &mut cache) };
    let native =
        [(0x1000, 0x7000), (EVALUATOR, 0x7100), (0x2000, 0x7200), (EVALUATOR, 0x7300), (1, 0x7400)]
            .map(|(pc, sp)| Walked {
                address: FrameAddress::Interrupted(pc),
                sp,
                is_generated: false,
            });
    let mut reader = PythonReader::new(Some(layout(minor)), EVALUATOR..EVALUATOR + 1, 0);
    let mut found = Vec::new();
    let end = reader.interleave(&mut context, &native, &mut found);
    let shown = found.iter().map(|(at, frame)| match &frame.function {
        Ok(function) => format!("{at}:{}", function.name),
        Err(reason) => format!("{at}:{reason:?}"),
    });
    (shown.filter(|frame| !frame.ends_with("NoThreadState")).collect(), end.map(drop))
}

#[test]
fn each_group_goes_to_the_native_frame_that_holds_its_entry() {
    let memory = process(&text("total"), 1);
    let entry = |address| RuntimeFrame { address, mark: 3 << 48, ..Default::default() };
    let own = frame(&memory, 0x50_0000);
    let (found, end) = read(12, &memory, &[own, own, entry(0x7140), own, entry(0x7340)]);
    assert_eq!(found, ["1:total (shop.py)", "1:total (shop.py)", "3:total (shop.py)"]);
    assert_eq!(end, Ok(()));
}

#[test]
fn a_list_that_loops_gives_each_frame_once() {
    let memory = process(&text("total"), 1);
    let frames: Vec<_> = (0..MAX_RUNTIME_FRAMES).map(|at| frame(&memory, at as u64 % 3)).collect();
    let (found, end) = read(12, &memory, &frames);
    assert_eq!((found.len(), end), (3, Err(Cut::BrokenFrameList)));
}

#[test]
fn freed_code_has_no_name_though_its_fields_are_intact() {
    let mut memory = process(&text("total"), 1);
    let frames = [frame(&memory, 1)];
    memory.put(NAME + 56, b"s3cr3");
    for first_word in [0, 0x7f12_3456_7890] {
        memory.put_word(CODE, first_word);
        assert_eq!(read(12, &memory, &frames).0, ["1:CodeGone"]);
    }
}

#[test]
fn other_code_at_the_same_address_does_not_lend_its_name() {
    let mut memory = process(&text("total"), 1);
    let frames = [frame(&memory, 1)];
    memory.put_word(CODE + 88, 2 << 32);
    assert_eq!(read(12, &memory, &frames).0, ["1:CodeGone"]);
}

#[test]
fn names_of_any_width_and_length_become_bounded_text() {
    let name = |units: &[u32], width| {
        let memory = process(units, width);
        read(12, &memory, &[frame(&memory, 1)]).0.remove(0)
    };
    assert_eq!(name(&text("größe"), 1), "1:größe (shop.py)");
    assert_eq!(name(&text("合計"), 2), "1:合計 (shop.py)");
    assert_eq!(name(&[0x1d465, 0xdcff], 4), "1:𝑥\u{fffd} (shop.py)");
    assert_eq!(name(&[97; 100_000], 1), format!("1:{}… (shop.py)", "a".repeat(512)));
}

proptest! {
    #![proptest_config(seeded(128))]

    #[test]
    fn fuzz_garbage_gives_no_name(minor in 9..=12_u8, memory in words(), fields in words()) {
        let frame = |at: usize| {
            let word = |step: usize| fields[(at + step) % fields.len()];
            RuntimeFrame { address: word(0), function: word(1), position: word(2), code: word(3), mark: word(4), stamp: word(5) }
        };
        let frames: Vec<_> = (0..fields.len()).map(frame).collect();
        let (found, _) = read(minor, &Garbage::new(memory), &frames);
        prop_assert!(found.iter().all(|frame| !frame.contains('(')), "{found:?}");
    }

    #[test]
    fn fuzz_any_line_table_decodes(minor in 9..=11_u8, first: u32, table: Vec<u8>) {
        prop_assert!(lines::decode(minor, first, &table).bytes() <= 8 * (table.len() + 1));
    }
}
