//! `--memory` at its default budget: what it finds, whether heaptrack agrees, and what each costs.

use std::collections::BTreeMap;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::Result;
use profiler_tests::leaks::{self, LEAKS, SERVERS};
use profiler_tests::{Folded, Lab, median, wait_until};

use super::context::Bench;
use super::measure::{interleave, median_ratio};
use super::table;
use crate::setup;

const RECORDING: Duration = Duration::from_secs(20);
const ROUNDS: usize = 5;
const ROUND: Duration = Duration::from_secs(4);
const TOP: usize = 5;

pub(super) fn run(bench: &Bench) -> Result<()> {
    setup::install_packages(bench.shell, &["heaptrack", "redis-server"])?;
    let lab = bench.lab()?;
    leaks::build(&lab);
    cost(&lab)?;
    agreement(&lab);
    planted_leaks(&lab);
    Ok(())
}

fn planted_leaks(lab: &Lab) {
    println!("Planted leaks, in {RECORDING:?} each.\n");
    table::header(&["Server", "Block", "Share of retained", "Rate to the true one", "Target"]);
    for server in SERVERS {
        for leak in LEAKS {
            let (share, rate) = leaks::record(lab, server, leak, "", RECORDING).share_and_rate();
            let verdict =
                table::verdict("70%, 1.5", share >= 70.0 && (1.0 / 1.5..=1.5).contains(&rate));
            table::row(&[
                server,
                &leak.0.to_string(),
                &format!("{share:.0}%"),
                &format!("{rate:.2}"),
                &verdict,
            ]);
        }
        let retained = leaks::record(lab, server, (64, 0), "", RECORDING).retained.total();
        let is_claimed = lab.json("top m --kind retained")["memory"]["shows_leak"] != false;
        table::row(&[
            server,
            "none",
            &format!("{retained} bytes"),
            "",
            &table::verdict("no leak", !is_claimed),
        ]);
    }
    println!();
}

fn cost(lab: &Lab) -> Result<()> {
    lab.build_as("timed", "leak.c", "-g -DSTALLS");
    let ways = [
        ("None", "./timed", None),
        ("profilerd --memory", "./timed", Some("")),
        ("Probes on every call", "./timed", Some("--memory-budget 100%")),
        (
            "heaptrack",
            "env LD_PRELOAD=/usr/lib/heaptrack/libheaptrack_preload.so DUMP_HEAPTRACK_OUTPUT=/dev/null ./timed",
            None,
        ),
    ];
    let (mut stalls, mut asked) = (Vec::new(), Vec::new());
    let paces = interleave(&ways, ROUNDS, |&(_, program, flags)| {
        let mut server = leaks::start(lab, program, (64, 0), 1);
        let start = |flags| {
            lab.start_profilerd(&format!("--memory {flags} --pid {} --name m", server.pid()))
        };
        let daemon = flags.map(start);
        let (before, began) = (leaks::counts(&mut server), Instant::now());
        sleep(ROUND);
        let (after, seconds) = (leaks::counts(&mut server), began.elapsed().as_secs_f64());
        if daemon.map(|it| it.stop()).is_some() && flags == Some("") {
            stalls.push((
                (after.stalled - before.stalled) / seconds / 1e4,
                after.longest_stall / 1e3,
            ));
            let found =
                Folded::parse(&lab.run("profctl folded m --kind allocated --focus parse_request"));
            asked.push(found.total() as f64 / (after.asked - before.asked));
        }
        Ok((after.served - before.served) / seconds)
    })?;
    let calls = median(paces[0].iter().copied()) * 120.5 / 1e6;
    println!(
        "One thread that allocates {calls:.1} million times a second; medians of {ROUNDS} interleaved rounds.\n"
    );
    table::header(&["Profiler", "Throughput lost", "Target"]);
    for (way, (name, _, flags)) in ways.iter().enumerate().skip(1) {
        let lost = 100.0 * (1.0 - median_ratio(&paces[way], &paces[0]));
        let target =
            if *flags == Some("") { table::verdict("2%", lost <= 2.0) } else { String::new() };
        table::row(&[name, &*format!("{lost:.1}%"), &target]);
    }
    let longest = stalls.iter().map(|it| it.1).fold(0.0, f64::max);
    println!(
        "\nBy its own clock, bursts held it up for {:.1}% of the time, and for {longest:.0} ms at most. Its allocated bytes came out at {:.2} of the true ones.\n",
        median(stalls.iter().map(|it| it.0)),
        median(asked)
    );
    Ok(())
}

/// redis fills with strings, lists and sets, once under each profiler.
fn agreement(lab: &Lab) {
    let serve = |prefix: &str, flags: Option<&str>| {
        let server =
            lab.start(&format!("{prefix} redis-server --port 0 --unixsocket redis.sock --save ''"));
        wait_until(
            || server.said(),
            || lab.attempt("redis-cli -s redis.sock ping").stdout.contains("PONG"),
        );
        let daemon = flags.map(|it| lab.start_profilerd(&format!("{it} --pid {}", server.pid())));
        lab.run("redis-benchmark -s redis.sock -q -t set,lpush,sadd -n 600000 -r 100000000 -d 100 -c 20");
        daemon.map(|it| it.stop());
        lab.run("redis-cli -s redis.sock shutdown nosave");
        server.wait();
    };
    serve("", Some("--memory --name r"));
    serve("heaptrack -o peer", None);
    lab.run("heaptrack_print -f peer.* --flamegraph-cost-type leaked -F leaked >/dev/null");
    let ours = sites(&Folded::parse(&lab.run("profctl folded r --kind retained")));
    let theirs = sites(&lab.folded("leaked"));
    println!("What redis holds after a load, by the function that allocated it.\n");
    table::header(&["Function", "heaptrack", "profilerd"]);
    let mut ranked = Vec::from_iter(&theirs);
    ranked.sort_by(|a, b| b.1.total_cmp(a.1));
    for (name, share) in ranked.into_iter().take(TOP) {
        table::row(&[
            name,
            &format!("{share:.1}%"),
            &format!("{:.1}%", ours.get(name).unwrap_or(&0.0)),
        ]);
    }
    println!();
}

/// The percentage of each innermost function that has a name, and is no wrapper of the allocator.
fn sites(stacks: &Folded) -> BTreeMap<String, f64> {
    let mut shares = BTreeMap::new();
    for stack in &stacks.0 {
        let mut names =
            stack.frames.iter().rev().map(|frame| frame.split(' ').next().unwrap_or_default());
        let is_site =
            |name: &&str| name.starts_with(char::is_alphabetic) && !name.contains("alloc");
        let name = names.find(is_site).unwrap_or_default().to_owned();
        *shares.entry(name).or_default() += 100.0 * stack.count as f64 / stacks.total() as f64;
    }
    shares
}
