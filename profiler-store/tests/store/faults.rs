//! Kills, full and read-only disks, and damage.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use fastrand::Rng;
use profiler_model::{Cost, Profile};
use profiler_store::{Kind, NewRecording, Problem, Recorder, Retention, Store};
use tempfile::tempdir;

use crate::support::*;

/// Windows in the kill test are long, so that every tier and expiry are always at work.
const SECONDS: i64 = 20 * MINUTE;
const KEPT: Duration = Duration::from_hours(12 * 24);

/// Its samples name it, so one that is lost or counted twice shows.
fn numbered_window(number: i64) -> Profile {
    let (labels, own) = (format!("pid={number},unit=u"), format!("main;window{number}"));
    window(number * SECONDS, SECONDS, &[(&labels, &own, 1), (&labels, "main;shared", 2)])
}

/// Goes on from the last stored window, and prints the number of each that it has written.
fn record_until_killed(dir: &Path) -> ! {
    let mut recorder = service(dir);
    let span = Store::open(dir).unwrap().history().unwrap()[0].span;
    let mut number = span.map_or(0, |span| span.end.duration_since(at(0)).as_secs() / SECONDS);
    loop {
        recorder.write_window(&numbered_window(number)).unwrap();
        println!("{number}");
        number += 1;
        maintain(
            &mut recorder,
            &Retention { max_age: KEPT, ..Retention::default() },
            number * SECONDS,
        );
    }
}

#[test]
fn a_hundred_kills_lose_no_finished_window_and_count_none_twice() {
    if let Some(dir) = store_of_child() {
        record_until_killed(&dir);
    }
    let (dir, mut rng) = (tempdir().unwrap(), Rng::with_seed(9));
    let mut first = 0;
    for _ in 0..100 {
        let mut child = Command::new(std::env::current_exe().unwrap());
        let mut child = as_child(&mut child, dir.path()).stdout(Stdio::piped()).spawn().unwrap();
        let lines = BufReader::new(child.stdout.take().unwrap()).lines();
        let mut written = lines.filter_map(|line| line.unwrap().parse::<i64>().ok());
        let before = written.nth(rng.usize(..30)).expect("the recorder runs");
        std::thread::sleep(Duration::from_micros(rng.u64(..3000)));
        child.kill().unwrap();
        assert_eq!(child.wait().unwrap().code(), None, "the recorder ended by itself");
        let last = written.last().unwrap_or(before);

        let profile = load(dir.path(), &range(0, 9999 * DAY)).profile;
        first = profile.meta.start.unwrap().duration_since(at(0)).as_secs() / SECONDS;
        let end = first + profile.meta.duration.as_secs() as i64 / SECONDS;
        // It may have been killed between storing a window and saying so.
        assert!((last + 1..=last + 2).contains(&end), "{last} written, {end} stored");
        assert!(first <= (end - KEPT.as_secs() as i64 / SECONDS).max(0));
        let (mut expected, mut found) = (Sums::new(), Sums::new());
        (first..end).for_each(|n| add_sums(&mut expected, &numbered_window(n), &["pid"]));
        add_sums(&mut found, &profile, &["pid"]);
        assert_eq!(found, expected);
    }
    assert!(first > 0 && query::<u64>(dir.path(), "SELECT sweeps FROM store") > 0);
    assert_eq!(query::<String>(dir.path(), "PRAGMA integrity_check"), "ok");
}

#[test]
fn a_full_or_read_only_disk_fails_cleanly_and_writing_resumes() {
    let Some(dir) = folder_for_mounts() else { return };
    mount("size=4m", &dir);
    let (mut recorder, mut rng, mut expected) = (service(&dir), Rng::with_seed(1), Sums::new());
    let mut next_window = |number: i64| {
        let mut next = window(number * 10, 10, &[]);
        for _ in 0..200 {
            add(&mut next, "", &random_name(&mut rng), Cost { count: 1, value: 1 });
        }
        add_sums(&mut expected, &next, &[]);
        next
    };
    recorder.write_window(&next_window(0)).unwrap();
    assert!(fs::write(dir.join("filler"), vec![1; 5 << 20]).is_err());
    let refused = next_window(1);
    for _ in 0..3 {
        assert_eq!(problem(recorder.write_window(&refused)), Some(Problem::Full));
    }
    assert_eq!(problem(service(&dir).write_window(&refused)), Some(Problem::Full));
    assert_eq!(count(&dir, &range(0, 100)), 200);
    fs::remove_file(dir.join("filler")).unwrap();
    recorder.write_window(&refused).unwrap();
    recorder.finish().unwrap();

    mount("remount,ro", &dir);
    assert_eq!(
        problem(Recorder::begin(&dir, NewRecording::default())),
        Some(Problem::ReadOnlyDisk)
    );
    assert_eq!(count(&dir, &range(0, 100)), 400);
    let (mut patient, refused) = (service(&dir), next_window(2));
    assert_eq!(problem(patient.write_window(&refused)), Some(Problem::ReadOnlyDisk));
    mount("remount,rw", &dir);
    patient.write_window(&refused).unwrap();
    assert_eq!(sums(&load(&dir, &range(0, 100)).profile), expected);
}

fn store_with_one_window(dir: &Path) -> Vec<u8> {
    let mut recorder = service(dir);
    recorder.write_window(&window(0, 10, &[("pid=1", "main;work", 1)])).unwrap();
    recorder.finish().unwrap();
    fs::read(dir.join("profiles.db")).unwrap()
}

#[test]
fn a_damaged_store_is_set_aside_as_it_is_and_recording_goes_on() {
    let damages: [fn(&mut Vec<u8>); 3] = [
        |file| file[..100].fill(b'x'),
        |file| file.truncate(file.len() / 2),
        |file| file[5 * 4096..].fill(0xff),
    ];
    for damage in damages {
        let dir = tempdir().unwrap();
        let mut file = store_with_one_window(dir.path());
        damage(&mut file);
        fs::write(dir.path().join("profiles.db"), &file).unwrap();
        let read = Store::open(dir.path()).and_then(|store| store.load(&range(0, 10)));
        assert!(matches!(problem(read), Some(Problem::Damaged(_))));

        let mut recorder = service(dir.path());
        recorder.write_window(&window(10, 10, &[("", "main", 5)])).unwrap();
        assert_eq!(count(dir.path(), &range(0, 20)), 5);
        let aside = fs::read_dir(dir.path()).unwrap().map(|file| file.unwrap().path());
        let [aside] = &aside.filter(|path| path.is_dir()).collect::<Vec<_>>()[..] else { panic!() };
        assert!(fs::read(aside.join("profiles.db")).unwrap() == file);
        assert!(recorder.take_notice().unwrap().contains(aside.to_str().unwrap()));
        assert_eq!(recorder.take_notice(), None);
    }
}

#[test]
fn recording_goes_on_when_the_store_is_deleted_under_it() {
    let parent = tempdir().unwrap();
    let dir = &parent.path().join("store");
    let mut recorder = begin(dir, Kind::Attached, Some("a"));
    recorder.write_window(&window(0, 10, &[("", "main", 1)])).unwrap();
    fs::remove_dir_all(dir).unwrap();
    recorder.write_window(&window(10, 10, &[("", "main", 2)])).unwrap();
    assert_eq!(count(dir, &named(dir, recorder.id())), 2);
}

#[test]
fn a_recorder_stops_writing_to_a_store_that_a_newer_version_upgrades() {
    let dir = tempdir().unwrap();
    let mut recorder = service(dir.path());
    let newer = rusqlite::Connection::open(dir.path().join("profiles.db")).unwrap();
    newer.execute_batch("PRAGMA user_version = 3").unwrap();
    assert_eq!(problem(recorder.write_window(&window(0, 10, &[]))), Some(Problem::Newer(3)));
    assert_eq!(query::<u8>(dir.path(), "SELECT count(*) FROM window"), 0);
}

#[test]
fn a_newer_store_and_a_foreign_database_are_refused_untouched() {
    for (change, why) in
        [("user_version = 3", Problem::Newer(3)), ("application_id = 7", Problem::Foreign)]
    {
        let dir = tempdir().unwrap();
        store_with_one_window(dir.path());
        let path = dir.path().join("profiles.db");
        rusqlite::Connection::open(&path)
            .unwrap()
            .execute_batch(&format!("PRAGMA {change}"))
            .unwrap();
        let before = fs::read(&path).unwrap();
        assert_eq!(
            problem(Recorder::begin(dir.path(), NewRecording::default())),
            Some(why.clone())
        );
        assert_eq!(problem(Store::open(dir.path())), Some(why));
        assert!(fs::read(&path).unwrap() == before);
        assert_eq!(fs::read_dir(dir.path()).unwrap().count(), 1);
    }
}

#[test]
fn a_service_does_not_wait_for_a_lock_that_is_held_and_goes_on_when_it_is_free() {
    let dir = tempdir().unwrap();
    service(dir.path()).finish().unwrap();
    let holder = rusqlite::Connection::open(dir.path().join("profiles.db")).unwrap();
    holder.execute_batch("BEGIN IMMEDIATE").unwrap();
    // A call that waited would outlast the lock, and succeed.
    let release = std::thread::spawn(move || {
        std::thread::sleep(Duration::from_secs(6));
        drop(holder);
    });
    let mut recorder = service(dir.path());
    for _ in 0..3 {
        let refusal = recorder.write_window(&numbered_window(0));
        assert!(matches!(
            refusal,
            Err(profiler_store::Error::Store { problem: Problem::Busy, .. })
        ));
    }
    release.join().unwrap();
    recorder.write_window(&numbered_window(0)).unwrap();
}
