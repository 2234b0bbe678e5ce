//! What the always-on service costs an idle and a crowded host, and whether its memory stays flat.

use anyhow::Result;
use profiler_tests::FRAME_POINTERS;

use super::context::Bench;
use super::services::{Footprints, Services, peak};
use super::table;

/// Every core is busy with 35-frame stacks and an interpreter, and processes come and go.
const HOST: &str = "for core in $(seq $(nproc)); do ./paths 9000000 & done
    /usr/bin/python3 $W/hot.py 9000000 &
    while :; do cp brief job; ./job 5; rm job; sleep 0.02; done";

/// A window holds as many samples as at 19 Hz, and goes by 50 times as fast.
const SOAK: &str =
    "frequency = 947\nwindow = '200ms'\n[retention]\nwindows_for = '10s'\nmax_size = '5 MB'";

pub(super) fn run(bench: &Bench) -> Result<()> {
    let services = Services::new(bench)?;
    let Services { lab, builds } = &services;
    lab.build("paths.c", FRAME_POINTERS);
    lab.build("brief.c", FRAME_POINTERS);
    lab.build("crowd.c", FRAME_POINTERS);
    lab.write("host.sh", HOST);
    // A full run counts whole minutes, each with its windows and one roll-up.
    let warm_up = bench.full_or_quick(30, 15);
    let percent_of_a_core = |own: &Footprints| own.percent_of_a_core(warm_up);
    // Like most servers, these hosts have no debug packages.
    let watch = |config, host, seconds| {
        services.watch(config, &format!("mount -t tmpfs none /usr/lib/debug; {host}"), seconds)
    };
    table::header(&["Figure, daemon and child together", "Profiler", "Measured", "Target"]);

    let idle = watch("frequency = 19", "while sleep 5; do :; done", bench.full_or_quick(210, 35))?;
    let shares = idle.iter().map(percent_of_a_core);
    bench.report("CPU on an idle host", "% of a core", builds, shares, Some(0.02));
    let peaks = idle.iter().map(|own| peak(own.since(0)));
    bench.report("Peak PSS on an idle host", "MB", builds, peaks, Some(25.0));

    let crowded = watch("frequency = 19", "./crowd 1000", bench.full_or_quick(210, 35))?;
    let shares = crowded.iter().map(percent_of_a_core);
    bench.report("CPU with 1,000 sleeping processes", "% of a core", builds, shares, Some(0.1));
    let window_bytes = |number| {
        let sql = "SELECT avg(bytes) FROM window WHERE tier = 0";
        let ask = "import sqlite3, sys; print(*sqlite3.connect(sys.argv[1]).execute(sys.argv[2]).fetchone())";
        let said = lab.run(&format!("python3 -c '{ask}' {number}/store/profiles.db '{sql}'"));
        said.trim().parse().unwrap_or(f64::NAN) / 1e3
    };
    bench.report(
        "A window of them on disk",
        "kB",
        builds,
        (0..builds.len()).map(window_bytes),
        Some(20.0),
    );

    let soak = watch(SOAK, "bash host.sh", bench.full_or_quick(80, 32))?;
    for (build, own) in builds.iter().zip(&soak) {
        let readings = own.since(0);
        let quarters: Vec<f64> = readings.chunks(readings.len().div_ceil(4)).map(peak).collect();
        let is_flat = quarters[3] <= 50.0 && quarters[3] <= quarters[1] * 1.1;
        table::row(&[
            "Peak PSS by quarter of a 50-fold soak",
            build.name,
            &format!("{quarters:.1?} MB"),
            &table::verdict("flat, 50 MB", is_flat),
        ]);
    }
    bench.compare("Peak PSS in the soak, in MB", soak.iter().map(|own| peak(own.since(0))));
    bench.compare("CPU in the soak, in % of a core", soak.iter().map(percent_of_a_core));
    println!();
    Ok(())
}
