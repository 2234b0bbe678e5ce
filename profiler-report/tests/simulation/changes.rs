//! The search for lasting changes, on months whose true regressions are known.

use std::ops::Range;

use fastrand::Rng;
use profiler_model::{Cost, FunctionKind, Sample, Slice, Slices};
use profiler_report::changes::{Change, ChangeOptions, Changes, Shape, changes};
use profiler_report::diff::Verdict;

use crate::chance::{percent_of, poisson};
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

/// The hour and the end of each row, when a function gains these costs in these hours of 640.
fn rows_after(costs: &[(f64, Range<f64>)], releases: &[f64]) -> Vec<(f64, Option<f64>)> {
    let mut host = busy_host(1, 15);
    let name = host.services[0].regress(0.0, 0.0..FOREVER, &mut Rng::with_seed(1));
    costs.iter().for_each(|(cost, time)| host.services[0].again(*cost, time.clone()));
    releases.iter().for_each(|&hour| host.release(hour));
    let mut rows = host.search(280, 472..640).rows;
    assert!(rows.iter().all(|row| row.name == name && row.verdict == Verdict::Slower), "{rows:?}");
    rows.sort_by_key(|row| row.time);
    rows.iter()
        .map(|row| (hour_of(row.time).round(), row.mended.map(|it| hour_of(it).round())))
        .collect()
}

#[test]
fn a_regression_stays_open_through_an_odd_hour_and_when_it_gets_worse() {
    let (young, old) = ((0.25, 624.0..FOREVER), (0.25, 520.0..FOREVER));
    assert_eq!(rows_after(&[young.clone(), (0.6, 639.0..FOREVER)], &[]), [(624.0, None)]);
    assert_eq!(rows_after(&[(0.25, 624.0..639.0)], &[]), [(624.0, None)]);
    assert_eq!(rows_after(&[young, (0.6, 638.0..FOREVER)], &[]), [(624.0, None)]);
    assert_eq!(rows_after(&[(0.25, 520.0..638.0)], &[]), [(520.0, None)]);
    assert_eq!(rows_after(&[old, (0.6, 540.0..FOREVER)], &[]), [(520.0, None), (540.0, None)]);
}

#[test]
fn what_a_release_brings_counts_sooner_and_is_mended_by_its_rollback() {
    assert_eq!(rows_after(&[(0.25, 635.0..FOREVER)], &[]), []);
    assert_eq!(rows_after(&[(0.25, 635.0..FOREVER)], &[635.0]), [(635.0, None)]);
    assert_eq!(rows_after(&[(0.25, 600.0..610.0)], &[]), []);
    assert_eq!(rows_after(&[(0.25, 600.0..610.0)], &[600.0, 610.0]), [(600.0, Some(610.0))]);
}

#[test]
fn a_change_that_outlasts_last_weeks_is_no_weekly_job() {
    assert_eq!(rows_after(&[(0.25, 400.0..420.0), (0.25, 568.0..FOREVER)], &[]), [(568.0, None)]);
}

#[test]
fn in_a_minute_a_function_that_grows_by_half_is_found_and_an_unchanged_one_is_not() {
    for (share, factor, least, most) in
        [(0.3, 1.5, 85.0, 100.0), (0.8, 2.0, 85.0, 100.0), (0.3, 1.0, 0.0, 1.0)]
    {
        let named = percent_of(60, |random, _| {
            let rows = minute(share, factor, random).rows;
            if factor > 1.0 {
                matches!(&rows[..], [row] if row.name == "alpha" && row.is_open())
            } else {
                !rows.is_empty()
            }
        });
        assert!((least..=most).contains(&named), "{named}% of {share} times {factor}");
    }
}

/// One core at 97 Hz. `alpha` has `share` of it, and costs `factor` times as much in the second half.
fn minute(share: f64, factor: f64, random: &mut Rng) -> Changes {
    recording(60, share, |second| if second < 30 { 1.0 } else { factor }, 97.0, random)
}

#[test]
fn a_regression_that_was_rolled_back_and_deployed_again_is_open() {
    let open = percent_of(40, |random, _| {
        let start = random.i64(0..35);
        let is_bad = |second| !(0..15).contains(&second) && !(41..68).contains(&second);
        let factor = |second| if is_bad(start + second) { 40.0 } else { 1.0 };
        let rows = recording(89 - start, 0.01, factor, 14.0, random).rows;
        rows.iter().any(|row| row.name == "alpha" && row.is_open())
    });
    assert!(open >= 85.0, "{open}%");
}

fn recording(
    seconds: i64,
    share: f64,
    factor: impl Fn(i64) -> f64,
    frequency: f64,
    random: &mut Rng,
) -> Changes {
    const SECOND: i64 = 1_000_000_000;
    let list =
        (0..seconds).map(|at| Slice { span: at * SECOND..(at + 1) * SECOND, recorded: SECOND });
    let mut slices = Slices { list: list.collect(), ..Slices::default() };
    let labels = slices.tables.intern_labels([("comm", "app")]);
    for name in ["alpha", "beta", "gamma", "delta"] {
        let frames =
            ["main", name].map(|it| slices.tables.intern_stand_in(it, FunctionKind::Named));
        slices.samples.push(Sample {
            stack: slices.tables.intern_stack(frames),
            labels,
            cost: Cost { count: 1000, value: 0 },
        });
    }
    let second = |at| {
        let rates =
            [share * factor(at), 0.5 * (1.0 - share), 0.3 * (1.0 - share), 0.2 * (1.0 - share)];
        let counts = rates.map(|rate| poisson(random, frequency * rate));
        Vec::from_iter(
            (0..).zip(counts.map(|count| Cost { count, value: count * (1e9 / frequency) as u64 })),
        )
    };
    let seconds: Vec<_> = (0..seconds).map(second).collect();
    let read = &mut |at: usize, costs: &mut Vec<_>| {
        costs.extend(&seconds[at]);
        Ok::<(), ()>(())
    };
    let options = ChangeOptions {
        since: 0,
        deploys: &[],
        zone: jiff::tz::TimeZone::UTC,
        all: true,
        source: &|_| String::new(),
        filters: &[],
        flags: &[],
    };
    changes(&slices, read, &options).unwrap()
}
