//! Records and labels as programs publish them, and as they should not.

use bytemuck::Zeroable;
use profiler_common::request::{GoLabel, GoString};
use profiler_model::Span;
use profiler_model::reasons::Unlabeled;
use proptest::prelude::*;

use super::{KeyNames, Published, Request};
use crate::testing::{Garbage, Sparse, seeded, words};

const SPAN: Span = Span { trace_id: [0xab; 16], span_id: [0xcd; 8] };

fn named() -> Vec<String> {
    vec!["route".to_owned(), "trace_id".to_owned()]
}

fn record(validity: u8, attributes: &[u8]) -> Vec<u8> {
    let size = (attributes.len() as u16).to_le_bytes();
    [&SPAN.trace_id[..], &SPAN.span_id, &[validity, 1], &size, attributes].concat()
}

/// Key 0 is not named, and key 1 is `route`.
fn read(record: &[u8]) -> Request<'_> {
    Published::ThreadContext(record).read(
        &named(),
        &KeyNames(vec![None, Some(0)]),
        &Sparse::default(),
    )
}

fn go_label(key: &str, value: &str) -> GoLabel {
    let mut label = GoLabel { has_key: 1, has_value: 1, ..GoLabel::zeroed() };
    (label.key.len, label.value.len) = (key.len() as u64, value.len() as u64);
    label.key_bytes.iter_mut().zip(key.bytes()).for_each(|(to, byte)| *to = byte);
    label.value_bytes.iter_mut().zip(value.bytes()).for_each(|(to, byte)| *to = byte);
    label
}

fn route(span: Option<Span>, value: &str, fault: Option<Unlabeled>) -> Request<'_> {
    Request { span, values: vec![(0, value.into())], fault }
}

#[test]
fn only_named_keys_are_taken_and_the_last_value_wins() {
    let record = record(1, b"\x01\x02/a\x00\x06secret\x01\x02/b");
    assert_eq!(read(&record), route(Some(SPAN), "/b", None));
}

#[test]
fn a_record_that_is_being_written_says_nothing() {
    assert_eq!(read(&record(0, b"\x01\x02/a")), Request::default());
}

#[test]
fn what_is_sound_of_a_damaged_record_is_kept_and_the_rest_is_a_fault() {
    let damaged = Some(Unlabeled::Damaged);
    assert_eq!(read(&record(1, b"\x01\x02/a\x00\x09cut")), route(Some(SPAN), "/a", damaged));
    let only_span = Request { span: Some(SPAN), values: Vec::new(), fault: damaged };
    assert_eq!(read(&record(1, b"\x01\x02\xff\xfe")), only_span);
    let nothing = Request { fault: damaged, ..Request::default() };
    assert_eq!(read(&record(7, b"\x01\x02/a")), nothing);
    assert_eq!(read(&[]), nothing);
    assert_eq!(read(&record(1, b"\x02\x01x")).fault, Some(Unlabeled::UnknownKey));
}

#[test]
fn a_goroutines_ids_become_its_span_and_an_untouched_constant_is_read_later() {
    let mut memory = Sparse::default();
    memory.put(0x50_0000, b"/slow");
    let value = GoString { address: 0x50_0000, len: 5 };
    let labels = [
        GoLabel { value, has_value: 0, ..go_label("route", "") },
        go_label("span_id", &"cd".repeat(8)),
        go_label("trace_id", &"AB".repeat(16)),
        go_label(&"k".repeat(100), &"v".repeat(1000)),
    ];
    let published = Published::GoLabels { labels: &labels, count: 4 };
    assert_eq!(
        published.read(&named(), &KeyNames::default(), &memory),
        route(Some(SPAN), "/slow", None)
    );
}

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn fuzz_any_bytes_give_only_named_values(attributes in prop::collection::vec(0..4_u8, 0..40), cut in 0..70_usize) {
        let record = record(1, &attributes);
        let request = read(&record[..cut.min(record.len())]);
        prop_assert!(request.values.len() <= 1 && request.values.iter().all(|it| it.0 == 0));
    }

    #[test]
    fn fuzz_garbage_is_no_process_context(words in words()) {
        let maps = b"00100000-00101000 rw-p 00000000 00:01 7 /memfd:OTEL_CTX (deleted)\n";
        prop_assert_eq!(KeyNames::read(maps, &Garbage::new(words), &named()), None);
    }
}
