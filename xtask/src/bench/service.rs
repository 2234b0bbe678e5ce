//! What the always-on service costs a busy host, and whether its memory stays flat.

use std::time::Duration;

use anyhow::Result;
use profiler_tests::{FRAME_POINTERS, Footprint, Lab};

use super::{Bench, profilers, table};

/// Every core is busy with 35-frame stacks and an interpreter, and processes come and go.
const HOST: &str = "for core in $(seq $(nproc)); do ./paths 9000000 & done
    /usr/bin/python3 $W/hot.py 9000000 &
    while :; do cp brief job; ./job 5; rm job; sleep $1; done";

pub(super) fn run(bench: &Bench) -> Result<()> {
    let lab = profilers::lab(bench)?;
    lab.build("paths.c", FRAME_POINTERS);
    lab.build("brief.c", FRAME_POINTERS);
    lab.write("host.sh", HOST);
    // As it is packaged. It samples itself too, and would read its own debug information.
    lab.run("strip --strip-debug -o profilerd \"$(command -v profilerd)\"");
    let cores = std::thread::available_parallelism()?.get() as f64;
    table::header(&["Figure, daemon and child together", "Measured", "Target"]);

    let idle = watch(&lab, "frequency = 19", "while sleep 5; do :; done", 210);
    let share = percent_of_a_core(&idle);
    table::row(&[
        "CPU on an idle host",
        &format!("{share:.3}% of a core"),
        &table::verdict("0.02%", share <= 0.02),
    ]);
    table::row(&[
        "Peak memory (PSS) on an idle host",
        &format!("{:.1} MB", peak(&idle)),
        &table::verdict("25 MB", peak(&idle) <= 25.0),
    ]);

    let steady = watch(&lab, "frequency = 19", "bash host.sh 1", 150);
    let share = percent_of_a_core(&steady) / cores;
    table::row(&[
        "CPU for each busy core, at 19 Hz".to_owned(),
        format!("{share:.3}% of a core"),
        table::verdict("0.1%", share <= 0.1),
    ]);
    table::row(&[
        "Peak memory (PSS) at 19 Hz".to_owned(),
        format!("{:.1} MB", peak(&steady)),
        table::verdict("50 MB", peak(&steady) <= 50.0),
    ]);

    // A window holds as many samples as at 19 Hz, and goes by 50 times as fast.
    let soak = watch(
        &lab,
        "frequency = 947\nwindow = '200ms'\n[retention]\nwindows_for = '10s'\nmax_size = '5 MB'",
        "bash host.sh 0.02",
        80,
    );
    let quarters: Vec<f64> = soak.chunks(20).map(peak).collect();
    let is_flat = quarters[3] <= 50.0 && quarters[3] <= quarters[1] * 1.1;
    table::row(&[
        "Peak memory by quarter of a 50-fold soak".to_owned(),
        format!("{quarters:.1?} MB"),
        table::verdict("flat, 50 MB", is_flat),
    ]);
    println!();
    Ok(())
}

/// After the first half minute, over whole minutes, each with its windows and one roll-up.
fn percent_of_a_core(seconds: &[Footprint]) -> f64 {
    let (first, last) = (29, seconds.len() - 1);
    100.0 * (seconds[last].cpu_seconds - seconds[first].cpu_seconds) / (last - first) as f64
}

fn peak(seconds: &[Footprint]) -> f64 {
    seconds.iter().map(|second| second.memory_bytes).max().unwrap_or(0) as f64 / 1e6
}

/// Runs the service over a host of its own, which like most servers has no debug packages, and
/// looks at it once a second.
fn watch(lab: &Lab, config: &str, host: &str, seconds: usize) -> Vec<Footprint> {
    lab.write("config.toml", config);
    lab.run("rm -rf store");
    let line = format!(
        "unshare --pid --fork --kill-child --mount-proc sh -c 'mount -t tmpfs none /usr/lib/debug; {host} & ./profilerd --config config.toml; true'"
    );
    let namespace = lab.start(&line);
    namespace.wait_for("Recording ");
    let daemon = profiler_tests::children(namespace.children()[0])
        .into_iter()
        .find(|&pid| {
            std::fs::read(format!("/proc/{pid}/comm")).is_ok_and(|name| name == b"profilerd\n")
        })
        .unwrap_or(0);
    let look = |_| {
        std::thread::sleep(Duration::from_secs(1));
        Footprint::of(daemon)
    };
    (0..seconds).map(look).collect()
}
