//! Stores of each released format stay readable and writable.
//!
//! The files in `formats/` are never edited. For a new format, `formats/make.sh N` writes its file.

use std::path::Path;
use std::time::Duration;

use profiler_model::Run;
use profiler_store::{Kind, Retention, Store};
use tempfile::tempdir;

use crate::support::*;

const SAMPLES: [(&str, &str, u64); 2] = [
    ("comm=web,pid=7,thread=w", "a;b;c;d;e;f;g;h;i;serve", 300),
    ("comm=db,pid=8,thread=d", "a;query", 2),
];

/// Something of every tier, and a named run.
fn fill(dir: &Path) {
    let mut recorder = service(dir);
    for start in [0, 10] {
        recorder.write_window(&window(start, 10, &SAMPLES)).unwrap();
    }
    std::mem::replace(&mut recorder, service(dir)).finish().unwrap();
    recorder.write_window(&window(DAY, 2 * DAY, &[])).unwrap();
    for start in [3 * DAY, 3 * DAY + 5 * HOUR, 3 * DAY + 5 * HOUR + 10] {
        recorder.write_window(&window(start, 10, &SAMPLES)).unwrap();
    }
    maintain(&mut recorder, &Retention::default(), 3 * DAY + 6 * HOUR);
    recorder.heartbeat(&Default::default()).unwrap();
    recorder.finish().unwrap();
    let mut recorder = begin(dir, Kind::Command, Some("kept"));
    let labels = [("run".to_owned(), "1".to_owned())].into();
    let run =
        Run { labels, wall: Some(Duration::from_secs(9)), exit_status: Some(0), failed: false };
    recorder.write_run_window(&run, &window(50, 9, &SAMPLES)).unwrap();
    recorder.finish().unwrap();
}

fn check(dir: &Path) {
    let kept = load(dir, &named(dir, "kept"));
    assert_eq!(sums(&kept.profile), sums(&window(0, 0, &SAMPLES)));
    assert_eq!(
        (kept.runs[0].wall, kept.profile.quality().unwrap().samples),
        (Some(Duration::from_secs(9)), 302)
    );
    // No service ran during the named run, so it fills that stretch of the range.
    assert_eq!(count(dir, &filtered(range(0, 4 * DAY), "comm", "web")), 1500 + 300);
    assert_eq!(count(dir, &filtered(range(0, 4 * DAY), "pid", "8")), 6 + 2);
    assert_eq!(Store::open(dir).unwrap().heartbeats().unwrap().len(), 1);

    // The same content must hash to the same rows.
    let mut recorder = service(dir);
    recorder.write_window(&window(5 * DAY, 10, &SAMPLES)).unwrap();
    maintain(&mut recorder, &Retention::default(), 6 * DAY);
    assert_eq!(query::<u8>(dir, "SELECT count(*) FROM stack"), 3);
    assert_eq!(count(dir, &range(0, 6 * DAY)), 7 * 302);

    // Each part expires in its turn, and the named run stays.
    pass_time(dir, 6 * DAY, 32 * DAY);
    assert_eq!(count(dir, &range(0, 6 * DAY)), 5 * 302);
    pass_time(dir, 32 * DAY, 36 * DAY);
    assert_eq!(count(dir, &range(0, 6 * DAY)), 302);
}

#[test]
fn the_current_format_holds_what_the_script_puts_in() {
    let temporary = tempdir().unwrap();
    match std::env::var_os("KEEP_STORE_IN") {
        Some(dir) => fill(dir.as_ref()),
        None => {
            fill(temporary.path());
            check(temporary.path());
        }
    }
}

#[test]
fn a_store_of_each_format_is_read_and_written() {
    for dump in [include_str!("formats/1.sql"), include_str!("formats/2.sql")] {
        let dir = tempdir().unwrap();
        restore(dir.path(), dump);
        check(dir.path());
    }
}
