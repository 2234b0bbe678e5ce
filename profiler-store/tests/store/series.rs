//! Series of any type: choosing them, and keeping each exact through roll-up.

use profiler_model::{Cost, Measure, Profile, SampleType};
use profiler_store::{Kind, NO_WAITS, Selection, Store};
use tempfile::tempdir;

use crate::support::*;

fn types(profile: &Profile) -> Vec<&str> {
    profile.all_series().iter().map(|series| &*series.sample_type().name).collect()
}

#[test]
fn a_selection_gets_the_wanted_types_that_exist_and_the_first_in_any_case() {
    let dir = tempdir().unwrap();
    let mut recorder = service(dir.path());
    let mut with_waits = window(0, 10, &[("", "main", 1)]);
    with_waits.intern_series(SampleType::OFF_CPU);
    add_to(&mut with_waits, SampleType::SCHEDULER, "sched=wall", "", Cost { count: 0, value: 9 });
    recorder.write_window(&with_waits).unwrap();
    recorder.write_window(&window(10, 10, &[("", "main", 1)])).unwrap();

    let of = |types: &[SampleType], start| Selection { types: types.to_vec(), ..range(start, 20) };
    let found = |wanted: &[SampleType], start| {
        types(&load(dir.path(), &of(wanted, start)).profile).join(" ")
    };
    assert_eq!(found(&[], 0), "cpu off_cpu scheduler");
    assert_eq!(found(&[], 10), "cpu");
    assert_eq!(found(&[SampleType::OFF_CPU, SampleType::CPU], 0), "off_cpu cpu");
    assert_eq!(found(&[SampleType::SAMPLES, SampleType::SCHEDULER], 10), "samples");
    assert_eq!(refusal(dir.path(), &of(&[SampleType::OFF_CPU], 10)), NO_WAITS);
}

#[test]
fn each_series_is_exact_in_every_tier_whatever_its_place_in_each_window() {
    let dir = tempdir().unwrap();
    let mut recorder = service(dir.path());
    let cycles = Measure { period: Some(7), exact: true, ..SampleType::event("cycles").into() };
    let mut expected = Profile::default();
    for n in 0..30_u64 {
        let mut window = window(n as i64 * 10, 10, &[("comm=a", "main;work", n)]);
        if n % 3 == 0 {
            // A label says nothing of the type.
            add_to(&mut window, cycles.clone(), "wait=x", "main;work", Cost { count: 1, value: n });
        }
        if n % 2 == 0 {
            let level = Measure { readings: 2, ..RESIDENT.into() };
            add_to(&mut window, level, "comm=a", "", Cost { count: 0, value: 2 * n * 100 });
        }
        recorder.write_window(&window).unwrap();
        expected.merge(&window);
    }
    recorder.finish().unwrap();
    for (start, end) in TIER_STEPS {
        pass_time(dir.path(), start, end);
        let all = Selection { types: vec![], ..range(0, 300) };
        let read = load(dir.path(), &all).profile;
        assert_eq!(types(&read), ["cpu", "cycles", "resident"]);
        for series in expected.all_series() {
            let sample_type = series.sample_type();
            assert_eq!(sums_of(&read, sample_type), sums_of(&expected, sample_type));
            assert_eq!(read.series_of(sample_type).unwrap().measure, series.measure);
        }
        // The mean of 0, 200, ... 2800.
        assert_eq!(read.into_type(&RESIDENT).total().value, 1400);
        let level = Selection { types: vec![RESIDENT], ..all };
        let points = Store::open(dir.path()).unwrap().timeline(&level, "comm", 1).unwrap();
        assert_eq!(points[0].totals, [("a".to_owned(), Cost { count: 0, value: 1400 })]);
    }
    assert_eq!(query::<u8>(dir.path(), "SELECT min(tier) FROM window WHERE count > 0"), 2);
}

#[test]
fn a_sweep_keeps_the_stacks_of_every_series() {
    let dir = tempdir().unwrap();
    let mut kept = window(0, 10, &[]);
    add_to(&mut kept, RESIDENT, "only=here", "main;allocate", Cost { count: 0, value: 5 });
    for (name, window) in [("kept", &kept), ("gone", &window(0, 10, &[("", "other", 1)]))] {
        let mut recorder = begin(dir.path(), Kind::Attached, Some(name));
        recorder.write_window(window).unwrap();
        recorder.finish().unwrap();
    }
    Store::open(dir.path()).unwrap().delete("gone").unwrap();
    assert_eq!(query::<u8>(dir.path(), "SELECT count(*) FROM stack"), 1);
    let read = load(dir.path(), &Selection { types: vec![], ..named(dir.path(), "kept") });
    assert_eq!(sums_of(&read.profile, &RESIDENT), sums_of(&kept, &RESIDENT));
}
