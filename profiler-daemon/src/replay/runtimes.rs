//! What the quality of a profile says of generated code.

use profiler_model::Profile;
use profiler_model::reasons::{Guess, Unnamed};

use super::nest::inside;
use super::pipeline::{OPTIONS, Replay, folded};
use super::records::{map, start_nest, tick};

const GENERATED: u64 = 0x5000_0000;

/// One tick in native code, and three in generated code, which no known runtime has made.
fn replay(perf_map: Option<&str>) -> Profile {
    let root = tempfile::tempdir().unwrap();
    std::fs::create_dir(root.path().join("tmp")).unwrap();
    if let Some(text) = perf_map {
        std::fs::write(root.path().join("tmp/perf-7.map"), text).unwrap();
    }
    let [exec, program] = start_nest(7);
    let records = [
        exec,
        program,
        map(2, 7, GENERATED, "//anon"),
        tick(3, 7, inside("nap")),
        tick(4, 7, GENERATED),
        tick(5, 7, GENERATED + 1),
        tick(6, 7, GENERATED + 0x100),
    ];
    let mut replay = Replay::of_all(records, OPTIONS);
    replay.machine.0.lock().root = Some(root.path().to_owned());
    replay.only_window(50)
}

#[test]
fn named_is_the_share_of_samples_whose_running_function_has_a_name() {
    let quality = replay(None).quality().unwrap();
    assert_eq!(
        quality.summary().unwrap(),
        "Stacks: 25.0% whole, 75.0% guessed, 25.0% named, no samples lost."
    );
    assert_eq!(quality.unnamed_samples, [(Unnamed::NoPerfMap, 3)].into());
}

#[test]
fn a_step_through_an_unknown_runtime_is_a_guess() {
    let quality = replay(None).quality().unwrap();
    assert_eq!((quality.whole(), quality.guesses), (1, [(Guess::UnknownRuntime, 3)].into()));
}

#[test]
fn code_that_a_perf_map_leaves_out_is_not_blamed_on_a_missing_map() {
    let profile = replay(Some("50000000 10 hot\n"));
    let expected = ["7;_start;main;[jit] 1", "7;_start;main;hot 2", "7;_start;main;nap 1"];
    assert_eq!(folded(&profile), expected);
    assert_eq!(profile.quality().unwrap().unnamed_samples, [(Unnamed::NotInPerfMap, 1)].into());
}
