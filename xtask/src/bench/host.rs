//! What the service costs on a real host: servers in five languages under load, and a build, with
//! debug packages installed.

use anyhow::{Context, Result, ensure};
use xshell::cmd;

use super::context::Bench;
use super::services::{Services, peak};
use super::table;
use crate::apt::Archive;
use crate::{conda, rig, setup};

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

    let (settling, measured) = bench.full_or_quick((300, 60), (60, 30));
    let footprints = services.watch("", "$W/host/run.sh", settling + measured)?;
    let store = lab.path("0/store");
    let top = cmd!(shell, "{profctl} --store {store} top 1h --by comm --all --format json");
    let top: serde_json::Value = serde_json::from_str(&top.quiet().read()?)?;
    let rows = top["rows"].as_array().context("the report has no rows")?;
    for program in PROGRAMS {
        ensure!(rows.iter().any(|row| row["name"] == program), "{program} did not run");
    }
    let cores = top["total"].as_f64().unwrap_or(f64::NAN) / 1e9 / (settling + measured) as f64;

    println!("{cores:.1} cores are busy. The service has run for {settling} s.\n");
    table::header(&["Figure, daemon and child together", "Profiler", "Measured", "Target"]);
    let settled = footprints.iter().map(|own| peak(own.since(settling)));
    bench.report("Highest PSS from then on", "MB", builds, settled, Some(60.0));
    let peaks = footprints.iter().map(|own| peak(own.since(0)));
    bench.report("Highest PSS since its start", "MB", builds, peaks, Some(150.0));
    let shares = footprints.iter().map(|own| own.percent_of_a_core(settling) / cores);
    bench.report("CPU for each busy core from then on", "% of a core", builds, shares, Some(0.1));
    let totals = footprints.iter().map(|own| own.since(settling)[0].cpu_seconds);
    bench.report("CPU time until then", "s", builds, totals, None);
    println!();
    Ok(())
}
