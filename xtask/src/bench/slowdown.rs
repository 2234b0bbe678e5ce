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
const EMPTY: &str = "An empty BPF program";
/// The first prints its pace. The second prints how long an interrupt holds it up, which varies far
/// less, but leaves out what the caches lose.
const WORKLOADS: [&str; 2] = ["./paths 800", "./interrupts 400"];

pub(super) fn run(bench: &Bench) -> Result<()> {
    let (lab, builds) = (profilers::lab(bench)?, bench.builds()?);
    lab.build("paths.c", FRAME_POINTERS);
    lab.build("interrupts.c", FRAME_POINTERS);
    let ways = ways(bench, &builds)?;
    let [paces, interrupts] = WORKLOADS.map(|workload| {
        interleave(&ways, ROUNDS, |(name, line)| {
            let said = lab.run(&line.replace("WORKLOAD", workload));
            let figure = said.lines().find_map(|line| line.parse::<f64>().ok());
            figure.with_context(|| format!("{name}: {workload} printed no figure"))
        })
    });
    let (paces, interrupts) = (paces?, interrupts?);
    let slowdown = |way: usize| 100.0 * (1.0 - median_ratio(&paces[way], &paces[0]));
    // Other guests of the hypervisor can only add to it.
    let interrupt = |way: usize| interrupts[way].iter().copied().fold(f64::NAN, f64::min) / 1000.0;
    let way_of = |name: &str| ways.iter().position(|way| way.0 == name);

    println!(
        "The target's slowdown; the median of {ROUNDS} interleaved rounds, and for an interrupt the least.\n"
    );
    let at_high = format!("At {HIGH} Hz");
    table::header(&["Profiler", &at_high, "Derived for 97 Hz", "An interrupt", "Target"]);
    for (way, (name, _)) in ways.iter().enumerate().skip(1) {
        let high = slowdown(way);
        let usual = high * 97.0 / HIGH;
        let is_ours = builds.iter().any(|build| build.name == name);
        let mut target = Vec::from_iter(is_ours.then(|| table::verdict("0.3%", usual < 0.3)));
        if let (true, Some(empty), Some(perf)) =
            (is_ours, way_of(EMPTY), way_of(&Profiler::Perf.name()))
        {
            let part = (interrupt(way) - interrupt(empty)) / (interrupt(perf) - interrupt(empty));
            let words = format!("half of perf's over the floor ({part:.2})");
            target.push(table::verdict(&words, part <= 0.5));
        }
        table::row(&[
            name,
            &format!("{high:.1}%"),
            &format!("{usual:.3}%"),
            &format!("{:.2} us", interrupt(way)),
            &target.join("; "),
        ]);
    }
    println!();
    for (flags, profiler) in [
        ("", Profiler::Profilerd as fn(_) -> _),
        (", --unwind fp", Profiler::ProfilerdFramePointers),
    ] {
        let own = || builds.iter().filter_map(|build| way_of(&profiler(build).name()));
        bench.compare(&format!("Slowdown at {HIGH} Hz, in %{flags}"), own().map(slowdown));
        bench.compare(&format!("An interrupt, in us{flags}"), own().map(interrupt));
    }
    Ok(())
}

/// Each way's name, and its line with a place for the workload. The first is the base.
fn ways(bench: &Bench, builds: &[Build]) -> Result<Vec<(String, String)>> {
    let profilerd = |build: &Build, flags| {
        format!("{} {flags} -F {HIGH} -o out.folded -- WORKLOAD", build.program)
    };
    let mut ways = vec![("None".to_owned(), "WORKLOAD".to_owned())];
    if let Some(build) = bench.builds_with_experiments()?.first() {
        ways.push((EMPTY.to_owned(), profilerd(build, "--experiment empty-program")));
    }
    for build in builds {
        ways.push((Profiler::Profilerd(build).name(), profilerd(build, "")));
        ways.push((
            Profiler::ProfilerdFramePointers(build).name(),
            profilerd(build, "--unwind fp"),
        ));
    }
    if bench.has_peers() {
        let perf = format!("perf record -o perf.data -N -e cpu-clock -g -F {HIGH} -- WORKLOAD");
        ways.push((Profiler::Perf.name(), perf));
        let bee = profilers::probee(&format!("-f {HIGH} -- WORKLOAD"));
        ways.push((Profiler::ProfileBee.name(), bee));
    }
    Ok(ways)
}
