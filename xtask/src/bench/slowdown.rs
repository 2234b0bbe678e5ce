//! How much sampling slows its target. At 97 Hz that is lost in the noise, so it is measured at a
//! hundred times the rate.

use anyhow::{Context, Result};
use profiler_tests::FRAME_POINTERS;

use super::context::{Bench, Build};
use super::measure::{interleave, median_ratio};
use super::profilers::{self, Profiler};
use super::table;

const HIGH: f64 = 9973.0;
const ROUNDS: usize = 7;
const WORKLOAD: &str = "./paths 800";

pub(super) fn run(bench: &Bench) -> Result<()> {
    let (lab, builds) = (profilers::lab(bench)?, bench.builds()?);
    lab.build("paths.c", FRAME_POINTERS);
    let profilerd = |build: &Build, flags| {
        format!("{} {flags} -F {HIGH} -o out.folded -- {WORKLOAD}", build.program)
    };
    // Each way's name and line. The first is the base.
    let mut ways = vec![("None".to_owned(), WORKLOAD.to_owned())];
    if let Some(build) = bench.builds_with_experiments()?.first() {
        ways.push((
            "An empty BPF program".to_owned(),
            profilerd(build, "--experiment empty-program"),
        ));
    }
    for build in &builds {
        ways.push((Profiler::Profilerd(build).name(), profilerd(build, "")));
        ways.push((
            Profiler::ProfilerdFramePointers(build).name(),
            profilerd(build, "--unwind fp"),
        ));
    }
    if bench.has_peers() {
        let perf = format!("perf record -o perf.data -N -e cpu-clock -g -F {HIGH} -- {WORKLOAD}");
        ways.push((Profiler::Perf.name(), perf));
        let bee = profilers::probee(&format!("-f {HIGH} -- {WORKLOAD}"));
        ways.push((Profiler::ProfileBee.name(), bee));
    }
    let paces = interleave(&ways, ROUNDS, |(name, line)| {
        let pace = lab.run(line).lines().find_map(|line| line.parse::<f64>().ok());
        pace.with_context(|| format!("{name}: the workload printed no pace"))
    })?;
    let slowdown = |way: usize| 100.0 * (1.0 - median_ratio(&paces[way], &paces[0]));

    println!("The target's slowdown; medians of {ROUNDS} interleaved rounds.\n");
    table::header(&["Profiler", &format!("At {HIGH} Hz"), "Derived for 97 Hz", "Target"]);
    for (way, (name, _)) in ways.iter().enumerate().skip(1) {
        let high = slowdown(way);
        let usual = high * 97.0 / HIGH;
        let has_target = builds.iter().any(|build| build.name == name);
        let target = if has_target { table::verdict("0.3%", usual < 0.3) } else { String::new() };
        table::row(&[name, &format!("{high:.1}%"), &format!("{usual:.3}%"), &target]);
    }
    println!();
    let slowdown_by = |profiler: Profiler| {
        ways.iter().position(|(name, _)| *name == profiler.name()).map(slowdown)
    };
    let figure = format!("Slowdown at {HIGH} Hz, in %");
    bench.compare(&figure, builds.iter().map(Profiler::Profilerd).filter_map(slowdown_by));
    bench.compare(
        &format!("{figure}, --unwind fp"),
        builds.iter().map(Profiler::ProfilerdFramePointers).filter_map(slowdown_by),
    );
    Ok(())
}
