//! The diff's false alarms and its power, on seeded runs of 300 Zipf-distributed functions.

use fastrand::Rng;
use profiler_model::{Cost, FunctionKind, Meta, Profile, SampleType};
use profiler_report::diff::{self, Diff, Listing, Options, Side, Verdict};

use crate::chance::{normal, percent_of, poisson};

const FUNCTIONS: usize = 300;
const SAMPLES: f64 = 20_000.0;
const COMPARISONS: usize = 400;

/// How runs differ beyond sampling, as standard deviations.
#[derive(Clone, Copy)]
struct Noise {
    each_function: f64,
    whole_run: f64,
}

const BY_FUNCTION: Noise = Noise { each_function: 0.05, whole_run: 0.0 };
const BY_RUN: Noise = Noise { each_function: 0.0, whole_run: 0.05 };

/// One run, in which `main` calls twenty groups that call the functions.
fn run(random: &mut Rng, noise: Noise, slower: Option<usize>) -> Profile {
    let mut profile = Profile::new(Meta::default(), SampleType::SAMPLES);
    let harmonic: f64 = (1..=FUNCTIONS).map(|rank| 1.0 / rank as f64).sum();
    let speed = (noise.whole_run * normal(random)).exp();
    for rank in 1..=FUNCTIONS {
        let factor = speed
            * (noise.each_function * normal(random)).exp()
            * if slower == Some(rank) { 1.3 } else { 1.0 };
        let count = poisson(random, factor * SAMPLES / harmonic / rank as f64);
        let frames = ["main".to_owned(), format!("group{}", rank % 20), format!("f{rank}")]
            .map(|name| profile.intern_stand_in(&name, FunctionKind::Named));
        let stack = profile.intern_stack(frames);
        profile.add(stack, Default::default(), Cost { count, value: count });
    }
    profile
}

fn compare(random: &mut Rng, runs: usize, noise: Noise, slower: Option<usize>) -> Diff {
    let sides = [None, slower].map(|slower| Side {
        profiles: (0..runs).map(|_| run(random, noise, slower)).collect(),
        ..Side::default()
    });
    diff::compare(sides, &Options::default()).unwrap().report(Listing::default())
}

fn percent(holds: impl FnMut(&mut Rng, usize) -> bool) -> f64 {
    percent_of(COMPARISONS, holds)
}

#[test]
fn at_most_5_percent_of_unchanged_programs_report_anything() {
    for runs in [10, 3, 1] {
        for (name, noise) in [("function", BY_FUNCTION), ("run", BY_RUN)] {
            let alarms = percent(|random, _| !compare(random, runs, noise, None).rows.is_empty());
            println!("{runs} runs a side, noise by {name}: {alarms}% report anything");
            assert!(alarms <= 5.0);
        }
    }
}

#[test]
fn at_least_85_percent_of_30_percent_regressions_in_the_top_50_are_found() {
    for (name, noise) in [("function", BY_FUNCTION), ("run", BY_RUN)] {
        let found = percent(|random, at| {
            let rank = 1 + at % 50;
            let rows = compare(random, 10, noise, Some(rank)).rows;
            rows.iter().any(|row| row.name == format!("f{rank}") && row.verdict == Verdict::Slower)
        });
        println!("noise by {name}: {found}% found");
        assert!(found >= 85.0);
    }
}

#[test]
fn intervals_hold_the_true_change_95_times_in_100() {
    let harmonic: f64 = (1..=FUNCTIONS).map(|rank| 1.0 / rank as f64).sum();
    let held = percent(|random, at| {
        let rank = 1 + at % 10;
        let truth = 0.3 * SAMPLES / harmonic / rank as f64;
        let rows = compare(random, 10, BY_FUNCTION, Some(rank)).rows;
        rows.iter()
            .any(|row| row.name == format!("f{rank}") && (row.low..row.high).contains(&truth))
    });
    println!("{held}% of intervals hold the truth");
    assert!((93.0..99.5).contains(&held));
}
