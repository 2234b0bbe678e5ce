//! The `Stacks:` line and the share that filters keep describe the samples that a report shows.

use profiler_model::reasons::{Cut, Guess, Loss};
use profiler_model::{Cost, Frame, FunctionKind, Profile, SampleType, Step, TRUNCATED};
use profiler_store::Kind;

use crate::scratch::Scratch;
use crate::store::{begin, frame, window};
use crate::waits::add_as;

const CLEAN: &str = "Stacks: 100% whole, 100% named, no samples lost.";

/// Adds samples of 10 ms. `stack` is frames as `binary:name`; a `?` after one is a guessed step.
fn add(profile: &mut Profile, comm: &str, stack: &str, count: u64) {
    let mut frames = Vec::new();
    for text in stack.split(' ') {
        let Some((binary, name)) = text.split_once(':') else {
            let kind = FunctionKind::Truncated(Cut::NoUnwindRule);
            frames.push(profile.intern_stand_in(TRUNCATED, kind));
            continue;
        };
        let id = frame(profile, binary, name.trim_end_matches('?'));
        let is_guessed = name.ends_with('?');
        let step = if is_guessed { Step::Guessed(Guess::NoUnwindTables) } else { Step::Direct };
        frames.push(profile.intern_frame(Frame { step, ..profile.frame(id) }));
    }
    let stack = profile.intern_stack(frames);
    let labels = profile.intern_labels([("comm", comm)]);
    profile.add(stack, labels, Cost { count, value: count * 10_000_000 });
}

/// The recording `host` and its export: a flawless program `good`, and `bad`, which has every flaw.
fn host() -> Scratch {
    let scratch = Scratch::new();
    let mut profile = window(10, 100, &[], &[]);
    add(&mut profile, "good", "good:main good:parse", 450);
    add(&mut profile, "good", "good:main good:draw", 150);
    add(&mut profile, "bad", "bad:main bad:parse libzip.so:[libzip.so]", 200);
    add(&mut profile, "bad", "cut libold.so:step", 100);
    add(&mut profile, "bad", "bad:main libasm.so:copy?", 100);
    let mut waits = window(10, 100, &[], &[]);
    add(&mut waits, "good", "good:main libio.so:[libio.so]", 1000);
    add_as(&mut profile, SampleType::OFF_CPU, &waits);
    let mut recorder = begin(&scratch, "host", Kind::Attached);
    recorder.write_window(&profile).unwrap();
    recorder.finish().unwrap();
    scratch.text("export host -o host.pb.gz");
    scratch
}

fn notes(scratch: &Scratch, line: &str) -> Vec<String> {
    serde_json::from_value(scratch.json(line)["notes"].take()).unwrap()
}

fn starting_with(notes: &[String], start: &str) -> Vec<String> {
    notes.iter().filter(|note| note.starts_with(start)).cloned().collect()
}

#[test]
fn the_line_is_of_the_samples_that_pass_every_filter() {
    let scratch = host();
    for source in ["host", "1h", "host[1h..now]", "host.pb.gz"] {
        for (filters, line, blamed) in [
            ("", "80.0% whole, 10.0% guessed, 80.0% named", "libold libasm libzip"),
            ("@comm=good", "100% whole, 100% named", ""),
            (
                " --where comm=bad",
                "50.0% whole, 25.0% guessed, 50.0% named",
                "libold libasm libzip",
            ),
            (" --focus libzip", "100% whole, 0.0% named", "libzip"),
            (" --ignore libzip|libasm", "85.7% whole, 100% named", "libold"),
            ("@comm=bad --focus parse --hide libzip", "100% whole, 100% named", ""),
            (" --kind off-cpu", "100% whole, 0.0% named", "libio"),
            ("@comm=good --kind wall", "100% whole, 37.5% named", "libio"),
        ] {
            let line = format!("Stacks: {line}, no samples lost.");
            let notes = notes(&scratch, &format!("top {source}{filters}"));
            assert_eq!(starting_with(&notes, "Stacks:"), [&*line], "{source}{filters}");
            let named =
                notes.iter().filter_map(|note| note.split_once("most in ")?.1.split('.').next());
            assert_eq!(named.collect::<Vec<_>>().join(" "), blamed, "{source}{filters}");

            for command in ["flamegraph", "folded"] {
                let said = scratch.run(&format!("{command} {source}{filters}")).stderr;
                assert!(String::from_utf8(said).unwrap().contains(&line), "{command} {filters}");
            }
        }
    }
}

#[test]
fn a_graph_that_leaves_narrow_frames_out_still_counts_their_quality() {
    let scratch = Scratch::new();
    let mut profile = window(10, 100, &[], &[]);
    add(&mut profile, "app", "app:main", 90_000);
    for caller in 0..10_000 {
        add(&mut profile, "app", &format!("app:main app:f{caller} libzip.so:[libzip.so]"), 1);
    }
    let mut recorder = begin(&scratch, "wide", Kind::Attached);
    recorder.write_window(&profile).unwrap();
    recorder.finish().unwrap();
    let output = scratch.run("flamegraph wide");
    for text in [output.stdout, output.stderr] {
        assert!(String::from_utf8(text).unwrap().contains("100% whole, 90.0% named"));
    }
}

#[test]
fn a_diff_does_not_average_a_poor_side_away() {
    let scratch = host();
    let uneven = notes(&scratch, "diff host@comm=good host@comm=bad");
    assert!(uneven.contains(&format!("host@comm=good: {CLEAN}")), "{uneven:?}");
    assert_eq!(starting_with(&uneven, "host@comm=bad: Stacks: 50.0% whole").len(), 1);
    assert_eq!(starting_with(&uneven, "Stacks:"), [""; 0]);
    assert_eq!(
        starting_with(&notes(&scratch, "diff host host --where comm=good"), "Stacks"),
        [CLEAN]
    );

    // Folded stacks do not say how good they are.
    scratch.text("export host -o host.folded");
    let one_known = notes(&scratch, "diff host.folded host@comm=good --share");
    assert!(one_known.contains(&format!("host@comm=good: {CLEAN}")), "{one_known:?}");
}

#[test]
fn samples_that_were_lost_count_once_in_a_diff_of_the_same_windows() {
    let scratch = Scratch::new();
    let mut profile = window(10, 100, &[], &[]);
    add(&mut profile, "a", "app:main", 500);
    add(&mut profile, "b", "app:main", 500);
    profile.losses.as_mut().unwrap().add_lost(Loss::BufferFull, 3);
    let mut recorder = begin(&scratch, "both", Kind::Attached);
    recorder.write_window(&profile).unwrap();
    recorder.finish().unwrap();
    assert_eq!(
        starting_with(&notes(&scratch, "diff both@comm=a both@comm=b"), "Stacks:"),
        ["Stacks: 100% whole, 100% named, 3 samples lost."]
    );
}

#[test]
fn the_share_that_filters_keep_is_of_the_source_that_the_note_names() {
    let scratch = host();
    for (line, expected) in [
        ("top host", &["65.0% of host"][..]),
        ("top host@comm=good", &["75.0% of host@comm=good"]),
        ("top host --where comm=good", &["75.0% of host@comm=good"]),
        ("top --where comm=bad", &["50.0% of host@comm=bad"]),
        ("top host[1h..now]@comm=bad --where comm=bad", &["50.0% of host[1h..now]@comm=bad"]),
        ("callers host.pb.gz main --where comm=bad", &["50.0% of host.pb.gz@comm=bad"]),
        ("diff host@comm=good 1h", &["75.0% of host@comm=good", "65.0% of 1h"]),
        ("diff host 1h --where comm=bad", &["50.0% of host@comm=bad", "50.0% of 1h@comm=bad"]),
    ] {
        let notes = notes(&scratch, &format!("{line} --focus parse"));
        let expected: Vec<_> =
            expected.iter().map(|it| format!("The filters keep {it}.")).collect();
        assert_eq!(starting_with(&notes, "The filters"), expected, "{line}");
    }
}

#[test]
fn a_share_counts_files_with_and_without_decimals_alike_and_is_not_rounded_to_all() {
    let scratch = Scratch::with(&[
        ("runs/1", "a 1.5\nb 0.5"),
        ("runs/2", "a 1\nb 7"),
        ("large", "a 9999\nb 1\nc 3"),
    ]);
    for line in ["top runs", "diff runs runs"] {
        assert!(
            scratch.text(&format!("{line} --focus a")).contains("keep 25.0% of runs."),
            "{line}"
        );
    }
    assert!(scratch.text("top large --ignore b").contains("keep over 99.9% of large."));
    assert!(scratch.text("top large --focus b").contains("keep under 0.1% of large."));
}
