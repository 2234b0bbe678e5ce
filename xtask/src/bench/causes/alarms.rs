//! How often unchanged programs report a regression, and whether the stated limit is true.

use profiler_tests::Lab;

use super::cases::{PROGRAMS, regressions};
use super::record::{BUSY_MINUTES, CALM_MINUTES, RUNS};
use crate::bench::table;

const SPLITS: usize = 40;
const PLANTINGS: usize = 10;
const PLANTED: &str = "planted_at_the_limit";

pub(super) fn print(lab: &Lab) {
    let mut random = fastrand::Rng::with_seed(1);
    let pairs = |minutes: &[[&str; 2]]| -> Vec<String> {
        let of = |name| minutes.iter().map(move |[a, b]| format!("{name}-{a} {name}-{b}"));
        PROGRAMS.iter().flat_map(|program| of(program.name)).collect()
    };
    let stretches = [&CALM_MINUTES[..], &BUSY_MINUTES].map(|minutes| minutes.windows(2));
    let adjacent: Vec<_> = stretches.into_iter().flatten().map(|it| [it[0], it[1]]).collect();
    let loaded = CALM_MINUTES.map(|calm| BUSY_MINUTES.map(|busy| [calm, busy]));
    let names = PROGRAMS.iter().flat_map(|program| [program.name; SPLITS]);
    let splits = names.enumerate().map(|(number, name)| split(lab, name, number, &mut random));

    table::header(&["Unchanged programs", "Measured", "Target"]);
    for (title, comparisons) in [
        ("Random splits of 20 runs that report a regression", splits.collect()),
        ("Adjacent minutes that do", pairs(&adjacent)),
        ("Minutes under 50% more load that do", pairs(loaded.as_flattened())),
    ] {
        let is_alarm = |sources: &&String| {
            let found = regressions(&lab.json(&format!("diff {sources}")));
            found.first().inspect(|name| eprintln!("{sources}: {name}")).is_some()
        };
        let (alarms, all) = (comparisons.iter().filter(is_alarm).count(), comparisons.len());
        let target = table::verdict("at most 5%", 20 * alarms <= all);
        table::row(&[title, &format!("{alarms} of {all}"), &target]);
    }
    for (title, sides) in [
        ("A new function at the stated limit is found, in runs", ["base.runs", "again.runs"]),
        ("The same, in a minute", ["calm3", "calm4"]),
    ] {
        let each = PROGRAMS.iter().map(|it| found_at_limit(lab, it.name, sides, &mut random));
        let (found, all) = (each.sum::<usize>(), PROGRAMS.len() * PLANTINGS);
        let target = table::verdict("80%", 5 * found >= 4 * all);
        table::row(&[title, &format!("{found} of {all}"), &target]);
    }
    println!();
}

/// Deals a program's unchanged runs into two folders, and returns those.
fn split(lab: &Lab, name: &str, number: usize, random: &mut fastrand::Rng) -> String {
    let of = |recording| (1..=RUNS).map(move |run| format!("{name}-{recording}.runs/{run}.pb.gz"));
    let mut files: Vec<_> = of("base").chain(of("again")).collect();
    random.shuffle(&mut files);
    for (at, file) in files.iter().enumerate() {
        let side = format!("split{number}-{}", at / RUNS);
        lab.run(&format!("mkdir -p {side}; ln {file} {side}/{at}.pb.gz"));
    }
    format!("split{number}-0 split{number}-1")
}

/// Adds a function to the folded stacks of the second side, with as many samples as chance gives it.
fn found_at_limit(lab: &Lab, name: &str, sides: [&str; 2], random: &mut fastrand::Rng) -> usize {
    for (folder, side) in ["a", "b"].into_iter().zip(sides) {
        lab.run(&format!(
            "rm -rf {folder}; mkdir {folder}; number=0
            for source in $(find {name}-{side} -type f 2> /dev/null || echo {name}-{side}); do
                profctl folded $source > {folder}/$((number += 1))
            done"
        ));
    }
    let limit = lab.json("diff a b")["detectable"].as_f64().unwrap_or(0.0);
    let files = lab.run("ls b");
    let is_found = |_: &usize| {
        lab.run("mkdir -p c");
        for file in files.lines() {
            let arrivals = std::iter::repeat_with(|| -(1.0 - random.f64()).ln());
            let times =
                arrivals.scan(0.0, |time, pause| Some(std::mem::replace(time, *time + pause)));
            let samples = times.skip(1).take_while(|&time| time < limit).count();
            let stacks = lab.read(&format!("b/{file}"));
            let process = stacks.split(';').next().unwrap_or_default();
            lab.write(&format!("c/{file}"), format!("{stacks}{process};{PLANTED} {samples}\n"));
        }
        regressions(&lab.json("diff a c")).iter().any(|name| name == PLANTED)
    };
    let found = (0..PLANTINGS).filter(is_found).count();
    lab.run("rm -r c");
    found
}
