//! The search for lasting changes, on months whose true regressions are known.

use fastrand::Rng;
use profiler_report::changes::{Change, Changes, Shape};
use profiler_report::diff::Verdict;

use crate::host::{HOURS, Host, hour_of};

const FOREVER: f64 = f64::MAX;

fn told(changes: &Changes) -> Vec<String> {
    let rows = changes.rows.iter().map(|it| {
        format!(
            "{} {} {:?} {:?} at {:.1}: {:.2} -> {:.2}",
            it.service(),
            it.name,
            it.verdict,
            it.shape,
            hour_of(it.time),
            it.before,
            it.after
        )
    });
    let load = changes.load.iter().map(|it| {
        format!(
            "load of {:?} at {:.1}: {:.3} -> {:.3}",
            it.labels,
            hour_of(it.time),
            it.before,
            it.after
        )
    });
    rows.chain(load).collect()
}

fn rows_of(changes: &Changes, service: usize) -> Vec<&Change> {
    changes.rows.iter().filter(|row| row.service() == format!("{service}.service")).collect()
}

/// Each service uses a core.
fn busy_host(services: usize, seed: u64) -> Host {
    Host::of(std::iter::repeat_n(1.0, services), seed)
}

#[test]
fn an_unchanged_host_has_at_most_one_finding_a_month() {
    for seed in 0..2 {
        let found = told(&Host::new(seed).search(0, 0..HOURS));
        assert!(found.len() <= 1, "{found:#?}");
    }
}

#[test]
fn an_unchanged_week_has_no_finding_on_whichever_day_it_is_searched() {
    let host = Host::of([4.0, 1.0, 0.2, 0.05].into_iter().cycle().take(12), 7);
    let ends = (400..400 + 168).step_by(31);
    let mut found: Vec<_> =
        ends.flat_map(|end| told(&host.search(end - 360, end - 168..end))).collect();
    found.sort();
    assert!(found.len() <= 1, "{found:#?}");
}

#[test]
fn steps_of_two_percent_are_found_named_and_timed() {
    let (mut right, mut planted, mut others) = (0, 0, 0);
    for seed in 0..2 {
        let (mut host, random) = (busy_host(25, seed), &mut Rng::with_seed(seed));
        let steps: Vec<_> = (0..25).map(|service| host.plant(service, 0.02, random)).collect();
        let changes = host.search(0, 0..HOURS);
        for (service, (hour, name)) in steps.iter().enumerate() {
            let rows = rows_of(&changes, service);
            let is_right = |row: &&Change| {
                row.name == *name && row.is_open() && (hour_of(row.time) - hour).abs() <= 1.0
            };
            right += usize::from(rows.iter().any(is_right));
            others += rows.len().saturating_sub(1);
            planted += 1;
        }
    }
    assert!(10 * right >= 9 * planted && others <= 1, "{right} of {planted}, and {others} others");
}

#[test]
fn a_finding_has_its_size_and_says_when_it_was_mended() {
    let (mut host, random) = (busy_host(3, 11), &mut Rng::with_seed(1));
    let open = host.services[0].regress(0.5, 300.5..FOREVER, random);
    let mended = host.services[1].regress(0.1, 200.25..290.75, random);
    let cured = host.services[2].regress(0.1, 0.0..500.0, random);
    let changes = host.search(0, 0..HOURS);
    let outline =
        |row: &Change| (row.name.clone(), row.verdict, row.mended.map(|it| hour_of(it).round()));
    let expected = [
        (open, Verdict::Slower, None),
        (mended, Verdict::Slower, Some(291.0)),
        (cured, Verdict::Faster, None),
    ];
    assert_eq!(
        changes.rows.iter().map(outline).collect::<Vec<_>>(),
        expected,
        "{:#?}",
        told(&changes)
    );
    // Half as much again is a third of the new whole.
    let row = &changes.rows[0];
    assert!(
        (row.relative - 0.5).abs() < 0.08 && (row.after - row.before - 33.0).abs() < 5.0,
        "{row:?}"
    );
    assert!((row.cores - 0.5).abs() < 0.15, "{}", row.cores);
    assert!(changes.load.is_empty(), "{:?}", changes.load);
    assert_eq!(changes.worst().unwrap().0, "0.service");
}

#[test]
fn a_slow_drift_is_one_finding() {
    let (mut host, random) = (busy_host(10, 12), &mut Rng::with_seed(1));
    let ramps = (0..10).map(|at| 30.0 * at as f64..if at % 2 == 0 { 720.0 } else { 500.0 });
    let names: Vec<_> = host
        .services
        .iter_mut()
        .zip(ramps)
        .map(|(it, ramp)| it.drift(0.06, ramp, random))
        .collect();
    let changes = host.search(0, 0..HOURS);
    let is_found = |(service, name): &(usize, &String)| matches!(rows_of(&changes, *service)[..], [row] if row.name == **name && row.shape == Shape::Drift);
    assert!(
        names.iter().enumerate().filter(is_found).count() >= 9,
        "{names:?} {:#?}",
        told(&changes)
    );
}

#[test]
fn more_load_is_told_apart_and_blames_no_function() {
    let mut host = busy_host(2, 13);
    host.services[1].more_load = (400.0, 1.6);
    let changes = host.search(0, 0..HOURS);
    let [rise] = &changes.load[..] else { panic!("{:#?}", told(&changes)) };
    assert_eq!(
        (rise.labels["unit"].as_str(), changes.rows.len()),
        ("1.service", 0),
        "{:#?}",
        told(&changes)
    );
    assert!(
        (hour_of(rise.time) - 400.0).abs() <= 1.0 && (rise.after / rise.before - 1.6).abs() < 0.2,
        "{rise:?}"
    );
}

#[test]
fn a_rise_of_the_last_hours_is_recent_until_it_has_held_for_half_a_day() {
    let mut host = busy_host(1, 14);
    let name = host.services[0].regress(0.1, 600.0..FOREVER, &mut Rng::with_seed(1));
    let names = |rows: &[Change]| rows.iter().map(|row| row.name.clone()).collect::<Vec<_>>();
    let [early, late] = [604, 616].map(|end| host.search(end - 360, end - 168..end));
    assert_eq!((names(&early.rows), names(&early.recent)), (vec![], vec![name.clone()]));
    assert_eq!((names(&late.rows), names(&late.recent)), (vec![name], vec![]));
}
