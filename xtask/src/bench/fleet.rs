//! An hour of a thousand made-up hosts on two ClickHouse shards: how quickly it goes in and comes out.

use std::fs;
use std::process::{Command, Stdio};

use anyhow::{Result, ensure};
use profiler_tests::clickhouse::{CLUSTER, ClickHouse};
use profiler_tests::{Folded, Footprint};
use xshell::cmd;

use super::measure::{measure, median};
use super::{Bench, table};
use crate::{rig, target_dir};

const HOSTS: u32 = 1000;
const REPEATS: usize = 5;
/// Holds the made-up hour of every host.
const RANGE: &str = "2026-01-01T12:00Z..2026-01-01T13:02Z";

pub(super) fn run(bench: &Bench) -> Result<()> {
    let profctl = bench.binary("profctl")?;
    let servers: [ClickHouse; 2] = ClickHouse::start(rig::clickhouse(bench.shell)?);
    let [url, other] = servers.each_ref().map(ClickHouse::url);
    let _direct = bench.shell.push_env("NO_PROXY", "*");
    let profctl =
        |words: &str| cmd!(bench.shell, "{profctl} --store {url}").args(words.split(' ')).quiet();
    profctl(&format!("schema create --cluster {CLUSTER} --member {other}"))
        .ignore_stderr()
        .run()?;

    let sent = ingest(bench, &servers)?;
    let found = Folded::parse(&profctl(&format!("folded {RANGE}")).ignore_stderr().read()?);
    ensure!(found.total() == sent, "{sent} samples were sent, and {} found", found.total());
    println!("All {sent} samples are there, in {} stacks.\n", found.0.len());

    table::header(&["Report", "Wall", "Servers' CPU", "profctl's CPU", "profctl's peak", "Target"]);
    for (name, words, target) in [
        ("Flame graph of all hosts", format!("flamegraph {RANGE}"), Some(3.0)),
        ("Flame graph of one host", format!("flamegraph {RANGE}@host=host7"), None),
        ("Diff of 950 hosts and 50", format!("diff {RANGE}@version=1.3 {RANGE}@version=1.4"), None),
    ] {
        let mut runs = Vec::new();
        for _ in 0..if target.is_some() { REPEATS } else { 1 } {
            let (mut command, before) = (Command::from(profctl(&words)), cpu_seconds(&servers));
            let usage = measure(command.stdout(Stdio::null()).stderr(Stdio::null()))?;
            runs.push([
                usage.wall_seconds,
                cpu_seconds(&servers) - before,
                usage.cpu_seconds,
                usage.peak_megabytes,
            ]);
        }
        let [wall, theirs, ours, peak] =
            [0, 1, 2, 3].map(|at| median(runs.iter().map(|run| run[at])));
        let verdict = target.map(|most| table::verdict(&format!("{most} s"), wall <= most));
        let [wall, theirs, ours] = [wall, theirs, ours].map(|seconds| format!("{seconds:.2} s"));
        table::row(&[
            name,
            &wall,
            &theirs,
            &ours,
            &format!("{peak:.0} MB"),
            &verdict.unwrap_or_default(),
        ]);
    }
    Ok(())
}

/// Returns how many samples were sent. `LIVE_MINUTES=60` sends the whole hour as daemons do.
fn ingest(bench: &Bench, servers: &[ClickHouse]) -> Result<u64> {
    let live: u32 = std::env::var("LIVE_MINUTES").map_or(Ok(2), |text| text.parse())?;
    let (mut sent, first_live) = (0, 60 - live.min(60));
    table::header(&[
        "Sent",
        "Minutes",
        "Wall",
        "Servers' CPU a window",
        "Hosts' CPU a window",
        "Target",
    ]);
    for (mode, from, to) in
        [("bulk", 0, first_live), ("live", first_live, 60)].into_iter().filter(|it| it.1 < it.2)
    {
        // Each host keeps a connection.
        let (mut hosts, before) = (Command::new("prlimit"), cpu_seconds(servers));
        hosts.arg("--nofile=4096").arg(target_dir()?.join("release/examples/fleet")).arg(mode);
        hosts
            .args([HOSTS, from, to].map(|number| number.to_string()))
            .args(servers.iter().map(ClickHouse::url));
        let usage =
            measure(hosts.env("NO_PROXY", "*").stdout(fs::File::create(bench.path("sent"))?))?;
        sent += fs::read_to_string(bench.path("sent"))?.trim().parse::<u64>()?;
        let (speed, windows) =
            (f64::from((to - from) * 60) / usage.wall_seconds, f64::from((to - from) * HOSTS));
        table::row(&[
            mode.to_owned(),
            (to - from).to_string(),
            format!("{:.0} s", usage.wall_seconds),
            format!("{:.1} ms", 1000.0 * (cpu_seconds(servers) - before) / windows),
            format!("{:.1} ms", 1000.0 * usage.cpu_seconds / windows),
            table::verdict(&format!("faster than real time ({speed:.1} times)"), speed > 1.0),
        ]);
    }
    let sql =
        "SELECT sum(bytes_on_disk) FROM profiles.parts WHERE active AND database = 'profiles'";
    println!("\nThe hour takes {:.0} MB.", servers[0].query(sql).parse::<f64>()? / 1e6);
    Ok(sent)
}

/// The CPU time that the servers have used since they started.
fn cpu_seconds(servers: &[ClickHouse]) -> f64 {
    servers.iter().map(|server| Footprint::of(server.pid()).cpu_seconds).sum()
}
