//! Costs that must grow no faster than their input: mappings, perf maps, and files for each process.

use std::time::Duration;

use anyhow::Result;
use profiler_tests::{FRAME_POINTERS, Lab, Running};

use super::measure::{interleave, median};
use super::{Bench, table};

const ROUNDS: usize = 3;
const WINDOW: Duration = Duration::from_millis(500);
const WINDOWS: u32 = 10;

/// The CPU seconds that a profilerd takes for an input of some size.
type Cost = fn(&Lab, &str, u32) -> Result<f64>;

const CASES: [(&str, [u32; 2], Cost); 4] = [
    ("mappings, made while recorded", [20_000, 60_000], new_mappings),
    ("mappings, read from /proc", [20_000, 60_000], old_mappings),
    ("MB of perf map, for each window", [10, 100], perf_map),
    ("processes, with a file each", [1000, 10_000], files),
];

pub(super) fn run(bench: &Bench) -> Result<()> {
    let (lab, builds) = (bench.lab()?, bench.builds()?);
    for workload in ["mappings.c", "large_map.c", "swarm.c", "brief.c"] {
        lab.build(workload, FRAME_POINTERS);
    }
    table::header(&["Input", "Profiler", "CPU", "Target"]);
    for (input, sizes, cost) in CASES {
        for size in sizes {
            let rounds = bench.full_or_quick(ROUNDS, 1);
            let costs = interleave(&builds, rounds, |build| cost(&lab, &build.program, size))?;
            let milliseconds = costs.into_iter().map(|costs| median(costs) * 1e3);
            bench.report(&format!("{size} {input}"), "ms", &builds, milliseconds, None);
        }
    }
    println!();
    Ok(())
}

/// A daemon ends with its target. Until it is waited for, its times can still be read.
fn cpu_seconds_at_end(daemon: Running) -> Result<f64> {
    let stat = format!("/proc/{}/stat", daemon.pid());
    while !std::fs::read_to_string(&stat)?.contains(") Z ") {
        std::thread::sleep(Duration::from_millis(50));
    }
    let seconds = daemon.footprint().cpu_seconds;
    daemon.wait().expect_success("profilerd");
    Ok(seconds)
}

fn new_mappings(lab: &Lab, program: &str, count: u32) -> Result<f64> {
    let mut target = lab.start(&format!("sh -c 'read line; exec ./mappings {count}'"));
    let daemon = lab.start(&format!("{program} -F 999 -o out.folded --pid {}", target.pid()));
    daemon.wait_for("Recording ");
    target.send_line();
    target.wait_for("up\n");
    target.send_line();
    cpu_seconds_at_end(daemon)
}

fn old_mappings(lab: &Lab, program: &str, count: u32) -> Result<f64> {
    let mut target = lab.start(&format!("./mappings {count}"));
    target.wait_for("up\n");
    let daemon = lab.start(&format!("{program} -F 999 -o out.folded --pid {}", target.pid()));
    daemon.wait_for("Recording ");
    target.send_line();
    cpu_seconds_at_end(daemon)
}

/// After the first two windows, which read all. The map grows, and a window has some 50 functions.
fn perf_map(lab: &Lab, program: &str, megabytes: u32) -> Result<f64> {
    let mut target = lab.start(&format!("./large_map {megabytes} 1000000"));
    target.wait_for("up\n");
    let daemon = lab.start(&format!("{program} --window {WINDOW:?} --pid {}", target.pid()));
    daemon.wait_for("Recording ");
    target.send_line();
    while daemon.bytes_read() < 2_000_000 * u64::from(megabytes) {
        std::thread::sleep(WINDOW);
    }
    std::thread::sleep(4 * WINDOW);
    let before = daemon.footprint().cpu_seconds;
    std::thread::sleep(WINDOWS * WINDOW);
    let spent = daemon.footprint().cpu_seconds - before;
    daemon.stop();
    std::fs::remove_file(format!("/tmp/perf-{}.map", target.pid()))?;
    Ok(spent / f64::from(WINDOWS))
}

fn files(lab: &Lab, program: &str, count: u32) -> Result<f64> {
    lab.run("rm -rf each");
    let mut target = lab.start(&format!("sh -c 'read line; exec ./swarm {count} - ./brief 0.3'"));
    let daemon = lab.start(&format!("{program} -F 4999 -o each/%p.folded --pid {}", target.pid()));
    daemon.wait_for("Recording ");
    target.send_line();
    cpu_seconds_at_end(daemon)
}
