//! What the always-on service costs a busy host, and whether its memory stays flat.

use std::time::Duration;

use anyhow::{Context, Result};
use profiler_tests::{FRAME_POINTERS, Footprint, Lab, wait_until};

use super::context::{Bench, Build};
use super::table;

/// Every core is busy with 35-frame stacks and an interpreter, and processes come and go.
const HOST: &str = "for core in $(seq $(nproc)); do ./paths 9000000 & done
    /usr/bin/python3 $W/hot.py 9000000 &
    while :; do cp brief job; ./job 5; rm job; sleep $1; done";

/// A window holds as many samples as at 19 Hz, and goes by 50 times as fast.
const SOAK: &str =
    "frequency = 947\nwindow = '200ms'\n[retention]\nwindows_for = '10s'\nmax_size = '5 MB'";

pub(super) fn run(bench: &Bench) -> Result<()> {
    let (lab, builds) = (bench.lab()?, bench.builds()?);
    lab.build("paths.c", FRAME_POINTERS);
    lab.build("brief.c", FRAME_POINTERS);
    lab.build("crowd.c", FRAME_POINTERS);
    lab.write("host.sh", HOST);
    // As it is packaged. It samples itself too, and would read its own debug information.
    for (number, Build { program, .. }) in builds.iter().enumerate() {
        lab.run(&format!("mkdir {number}; strip --strip-debug -o {number}/profilerd {program}"));
    }
    let cores = std::thread::available_parallelism()?.get() as f64;
    // A full run counts whole minutes, each with its windows and one roll-up.
    let warm_up = bench.full_or_quick(30, 15);
    let percent_of_a_core = |seconds: &Vec<Footprint>| {
        let used = seconds[seconds.len() - 1].cpu_seconds - seconds[warm_up - 1].cpu_seconds;
        100.0 * used / (seconds.len() - warm_up) as f64
    };
    let watch = |config, host, seconds| watch(&lab, builds.len(), config, host, seconds);
    table::header(&["Figure, daemon and child together", "Profiler", "Measured", "Target"]);

    let idle = watch("frequency = 19", "while sleep 5; do :; done", bench.full_or_quick(210, 35))?;
    let shares = idle.iter().map(percent_of_a_core);
    bench.report("CPU on an idle host", "% of a core", &builds, shares, Some(0.02));
    let peaks = idle.iter().map(|seconds| peak(seconds));
    bench.report("Peak PSS on an idle host", "MB", &builds, peaks, Some(25.0));

    let busy = watch("frequency = 19", "bash host.sh 1", bench.full_or_quick(150, 35))?;
    let shares = busy.iter().map(|seconds| percent_of_a_core(seconds) / cores);
    bench.report("CPU for each busy core, at 19 Hz", "% of a core", &builds, shares, Some(0.1));
    let peaks = busy.iter().map(|seconds| peak(seconds));
    bench.report("Peak PSS at 19 Hz", "MB", &builds, peaks, Some(50.0));

    let crowded = watch("frequency = 19", "./crowd 1000", bench.full_or_quick(210, 35))?;
    let shares = crowded.iter().map(percent_of_a_core);
    bench.report("CPU with 1,000 sleeping processes", "% of a core", &builds, shares, Some(0.1));
    let window_bytes = |number| {
        let sql = "SELECT avg(bytes) FROM window WHERE tier = 0";
        let ask = "import sqlite3, sys; print(*sqlite3.connect(sys.argv[1]).execute(sys.argv[2]).fetchone())";
        let said = lab.run(&format!("python3 -c '{ask}' {number}/store/profiles.db '{sql}'"));
        said.trim().parse().unwrap_or(f64::NAN) / 1e3
    };
    bench.report(
        "A window of them on disk",
        "kB",
        &builds,
        (0..builds.len()).map(window_bytes),
        Some(20.0),
    );

    let soak = watch(SOAK, "bash host.sh 0.02", bench.full_or_quick(80, 32))?;
    for (build, seconds) in builds.iter().zip(&soak) {
        let quarters: Vec<f64> = seconds.chunks(seconds.len() / 4).map(peak).collect();
        let is_flat = quarters[3] <= 50.0 && quarters[3] <= quarters[1] * 1.1;
        table::row(&[
            "Peak PSS by quarter of a 50-fold soak",
            build.name,
            &format!("{quarters:.1?} MB"),
            &table::verdict("flat, 50 MB", is_flat),
        ]);
    }
    bench.compare("Peak PSS in the soak, in MB", soak.iter().map(|seconds| peak(seconds)));
    bench.compare("CPU in the soak, in % of a core", soak.iter().map(percent_of_a_core));
    println!();
    Ok(())
}

fn peak(seconds: &[Footprint]) -> f64 {
    seconds.iter().map(|second| second.memory_bytes).max().unwrap_or(0) as f64 / 1e6
}

/// Runs the services in the lab's numbered folders over one host of their own, which like most
/// servers has no debug packages. Returns each one's footprint for every second.
fn watch(
    lab: &Lab,
    services: usize,
    config: &str,
    host: &str,
    seconds: usize,
) -> Result<Vec<Vec<Footprint>>> {
    lab.write("config.toml", config);
    lab.run("rm -rf ./*/store");
    let start =
        |number| format!("{number}/profilerd --config config.toml --store {number}/store & ");
    let starts: String = (0..services).map(start).collect();
    let namespace = lab.start(&format!(
        "unshare --pid --fork --kill-child --mount-proc sh -c 'mount -t tmpfs none /usr/lib/debug; {host} & {starts} wait'"
    ));
    wait_until(|| namespace.said(), || namespace.said().matches("Recording ").count() >= services);
    let processes = profiler_tests::children(namespace.children()[0]);
    let find = |number| {
        let program = lab.path(&format!("{number}/profilerd")).canonicalize()?;
        let runs_it = |pid: &u32| {
            std::fs::read_link(format!("/proc/{pid}/exe")).is_ok_and(|path| path == program)
        };
        processes.iter().copied().find(runs_it).with_context(|| namespace.said())
    };
    let daemons = (0..services).map(find).collect::<Result<Vec<_>>>()?;
    let mut footprints = vec![Vec::new(); services];
    for _ in 0..seconds {
        std::thread::sleep(Duration::from_secs(1));
        for (own, &daemon) in footprints.iter_mut().zip(&daemons) {
            own.push(Footprint::of(daemon));
        }
    }
    Ok(footprints)
}
