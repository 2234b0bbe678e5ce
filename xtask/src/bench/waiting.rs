//! What `--off-cpu` costs a program that does little but switch, and a server under load.

use anyhow::{Context, Result};
use profiler_tests::{FRAME_POINTERS, Lab, wait_until};

use super::context::{Bench, Build};
use super::measure::{interleave, median, median_ratio};
use super::{profilers, table};

const OFF_CPU: &str = "--off-cpu";
/// Takes stacks as kernels without `sched_exit_tp` must.
const FALLBACK: &str = "--off-cpu --experiment walk-on-leaving";

/// A profilerd and its flags, or none for the base.
type Way<'a> = Option<(&'a Build, &'static str)>;

pub(super) fn run(bench: &Bench) -> Result<()> {
    let lab = bench.lab()?;
    lab.build("waits.c", FRAME_POINTERS);
    let (builds, with_experiments) = (bench.builds()?, bench.builds_with_experiments()?);
    let mut ways = vec![None];
    for (builds, flags) in [(&builds, ""), (&builds, OFF_CPU), (&with_experiments, FALLBACK)] {
        ways.extend(builds.iter().map(|build| Some((build, flags))));
    }
    let (rounds, operations) = bench.full_or_quick((7, 200_000), (5, 80_000));
    println!(
        "Medians of {rounds} interleaved rounds; each slowdown is against the base of its round.\n"
    );
    table::header(&["Workload", "Profiler", "An operation", "Slowdown", "Target"]);
    let times = interleave(&ways, rounds, |way| {
        let profiler =
            way.map(|(build, flags)| format!("{} {flags} -o out.folded --", build.program));
        let line = format!("{} taskset 1 ./waits pipes {operations}", profiler.unwrap_or_default());
        Ok(lab.run(&line).trim().parse()?)
    })?;
    report(bench, "Pipe ping-pong on one CPU", 15.0, &ways, &times);

    let redis = lab.start("redis-server --port 0 --unixsocket redis.sock --save ''");
    wait_until(|| redis.said(), || lab.path("redis.sock").exists());
    let times = interleave(&ways, rounds, |way| {
        let _daemon = way.map(|(build, flags)| {
            profilers::start(&lab, build, &format!("{flags} -o out.folded -p {}", redis.pid()))
        });
        nanoseconds_a_request(&lab, operations)
    })?;
    report(bench, "redis, 50 clients", 5.0, &ways, &times);
    println!();
    Ok(())
}

fn nanoseconds_a_request(lab: &Lab, requests: u32) -> Result<f64> {
    let said = lab.run(&format!("redis-benchmark -s redis.sock -t set -n {requests} --csv"));
    let rate = said.lines().last().and_then(|row| row.split('"').nth(3)?.parse::<f64>().ok());
    Ok(1e9 / rate.with_context(|| format!("redis-benchmark said {said:?}"))?)
}

/// `times` has the nanoseconds of an operation, by way and round.
fn report(bench: &Bench, workload: &str, target: f64, ways: &[Way], times: &[Vec<f64>]) {
    for (way, own) in ways.iter().zip(times) {
        let slowdown = 100.0 * (median_ratio(own, &times[0]) - 1.0);
        let verdict = match way {
            Some((_, OFF_CPU)) => table::verdict(&format!("{target}%"), slowdown <= target),
            _ => String::new(),
        };
        let name = way.map(|(build, flags)| format!("{} {flags}", build.name));
        table::row(&[
            workload,
            name.as_deref().unwrap_or("No profiler").trim(),
            &format!("{:.0} ns", median(own.iter().copied())),
            &format!("{slowdown:.1}%"),
            &verdict,
        ]);
    }
    for flags in ["", OFF_CPU, FALLBACK] {
        let alike = ways.iter().zip(times).filter(|(way, _)| way.is_some_and(|it| it.1 == flags));
        let figure = format!("{workload}: an operation, in ns {flags}");
        bench.compare(figure.trim(), alike.map(|(_, own)| median(own.iter().copied())));
    }
}
