//! How true the stacks and names are, beside other profilers'.

use std::time::SystemTime;

use anyhow::Result;
use profiler_tests::{FRAME_POINTERS, Folded, Lab, Running, Stack};

use super::context::{Bench, Build};
use super::profilers::{self, Profiler};
use super::table;

const PEERS: [Profiler; 3] = [Profiler::Perf, Profiler::PerfDwarf, Profiler::ProfileBeeDwarf];

struct Case {
    name: &'static str,
    command: &'static str,
    /// Runs once the command has started.
    load: &'static str,
    score: fn(&Folded) -> f64,
    target: f64,
}

fn whole(stacks: &Folded) -> f64 {
    stacks.percent(|stack| {
        stack.has("main")
            || stack.has("Py_BytesMain")
            || stack.mentions("__libc_start_main")
            || stack.has("start_thread")
    })
}

fn in_work(stacks: &Folded) -> f64 {
    stacks.percent(|stack| stack.has("work"))
}

fn is_exact(stack: &Stack) -> bool {
    let ours = stack
        .frames
        .iter()
        .filter(|frame| ["main", "outer", "middle", "inner", "leaf"].contains(&frame.as_str()));
    let path = ours.cloned().collect::<Vec<_>>().join(";");
    !path.is_empty()
        && "main;outer;middle;inner;leaf".starts_with(&path)
        && (!stack.mentions("strlen") || path.ends_with("inner"))
}

/// The share of the closures' samples that the two busiest names tell apart as 3 to 1.
fn closures_told_apart(stacks: &Folded) -> f64 {
    let mut by_name = std::collections::HashMap::<&str, u64>::new();
    let called = stacks.only(|stack| stack.mentions("closures::call"));
    for stack in &called.0 {
        let name = stack.frames.iter().rfind(|frame| frame.contains("closures::main::"));
        *by_name.entry(name.map_or("", |name| name)).or_default() += stack.count;
    }
    by_name.remove("");
    if by_name.len() == 2 {
        100.0 * by_name.values().sum::<u64>() as f64 / called.total() as f64
    } else {
        0.0
    }
}

#[rustfmt::skip]
const CASES: [Case; 12] = [
    Case { name: "A frameless leaf keeps its caller", command: "./split 600000", load: "", target: 99.5,
        score: |stacks| stacks.only(|it| it.has("burn")).percent(|it| ["half", "three_tenths", "fifth"].iter().any(|caller| it.has(caller))) },
    Case { name: "Exact stacks in call-heavy code", command: "./calls 600000", load: "", target: 99.5, score: |stacks| stacks.percent(is_exact) },
    Case { name: "700 frames deep: whole", command: "./deep 600000 700", load: "", target: 99.0, score: whole },
    Case { name: "`qsort` and `memcpy` in Debian's libc: whole", command: "./libc 600000", load: "", target: 99.0, score: whole },
    Case { name: "A program without frame pointers: whole", command: "./bare 600000", load: "", target: 99.0, score: whole },
    Case { name: "Debian's redis-server under load: whole", command: "redis-server --port 0 --unixsocket redis.sock --save ''",
        load: "redis-benchmark -s redis.sock -q -l -P 8 -t set,get,hset", target: 97.0, score: whole },
    Case { name: "Debian's python3: whole", command: "/usr/bin/python3 $W/hot.py 600000", load: "", target: 97.0, score: whole },
    Case { name: "A deleted binary: named", command: "./doomed 600000", load: "rm doomed", target: 98.0, score: in_work },
    Case { name: "A private mount namespace: named", load: "", target: 98.0, score: in_work,
        command: "unshare --mount sh -ec 'mount -t tmpfs none private; cp brief private/; exec private/brief 600000'" },
    Case { name: "Stripped Go: named", command: "./leaves 600000", load: "", target: 98.0, score: |stacks| stacks.percent(|it| it.mentions("main.") || it.mentions("runtime.")) },
    Case { name: "Stripped Go: a leaf keeps its caller", command: "./leaves 600000", load: "", target: 98.0, score: |stacks| stacks.only(|it| it.has("main.leaf")).percent(|it| it.has("main.caller")) },
    Case { name: "Sibling closures: told apart", command: "./closures 600000", load: "", target: 98.0, score: closures_told_apart },
];

pub(super) fn run(bench: &Bench) -> Result<()> {
    let (lab, builds) = (profilers::lab(bench)?, bench.builds()?);
    ["split.c", "calls.c", "deep.c", "libc.c", "brief.c"]
        .iter()
        .for_each(|source| lab.build(source, FRAME_POINTERS));
    lab.build_as("bare", "libc.c", "-fomit-frame-pointer");
    lab.build("leaves.go", "-ldflags='-s -w'");
    lab.build("closures.rs", "-g -Cforce-frame-pointers=yes");
    lab.run("mkdir private; cp brief doomed");

    let seconds = bench.full_or_quick(3, 2);
    let mut all = bench.full_or_quick(PEERS.to_vec(), Vec::new());
    let ours = all.len();
    all.extend(builds.iter().map(Profiler::Profilerd));
    println!(
        "Each attaches for {seconds} s at 1,999 Hz. The share of samples that pass, and the profiler's own CPU a sample.\n"
    );
    let names: Vec<String> = all.iter().map(|profiler| profiler.name()).collect();
    let names: Vec<&str> = names.iter().map(String::as_str).collect();
    table::header(&[&["Case"], &names[..], &["Our target"]].concat());
    for case in CASES {
        let [target, _load] = case.start(&lab);
        let mut row = vec![case.name.to_owned()];
        let mut scores = Vec::new();
        for profiler in &all {
            match profiler.attach(&lab, target.pid(), 1999, seconds) {
                Ok((stacks, usage)) if stacks.total() > 0 => {
                    let score = (case.score)(&stacks).max(0.0);
                    let each = usage.cpu_seconds * 1e6 / stacks.total() as f64;
                    row.push(format!("{score:.1}%, {each:.0} us"));
                    scores.push(score);
                }
                _ => {
                    row.push("no profile".to_owned());
                    scores.push(0.0);
                }
            }
        }
        row.push(table::verdict(&format!("{}%", case.target), scores[ours] >= case.target));
        table::row(&row);
        bench.compare(&format!("{}, in %", case.name), scores.split_off(ours));
    }
    cost_of_bridging(bench, &lab, &builds)?;
    compiler(bench, &lab, &builds)
}

impl Case {
    fn start(&self, lab: &Lab) -> [Running; 2] {
        let target = lab.start(self.command);
        std::thread::sleep(std::time::Duration::from_millis(500));
        [target, lab.start(self.load)]
    }
}

/// In the short runs of the cases, most of the cost is that of starting.
fn cost_of_bridging(bench: &Bench, lab: &Lab, builds: &[Build]) -> Result<()> {
    let seconds = bench.full_or_quick(10, 5);
    println!("\nOwn CPU a sample, over {seconds} s at 4,999 Hz.\n");
    table::header(&["Program", "Profiler", "A sample", "Of perf's", "Target"]);
    for case in CASES.iter().filter(|case| case.name.starts_with("Debian's")) {
        let [target, _load] = case.start(lab);
        let program = case.name.trim_end_matches(": whole");
        let cost = |profiler: Profiler| {
            profiler
                .attach(lab, target.pid(), 4999, seconds)
                .map(|(stacks, usage)| usage.cpu_seconds * 1e6 / stacks.total() as f64)
        };
        let perf = if bench.has_peers() { Some(cost(Profiler::PerfDwarf)?) } else { None };
        if let Some(perf) = perf {
            table::row(&[program, &Profiler::PerfDwarf.name(), &format!("{perf:.0} us"), "", ""]);
        }
        let costs = builds.iter().map(Profiler::Profilerd).map(cost).collect::<Result<Vec<_>>>()?;
        for (build, &own) in builds.iter().zip(&costs) {
            let against = |perf: f64| {
                [format!("{:.2}", own / perf), table::verdict("a fifth", own * 5.0 <= perf)]
            };
            let [ratio, verdict] = perf.map(against).unwrap_or_default();
            table::row(&[program, build.name, &format!("{own:.1} us"), &ratio, &verdict]);
        }
        bench.compare(&format!("{program}: own CPU a sample, in us"), costs);
    }
    Ok(())
}

fn compiler(bench: &Bench, lab: &Lab, builds: &[Build]) -> Result<()> {
    println!("\nThree compiles by rustc at 997 Hz, with inlined frames.\n");
    table::header(&["Profiler", "The compiles", "File written after", "Whole", "Target"]);
    let compile = "sh -c 'touch started; for n in 1 2 3; do rustc -O -g --edition 2024 -o app $W/app.rs; done; touch ended'";
    let mut ways = Vec::new();
    if bench.has_peers() {
        let line = format!(
            "perf record -q -N -e cpu-clock --call-graph dwarf -F 997 -- {compile}; timeout 60 perf script --inline -F -period > script; ./collapse script > out.folded"
        );
        ways.push((Profiler::PerfDwarf, line));
    }
    for build in builds {
        let line = format!("{} -F 997 -o out.folded -- {compile}", build.program);
        ways.push((Profiler::Profilerd(build), line));
    }
    let (mut delays, mut scores) = (Vec::new(), Vec::new());
    for (profiler, line) in ways {
        let is_done = lab.attempt(&line).status == 0;
        let time = |name| lab.path(name).metadata()?.modified();
        let seconds = |from: SystemTime, to: SystemTime| {
            to.duration_since(from).unwrap_or_default().as_secs_f64()
        };
        let compiles = format!("{:.1} s", seconds(time("started")?, time("ended")?));
        if !is_done {
            table::row(&[&profiler.name(), &compiles, "failed, or unfinished after 60 s", "", ""]);
            continue;
        }
        let delay = seconds(time("ended")?, time("out.folded")?);
        let score = whole(&lab.folded("out.folded"));
        let mut target = String::new();
        if let Profiler::Profilerd(_) = profiler {
            target = table::verdict("5 s, 90%", delay <= 5.0 && score >= 90.0);
            delays.push(delay);
            scores.push(score);
        }
        let figures = [format!("{delay:.1} s"), format!("{score:.1}%")];
        table::row(&[&profiler.name(), &compiles, &figures[0], &figures[1], &target]);
    }
    bench.compare("rustc: file written after, in s", delays);
    bench.compare("rustc: whole, in %", scores);
    println!();
    Ok(())
}
