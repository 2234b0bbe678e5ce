//! Reading time ranges, in a zone with summer time.

use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};
use profiler_store::TimeRange;
use proptest::prelude::*;

use crate::support::seeded;

fn in_berlin(time: &str) -> ZonedDateTime {
    let zone = TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap();
    time.parse::<Timestamp>().unwrap().to_zoned_datetime(zone)
}

/// The range in UTC, or the error.
fn read(word: &str, now: &str) -> String {
    match TimeRange::parse(word, &in_berlin(now)) {
        Ok(Some(range)) => {
            [range.start, range.end].map(|end| end.strftime("%m-%d %R").to_string()).join("..")
        }
        Ok(None) => "not a range".to_owned(),
        Err(error) => error.to_string(),
    }
}

#[test]
fn every_form_reads_as_documented() {
    // Clocks show 14:05.
    for (word, expected) in [
        ("15m", "12-24 12:50..12-24 13:05"),
        (" 1H30M ", "12-24 11:35..12-24 13:05"),
        ("1.5h", "12-24 11:35..12-24 13:05"),
        ("2h..1h", "12-24 11:05..12-24 12:05"),
        ("1w .. 2d", "12-17 13:05..12-22 13:05"),
        ("3:10..03:15", "12-24 02:10..12-24 02:15"),
        ("15:00..15:15", "12-23 14:00..12-23 14:15"),
        ("14:00..14:15", "12-24 13:00..12-24 13:05"),
        ("23:50..00:10", "12-23 22:50..12-23 23:10"),
        ("09:00..22:00", "12-24 08:00..12-24 13:05"),
        ("13:00:00..now", "12-24 12:00..12-24 13:05"),
        ("13:00..", "12-24 12:00..12-24 13:05"),
        ("2026-12-20", "12-19 23:00..12-20 23:00"),
        ("2026-12-20..2026-12-21", "12-19 23:00..12-21 23:00"),
        ("2026-12-24T09:00Z..2026-12-24t10:00z", "12-24 09:00..12-24 10:00"),
        ("2026-12-24T09:00Z..10:00", "12-24 09:00..12-24 10:00"),
        ("2026-12-24T09:00+05:30..10:00", "12-24 03:30..12-24 04:30"),
        ("2026-12-20 09:00..10:00", "12-20 08:00..12-20 09:00"),
        ("before", "not a range"),
        ("../profile1.folded", "not a range"),
    ] {
        assert_eq!(read(word, "2026-12-24T13:05Z"), expected, "{word}");
    }
}

#[test]
fn a_slip_gets_a_message_that_names_it() {
    for (word, cause) in [
        ("1h..2h", "put the earlier time first"),
        ("13:15..13:00", "put the earlier time first"),
        ("0s", "does not end after it starts"),
        ("14:00", "has no end"),
        ("25:00..26:00", "cannot be read"),
        ("24/12/2026..1h", "cannot be read"),
        ("2027-01-01", "in the future"),
        ("7000000d", "beyond the calendar"),
    ] {
        let message = read(word, "2026-12-24T13:05Z");
        assert!(message.contains(cause), "{word}: {message}");
    }
}

#[test]
fn summer_time_misplaces_nothing() {
    // On 25 October, 02:00 to 03:00 happens twice: from 00:00 and from 01:00 in UTC.
    assert_eq!(read("02:10..02:20", "2026-10-25T09:00Z"), "10-25 01:10..10-25 01:20");
    assert_eq!(read("02:10..02:20", "2026-10-25T01:05Z"), "10-25 00:10..10-25 00:20");
    assert_eq!(read("2026-10-25", "2026-10-27T00:00Z"), "10-24 22:00..10-25 23:00");
    assert_eq!(read("1d", "2026-10-25T12:00Z"), "10-24 12:00..10-25 12:00");
    assert!(read("2026-10-25T02:10..1h", "2026-10-27T00:00Z").contains("02:10:00+02:00"));
    // On 29 March, 02:00 to 03:00 does not happen.
    assert_eq!(read("01:30..03:30", "2026-03-29T09:00Z"), "03-29 00:30..03-29 01:30");
    assert!(read("02:10..02:20", "2026-03-29T09:00Z").contains("skipped"));
}

#[test]
fn fuzz_no_word_panics_and_every_range_runs_forward() {
    let pieces = [
        "..",
        "1",
        "99999999",
        "h",
        "d",
        "y",
        ":",
        "00",
        "-",
        "2026-12-24",
        "T",
        "Z",
        "+",
        "é",
        " ",
        ".",
        "9999-12-31",
    ];
    let now = in_berlin("2026-12-24T13:05Z");
    let words = prop::collection::vec(prop::sample::select(pieces.to_vec()), 0..9);
    proptest!(seeded(10_000), |(word in words.prop_map(|it| it.concat()))| {
        if let Ok(Some(range)) = TimeRange::parse(&word, &now) {
            prop_assert!(range.start <= range.end && range.end <= now.timestamp());
        }
    });
}
