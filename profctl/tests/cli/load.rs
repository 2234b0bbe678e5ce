//! More load, told apart from code that got dearer, in costs a second.

use std::time::Duration;

use profiler_model::format::pprof;
use profiler_model::{Cost, Extent, Meta, Profile, SampleType};

use crate::scratch::Scratch;
use crate::store::frame;

/// Folders `a` and `b` of six windows. Each part is a stack, the number of callees that share its
/// samples, and those samples before and after.
fn windows(parts: &[(&str, u64, [u64; 2])]) -> Scratch {
    let scratch = Scratch::new();
    for (side, window) in (0..2).flat_map(|side| (0..6).map(move |window| (side, window))) {
        let duration = Duration::from_secs(60);
        let meta = Meta { duration, extent: Extent::Interval, ..Meta::default() };
        let mut profile = Profile::new(meta, SampleType::CPU);
        for &(stack, callees, samples) in parts {
            for callee in 0..callees {
                let stack = format!("{stack};{}{callee}", stack.rsplit(';').next().unwrap());
                let frames: Vec<_> =
                    stack.split(';').map(|it| frame(&mut profile, "app", it)).collect();
                let stack = profile.intern_stack(frames);
                let count = samples[side] / callees + (window + callee) % 3;
                profile.add(stack, Default::default(), Cost { count, value: count * 1_000_000 });
            }
        }
        let mut file = Vec::new();
        pprof::write(&profile, &mut file).unwrap();
        scratch.write(&format!("{}/{window}.pb.gz", ["a", "b"][side]), file);
    }
    scratch
}

fn gate(scratch: &Scratch, flags: &str) -> i32 {
    scratch.run(&format!("diff a b --fail-over 2%{flags}")).status.code().unwrap()
}

#[test]
fn a_rise_of_everything_is_load_whatever_the_rows_and_filters_are() {
    let scratch = windows(&[("main;view", 30, [6000, 9000]), ("main;http", 20, [4000, 6000])]);
    for flags in ["", " --by module", " --focus ^view$"] {
        let text = scratch.text(&format!("diff a b{flags}"));
        assert!(text.contains("got dearer in 6 runs a side; load rose 50%."), "{flags}: {text}");
        assert_eq!(gate(&scratch, flags), 0);
    }
    assert_eq!(gate(&scratch, " --per 1,1"), 1);
}

#[test]
fn a_regression_is_no_load_whatever_the_rows_and_filters_are() {
    let scratch = windows(&[("main;view", 30, [3000, 9000]), ("main;http", 20, [7000, 7000])]);
    for flags in ["", " --by module", " --focus ^view$"] {
        assert_eq!(scratch.json(&format!("diff a b{flags}"))["load"], serde_json::json!([]));
        assert_eq!(gate(&scratch, flags), 1, "{flags}");
    }
}

#[test]
fn most_of_a_program_is_one_regression_if_the_work_beside_it_stayed() {
    for [render, http] in [[2000, 1500], [1200, 600]] {
        let scratch = windows(&[
            ("main;view;query", 30, [6500, 19500]),
            ("main;view;render", 10, [render; 2]),
            ("main;http", 10, [http; 2]),
        ]);
        assert_eq!(scratch.verdicts("diff a b"), ["slower query"]);
    }
}

#[test]
fn a_timer_that_stays_does_not_make_load_a_regression() {
    let scratch = windows(&[("main;serve", 30, [8500, 12750]), ("main;timer", 5, [1500; 2])]);
    assert!(scratch.text("diff a b").contains("load rose 50% in serve"));
    assert_eq!(gate(&scratch, ""), 0);
}

#[test]
fn a_function_that_got_dearer_is_found_under_twice_the_load() {
    let scratch = windows(&[("main;parse", 1, [3000, 8100]), ("main;rest", 20, [7000, 14000])]);
    assert_eq!(scratch.verdicts("diff a b"), ["slower parse0"]);
}

#[test]
fn a_sliver_of_a_program_does_not_excuse_the_rest_as_load() {
    let scratch = windows(&[("main;parse", 1, [40000, 60000]), ("main;rest", 2, [200, 400])]);
    assert_eq!(gate(&scratch, ""), 1);
}
