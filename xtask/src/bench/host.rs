//! What the service costs on a real host: servers in five languages under load, and a build, with
//! debug packages installed.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use profiler_tests::Lab;
use xshell::cmd;

use super::context::Bench;
use super::measure::measure;
use super::profilers::Profiler;
use super::services::{Services, peak};
use super::table;
use crate::apt::Archive;
use crate::{conda, rig, setup};

const HOST: &str = "$W/host/run.sh";
const PACKAGES: [&str; 4] =
    ["gunicorn", "libjackson2-databind-java", "python3-flask", "python3-psycopg2"];
/// A debug package fits only its own version of a program. So both are unpacked, and neither is installed.
const WITH_DEBUG_PACKAGES: [&str; 4] =
    ["python3.11-minimal", "python3.11-dbg", "openjdk-17-jre-headless", "openjdk-17-dbg"];
const PROGRAMS: [&str; 8] =
    ["nginx", "python3.11", "postgres", "java", "node", "redis-server", "logs-server", "rustc"];

pub(super) fn run(bench: &Bench) -> Result<()> {
    let shell = bench.shell;
    setup::install_packages(shell, &PACKAGES)?;
    let (conda, cache) = (conda::prepare(shell, &["nodejs=22"])?, setup::cache_dir()?);
    let cache = shell.create_dir(cache.join("host"))?;
    rig::fetch_once(&cache, "root", &|it| Archive::own(shell)?.unpack(&WITH_DEBUG_PACKAGES, it))?;
    let (services, profctl) = (Services::new(bench)?, bench.binary("profctl")?);
    let Services { lab, builds } = &services;
    std::os::unix::fs::symlink(cache, lab.path("cache"))?;
    std::os::unix::fs::symlink(conda, lab.path("conda"))?;
    lab.run("$W/host/prepare.sh");

    table::header(&["Figure, daemon and child together", "Profiler", "Measured", "Target"]);
    let (settling, measured) = bench.full_or_quick((300, 60), (60, 30));
    let seconds = settling + measured;
    // perf must end before its namespace does.
    lab.write("perf.sh", under_perf(seconds - 5));
    let host = if bench.has_peers() { "bash perf.sh" } else { HOST };
    let footprints = services.watch("", host, seconds)?;
    let cores = busy_cores(bench, &profctl, lab, seconds)?;
    let settled = footprints.iter().map(|own| peak(own.since(settling)));
    bench.report(&format!("Highest PSS after {settling} s"), "MB", builds, settled, Some(60.0));
    let peaks = footprints.iter().map(|own| peak(own.since(0)));
    bench.report("Highest PSS since its start", "MB", builds, peaks, Some(150.0));
    let shares = footprints.iter().map(|own| own.percent_of_a_core(settling) / cores);
    let figure = format!("CPU after {settling} s, for each of {cores:.1} busy cores");
    bench.report(&figure, "% of a core", builds, shares, Some(0.1));
    let totals = Vec::from_iter(footprints.iter().map(|own| own.since(seconds)[0].cpu_seconds));
    bench.report(&format!("CPU time of all {seconds} s"), "s", builds, totals.clone(), None);
    if bench.has_peers() {
        report_perf(lab, totals[0])?;
    }

    // A larger host with the same programs has more samples, and no more processes or windows.
    let (settling, measured) = bench.full_or_quick((180, 60), (60, 30));
    let footprints = services.watch("frequency = 190", HOST, settling + measured)?;
    let cores = 10.0 * busy_cores(bench, &profctl, lab, settling + measured)?;
    let shares = footprints.iter().map(|own| own.percent_of_a_core(settling) / cores);
    let figure =
        format!("At 190 Hz, as if {cores:.0} cores were busy: CPU after {settling} s, for each");
    bench.report(&figure, "% of a core", builds, shares, Some(0.1));
    let peaks = footprints.iter().map(|own| peak(own.since(0)));
    bench.report("At 190 Hz: highest PSS", "MB", builds, peaks, Some(150.0));
    println!();
    Ok(())
}

/// A script that starts the host under perf, and notes the CPU time of perf alone.
fn under_perf(seconds: usize) -> String {
    let perf = "perf record -q -N -e cpu-clock -F 19 --call-graph dwarf -o perf.data";
    format!(
        "TIMEFORMAT='%U %S'; {{ time {perf} -- sh -c '{HOST} & sleep {seconds}' 2> perf.log; }} 2> perf.time"
    )
}

fn report_perf(lab: &Lab, our_seconds: f64) -> Result<()> {
    let times = lab.run("cat perf.time");
    let recording = times.split_whitespace().map(str::parse::<f64>).sum::<Result<f64, _>>()?;
    let naming = measure(&mut lab.command("perf script --no-inline > /dev/null 2>&1"))?;
    let (name, all) = (Profiler::PerfDwarf.name(), recording + naming.cpu_seconds);
    let said =
        format!("{all:.1} s, {recording:.1} s of it to record; ours is {:.2}", our_seconds / all);
    table::row(&["The same, with `perf script`", &name, &said, ""]);
    table::row(&["Its peak RSS", &name, &format!("{:.0} MB", naming.peak_megabytes), ""]);
    Ok(())
}

/// Fails unless all the programs ran.
fn busy_cores(bench: &Bench, profctl: &Path, lab: &Lab, seconds: usize) -> Result<f64> {
    let store = lab.path("0/store");
    let top = cmd!(bench.shell, "{profctl} --store {store} top 1h --by comm --all --format json");
    let top: serde_json::Value = serde_json::from_str(&top.quiet().read()?)?;
    let rows = top["rows"].as_array().context("the report has no rows")?;
    for program in PROGRAMS {
        ensure!(rows.iter().any(|row| row["name"] == program), "{program} did not run");
    }
    Ok(top["total"].as_f64().unwrap_or(f64::NAN) / 1e9 / seconds as f64)
}
