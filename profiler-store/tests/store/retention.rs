//! Roll-up keeps totals exactly, and retention gives the disk back.

use std::path::Path;
use std::time::Duration;

use fastrand::Rng;
use profiler_model::reasons::Loss;
use profiler_model::{Cost, Profile};
use profiler_store::{Kind, Note, Retention, Selection, Store};
use tempfile::tempdir;

use crate::support::*;

const FINE: [&str; 2] = ["pid", "thread"];

fn random_window(rng: &mut Rng, start: i64, seconds: i64) -> Profile {
    let mut profile = window(start, seconds, &[]);
    for _ in 0..rng.usize(..12) {
        let labels = format!("pid={},thread=t{},unit=u{}", rng.u8(..9), rng.u8(..2), rng.u8(..3));
        let stem = "main;".repeat(rng.usize(..20));
        let stack = format!("{stem}day{};f{}", start / DAY, rng.u8(..6));
        add(
            &mut profile,
            &labels,
            &stack,
            Cost { count: rng.u64(1..999), value: rng.u64(..1 << 44) },
        );
    }
    // As many samples are lost as are taken, so that one sum checks both.
    let taken = profile.total().count;
    profile.losses.get_or_insert_default().add_lost(Loss::BufferFull, taken);
    profile
}

/// A window whose stacks no other has.
fn novel_window(rng: &mut Rng, start: i64, seconds: i64) -> Profile {
    let mut profile = window(start, seconds, &[]);
    for _ in 0..100 {
        let labels = format!("cgroup={}", random_name(rng));
        add(
            &mut profile,
            &labels,
            &format!("main;{}", random_name(rng)),
            Cost { count: 1, value: 1 },
        );
    }
    profile
}

fn file_bytes(dir: &Path) -> u64 {
    Store::open(dir).unwrap().history().unwrap()[0].bytes
}

/// Records about two months with pauses, restarts and upkeep at random, and returns the windows.
fn random_history(dir: &Path, rng: &mut Rng, retention: &Retention) -> Vec<Profile> {
    let (mut recorder, mut now, mut windows) = (service(dir), 0, Vec::new());
    for _ in 0..250 {
        match rng.u8(..30) {
            0 => now += rng.i64(2..DAY / 2),
            1 => std::mem::replace(&mut recorder, service(dir)).finish().unwrap(),
            2..12 => maintain(&mut recorder, retention, now),
            _ => {}
        }
        let seconds = [1, 10, 10, 10, 25, 900, HOUR, DAY][rng.usize(..8)];
        windows.push(random_window(rng, now, seconds));
        recorder.write_window(&windows[windows.len() - 1]).unwrap();
        now += seconds;
    }
    maintain(&mut recorder, retention, now);
    windows
}

#[test]
fn any_range_of_any_history_is_the_exact_sum_of_the_windows_that_it_says_it_spans() {
    for seed in 0..12 {
        let (dir, mut rng) = (tempdir().unwrap(), Rng::with_seed(seed));
        let max_age = Duration::from_hours([24 * 365, 24 * 15, 24 * 3][seed as usize % 3]);
        let windows =
            random_history(dir.path(), &mut rng, &Retention { max_age, ..Retention::default() });
        let start_of = |window: &Profile| window.meta.start.unwrap();
        let last = &windows[windows.len() - 1];
        let end = (start_of(last) + last.meta.duration).duration_since(at(0)).as_secs();
        let kept = Store::open(dir.path()).unwrap().history().unwrap()[0].span.unwrap();
        let due = (end - max_age.as_secs() as i64).max(0);
        assert!(kept.start <= at(due + DAY / 2) && kept.start >= at(due - 2 * DAY), "seed {seed}");

        for turn in 0..12 {
            let from = if turn == 0 { 0 } else { rng.i64(due..end - 1) };
            let to = if turn == 0 { end } else { rng.i64(from + DAY..=end + DAY) };
            let labels = (turn % 2 == 0).then(|| vec!["unit".to_owned()]);
            let loaded = load(dir.path(), &Selection { labels, ..range(from, to) });
            let start = loaded.profile.meta.start.unwrap();
            let (mut expected, mut duration, mut samples) = (Sums::new(), Duration::ZERO, 0);
            for window in windows.iter().skip_while(|window| start_of(window) < start) {
                if duration < loaded.profile.meta.duration {
                    add_sums(&mut expected, window, &FINE);
                    duration += window.meta.duration;
                    samples += window.losses.as_ref().unwrap().lost_samples();
                }
            }
            let mut found = Sums::new();
            add_sums(&mut found, &loaded.profile, &FINE);
            assert_eq!(found, expected, "seed {seed}, {from}..{to}");
            assert_eq!(
                (loaded.profile.meta.duration, loaded.profile.losses.unwrap().lost_samples()),
                (duration, samples)
            );
            if turn == 0 {
                let all = windows.iter().filter(|window| start_of(window) >= kept.start);
                assert_eq!(
                    samples,
                    all.map(|window| window.total().count).sum::<u64>(),
                    "seed {seed}"
                );
            }
        }
    }
}

#[test]
fn expiry_by_age_takes_unused_stacks_and_names_along_and_shrinks_the_file() {
    let (dir, mut rng) = (tempdir().unwrap(), Rng::with_seed(1));
    let mut named_recorder = begin(dir.path(), Kind::Attached, Some("keep"));
    let kept = window(0, 10, &[("pid=1", "main;kept", 1)]);
    named_recorder.write_window(&kept).unwrap();
    named_recorder.finish().unwrap();
    let mut recorder = service(dir.path());
    for n in 0..100 {
        recorder.write_window(&novel_window(&mut rng, n * 10, 10)).unwrap();
    }
    recorder.finish().unwrap();
    let full = file_bytes(dir.path());

    pass_time(dir.path(), HOUR, 31 * DAY);
    assert!(file_bytes(dir.path()) < full / 5, "{} of {full}", file_bytes(dir.path()));
    let strings = "SELECT group_concat(CAST(data AS TEXT), ' ' ORDER BY data) FROM string";
    assert_eq!(query::<String>(dir.path(), strings), "1 kept main pid");
    assert_eq!(sums(&load(dir.path(), &named(dir.path(), "keep")).profile), sums(&kept));
}

#[test]
fn the_size_limit_holds_and_keeps_the_newest_history() {
    let (dir, mut rng) = (tempdir().unwrap(), Rng::with_seed(2));
    let retention = Retention { max_bytes: 4_000_000, ..Retention::default() };
    let mut recorder = service(dir.path());
    for hour in 0..400 {
        recorder.write_window(&novel_window(&mut rng, hour * HOUR, HOUR)).unwrap();
        maintain(&mut recorder, &retention, (hour + 1) * HOUR);
        assert!(
            recorder.store_bytes() <= retention.max_bytes,
            "{} at {hour}",
            recorder.store_bytes()
        );
    }
    assert_eq!(count(dir.path(), &range(384 * HOUR, 400 * HOUR)), 1600);
    let loaded = load(dir.path(), &named(dir.path(), recorder.id()));
    assert!(loaded.profile.meta.duration >= Duration::from_hours(40));
    assert!(loaded.notes.iter().any(|note| matches!(note, Note::Expired(_))));
}

#[test]
fn short_of_room_history_loses_detail_before_it_loses_samples() {
    let (dir, mut rng) = (tempdir().unwrap(), Rng::with_seed(3));
    let retention = Retention { max_bytes: 1_000_000, ..Retention::default() };
    let (mut recorder, mut total) = (service(dir.path()), Cost::default());
    for minute in 0..300 {
        let mut busy = window(minute * MINUTE, MINUTE, &[]);
        for function in 0..400 {
            add(
                &mut busy,
                "",
                &format!("f{function}"),
                Cost { count: 1, value: rng.u64(..1 << 40) },
            );
        }
        total += busy.total();
        recorder.write_window(&busy).unwrap();
        maintain(&mut recorder, &retention, (minute + 1) * MINUTE);
    }
    recorder.finish().unwrap();
    assert!(file_bytes(dir.path()) <= retention.max_bytes);
    assert_eq!(load(dir.path(), &range(0, 5 * HOUR)).profile.total(), total);
}

#[test]
fn a_stack_that_was_swept_can_be_written_again_by_a_recorder_that_knew_it() {
    let dir = tempdir().unwrap();
    let mut sleeper = service(dir.path());
    sleeper.write_window(&window(0, 10, &[("pid=1", "main;rare", 1)])).unwrap();
    pass_time(dir.path(), 10, 40 * DAY);
    assert_eq!(query::<u8>(dir.path(), "SELECT count(*) FROM stack"), 0);
    let again = window(40 * DAY, 10, &[("pid=1", "main;rare", 2)]);
    sleeper.write_window(&again).unwrap();
    assert_eq!(sums(&load(dir.path(), &range(0, 41 * DAY)).profile), sums(&again));
}

#[test]
fn a_clock_that_leaps_years_ahead_for_a_while_expires_nothing() {
    let dir = tempdir().unwrap();
    let mut recorder = service(dir.path());
    for start in [0, 9000 * DAY, 9000 * DAY + 10, 30] {
        recorder.write_window(&window(start, 10, &[("", "main", 1)])).unwrap();
        maintain(&mut recorder, &Retention::default(), start + 10);
    }
    assert_eq!(count(dir.path(), &range(0, 40)), 2);
}

#[test]
fn only_a_service_expires_the_history_of_services() {
    let dir = tempdir().unwrap();
    service(dir.path()).write_window(&window(0, 10, &[("", "main", 1)])).unwrap();
    let tight = Retention { max_bytes: 0, ..Retention::default() };
    maintain(&mut begin(dir.path(), Kind::Attached, None), &tight, 99 * DAY);
    assert_eq!(count(dir.path(), &range(0, 10)), 1);
}

#[test]
fn deleting_a_recording_gives_its_disk_back() {
    let (dir, mut rng) = (tempdir().unwrap(), Rng::with_seed(4));
    let mut recorder = begin(dir.path(), Kind::Attached, Some("big"));
    (0..60).for_each(|n| recorder.write_window(&novel_window(&mut rng, n, 1)).unwrap());
    recorder.finish().unwrap();
    let full = file_bytes(dir.path());
    Store::open(dir.path()).unwrap().delete("big").unwrap();
    assert!(file_bytes(dir.path()) < full / 5, "{} of {full}", file_bytes(dir.path()));
}

#[test]
fn a_lowered_size_limit_deletes_thousands_of_windows_and_no_more_than_it_must() {
    let (dir, mut rng) = (tempdir().unwrap(), Rng::with_seed(5));
    let mut recorder = begin(dir.path(), Kind::Command, None);
    for start in 0..4000 {
        let mut window = window(start, 1, &[]);
        for function in 0..40 {
            add(&mut window, "", &format!("f{function}"), Cost { count: 1, value: rng.u64(..) });
        }
        recorder.write_window(&window).unwrap();
    }
    // Of so small a limit, half is left for the log.
    maintain(&mut recorder, &Retention { max_bytes: 2_000_000, ..Retention::default() }, 4000);
    let in_use =
        "SELECT (page_count - freelist_count) * 4096 FROM pragma_page_count, pragma_freelist_count";
    let bytes: u64 = query(dir.path(), in_use);
    assert!((980_000..=1_000_000).contains(&bytes), "{bytes}");
    let kept = load(dir.path(), &range(0, 4000)).profile.meta;
    assert_eq!(kept.start.unwrap() + kept.duration, at(4000));
    assert!(kept.duration.as_secs() < 2000);
}
