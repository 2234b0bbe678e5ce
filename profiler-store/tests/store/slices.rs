//! History in slices of time, and the deploys in it.

use std::collections::BTreeMap;
use std::path::Path;

use profiler_model::{Cost, Deploy, DeployKind, Event, Profile};
use profiler_store::time::SECOND;
use profiler_store::{Retention, Selection, Sliced, Store};
use tempfile::tempdir;

use crate::support::*;
use crate::upgrade::FIRST_RELEASE;

/// The start and the end of each slice in seconds, and its sums.
fn slices_of(dir: &Path, selection: &Selection) -> Vec<(i64, i64, Sums)> {
    let read_all = |Sliced { slices, read, .. }: Sliced| {
        let slice = |(index, slice): (usize, &profiler_model::Slice)| {
            let (mut costs, mut profile) = (Vec::new(), slices.tables.clone());
            read(index, &mut costs)?;
            for (sample, cost) in costs {
                let sample = slices.samples[sample as usize];
                profile.add(sample.stack, sample.labels, cost);
            }
            let [start, end] =
                [slice.span.start, slice.span.end].map(|it| it / SECOND - at(0).as_second());
            Ok((start, end, sums(&profile)))
        };
        slices.list.iter().enumerate().map(slice).collect()
    };
    Store::open(dir).unwrap().slices(selection, read_all).unwrap()
}

#[test]
fn slices_are_the_hours_of_every_tier_and_skip_a_gap() {
    let dir = tempdir().unwrap();
    let (mut recorder, mut expected) = (service(dir.path()), BTreeMap::<i64, Sums>::new());
    for start in (0..3 * DAY).step_by(20 * MINUTE as usize).filter(|it| it / HOUR != 5) {
        let count = 1 + (start / MINUTE % 7) as u64;
        let window = window(
            start,
            20 * MINUTE,
            &[("unit=a", "main;work", count), ("unit=b", &format!("main;f{}", start / DAY), 2)],
        );
        add_sums(expected.entry(start / HOUR * HOUR).or_default(), &window, &[]);
        recorder.write_window(&window).unwrap();
    }
    maintain(&mut recorder, &Retention::default(), 3 * DAY);
    let expected: Vec<_> =
        expected.into_iter().map(|(start, sums)| (start, start + HOUR, sums)).collect();
    assert_eq!(slices_of(dir.path(), &range(0, 3 * DAY)), expected);
}

#[test]
fn events_divide_the_windows_of_a_short_recording() {
    let dir = tempdir().unwrap();
    let mut recorder = service(dir.path());
    for start in [0, 10] {
        let mut window = window(start, 10, &[]);
        for second in start..start + 10 {
            let (labels, stack) = intern(&mut window, "", &format!("at{second}"));
            let time = at(second).as_nanosecond() as i64 + SECOND / 2;
            window.add_event(Event { time, stack, labels, weight: 1000, ..Event::default() });
        }
        recorder.write_window(&window).unwrap();
    }
    let one = |second| {
        Sums::from([((String::new(), format!("at{second}")), Cost { count: 1, value: 1000 })])
    };
    let expected: Vec<_> = (3..20).map(|second| (second, second + 1, one(second))).collect();
    assert_eq!(slices_of(dir.path(), &range(3, 20)), expected);
}

#[test]
fn the_slices_of_format_1_add_up_to_its_history() {
    let dir = tempdir().unwrap();
    FIRST_RELEASE.restore(dir.path());
    let (selection, mut added) = (range(0, 2 * DAY), Sums::new());
    for (key, cost) in slices_of(dir.path(), &selection).into_iter().flat_map(|(.., sums)| sums) {
        *added.entry(key).or_default() += cost;
    }
    assert!(added.len() > 1);
    assert_eq!(added, sums(&load(dir.path(), &selection).profile));
}

#[test]
fn a_deploy_keeps_its_time_through_roll_up_and_counts_once() {
    let dir = tempdir().unwrap();
    let mut recorder = service(dir.path());
    let deploy = Deploy {
        time: at(65),
        kind: DeployKind::Build,
        name: "api".into(),
        from: "01".into(),
        to: "02".into(),
        labels: [("unit".into(), "line\nbreak".into())].into(),
    };
    for start in [50, 60, 70] {
        let mut window: Profile = window(start, 10, &[("", "main", 1)]);
        window.deploys.extend((start == 60).then(|| deploy.clone()));
        recorder.write_window(&window).unwrap();
    }
    recorder.finish().unwrap();
    for (start, end) in TIER_STEPS {
        pass_time(dir.path(), start, end);
        let store = Store::open(dir.path()).unwrap();
        assert_eq!(store.deploys(&range(0, HOUR)).unwrap(), std::slice::from_ref(&deploy));
    }
}
