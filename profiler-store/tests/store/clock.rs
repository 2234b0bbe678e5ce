//! Retention under a clock that is wrong, and after real pauses.

use std::path::Path;

use profiler_store::{Kind, Recorder, Retention};
use tempfile::tempdir;

use crate::support::*;

/// Windows of one sample each, with upkeep after each. Returns what was said for the log.
fn record(recorder: &mut Recorder, start: i64, end: i64, seconds: i64) -> String {
    let mut log = String::new();
    for start in (start..end).step_by(seconds as usize) {
        recorder.write_window(&window(start, seconds, &[("pid=1", "main", 1)])).unwrap();
        maintain(recorder, &Retention::default(), start + seconds);
        log.extend(recorder.take_notice().map(|notice| notice + "\n"));
    }
    log
}

/// As [`record`], by a service that starts and stops.
fn serve(dir: &Path, start: i64, end: i64, seconds: i64) -> String {
    let mut recorder = service(dir);
    let log = record(&mut recorder, start, end, seconds);
    recorder.finish().unwrap();
    log
}

#[test]
fn services_that_start_40_days_ahead_delete_neither_history_nor_detail() {
    let dir = tempdir().unwrap();
    serve(dir.path(), 0, 29 * DAY, 6 * HOUR);
    serve(dir.path(), 29 * DAY, 29 * DAY + 120, 10);
    for restart in 0..3 {
        let start = 69 * DAY + restart * 60;
        let log = serve(dir.path(), start, start + 30, 10);
        assert!(log.contains("in case the clock is wrong") && !log.contains("deleted"), "{log}");
    }
    assert_eq!(count(dir.path(), &range(0, 30 * DAY)), 29 * 4 + 12);
    let one_window = filtered(range(29 * DAY + 10, 29 * DAY + 20), "pid", "1");
    assert_eq!(count(dir.path(), &one_window), 1);
}

#[test]
fn a_host_that_was_off_for_40_days_expires_its_history_after_a_week_and_says_so() {
    let dir = tempdir().unwrap();
    serve(dir.path(), 0, DAY, HOUR);
    serve(dir.path(), 41 * DAY, 47 * DAY, 6 * HOUR);
    assert_eq!(count(dir.path(), &range(0, 41 * DAY)), 24);
    let log = serve(dir.path(), 47 * DAY, 49 * DAY, 6 * HOUR);
    assert!(log.contains("deleted 24h of history (24 samples) from 20"), "{log}");
    assert_eq!(count(dir.path(), &range(0, 49 * DAY)), 8 * 4);
}

#[test]
fn a_store_with_one_short_recording_a_day_expires_too() {
    let dir = tempdir().unwrap();
    for day in 0..50 {
        let mut recorder = begin(dir.path(), Kind::Attached, None);
        record(&mut recorder, day * DAY, day * DAY + 10, 10);
        recorder.finish().unwrap();
    }
    // The 30 days, and the week whose pauses do not count yet.
    assert_eq!(count(dir.path(), &range(0, 50 * DAY)), 30 + 7);
}

#[test]
fn windows_from_a_wrong_clock_expire_in_their_turn_and_take_nothing_along() {
    let dir = tempdir().unwrap();
    serve(dir.path(), 0, DAY, 6 * HOUR);
    serve(dir.path(), 900 * DAY, 902 * DAY, 6 * HOUR);
    serve(dir.path(), -900 * DAY, -899 * DAY, 6 * HOUR);
    serve(dir.path(), 4 * DAY, 9 * DAY, 6 * HOUR);
    assert_eq!(count(dir.path(), &range(-999 * DAY, 999 * DAY)), 9 * 4);
    serve(dir.path(), 9 * DAY, 29 * DAY, 6 * HOUR);
    assert_eq!(count(dir.path(), &range(0, 999 * DAY)), 28 * 4);
    serve(dir.path(), 29 * DAY, 36 * DAY + 6 * HOUR, 6 * HOUR);
    assert_eq!(count(dir.path(), &range(-999 * DAY, 999 * DAY)), 30 * 4 + 1);
}

#[test]
fn the_size_limit_deletes_in_order_of_writing_and_says_so() {
    let (dir, mut rng) = (tempdir().unwrap(), fastrand::Rng::with_seed(1));
    let retention = Retention { max_bytes: 1_000_000, ..Retention::default() };
    let mut log = String::new();
    for start in (0..10).map(|n| 900 * DAY + n * 10).chain((0..40).map(|n| n * 10)) {
        let mut recorder = begin(dir.path(), Kind::Attached, None);
        let names: Vec<_> = (0..200).map(|_| random_name(&mut rng)).collect();
        let samples: Vec<_> = names.iter().map(|name| ("", name.as_str(), 1)).collect();
        recorder.write_window(&window(start, 10, &samples)).unwrap();
        maintain(&mut recorder, &retention, start + 10);
        log.extend(recorder.take_notice());
        recorder.finish().unwrap();
    }
    assert_eq!(count(dir.path(), &range(350, 999 * DAY)), 5 * 200);
    assert!(
        log.contains("deleted 10s of history (200 samples)") && log.contains("size limit"),
        "{log}"
    );
}
