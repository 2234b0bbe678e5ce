//! Opening and zooming large profiles in the page of `profctl serve`, beside speedscope.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io::{BufRead, BufReader, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result};
use xshell::cmd;

use super::folded::random_stack;
use super::measure::median;
use super::{Bench, table};
use crate::setup;

const ROUNDS: usize = 3;
const SPEEDSCOPE: &str = "speedscope@1.25.0";

pub(super) fn run(bench: &Bench) -> Result<()> {
    let profctl = bench.binary("profctl")?;
    let peers = setup::cache_dir()?.join("speedscope");
    let ours = setup::install_browser_driver(bench.shell)?;
    cmd!(bench.shell, "npm install --silent --prefix {peers} {SPEEDSCOPE}").quiet().run()?;
    let modules = std::env::join_paths([ours, peers.join("node_modules")])?;
    let _modules = bench.shell.push_env("NODE_PATH", modules);

    million_events(bench, &profctl)?;
    let columns = [
        "Stacks",
        "File",
        "Read at start",
        "Drawn",
        "Zoom",
        "Slowest zoom",
        "CPU of a zoom",
        "Beside",
    ];
    table::header(&columns);
    for stacks in [50_000, 500_000] {
        let file = write_stacks(bench, stacks)?;
        let rounds = (0..ROUNDS)
            .map(|_| open(bench, &profctl, &[file.as_os_str()], None))
            .collect::<Result<Vec<_>>>()?;
        let [read, drawn, zoom, slowest, cpu] =
            [0, 1, 2, 3, 4].map(|at| median(rounds.iter().map(|one| one[at])));
        let beside = if stacks == 500_000 {
            let drawing = table::verdict("drawn within 1.5 s", drawn <= 1500.0);
            format!("{drawing}; {}", table::verdict("zooms within 50 ms", slowest <= 50.0))
        } else {
            let theirs = drive(bench, &[&file.to_string_lossy(), "speedscope"])?[0];
            let ratio = theirs / (read + drawn);
            format!(
                "speedscope reads it in {theirs:.0} ms, {ratio:.1} times our reading and drawing"
            )
        };
        let size = format!("{:.0} MB", file.metadata()?.len() as f64 / 1e6);
        let times = [read, drawn, zoom, slowest, cpu].map(|time| format!("{time:.0} ms"));
        table::row(&[&[stacks.to_string(), size][..], &times, &[beside]].concat());
    }
    Ok(())
}

/// Fourteen minutes of a host with 64 busy CPUs, 200 threads and 200,000 stacks.
fn million_events(bench: &Bench, profctl: &Path) -> Result<()> {
    let (generator, store) = (bench.binary("examples/month")?, bench.path("events"));
    cmd!(bench.shell, "{generator} recent {store} 830").quiet().run()?;
    let arguments = ["--store".as_ref(), store.as_os_str()];
    let rounds = (0..ROUNDS).map(|_| open(bench, profctl, &arguments, Some("tracks")));
    let rounds = rounds.collect::<Result<Vec<_>>>()?;
    let [drawn, zoom] = [1, 2].map(|at| median(rounds.iter().map(|one| one[at])));
    let verdict = table::verdict("drawn within 1 s", drawn <= 1000.0);
    println!(
        "The tracks of a million events: {drawn:.0} ms, and {zoom:.0} ms for a zoom; {verdict}\n"
    );
    Ok(())
}

/// In milliseconds, with a new server and a new browser: the server's start, then the page's times.
fn open(
    bench: &Bench,
    profctl: &Path,
    arguments: &[&OsStr],
    job: Option<&str>,
) -> Result<Vec<f64>> {
    let started = Instant::now();
    let mut command = Command::new(profctl);
    let mut server = command
        .arg("serve")
        .args(arguments)
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()?;
    let url = server.stdout.take().and_then(|out| BufReader::new(out).lines().next()?.ok());
    let start = started.elapsed().as_secs_f64() * 1e3;
    let times = url
        .context("profctl serve did not start")
        .and_then(|url| drive(bench, &Vec::from_iter([&*url].into_iter().chain(job))));
    server.kill()?;
    server.wait()?;
    Ok([vec![start], times?].concat())
}

fn drive(bench: &Bench, arguments: &[&str]) -> Result<Vec<f64>> {
    let times = cmd!(bench.shell, "node tests/browser/bench.mjs {arguments...}").quiet().read()?;
    Ok(times.split(' ').map(str::parse).collect::<Result<_, _>>()?)
}

fn write_stacks(bench: &Bench, count: usize) -> Result<PathBuf> {
    let path = bench.path("stacks.folded");
    let mut file = BufWriter::new(File::create(&path)?);
    let (mut random, hasher, mut seen) =
        (fastrand::Rng::with_seed(1), RandomState::new(), HashSet::new());
    while seen.len() < count {
        let stack = random_stack(&mut random);
        if seen.insert(hasher.hash_one(&stack)) {
            writeln!(file, "{stack} {}", 1 + random.u32(..100).pow(3) / 20_000)?;
        }
    }
    file.flush()?;
    Ok(path)
}
