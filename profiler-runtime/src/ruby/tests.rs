//! Methods that are freed or moved, tables of lines, and garbage.

use std::sync::Arc;

use profiler_common::recipe::WideFrame;
use proptest::prelude::*;

use super::classes::Classes;
use super::layout::{RubyLayout, TABLE};
use super::lines;
use super::objects::Objects;
use crate::interpreter::Column;
use crate::interpreter::testing::{capture, check_garbage, names};
use crate::testing::{Garbage, Sparse, seeded, words};

const HEAP: u64 = 0x10_0000;
const BODY: u64 = HEAP + 0x100;
const LABEL: u64 = HEAP + 0x200;
const CLASS: u64 = HEAP + 0x300;

fn layout(version: [u32; 3]) -> Arc<RubyLayout> {
    Arc::new(RubyLayout::new(version, HEAP..HEAP + 64, HEAP).unwrap())
}

/// The names of a sample in `Cart#total`, after `change` to the memory of Ruby 3.4. The method has
/// 600 words of bytecode, and its lines 7, 8 and 9 start at the words 0, 10 and 570.
fn names_after(next_word: u64, change: impl FnOnce(&mut Sparse)) -> Vec<String> {
    let (layout, mut memory) = (layout([3, 4, 0]), Sparse::default());
    let [frame, environment, iseq, entry, path, class_path, lines, index, plus, less, ids, list] =
        std::array::from_fn(|number| HEAP + 0x100 * (4 + number as u64));
    let (code, first_names) = (0x50_0000, HEAP + 0x1000);
    memory.put(HEAP, &[0; 0x2000]);
    let strings =
        [(LABEL, "total"), (path, "/srv/shop.rb"), (class_path, "Cart"), (plus, "+"), (less, "<")];
    for (address, text) in strings {
        memory.put_word(address, 5 | super::objects::INTERNED);
        memory.put_word(address + 16, text.len() as u64);
        memory.put(address + 24, text.as_bytes());
    }
    let counts = |counts: [u64; 9]| counts.iter().rev().fold(0, |word, count| word << 7 | count);
    let fields = [
        (HEAP, &[5000, 0, ids][..]),
        (ids, &[7 | 0x2000 | 1 << 15, 0, list]),
        (list, &[7, 0, 1024, 0, first_names]),
        (first_names + 16 * u64::from(b'+'), &[plus]),
        (first_names + 16 * u64::from(b'<'), &[less]),
        (frame, &[code + 8 * next_word, 0, iseq, 0, environment + 16]),
        (environment, &[entry, 0, 0x1111_0001]),
        (entry, &[0x601a, 0, 0, 0, CLASS]),
        (CLASS, &[2]),
        (CLASS + 152, &[class_path]),
        (iseq + 16, &[BODY]),
        (BODY, &[600 << 32, code]),
        (BODY + 64, &[path, 0, LABEL, 6]),
        (BODY + 112, &[lines, 0, 3, index]),
        (lines, &[7, 8 << 32, 0, 9]),
        (index, &[counts([1; 9]), counts([1, 2, 2, 2, 2, 2, 2, 2, 2])]),
        (index + 16, &[counts([2; 9]); 4]),
        (index + 48 + 80 + 16, &[1 << (570 - 54 - 512)]),
    ];
    for (address, words) in fields {
        memory.put(address, bytemuck::cast_slice(words));
    }
    let frames = [WideFrame::default(), capture(&*layout, &memory, frame)];
    change(&mut memory);
    names(layout, &memory, &frames)
}

#[test]
fn a_frame_is_at_the_line_of_the_word_before_its_pc() {
    for (next_word, line) in [(0, 7), (10, 7), (11, 8), (570, 8), (571, 9), (600, 9), (601, 0)] {
        assert_eq!(names_after(next_word, |_| ()), [format!("Cart#total (shop.rb):{line}")]);
    }
}

#[test]
fn what_was_freed_moved_or_replaced_since_the_sample_gives_no_name() {
    const MOVED: u64 = 0x1e;
    // A plain string, where the path was.
    let reused = (HEAP + 0x800, 5);
    for (address, word) in
        [(LABEL, 0), (LABEL + 24, 0x33_7263_3373), (CLASS, MOVED), (BODY + 8, 0), reused]
    {
        assert_eq!(names_after(1, |memory| memory.put_word(address, word)), ["CodeGone"]);
    }
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn fuzz_garbage_gives_no_ruby_name(then in words(), now in words()) {
        for layout in Column::versions(TABLE).into_iter().map(layout) {
            check_garbage(layout.clone(), then.clone(), now.clone());
            // A garbage heap has no table of symbols, without which the namer does not get so far.
            let (memory, at) = (&Garbage::new(now.clone()), &layout.offsets);
            let classes = Classes { objects: Objects { at, memory, symbols: HEAP }, machine: HEAP };
            for address in (HEAP..HEAP + 320).step_by(8) {
                classes.prefix(address);
                lines::read(memory, at, address, then[0] % 5000);
            }
            prop_assert!(memory.reads.get() < 1_000_000);
        }
    }
}
