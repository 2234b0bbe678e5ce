//! The diff on a simulated service, with as few as 150 samples a window.

use fastrand::Rng;
use profiler_model::Extent;
use profiler_report::By;
use profiler_report::diff::{self, Caveat, Diff, Listing, Needed, Options, Side, Verdict};

use crate::chance::percent_of;
use crate::service::{PERIOD, Service, Shape, WINDOW_SECONDS};

const FEW: f64 = 150.0;
const MINUTE: usize = 6;

fn report(sides: [Side; 2]) -> Diff {
    diff::compare(sides, &Options::default()).unwrap().report(Listing::default())
}

/// `samples` are those of an unchanged window, on each side.
fn sides(random: &mut Rng, after: &Service, windows: usize, samples: [f64; 2]) -> [Side; 2] {
    [
        Service::unchanged().side(random, windows, samples[0]),
        after.side(random, windows, samples[1]),
    ]
}

fn regressions(diff: &Diff) -> Vec<&str> {
    let slower = diff.rows.iter().filter(|row| row.verdict == Verdict::Slower);
    let mut names: Vec<_> = slower.map(|row| row.name.as_str()).collect();
    names.sort_unstable();
    names
}

fn assert_names_each_shape(
    what: &str,
    least: f64,
    sides: impl Fn(&mut Rng, &Service) -> [Side; 2],
) {
    let found = Shape::ALL.map(|shape| {
        let after = Service::regressed(shape, 30.0);
        let found = percent_of(100, |random, _| {
            regressions(&report(sides(random, &after))) == shape.causes()
        });
        println!("{what}, {shape:?}: the causes and nothing else in {found}%");
        found
    });
    assert!(found.iter().all(|&found| found >= least), "{found:?}");
}

#[test]
fn each_cause_is_one_finding_in_a_minute() {
    assert_names_each_shape("A minute", 85.0, |random, it| sides(random, it, MINUTE, [FEW; 2]));
}

#[test]
fn each_cause_is_one_finding_in_three_windows() {
    assert_names_each_shape("Three windows", 80.0, |random, it| sides(random, it, 3, [FEW; 2]));
}

#[test]
fn more_samples_make_no_more_findings() {
    let many = [100.0 * FEW; 2];
    assert_names_each_shape("100 times", 90.0, |random, it| sides(random, it, MINUTE, many));
}

#[test]
fn each_cause_is_one_finding_while_load_rises() {
    let samples = [FEW, 1.4 * FEW];
    assert_names_each_shape("More load", 80.0, |random, it| sides(random, it, MINUTE, samples));
}

#[test]
fn each_cause_is_one_finding_in_runs() {
    assert_names_each_shape("Ten runs", 85.0, |random, after| {
        sides(random, after, 10, [FEW; 2]).map(|mut side| {
            side.profiles.iter_mut().for_each(|run| run.meta.extent = Extent::Runs);
            Side { are_blocks: false, ..side }
        })
    });
}

#[test]
fn each_cause_is_one_finding_in_a_file() {
    assert_names_each_shape("A file", 85.0, |random, after| {
        sides(random, after, 1, [6.0 * FEW; 2]).map(|side| Side { are_blocks: false, ..side })
    });
}

#[test]
fn at_most_5_percent_of_unchanged_services_report_a_regression_whatever_their_load() {
    let service = Service::unchanged();
    for samples in [FEW, 20.0 * FEW] {
        for load in [1.0, 1.5, 0.5] {
            let alarms = percent_of(300, |random, _| {
                let diff = report(sides(random, &service, MINUTE, [samples, load * samples]));
                !regressions(&diff).is_empty()
            });
            println!("{samples} samples a window, load {load}: {alarms}% report a regression");
            assert!(alarms <= 5.0);
        }
    }
}

#[test]
fn load_is_told_apart_from_what_got_dearer() {
    let (random, samples) = (&mut Rng::with_seed(1), [20.0 * FEW, 28.0 * FEW]);
    let diff = report(sides(random, &Service::unchanged(), MINUTE, samples));
    assert!(diff.headline().starts_with("No function got dearer in 60.0 s a side; load rose "));
    assert_eq!((diff.regressed, diff.verdict), (0.0, Verdict::Slower));

    let diff = report(sides(random, &Service::regressed(Shape::SlowerLeaf, 30.0), MINUTE, samples));
    let [load] = &diff.load[..] else { panic!("{}", diff.headline()) };
    assert!((1.3..1.5).contains(&(load.after / load.before)), "{load:?}");
    // It does 1.4 times the work, and each piece costs 30% of the old whole more.
    assert!((0.38..0.46).contains(&(diff.regressed / diff.before)), "{diff:?}");
}

#[test]
fn at_least_80_percent_of_changes_at_the_stated_limit_are_found() {
    for (windows, samples) in [(3, FEW), (MINUTE, FEW), (MINUTE, 20.0 * FEW), (1, 6.0 * FEW)] {
        let found = percent_of(100, |random, at| {
            let mut service = Service::unchanged();
            let limit = report(sides(random, &service, windows, [samples; 2])).detectable;
            let weight = 100.0 * limit * WINDOW_SECONDS as f64 / PERIOD / samples;
            // Every other one spends its time in a library that the rest calls too.
            [Service::add, Service::query][at % 2](&mut service, "shop.Timer.tick", weight);
            let diff = report(sides(random, &service, windows, [samples; 2]));
            regressions(&diff).contains(&"shop.Timer.tick")
        });
        println!("{windows} windows of {samples} samples: {found}% found at the limit");
        assert!(found >= 80.0);
    }
}

#[test]
fn too_little_data_is_said_first_with_the_movers_and_a_length_that_is_enough() {
    let after = Service::regressed(Shape::NewCaller, 30.0);
    let mut told = 0;
    let settled = percent_of(100, |random, _| {
        let diff = report(sides(random, &after, 3, [4.0; 2]));
        let Some(Needed::Seconds(seconds)) = diff.needed else {
            return !diff.rows.is_empty();
        };
        told += 1;
        assert!(diff.headline().starts_with("Too little data to tell in 30.0 s a side"));
        assert!(diff.rows.iter().all(|row| row.verdict == Verdict::Moved));
        assert!(!diff.unconfirmed.is_empty(), "{diff:?}");
        let windows = seconds.div_ceil(WINDOW_SECONDS) as usize;
        regressions(&report(sides(random, &after, windows, [4.0; 2]))).contains(&"shop.Orders.row")
    });
    assert!(told >= 90 && settled >= 90.0, "told {told} times, and settled {settled}%");
}

#[test]
fn the_total_has_one_verdict_whatever_the_rows_are() {
    for seed in 0..50 {
        let after = Service::regressed(Shape::SlowerHelper, 12.0);
        let sides = sides(&mut Rng::with_seed(seed), &after, MINUTE, [FEW; 2]);
        let verdicts = [By::Function, By::Label("unit".into())].map(|by| {
            let comparison = diff::compare(sides.clone(), &Options { by, ..Options::default() });
            comparison.unwrap().report(Listing::default()).verdict
        });
        assert_eq!(verdicts, [verdicts[0]; 2], "seed {seed}");
    }
}

/// A job takes another part of each window, as a nightly one does of each hour.
#[test]
fn a_side_of_one_window_takes_its_noise_from_its_neighbours() {
    let window = |random: &mut Rng| {
        let mut service = Service::unchanged();
        service.add("shop.Backup.run", 5.0 + 20.0 * random.f64());
        service.windows(random, 1, 50_000.0)
    };
    let alarms = [0, 4].map(|neighbours| {
        percent_of(100, |random, _| {
            let diff = report([0, 1].map(|_| Side {
                profiles: window(random),
                neighbours: (0..neighbours).flat_map(|_| window(random)).collect(),
                are_blocks: true,
                ..Side::default()
            }));
            assert_eq!(diff.caveats.contains(&Caveat::OneRunEach), neighbours == 0);
            !regressions(&diff).is_empty()
        })
    });
    assert!(alarms[0] >= 20.0 && alarms[1] <= 5.0, "{alarms:?}");
}
