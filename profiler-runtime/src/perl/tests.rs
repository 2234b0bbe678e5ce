//! Subs that are freed or replaced, and garbage.

use std::sync::Arc;

use profiler_common::recipe::WideFrame;
use proptest::prelude::*;

use super::layout::{PerlLayout, State, TABLE};
use crate::interpreter::Column;
use crate::interpreter::testing::{capture, check_garbage, names};
use crate::testing::{Sparse, seeded, words};

const THREADED: State = State::PerThread { true_text: 0 };
const NAME: u64 = 0x20_0000;
const STASH: u64 = 0x30_0000;
const FILE: u64 = 0x40_0000;

fn layout(version: [u32; 3], state: State) -> Arc<PerlLayout> {
    Arc::new(PerlLayout::new(version, state, [0..0, 0..0]).unwrap())
}

/// The names of a sample at line 5 of `Cart::größe`, after `change` to the memory of Perl 5.36.
fn names_after(change: impl FnOnce(&mut Sparse)) -> Vec<String> {
    let (layout, mut memory) = (layout([5, 36, 0], THREADED), Sparse::default());
    let [context, inner, statement, sub, body, stash_body, package] =
        [1, 2, 3, 4, 5, 6, 7].map(|number| 0x10_0000 + 0x100 * number);
    memory.put(0x10_0000, &[0; 0x800]);
    memory.put(STASH, &[0; 24]);
    memory.put(FILE, &[&b"/srv/shop.pl"[..], &[0; 4096]].concat());
    memory.put(NAME, b"hash\x05\0\0\0gr\xf6\xdfe\0\0");
    memory.put(package, b"hash\x04\0\0\0Cart\0\0");
    for (address, word) in [
        (context, 9),
        (context + 72, sub),
        (inner + 16, statement),
        (statement + 32, 5 << 32),
        (statement + 48, FILE),
        (sub, body),
        (body + 32, STASH),
        (body + 56, NAME),
        (body + 88, 0x8000 << 32),
        (STASH, stash_body),
        (STASH + 8, 0x0200_000c << 32 | 1),
        (stash_body + 32, package),
    ] {
        memory.put_word(address, word);
    }
    let frames: [WideFrame; 2] = [inner, context].map(|at| capture(&*layout, &memory, at));
    change(&mut memory);
    names(layout, &memory, &frames)
}

#[test]
fn a_name_in_latin_1_is_decoded() {
    assert_eq!(names_after(|_| ()), ["Cart::größe:5"]);
}

#[test]
fn what_has_taken_the_place_of_a_name_a_package_or_a_path_is_not_shown() {
    assert_eq!(names_after(|memory| memory.put(NAME, b"else\x05\0\0\0s3cr3")), ["CodeGone"]);
    assert_eq!(names_after(|memory| memory.put_word(STASH + 8, 0xff << 32)), ["CodeGone"]);
    assert_eq!(names_after(|memory| memory.put(FILE + 5, b"s3cr")), ["CodeGone"]);
}

proptest! {
    #![proptest_config(seeded(32))]

    #[test]
    fn fuzz_garbage_gives_no_perl_name(then in words(), now in words()) {
        for version in Column::versions(TABLE) {
            for state in [THREADED, State::Global { stack: 0x1000, statement: 0x800 }] {
                check_garbage(layout(version, state), then.clone(), now.clone());
            }
        }
    }
}
