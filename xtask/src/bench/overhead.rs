//! What a recording costs: the daemon's CPU and memory, its start, and the walk in the kernel.

use std::time::{Duration, Instant};

use anyhow::Result;
use profiler_tests::{FRAME_POINTERS, Lab};

use super::measure::median;
use super::profilers::{self, Profiler};
use super::{Bench, table};

const ROUNDS: usize = 3;
const FREQUENCY: u32 = 4999;
const SECONDS: u32 = 4;
/// Both are 35 frames deep.
const WORKLOADS: [(&str, &str); 2] =
    [("one stack", "./deep 600000 32"), ("65,536 stacks at random", "./paths 600000")];

pub(super) fn run(bench: &Bench) -> Result<()> {
    let lab = profilers::lab(bench)?;
    lab.build("paths.c", FRAME_POINTERS);
    lab.build("deep.c", FRAME_POINTERS);
    for (stacks, command) in WORKLOADS {
        let title = format!("{stacks}, without debug packages");
        profilers::without_debug_packages(|| to_folded(bench, &title, lab.start(command).pid()))?;
    }
    let (stacks, command) = WORKLOADS[1];
    let target = lab.start(command);
    to_folded(bench, &format!("{stacks}, with the C library's debug package"), target.pid())?;
    memory_and_start(&lab, target.pid());
    drop(target);
    steady_state(&lab);
    walk(&lab);
    Ok(())
}

/// All at once on one process, so that they meet the same machine.
fn to_folded(bench: &Bench, title: &str, pid: u32) -> Result<()> {
    let all = [Profiler::Perf, Profiler::ProfileBee, Profiler::Ours, Profiler::OursFramePointers];
    let labs = all.iter().map(|_| profilers::lab(bench)).collect::<Result<Vec<_>>>()?;
    let results = std::thread::scope(|scope| {
        let start = |(profiler, lab): (Profiler, _)| {
            scope.spawn(move || profiler.attach(lab, pid, 997, 60))
        };
        let running: Vec<_> = all.into_iter().zip(&labs).map(start).collect();
        running.into_iter().flat_map(|thread| thread.join()).collect::<Result<Vec<_>>>()
    })?;
    println!("From start to folded file, 60 s at 997 Hz: {title}.\n");
    table::header(&["Profiler", "Samples", "Distinct stacks", "Own CPU", "Of perf's", "Target"]);
    let [perf, bee] = [0, 1].map(|at| results[at].1.cpu_seconds);
    for (profiler, (stacks, usage)) in all.into_iter().zip(&results) {
        let seconds = usage.cpu_seconds;
        let verdicts = [
            table::verdict("a tenth", seconds <= perf / 10.0),
            table::verdict("below profile-bee", seconds < bee),
        ];
        table::row(&[
            profiler.name().to_owned(),
            stacks.total().to_string(),
            stacks.0.len().to_string(),
            format!("{seconds:.2} s"),
            format!("{:.2}", seconds / perf),
            if profiler == Profiler::Ours { verdicts.join("; ") } else { String::new() },
        ]);
    }
    println!();
    Ok(())
}

/// Two whole windows into the store, after a minute in which it has met nearly every stack.
fn steady_state(lab: &Lab) {
    for (stacks, command) in WORKLOADS {
        let target = lab.start(command);
        let daemon = lab.start_profilerd(&format!("-p {} -F {FREQUENCY}", target.pid()));
        let [before, after] = [62, 20].map(|seconds| {
            std::thread::sleep(Duration::from_secs(seconds));
            [daemon.footprint().cpu_seconds, target.footprint().cpu_seconds]
        });
        let each = (after[0] - before[0]) * 1e6 / ((after[1] - before[1]) * f64::from(FREQUENCY));
        let figure = format!("CPU a sample at steady state, 35 frames, {stacks}");
        table::row(&[figure, format!("{each:.1} us"), table::verdict("3 us", each <= 3.0)]);
    }
}

/// Watching costs CPU, so these are runs of their own.
fn memory_and_start(lab: &Lab, pid: u32) {
    let rounds = [(); ROUNDS].map(|()| {
        let started = Instant::now();
        let daemon =
            lab.start_profilerd(&format!("-p {pid} -F {FREQUENCY} -d {SECONDS}s -o out.folded"));
        let (start, mut memory, mut resident) = (started.elapsed().as_secs_f64(), 0, 0);
        while !daemon.said().contains("Wrote ") {
            let now = daemon.footprint();
            (memory, resident) = (memory.max(now.memory_bytes), resident.max(now.resident_bytes));
            std::thread::sleep(Duration::from_millis(1));
        }
        [start, memory as f64 / 1e6, resident as f64 / 1e6]
    });
    let [start, peak, resident] = [0, 1, 2].map(|figure| median(rounds.map(|round| round[figure])));
    table::header(&["Figure", "profilerd", "Target"]);
    table::row(&[
        "Peak memory (PSS), daemon and child together".to_owned(),
        format!("{peak:.1} MB; their RSS adds up to {resident:.1} MB"),
        table::verdict("40 MB", peak <= 40.0),
    ]);
    table::row(&[
        "Until sampling begins".to_owned(),
        format!("{start:.3} s"),
        table::verdict("0.3 s", start <= 0.3),
    ]);
}

fn walk(lab: &Lab) {
    println!("\nThe user stack in the kernel, the two ways taking turns at 999 Hz; medians.\n");
    table::header(&["Frames", "Our walk", "bpf_get_stack", "Ratio", "Target"]);
    for frames in [35, 120, 400] {
        let said = lab.attempt(&format!("profilerd --verbose --experiment race-walks --unwind fp -F 999 -o out.folded -- ./deep 2000 {}", frames - 3)).stderr;
        let time = |way: &str| {
            median(
                said.lines()
                    .filter_map(|line| line.split_once(way)?.1.split(' ').next()?.parse().ok()),
            )
        };
        let (ours, helpers) = (time("own walk: "), time("bpf_get_stack: "));
        let (note, target) = if frames > 127 {
            (", cut at 127", String::new())
        } else {
            ("", table::verdict("half", ours <= helpers / 2.0))
        };
        table::row(&[
            frames.to_string(),
            format!("{ours} ns"),
            format!("{helpers} ns{note}"),
            format!("{:.2}", ours / helpers),
            target,
        ]);
    }
    println!();
}
