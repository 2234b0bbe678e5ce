//! A current Go builds with the profiles that we write for it as it does with its own.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use profiler_model::{Profile, format};
use profiler_store::{Kind, NewRecording, Recorder, Retention, Upkeep};
use profiler_tests::Lab;

use super::path;

const PLANTED: [&str; 4] = [
    "PGO devirtualizing interface call step.Apply to Common.Apply",
    "PGO devirtualizing interface call fill.Pages to (*Faults).Pages",
    "inlining call to Common.Apply",
    "inlining call to scramble[go.shape.int]",
];

fn go(lab: &Lab, arguments: &str) -> String {
    lab.run(&format!("{} {arguments} 2>&1", path("go-nocgo=1.26", "go").display()))
}

/// What `go build` says that it does with the planted calls, and with any other interface call.
fn decisions(lab: &Lab, flags: &str) -> BTreeSet<String> {
    let said = go(lab, &format!("build -o optimized {flags} steps.go"));
    let decisions =
        said.lines().filter_map(|line| line.strip_prefix("./steps.go")?.split_once(": "));
    let is_telling = |it: &&str| it.contains("PGO devirtualizing") || PLANTED.contains(it);
    decisions.map(|(_, decision)| decision).filter(is_telling).map(str::to_owned).collect()
}

/// The weights in percent that Go reads from a profile, by caller, callee and line of the call.
fn calls(lab: &Lab, profile: &str) -> BTreeMap<String, f64> {
    let text = go(lab, &format!("tool preprofile -i {profile}"));
    let mut calls = BTreeMap::new();
    for call in Vec::from_iter(text.lines().skip(1)).chunks(3) {
        let (line, weight) = call[2].split_once(' ').unwrap();
        calls.insert(format!("{} {} {line}", call[0], call[1]), weight.parse::<f64>().unwrap());
    }
    let total: f64 = calls.values().sum();
    calls.values_mut().for_each(|weight| *weight *= 100.0 / total);
    calls
}

/// `-pgo` would compile the runtime anew for each profile.
fn decisions_with(lab: &Lab, profile: &str) -> BTreeSet<String> {
    decisions(lab, &format!("-pgo=off -gcflags='-m -pgoprofile={}'", lab.path(profile).display()))
}

fn read(lab: &Lab, file: &str) -> Profile {
    format::read(&std::fs::read(lab.path(file)).unwrap()[..], None).unwrap().profile
}

/// A service's store, in which the recording recurs for a week, rolled up as time passed.
fn make_a_week_of_history(lab: &Lab, file: &str) {
    let mut window = read(lab, file);
    let service = NewRecording { kind: Kind::Service, ..NewRecording::default() };
    let mut recorder = Recorder::begin(&lab.path("week"), service).unwrap();
    let now = Timestamp::now();
    for hours_ago in (1..7 * 24).rev() {
        let start = now - SignedDuration::from_hours(hours_ago);
        (window.meta.start, window.meta.duration) = (Some(start), Duration::from_hours(1));
        recorder.write_window(&window).unwrap();
        let end = start + SignedDuration::from_hours(1);
        while recorder.maintain(&Retention::default(), end).unwrap() == Upkeep::Unfinished {}
    }
    recorder.finish().unwrap();
}

#[test]
fn go_optimizes_the_planted_calls_with_our_profile_as_with_its_own() {
    let lab = Lab::default();
    lab.run("cp $W/pgo/*.go .");
    let planted = BTreeSet::from(PLANTED.map(str::to_owned));
    assert_eq!(decisions(&lab, "-pgo=off -gcflags=-m"), BTreeSet::new());

    // Both profilers see the same run.
    go(&lab, "build -o stripped -ldflags='-s -w' -buildmode=pie steps.go own.go");
    lab.record_with("--off-cpu -o direct.pgo -o all.pb.gz", "./stripped");
    assert_eq!(decisions_with(&lab, "own.pprof"), planted);
    assert_eq!(decisions_with(&lab, "direct.pgo"), planted);
    let [own, ours] = ["own.pprof", "direct.pgo"].map(|profile| calls(&lab, profile));
    for call in own.keys().chain(ours.keys()) {
        let [theirs, found] = [&own, &ours].map(|calls| calls.get(call).unwrap_or(&0.0));
        assert!((theirs - found).abs() < 12.0, "{call}: {own:?} and {ours:?}");
    }
    // A plain pprof file serves too, for the calls that do not work in the kernel.
    assert!(decisions_with(&lab, "all.pb.gz").contains("inlining call to scramble[go.shape.int]"));

    go(&lab, "build -o steps steps.go");
    lab.record_with("-o steps.pb.gz", "./steps");
    make_a_week_of_history(&lab, "steps.pb.gz");
    // Of those days only summaries are left, which have no process IDs.
    lab.run("profctl export --store week 1w..3d -o old.pb.gz");
    let old = read(&lab, "old.pb.gz");
    assert!(old.label_set_ids().all(|set| old.label(set, "pid").is_none()));
    lab.run("profctl export --store week 1w..3d@comm=steps -o old.pgo");
    assert_eq!(decisions_with(&lab, "old.pgo"), planted);

    // Go finds a file of this name by itself.
    lab.run("profctl export --store week 1w@comm=steps -o default.pgo");
    assert_eq!(decisions(&lab, "-gcflags=-m"), planted);
}

/// From Go 1.20 to 1.25, the trees of inlined calls are found in another way.
#[test]
fn a_stripped_program_from_go_1_22_gives_the_same_profile() {
    let lab = Lab::default();
    let older = path("go-nocgo=1.22", "go");
    lab.run(&format!("cp $W/pgo/steps.go .; {} build -ldflags='-s -w' steps.go", older.display()));
    lab.record_with("-o steps.pgo", "./steps");
    assert_eq!(decisions_with(&lab, "steps.pgo"), BTreeSet::from(PLANTED.map(str::to_owned)));
}
