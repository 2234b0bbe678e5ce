//! Loading, diffing and drawing large folded files, beside inferno's two programs.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::Result;
use xshell::cmd;

use super::measure::{Usage, measure, median};
use super::{Bench, table};

const ROUNDS: usize = 5;
const FUNCTIONS: u64 = 20_000;

pub(super) fn run(bench: &Bench) -> Result<()> {
    let profctl = bench.binary("profctl")?;
    let (differ, drawer) =
        (bench.inferno("inferno-diff-folded")?, bench.inferno("inferno-flamegraph")?);
    let svg = bench.path("diff.svg");
    table::header(&["Folded stacks, both sides", "Tool", "Wall", "CPU", "Peak memory", "Target"]);
    let mut our_cpu = Vec::new();
    for megabytes in [10, 100] {
        let sides = write_sides(bench, megabytes * 500_000)?;
        let (mut ours, mut theirs) = (Vec::new(), Vec::new());
        for _ in 0..ROUNDS {
            let mut command = Command::new(&profctl);
            ours.push(measure(
                command
                    .args(["flamegraph", "--diff"])
                    .args(&sides)
                    .arg("-o")
                    .arg(&svg)
                    .stderr(Stdio::null()),
            )?);
            let mut pipeline = Command::new("sh");
            pipeline
                .args(["-c", r#""$0" "$2" "$3" | "$1" > "$4""#])
                .args([&differ, &drawer])
                .args(&sides)
                .arg(&svg);
            theirs.push(measure(&mut pipeline)?);
        }
        let [ours, theirs] = [ours, theirs].map(|rounds| Usage {
            wall_seconds: median(rounds.iter().map(|one| one.wall_seconds)),
            cpu_seconds: median(rounds.iter().map(|one| one.cpu_seconds)),
            peak_megabytes: median(rounds.iter().map(|one| one.peak_megabytes)),
        });
        let met =
            ours.wall_seconds < theirs.wall_seconds && ours.peak_megabytes <= theirs.peak_megabytes;
        let target = if megabytes == 100 {
            table::verdict("faster, in no more memory", met)
        } else {
            String::new()
        };
        for (tool, usage, target) in
            [("profctl flamegraph --diff", ours, target), ("inferno", theirs, String::new())]
        {
            let [wall, cpu] =
                [usage.wall_seconds, usage.cpu_seconds].map(|seconds| format!("{seconds:.2} s"));
            table::row(&[
                format!("{megabytes} MB"),
                tool.to_owned(),
                wall,
                cpu,
                format!("{:.0} MB", usage.peak_megabytes),
                target,
            ]);
        }
        our_cpu.push(ours.cpu_seconds);
    }
    let growth = our_cpu[1] / our_cpu[0];
    println!(
        "\nTen times the input costs profctl {growth:.1} times the CPU ({}).",
        table::verdict("about 10", growth < 13.0)
    );
    Ok(())
}

/// Two sorted files of about `bytes` each, which share four stacks in five.
///
/// The stacks are not held in memory, since a command's peak memory starts at that of its parent.
fn write_sides(bench: &Bench, bytes: usize) -> Result<[PathBuf; 2]> {
    let paths = ["before.folded", "after.folded"].map(|name| bench.path(name));
    let mut files = [File::create(&paths[0])?, File::create(&paths[1])?].map(BufWriter::new);
    let mut random = fastrand::Rng::with_seed(1);
    let mut written = 0;
    while written < 2 * bytes {
        let stack = random_stack(&mut random);
        let only_on = random.usize(..10);
        for (_, file) in
            files.iter_mut().enumerate().filter(|&(side, _)| only_on > 1 || only_on == side)
        {
            writeln!(file, "{stack} {}", 1 + random.u32(..100).pow(3) / 20_000)?;
            written += stack.len() + 3;
        }
    }
    for (file, path) in files.iter_mut().zip(&paths) {
        file.flush()?;
        cmd!(bench.shell, "sort -o {path} {path}").env("LC_ALL", "C").quiet().run()?;
    }
    Ok(paths)
}

/// A walk of 20 to 50 calls through a fixed graph, which mostly takes each function's first callee.
pub(super) fn random_stack(random: &mut fastrand::Rng) -> String {
    let (mut stack, mut function) = ("server;main".to_owned(), 1);
    for _ in 0..random.usize(20..50) {
        let callee = if random.u8(..4) == 0 { random.u64(1..6) } else { 0 };
        function = fastrand::Rng::with_seed(function * 8 + callee).u64(..FUNCTIONS);
        stack += &format!(";app::module{}::handler{function}", function % 97);
    }
    stack
}
