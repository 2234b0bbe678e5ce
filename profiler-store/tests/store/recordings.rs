//! Writing recordings and reading them back.

use std::time::Duration;

use profiler_model::reasons::{Cut, Guess, Limit, Loss, Unnamed};
use profiler_model::{
    Cost, Extent, Frame, Function, FunctionKind, Language, Losses, Module, RecordedWith, Run, Step,
};
use profiler_store::{Error, Health, Kind, Note, Store, check_name};
use tempfile::tempdir;

use crate::support::*;

fn run(number: u32, bin: &str, failed: bool) -> Run {
    let labels = [("run".to_owned(), number.to_string()), ("bin".to_owned(), bin.to_owned())];
    Run { labels: labels.into(), wall: None, exit_status: Some(failed.into()), failed }
}

#[test]
fn every_field_of_a_frame_and_of_the_losses_comes_back() {
    let dir = tempdir().unwrap();
    let mut written = window(5, 10, &[]);
    let mut frames = Vec::new();
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..2000 {
        let name = ["a;b <&> \0\n'é", "[app]", "[truncated]", "[sleeping]"][rng.usize(..4)];
        let [name, file, path, build_id] =
            [name, "src/main.rs", "/bin/app", "abc123"].map(|text| written.intern_string(text));
        let languages = [Language::Native, Language::Kernel, Language::Jit, Language::Python];
        let kinds = [
            FunctionKind::Named,
            FunctionKind::Marker,
            FunctionKind::Unnamed(Unnamed::NoSymbol),
            FunctionKind::Unnamed(Unnamed::NotRecorded),
            FunctionKind::Truncated(Cut::TooDeep),
        ];
        let function = Function {
            name,
            system_name: written.intern_string(["", "_Z1fv"][rng.usize(..2)]),
            file,
            start_line: [0, u32::MAX][rng.usize(..2)],
            module: written.intern_module(Module { path, build_id, is_main: rng.bool() }),
            language: languages[rng.usize(..4)],
            kind: kinds[rng.usize(..5)],
            offset: [None, Some(0), Some(u64::MAX)][rng.usize(..3)],
        };
        let steps = [Step::Direct, Step::Bridged, Step::Guessed(Guess::UnknownRuntime)];
        let (function, step) = (written.intern_function(function), steps[rng.usize(..3)]);
        let discriminator = [0, u16::MAX][rng.usize(..2)];
        let frame = Frame { function, line: u32::MAX, discriminator, is_inlined: rng.bool(), step };
        frames.push(written.intern_frame(frame));
    }
    let stack = written.intern_stack(frames);
    written.add(stack, Default::default(), Cost { count: 3, value: u64::MAX });
    written.losses = Some(Losses {
        lost: [(Loss::Throttled, 7)].into(),
        lost_mappings: 1,
        lost_switches: 2,
        limits: [Limit::ShortStacks].into(),
        options: [RecordedWith::Debuginfod].into(),
        ..Losses::default()
    });
    begin(dir.path(), Kind::Attached, Some("a")).write_window(&written).unwrap();

    // A sweep of the dictionaries must leave all of it.
    let mut other = begin(dir.path(), Kind::Attached, Some("b"));
    other.write_window(&window(0, 10, &[("", "other", 1)])).unwrap();
    other.finish().unwrap();
    Store::open(dir.path()).unwrap().delete("b").unwrap();

    let read = load(dir.path(), &named(dir.path(), "a")).profile;
    assert_eq!((read.total(), &read.losses), (written.total(), &written.losses));
    assert_eq!((read.meta.start, read.meta.duration.as_secs()), (Some(at(5)), 10));
    assert_eq!(read.measure().period, Some(1000));
    assert_eq!(describe_frames(&read), describe_frames(&written));
}

/// Every field of each frame of the first sample.
fn describe_frames(profile: &profiler_model::Profile) -> Vec<String> {
    let describe = |id| {
        let Frame { line, discriminator, is_inlined, step, function: _ } = profile.frame(id);
        let Function { name, system_name, file, start_line, module, language, kind, offset } =
            profile.function(id);
        let Module { path, build_id, is_main } = profile.module(module);
        let texts = [name, system_name, file, path, build_id].map(|text| profile.string(text));
        format!(
            "{:?}",
            (
                texts,
                line,
                discriminator,
                is_inlined,
                step,
                start_line,
                language,
                kind,
                offset,
                is_main
            )
        )
    };
    profile.frames_from_leaf(profile.samples().next().unwrap().stack).map(describe).collect()
}

#[test]
fn stacks_of_every_depth_and_windows_of_many_sections_come_back() {
    let dir = tempdir().unwrap();
    let mut written = window(0, 10, &[]);
    for depth in (0..40).chain([1024, 50_000]) {
        add(&mut written, "", &"recurse;".repeat(depth), Cost { count: 1, value: depth as u64 });
    }
    for n in 0..30_000 {
        let cost = Cost { count: n % 50, value: n * n };
        add(&mut written, &format!("pid={}", n % 10_007), &format!("main;f{}", n % 3), cost);
    }
    let mut recorder = begin(dir.path(), Kind::Attached, Some("a"));
    let mut expected = Sums::new();
    for _ in 0..2 {
        recorder.write_window(&written).unwrap();
        add_sums(&mut expected, &written, &[]);
    }
    assert_eq!(sums(&load(dir.path(), &named(dir.path(), "a")).profile), expected);
}

#[test]
fn a_name_used_again_means_the_newest_and_older_ones_stay_by_id() {
    let dir = tempdir().unwrap();
    let ids = [1, 2].map(|samples| {
        let mut recorder = begin(dir.path(), Kind::Attached, Some("a"));
        recorder.write_window(&window(samples as i64, 1, &[("", "main", samples)])).unwrap();
        let id = recorder.id().to_owned();
        recorder.finish().unwrap();
        id
    });
    assert_eq!(count(dir.path(), &named(dir.path(), "a")), 2);
    assert_eq!(count(dir.path(), &named(dir.path(), &ids[0].to_uppercase())), 1);
    let store = Store::open(dir.path()).unwrap();
    assert_eq!(store.newest().unwrap().id, ids[1]);
    assert_eq!(store.delete("a").unwrap().id, ids[1]);
    assert_eq!(count(dir.path(), &named(dir.path(), "a")), 1);
    assert!(matches!(store.delete(&ids[1]), Err(Error::NoSuchRecording(_))));
}

#[test]
fn a_recording_in_progress_cannot_be_deleted() {
    let dir = tempdir().unwrap();
    let _recorder = begin(dir.path(), Kind::Attached, Some("a"));
    assert!(matches!(Store::open(dir.path()).unwrap().delete("a"), Err(Error::StillRecording(_))));
}

#[test]
fn names_that_read_as_something_else_are_refused() {
    for name in [
        "15m",
        "2H..1h",
        "14:00..14:15",
        "2026-12-24",
        "deadbeef",
        "",
        " a",
        "-",
        "a@b=c",
        "a[1s..2s]",
        "a\n",
    ] {
        assert!(check_name(name).is_err(), "{name:?}");
    }
    for name in
        ["before", "v1.2", "v1..v2", "a[1]", "42", "getty@tty1.service", "fix/lock", "größe", "2nd"]
    {
        assert!(check_name(name).is_ok(), "{name:?}");
    }
}

#[test]
fn runs_are_replicates_even_without_samples_and_failed_ones_are_left_out() {
    let dir = tempdir().unwrap();
    let mut recorder = begin(dir.path(), Kind::Command, Some("ab"));
    let runs =
        [(1, "old", 5, false), (1, "new", 7, false), (2, "new", 0, false), (3, "new", 99, true)];
    for (start, (number, bin, samples, failed)) in (0..).zip(runs) {
        let labels = format!("run={number},bin={bin}");
        let samples = [(labels.as_str(), "main", samples)];
        let window = window(start, 1, &samples[..usize::from(samples[0].2 > 0)]);
        recorder.write_run_window(&run(number, bin, false), &window).unwrap();
        let wall = Some(Duration::from_millis(900));
        recorder.save_run(&Run { wall, ..run(number, bin, failed) }).unwrap();
    }
    let new = filtered(named(dir.path(), "ab"), "bin", "new");
    let replicates = Store::open(dir.path()).unwrap().replicates(&new, 10).unwrap();
    let counts: Vec<_> = replicates.profiles.iter().map(|run| run.total().count).collect();
    assert_eq!(counts, [7, 0]);
    assert!(replicates.profiles.iter().all(|run| run.meta.extent == Extent::Runs));
    assert_eq!(replicates.runs[0].wall, Some(Duration::from_millis(900)));
    assert_eq!(
        replicates.notes[0].to_string(),
        "1 failed run left out; bin=new run=3 exited with 1."
    );
    let merged = load(dir.path(), &new).profile.meta;
    assert_eq!((merged.duration.as_secs(), merged.extent), (2, Extent::Runs));

    let only_failed = load(dir.path(), &filtered(new, "run", "3"));
    assert_eq!(only_failed.profile.total().count, 99);
    assert!(matches!(only_failed.notes[..], [Note::FailedRuns { left_out: false, .. }]));
    let typo = refusal(dir.path(), &filtered(named(dir.path(), "ab"), "bin", "nwe"));
    assert_eq!(typo, "bin=nwe matches nothing; the values of bin are new, old");
}

#[test]
fn other_recordings_are_cut_into_blocks_of_consecutive_windows() {
    let dir = tempdir().unwrap();
    let mut recorder = begin(dir.path(), Kind::Attached, Some("a"));
    for n in 0..6 {
        recorder.write_window(&window(n * 10, 10, &[("", "main", 1 << n)])).unwrap();
    }
    let blocks = |most| {
        let found = Store::open(dir.path()).unwrap().replicates(&named(dir.path(), "a"), most);
        let sizes =
            |block: &profiler_model::Profile| (block.total().count, block.meta.duration.as_secs());
        found.unwrap().profiles.iter().map(sizes).collect::<Vec<_>>()
    };
    assert_eq!(blocks(3), [(3, 20), (12, 20), (48, 20)]);
    assert_eq!(blocks(100).len(), 6);
}

#[test]
fn the_last_heartbeat_tells_whether_a_recorder_runs() {
    let dir = tempdir().unwrap();
    let mut recorder = service(dir.path());
    let health = Health { pid: 7, last_error: Some("full".into()), ..Health::default() };
    recorder.heartbeat(&Health::default()).unwrap();
    recorder.heartbeat(&health).unwrap();
    let store = Store::open(dir.path()).unwrap();
    let [heartbeat] = &store.heartbeats().unwrap()[..] else { panic!("one recorder") };
    assert_eq!((&heartbeat.health, heartbeat.recording.running), (&health, true));
    recorder.finish().unwrap();
    assert!(!store.heartbeats().unwrap()[0].recording.running);
}

#[test]
fn recorders_may_create_and_fill_one_store_at_once() {
    let dir = tempdir().unwrap();
    let store = &dir.path().join("new ?%#/store");
    let names = ["a", "b", "c", "d"];
    std::thread::scope(|threads| {
        for name in names {
            threads.spawn(move || {
                let mut recorder = begin(store, Kind::Attached, Some(name));
                for n in 0..25 {
                    recorder
                        .write_window(&window(n, 1, &[("", &format!("main;f{n}"), 2)]))
                        .unwrap();
                    assert_eq!(count(store, &named(store, name)), 2 * (n as u64 + 1));
                }
            });
        }
    });
    assert_eq!(query::<u64>(store, "SELECT count(*) FROM stack"), 25);
}
