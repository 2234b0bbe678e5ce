//! Functions that are freed or replaced, and garbage.

use std::sync::Arc;

use profiler_common::recipe::WideFrame;
use proptest::prelude::*;

use super::layout::{PhpLayout, TABLE};
use crate::interpreter::Column;
use crate::interpreter::testing::{capture, check_garbage, names, names_at};
use crate::testing::{Sparse, seeded, words};

const FRAME: u64 = 0x10_0000;
const FUNCTION: u64 = 0x20_0000;
const NAME: u64 = 0x30_0000;
const FILE: u64 = 0x50_0000;

fn layout() -> Arc<PhpLayout> {
    Arc::new(PhpLayout::new([8, 2, 0], 0).unwrap())
}

fn put_string(memory: &mut Sparse, address: u64, text: &[u8]) {
    memory.put(address, &[0; 20_000]);
    memory.put_word(address + 16, text.len() as u64);
    memory.put(address + 24, text);
}

/// A function of lines 3 to 9 that is at line 5, and its sample.
fn process(name: &[u8]) -> (Sparse, [WideFrame; 2]) {
    let (mut memory, instruction) = (Sparse::default(), 0x40_0000);
    memory.put(FRAME, &[0; 56]);
    memory.put(FUNCTION, &[0; 176]);
    for (address, word) in [
        (FRAME, instruction),
        (FRAME + 24, FUNCTION),
        (instruction + 24, 5),
        (FUNCTION, 2),
        (FUNCTION + 8, NAME),
        (FUNCTION + 152, FILE),
        (FUNCTION + 160, 9 << 32 | 3),
    ] {
        memory.put_word(address, word);
    }
    put_string(&mut memory, NAME, name);
    put_string(&mut memory, FILE, b"/srv/shop.php");
    let frames = [WideFrame::default(), capture(&*layout(), &memory, FRAME)];
    (memory, frames)
}

#[test]
fn a_freed_function_keeps_its_name_while_its_strings_are_intact() {
    let (mut memory, frames) = process(b"total");
    memory.put(FUNCTION, &[0xff; 176]);
    assert_eq!(names(layout(), &memory, &frames), ["total (shop.php):5"]);
}

#[test]
fn a_thread_of_a_library_is_not_charged_to_the_function_that_php_runs() {
    let (memory, frames) = process(b"total");
    assert_eq!(names_at(0x7000_0000, layout(), &memory, &frames), [""; 0]);
}

#[test]
fn other_text_in_the_place_of_a_name_or_a_path_is_not_shown() {
    for string in [NAME, FILE] {
        let (mut memory, frames) = process(b"total");
        memory.put(string + 24, b"s3cr3");
        assert_eq!(names(layout(), &memory, &frames), ["CodeGone"]);
        put_string(&mut memory, string, b"s3cr3");
        assert_eq!(names(layout(), &memory, &frames), ["CodeGone"]);
    }
}

#[test]
fn a_huge_or_malformed_name_becomes_bounded_text() {
    let (memory, frames) = process(&[b"\xff", &[b'a'; 5000][..]].concat());
    let expected = format!("\u{fffd}{}… (shop.php):5", "a".repeat(511));
    assert_eq!(names(layout(), &memory, &frames), [expected]);
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn fuzz_garbage_gives_no_php_name(then in words(), now in words()) {
        for version in Column::versions(TABLE) {
            check_garbage(Arc::new(PhpLayout::new(version, 0).unwrap()), then.clone(), now.clone());
        }
    }
}
