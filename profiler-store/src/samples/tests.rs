//! Blobs whose checksum is right, and whose numbers are not.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::{columns, encode_totals, events, for_each, for_each_label_set, totals};
use crate::varint;

/// A column can have no more entries than this.
const MOST_NUMBERS: usize = 16;

fn blob(columns: usize) -> impl Strategy<Value = Vec<u8>> {
    let number = prop_oneof![12 => Just(0), 8 => 1..3_u64, 1 => any::<u64>(), 1 => Just(u64::MAX)];
    let column = prop::collection::vec(number, 0..MOST_NUMBERS);
    prop::collection::vec(column, columns).prop_map(|all| {
        let mut blob = Vec::new();
        for numbers in all {
            columns::put(&mut blob, &varint::encode(numbers)).unwrap();
        }
        columns::seal(blob)
    })
}

proptest! {
    #![proptest_config(Config { cases: 500, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn fuzz_a_blob_gives_no_more_than_it_holds(samples in blob(4), events in blob(6)) {
        let mut entries = Vec::new();
        let is_sound = for_each(&samples, |entry| entries.push(entry)).is_ok();
        prop_assert!(entries.len() < MOST_NUMBERS);
        let _ = (for_each_label_set(&samples, |_| Ok(())), encode_totals(&samples));
        prop_assert!(!is_sound || totals(&samples).unwrap().len() <= entries.len());
        for event in events::decode(&events, &samples, i64::MAX).unwrap_or_default() {
            prop_assert!(entries.iter().any(|it| (it.stack, it.labels) == (event.stack, event.labels)));
        }
    }
}
