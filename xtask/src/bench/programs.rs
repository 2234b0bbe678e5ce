//! Real programs under load: how many stacks are whole beside perf's, and whether they are gdb's.

use std::collections::{BTreeMap, HashSet};

use anyhow::Result;
use profiler_tests::{Folded, Lab, Stack};

use super::context::Bench;
use super::table;
use crate::setup;

#[rustfmt::skip]
const PROGRAMS: [&str; 18] = [
    "nginx", "postgres", "redis", "ffmpeg", "numpy", "openssl", "gmp", "xz", "zstd", "bzip2", "git",
    "clang", "sqlite", "jq", "perl", "lua", "imagemagick", "musl",
];
#[rustfmt::skip]
const PACKAGES: [&str; 14] = [
    "bzip2", "clang", "ffmpeg", "gawk", "gdb", "git", "imagemagick", "jq", "libopenblas0-pthread",
    "lua5.4", "nginx-light", "python3-numpy", "sqlite3", "zstd",
];
const SECONDS: u32 = 4;
const STOPS: u32 = 200;

/// How our stacks compare with gdb's, at the same stops.
#[derive(Default)]
struct Agreement {
    same: u32,
    /// gdb lost its way where we went on to the root, and we agree up to there.
    further: u32,
    /// gdb's stack, and ours that agrees longest with it, both from the leaf.
    different: BTreeMap<String, (String, u32)>,
}

pub(super) fn run(bench: &Bench) -> Result<()> {
    setup::install_packages(bench.shell, &PACKAGES)?;
    let lab = bench.lab()?;
    bench.binary("profctl")?;
    std::os::unix::fs::symlink(bench.inferno("inferno-collapse-perf")?, lab.path("collapse"))?;
    let by_address = bench.builds_with_experiments()?.into_iter().next();
    lab.run("$W/programs/prepare.sh");
    println!(
        "Each runs for up to {SECONDS} s at 997 Hz, and is then stopped {STOPS} times under gdb.\n"
    );
    table::header(&[
        "Program",
        "Whole in `perf --call-graph dwarf`",
        "Whole in profilerd",
        "Target",
        "Same as gdb",
        "Further than gdb",
        "Different",
    ]);
    let mut differences = Vec::new();
    for program in PROGRAMS {
        let (perf, ours) =
            (whole(&with_perf(&lab, program)), whole(&with_profilerd(&lab, program)));
        let verdict = table::verdict("99%, and perf's", ours >= 99.0 && ours >= perf - 0.05);
        let mut row =
            vec![program.to_owned(), format!("{perf:.1}%"), format!("{ours:.1}%"), verdict];
        if let Some(build) = &by_address {
            let Agreement { same, further, different } = beside_gdb(&lab, program, &build.program);
            row.extend(
                [same, further, different.values().map(|it| it.1).sum()].map(|it| it.to_string()),
            );
            differences.extend(different.into_iter().map(|difference| (program, difference)));
        }
        table::row(&row);
    }
    for (program, (gdb, (ours, times))) in differences {
        println!("\n{program}, at {times} of the stops:\n\n    gdb:  {gdb}\n    ours: {ours}");
    }
    println!();
    Ok(())
}

fn with_perf(lab: &Lab, program: &str) -> Folded {
    let record = "perf record -q -N -e cpu-clock --call-graph dwarf -F 997 -o perf.data --";
    lab.attempt(&format!("$W/programs/run.sh {program} {record} timeout {SECONDS}"));
    lab.run("perf script --no-inline -F -period > script; ./collapse script > out.folded");
    lab.folded("out.folded")
}

fn with_profilerd(lab: &Lab, program: &str) -> Folded {
    let record = "profilerd -F 997 -o out.folded --";
    lab.attempt(&format!("rm out.folded; $W/programs/run.sh {program} {record} timeout {SECONDS}"));
    lab.folded("out.folded")
}

/// Among the samples that have a frame in user space, since a process that starts or ends has none.
fn whole(stacks: &Folded) -> f64 {
    let roots =
        ["_start", "main", "start_thread", "serve", "_dl_start", "_dl_init", "__clone3", "clone3"];
    let in_program = stacks.only(|stack| !stack.calls().is_empty());
    in_program.percent(|stack| {
        !stack.is_cut() && (stack.mentions("__libc_start_") || roots.iter().any(|it| stack.has(it)))
    })
}

fn beside_gdb(lab: &Lab, program: &str, profilerd: &str) -> Agreement {
    let record =
        format!("{profilerd} --experiment name-by-address --off-cpu -F 1 -o stops.pb.gz --");
    let gdb = "gdb -batch -nx -iex 'set debug-file-directory' -x $W/programs/stops.py --args";
    lab.run(&format!(
        "rm -f gdb-stacks; STOPS={STOPS} $W/programs/run.sh {program} {record} {gdb}"
    ));
    let recorded = Folded::parse(&lab.run("profctl folded stops.pb.gz --kind off-cpu"));
    let ours: HashSet<Vec<&str>> = recorded.0.iter().map(addresses).collect();
    let (stops, mut agreement) = (lab.read("gdb-stacks"), Agreement::default());
    for line in stops.lines() {
        let theirs: Vec<_> = line.split(' ').collect();
        let in_common =
            |own: &&Vec<&str>| own.iter().zip(&theirs).take_while(|(a, b)| a == b).count();
        let nearest = ours.iter().max_by_key(|own| (in_common(own), **own == theirs));
        match nearest.map(|own| (own, in_common(&own))) {
            Some((own, _)) if *own == theirs => agreement.same += 1,
            Some((own, common)) if theirs[common..] == ["?"] && !own.ends_with(&["?"]) => {
                agreement.further += 1;
            }
            _ => {
                let own = nearest.map(|own| own.join(" ")).unwrap_or_default();
                agreement.different.entry(line.to_owned()).or_insert((own, 0)).1 += 1;
            }
        }
    }
    agreement
}

/// From the leaf, and with `?` last if the stack is cut.
fn addresses(stack: &Stack) -> Vec<&str> {
    let frames = stack.frames.iter().rev().map(String::as_str);
    frames.filter(|frame| frame.starts_with("0x")).chain(stack.is_cut().then_some("?")).collect()
}
