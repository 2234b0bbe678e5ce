//! Python, Java and Node beside their own profilers: whether the two agree, and what each costs.

use std::collections::HashMap;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use profiler_tests::{Folded, Lab, taken_and_lost};

use super::context::Bench;
use super::measure::{interleave, measure, median_ratio};
use super::table;
use crate::conda;

const RUNTIMES: [&str; 4] = ["python=3.12", "openjdk=8", "openjdk=21", "nodejs=22"];
/// JFR samples no faster.
pub(super) const FREQUENCY: u32 = 999;
const ROUNDS: usize = 5;
const PROCESSES: usize = 200;

/// By function, its share of the samples in which a function of the language runs innermost.
type Shares = HashMap<String, f64>;

pub(super) fn run(bench: &Bench) -> Result<()> {
    let (lab, conda) = (bench.lab()?, conda::prepare(bench.shell, &RUNTIMES)?);
    for (name, runtime) in ["python", "jdk8", "jdk", "node"].into_iter().zip(RUNTIMES) {
        std::os::unix::fs::symlink(conda.join(runtime), lab.path(name))?;
    }
    std::os::unix::fs::symlink(
        conda.join("typescript/node_modules/typescript/lib"),
        lab.path("ts"),
    )?;
    lab.run("unzip -q jdk8/src.zip 'java/time/*'; mkdir classes; jdk/bin/javac -d . $W/Split.java");
    agreement(&lab)?;
    let spy = format!(
        "python/bin/py-spy record -p PID -r {FREQUENCY} --nonblocking -f raw -o peer -d SECONDS"
    );
    let shop = "python/bin/python $W/shop.py 600000";
    cost(&lab, "Flask and SQLAlchemy", shop, "py-spy --nonblocking", &spy)?;
    slowdown(&lab)?;
    memory(&lab);
    Ok(())
}

fn ours(lab: &Lab, command: &str) -> Shares {
    lab.run(&format!("profilerd -F {FREQUENCY} -o out.pb.gz -- {command}"));
    // The peers do not charge a collection to the function that set it off, or count their own end.
    let ignored = "--ignore 'Heap::CollectGarbage|^exit [(]node:'";
    let stacks =
        Folded::parse(&lab.run(&format!("profctl folded out.pb.gz --frames language {ignored}")));
    shares(stacks.0.iter().filter_map(|stack| {
        // The peers charge a builtin to its caller.
        let name = stack.frames.iter().rfind(|frame| !frame.contains("(builtin)"))?;
        Some((name.trim_end_matches("_[j]").trim_end_matches("_[i]"), stack.count))
    }))
}

/// Names are compared without class and file, which each tool writes in its own way.
pub(super) fn shares<'a>(samples: impl Iterator<Item = (&'a str, u64)>) -> Shares {
    let mut shares = Shares::new();
    for (name, count) in samples {
        let bare =
            name.split('(').next().unwrap_or(name).trim().rsplit(['.', '#']).next().unwrap_or(name);
        let bare =
            if bare.is_empty() || bare.starts_with("<anonymous") { "<anonymous>" } else { bare };
        *shares.entry(bare.to_owned()).or_default() += count as f64;
    }
    let total: f64 = shares.values().sum();
    shares.values_mut().for_each(|share| *share *= 100.0 / total);
    shares
}

pub(super) fn agreement_header() {
    println!("The functions with most self time, in one run under both profilers.\n");
    table::header(&[
        "Program",
        "Peer",
        "Of its top 10, in our top 10",
        "In our top 20",
        "Largest gap",
    ]);
}

/// Both profile the very same run.
fn agreement(lab: &Lab) -> Result<()> {
    agreement_header();
    // With --nonblocking it reads frames while they change, and its shares are off by several points.
    let spy = "python/bin/py-spy record -r 100 --nolineno -f raw -o peer";
    let own = ours(lab, &format!("sh -c '{spy} -- python/bin/python $W/shop.py 40000 || true'"));
    let stacks = lab.folded("peer");
    let leaves =
        stacks.0.iter().map(|it| (it.frames.last().unwrap_or(&it.process).as_str(), it.count));
    compare("Flask and SQLAlchemy", "py-spy", &own, &shares(leaves));

    let recording = "-J-XX:StartFlightRecording=filename=peer.jfr,jdk.ExecutionSample#period=1ms";
    let sources =
        "--patch-module java.base=. -nowarn -Xmaxerrs 0 -d classes $(find java -name '*.java')";
    let own = ours(lab, &format!("sh -c \"jdk/bin/javac {recording} {sources} || true\""));
    let events = lab.run("jdk/bin/jfr print --events jdk.ExecutionSample --stack-depth 1 peer.jfr");
    let leaves = events.split("stackTrace = [\n").skip(1).filter_map(|rest| rest.lines().next());
    compare("javac", "JFR", &own, &shares(leaves.map(|leaf| (leaf, 1))));

    let tsc = "ts/tsc.js --noEmit --allowJs --checkJs --lib es2020,dom ts/_tsc.js";
    let node = "node/bin/node --cpu-prof --cpu-prof-name peer.json";
    let own = ours(lab, &format!("sh -c '{node} {tsc} > /dev/null || true'"));
    compare("tsc", "--cpu-prof", &own, &cpu_profile(&lab.path("peer.json"))?);
    println!();
    Ok(())
}

fn cpu_profile(path: &Path) -> Result<Shares> {
    let profile: serde_json::Value = serde_json::from_slice(&std::fs::read(path)?)?;
    let nodes = profile["nodes"].as_array().context("the profile has no nodes")?;
    // Those without a script stand for the collector and other native code.
    let in_scripts = nodes.iter().filter(|node| node["callFrame"]["url"] != "");
    Ok(shares(in_scripts.filter_map(|node| {
        Some((node["callFrame"]["functionName"].as_str()?, node["hitCount"].as_u64()?))
    })))
}

pub(super) fn compare(program: &str, peer: &str, own: &Shares, theirs: &Shares) {
    let top = |shares: &Shares, count| {
        let mut names: Vec<_> = shares.keys().cloned().collect();
        names.sort_by(|a, b| shares[b].total_cmp(&shares[a]));
        names.truncate(count);
        names
    };
    let wanted = top(theirs, 10);
    let [in_ten, in_twenty] = [10, 20].map(|count| {
        top(own, count).iter().filter(|name| wanted.contains(name)).count().to_string()
    });
    let gaps =
        wanted.iter().map(|name| ((theirs[name] - own.get(name).unwrap_or(&0.0)).abs(), name));
    let gap = gaps.max_by(|a, b| a.0.total_cmp(&b.0));
    let gap = gap.map_or(String::new(), |(gap, name)| format!("{gap:.1} points, `{name}`"));
    table::row(&[program, peer, &in_ten, &in_twenty, &gap]);
}

/// `peer_line` records the process `PID` for `SECONDS` into the folded file `peer`. The difference
/// between a long and a short recording leaves out the cost of starting.
pub(super) fn cost(
    lab: &Lab,
    program: &str,
    command: &str,
    peer: &str,
    peer_line: &str,
) -> Result<()> {
    let target = lab.start(command);
    target.wait_for("up");
    let own_line = format!("profilerd -p PID -F {FREQUENCY} --name cost -d SECONDSs");
    let lines = [&own_line, peer_line].map(|line| line.replace("PID", &target.pid().to_string()));
    // We sample only while the target runs, and a peer may fall behind its rate.
    let each = |line: &str, samples: &dyn Fn() -> u64| {
        let run = |seconds: u32| {
            let line = line.replace("SECONDS", &seconds.to_string());
            let usage = measure(&mut lab.command(&format!("{line} > log 2>&1")))?;
            anyhow::Ok((usage.cpu_seconds, samples() as f64))
        };
        let (long, short) = (run(25)?, run(5)?);
        anyhow::Ok((long.0 - short.0) * 1e6 / (long.1 - short.1))
    };
    let own = each(&lines[0], &|| taken_and_lost(&lab.read("log")).0)?;
    let theirs = each(&lines[1], &|| lab.folded("peer").total())?;
    println!("The profiler's own CPU for a sample of {program}, at {FREQUENCY} Hz.\n");
    table::header(&["profilerd", peer, "Ratio", "Target"]);
    let verdict = table::verdict("a tenth", own <= theirs / 10.0);
    table::row(&[
        format!("{own:.1} us"),
        format!("{theirs:.1} us"),
        format!("{:.2}", own / theirs),
        verdict,
    ]);
    println!();
    Ok(())
}

fn slowdown(lab: &Lab) -> Result<()> {
    let own = format!("profilerd -F {FREQUENCY} -o out.pb.gz --");
    let spy = format!("python/bin/py-spy record -r {FREQUENCY} -f raw -o peer");
    let jfr = "-XX:StartFlightRecording=filename=peer.jfr,jdk.ExecutionSample#period=1ms";
    let [shop, split] = ["python/bin/python $W/shop.py 2500", "-cp . Split 2500"];
    let cases = [
        (shop.to_owned(), "py-spy", format!("{spy} -- {shop}")),
        (shop.to_owned(), "py-spy --nonblocking", format!("{spy} --nonblocking -- {shop}")),
        (format!("jdk/bin/java {split}"), "JFR", format!("jdk/bin/java {jfr} {split}")),
        (
            "node/bin/node $W/split.js 2500".to_owned(),
            "--cpu-prof",
            "node/bin/node --cpu-prof --cpu-prof-name peer.json $W/split.js 2500".to_owned(),
        ),
    ];
    println!("The target's slowdown at {FREQUENCY} Hz; medians of {ROUNDS} interleaved rounds.\n");
    table::header(&["Peer", "Under the peer", "Under profilerd", "Target"]);
    for (alone, peer, under_peer) in cases {
        let ways = [alone.clone(), under_peer, format!("{own} {alone}")];
        let paces = interleave(&ways, ROUNDS, |line| {
            let said = lab.attempt(line).stdout;
            let pace = said.lines().find_map(|line| line.parse::<f64>().ok());
            pace.with_context(|| format!("{line}: the workload printed no pace"))
        })?;
        let [theirs, ours] = [1, 2].map(|way| 100.0 * (1.0 - median_ratio(&paces[way], &paces[0])));
        let verdict = table::verdict("no more", ours <= theirs);
        table::row(&[peer, &format!("{theirs:.1}%"), &format!("{ours:.1}%"), &verdict]);
    }
    println!();
    Ok(())
}

/// Forked workers, as a server has them, against one.
fn memory(lab: &Lab) {
    let [one, many] = [1, PROCESSES].map(|processes| {
        let target =
            lab.start(&format!("nice -n 19 python/bin/python $W/shop.py 45000 {processes}"));
        target.wait_for("up");
        let daemon =
            lab.start_profilerd(&format!("-p {} -F {FREQUENCY} --name memory", target.pid()));
        let sizes = (0..40).map(|_| {
            std::thread::sleep(Duration::from_secs(1));
            daemon.footprint().memory_bytes
        });
        let peak = sizes.max().unwrap_or(0) as f64 / 1e6;
        daemon.stop();
        target.wait();
        peak
    });
    println!("Peak PSS of daemon and child over 40 s at {FREQUENCY} Hz.\n");
    table::header(&["One Python process", &format!("{PROCESSES} of them"), "Target"]);
    let verdict = table::verdict("under 30 MB more", many - one < 30.0);
    table::row(&[format!("{one:.1} MB"), format!("{many:.1} MB"), verdict]);
    println!();
}
