//! What a recording costs: the daemon's CPU and memory, its start, and the walk in the kernel.

use std::time::{Duration, Instant};

use anyhow::Result;
use profiler_tests::{FRAME_POINTERS, Lab};

use super::context::{Bench, Build};
use super::measure::{interleave, median};
use super::profilers::{self, Profiler};
use super::table;

const ROUNDS: usize = 3;
const FREQUENCY: u32 = 4999;
/// Both are 35 frames deep.
const WORKLOADS: [(&str, &str); 2] =
    [("one stack", "./deep 600000 32"), ("65,536 stacks at random", "./paths 600000")];

pub(super) fn run(bench: &Bench) -> Result<()> {
    let (lab, builds) = (bench.lab()?, bench.builds()?);
    lab.build("paths.c", FRAME_POINTERS);
    lab.build("deep.c", FRAME_POINTERS);
    for (stacks, command) in WORKLOADS {
        let title = format!("{stacks}, without debug packages");
        profilers::without_debug_packages(|| {
            to_folded(bench, &builds, &title, lab.start(command).pid())
        })?;
    }
    let (stacks, command) = WORKLOADS[1];
    let target = lab.start(command);
    let title = format!("{stacks}, with the C library's debug package");
    to_folded(bench, &builds, &title, target.pid())?;
    table::header(&["Figure", "Profiler", "Measured", "Target"]);
    memory_and_start(bench, &lab, &builds, target.pid())?;
    drop(target);
    steady_state(bench, &lab, &builds);
    walk(bench, &lab)
}

/// All at once on one process, so that they meet the same machine.
fn to_folded(bench: &Bench, builds: &[Build], title: &str, pid: u32) -> Result<()> {
    let seconds = bench.full_or_quick(60, 8);
    let mut all = bench.full_or_quick(vec![Profiler::Perf, Profiler::ProfileBee], Vec::new());
    all.extend(builds.iter().map(Profiler::Profilerd));
    all.extend(builds.iter().map(Profiler::ProfilerdFramePointers));
    let labs = all.iter().map(|_| profilers::lab(bench)).collect::<Result<Vec<_>>>()?;
    let results = std::thread::scope(|scope| {
        let running: Vec<_> = std::iter::zip(&all, &labs)
            .map(|(profiler, lab)| scope.spawn(move || profiler.attach(lab, pid, 997, seconds)))
            .collect();
        running.into_iter().flat_map(|thread| thread.join()).collect::<Result<Vec<_>>>()
    })?;
    let cpu_of = |profiler| Some(results[all.iter().position(|&it| it == profiler)?].1.cpu_seconds);

    println!("From start to folded file, {seconds} s at 997 Hz: {title}.\n");
    table::header(&["Profiler", "Samples", "Distinct stacks", "Own CPU", "Of perf's", "Target"]);
    for (&profiler, (stacks, usage)) in all.iter().zip(&results) {
        let cpu = usage.cpu_seconds;
        let target = match (profiler, cpu_of(Profiler::Perf), cpu_of(Profiler::ProfileBee)) {
            (Profiler::Profilerd(_), Some(perf), Some(bee)) => format!(
                "{}; {}",
                table::verdict("a tenth", cpu <= perf / 10.0),
                table::verdict("below profile-bee", cpu < bee)
            ),
            _ => String::new(),
        };
        table::row(&[
            profiler.name(),
            stacks.total().to_string(),
            stacks.0.len().to_string(),
            format!("{cpu:.2} s"),
            cpu_of(Profiler::Perf).map(|perf| format!("{:.2}", cpu / perf)).unwrap_or_default(),
            target,
        ]);
    }
    println!();
    let figure = format!("Own CPU in s, {title}");
    bench.compare(&figure, builds.iter().map(Profiler::Profilerd).filter_map(cpu_of));
    bench.compare(
        &format!("{figure}, --unwind fp"),
        builds.iter().map(Profiler::ProfilerdFramePointers).filter_map(cpu_of),
    );
    Ok(())
}

/// Whole windows into the store, after a minute in which it has met nearly every stack.
fn steady_state(bench: &Bench, lab: &Lab, builds: &[Build]) {
    for (stacks, command) in WORKLOADS {
        let target = lab.start(command);
        let start = |(number, build)| {
            let arguments = format!("-p {} -F {FREQUENCY} --store store{number}", target.pid());
            profilers::start(lab, build, &arguments)
        };
        let daemons: Vec<_> = builds.iter().enumerate().map(start).collect();
        let cpu_after = |seconds| {
            std::thread::sleep(Duration::from_secs(seconds));
            let of_daemons: Vec<_> = daemons.iter().map(|it| it.footprint().cpu_seconds).collect();
            (of_daemons, target.footprint().cpu_seconds)
        };
        let (before, target_before) = cpu_after(bench.full_or_quick(62, 12));
        let (after, target_after) = cpu_after(bench.full_or_quick(20, 10));
        let samples = (target_after - target_before) * f64::from(FREQUENCY);
        let each = after.iter().zip(before).map(|(after, before)| (after - before) * 1e6 / samples);
        let figure = format!("CPU a sample at steady state, 35 frames, {stacks}");
        bench.report(&figure, "us", builds, each, Some(3.0));
    }
}

/// A short recording's start and peak memory.
struct Watched {
    start_seconds: f64,
    proportional_bytes: u64,
    resident_bytes: u64,
}

/// Watching costs CPU, so these are runs of their own.
fn memory_and_start(bench: &Bench, lab: &Lab, builds: &[Build], pid: u32) -> Result<()> {
    let seconds = bench.full_or_quick(4, 2);
    let runs = interleave(builds, ROUNDS, |build| {
        let started = Instant::now();
        let arguments = format!("-p {pid} -F {FREQUENCY} -d {seconds}s -o out.folded");
        let daemon = profilers::start(lab, build, &arguments);
        let start_seconds = started.elapsed().as_secs_f64();
        let mut run = Watched { start_seconds, proportional_bytes: 0, resident_bytes: 0 };
        while !daemon.said().contains("Wrote ") {
            let now = daemon.footprint();
            run.proportional_bytes = run.proportional_bytes.max(now.memory_bytes);
            run.resident_bytes = run.resident_bytes.max(now.resident_bytes);
            std::thread::sleep(Duration::from_millis(1));
        }
        Ok(run)
    })?;
    let medians =
        |figure: fn(&Watched) -> f64| runs.iter().map(move |runs| median(runs.iter().map(figure)));
    let proportional = medians(|run| run.proportional_bytes as f64 / 1e6);
    bench.report("Peak PSS of daemon and child", "MB", builds, proportional, Some(40.0));
    let resident = medians(|run| run.resident_bytes as f64 / 1e6);
    bench.report("Peak sum of their RSS", "MB", builds, resident, None);
    bench.report("Until sampling begins", "s", builds, medians(|run| run.start_seconds), Some(0.3));
    Ok(())
}

fn walk(bench: &Bench, lab: &Lab) -> Result<()> {
    let builds = bench.builds_with_experiments()?;
    println!("\nThe user stack in the kernel, the two ways taking turns at 999 Hz; medians.\n");
    table::header(&["Frames", "Profiler", "Own walk", "bpf_get_stack", "Ratio", "Target"]);
    for frames in [35, 120, 400] {
        let mut own_times = Vec::new();
        for Build { name, program } in &builds {
            let line = format!(
                "{program} --verbose --experiment race-walks --unwind fp -F 999 -o out.folded -- ./deep 2000 {}",
                frames - 3
            );
            let said = lab.attempt(&line).expect_success(&line).stderr;
            let time = |way: &str| {
                let parse = |line: &str| line.split_once(way)?.1.split(' ').next()?.parse().ok();
                median(said.lines().filter_map(parse))
            };
            let (own, helper) = (time("own walk: "), time("bpf_get_stack: "));
            let (note, target) = if frames > 127 {
                (", cut at 127", String::new())
            } else {
                ("", table::verdict("half", own <= helper / 2.0))
            };
            table::row(&[
                frames.to_string(),
                (*name).to_owned(),
                format!("{own} ns"),
                format!("{helper} ns{note}"),
                format!("{:.2}", own / helper),
                target,
            ]);
            own_times.push(own);
        }
        bench.compare(&format!("The walk of {frames} frames, in ns"), own_times);
    }
    println!();
    Ok(())
}
