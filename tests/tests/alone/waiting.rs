//! What `--off-cpu` records.

use profiler_tests::accuracy::{ShortWaits, Sleeper};
use profiler_tests::{Folded, assert_near};

use crate::{alone, three_runs};

#[test]
fn running_time_is_what_getrusage_says_and_sleep_is_what_the_sleeper_measured() {
    let (_turn, lab) = alone(&["scale.c"]);
    // The perf sampler cannot tell the time that a hypervisor took from running time.
    for (flags, tolerance) in [("", 0.05), ("--window 100ms", 0.05), ("--sampler perf", 0.25)] {
        let runs = three_runs(|| Sleeper::record(&lab, flags, 100));
        let [running, asleep] =
            [runs.map(|run| run.running.ratio()), runs.map(|run| run.asleep.ratio())];
        assert_near(&format!("running, of getrusage {flags}"), &running, 1.0, tolerance);
        assert_near(&format!("asleep, of the measured {flags}"), &asleep, 1.0, 0.1);
    }
}

#[test]
fn short_waits_keep_their_total_and_share_it_by_stack() {
    let (_turn, lab) = alone(&["waits.c"]);
    let runs = three_runs(|| ShortWaits::record(&lab, 1000));
    assert_near("time, of the measured", &runs.map(|run| run.microseconds.ratio()), 1.0, 0.05);
    let errors = runs.map(|run| run.share_of_shorter.difference());
    assert_near("error of the shorter waits' share", &errors, 0.0, 0.08);
}

#[test]
fn threads_that_were_deadlocked_before_the_recording_show_with_their_stacks() {
    let (_turn, lab) = alone(&["waits.c"]);
    let stuck = lab.start("./waits deadlock");
    stuck.wait_for("stuck");
    lab.run(&format!(
        "profilerd --name stuck --off-cpu --window 200ms --duration 1s -o stuck.pb.gz --pid {}",
        stuck.pid()
    ));
    for source in ["stuck", "stuck.pb.gz"] {
        let waits = Folded::parse(&lab.run(&format!("profctl folded {source} --kind off-cpu")));
        for (function, leaf) in [
            ("forward", "[waiting for a lock]"),
            ("backward", "[waiting for a lock]"),
            ("_start", "[waiting for other threads]"),
        ] {
            let own = waits.only(|stack| stack.has(function) && stack.has(leaf) && !stack.is_cut());
            assert!(
                own.total() > 800_000 && own.total() * 100 > waits.total() * 31,
                "{function} in {source}: {waits:?}"
            );
        }
        let by_reason = lab.json(&format!("top {source} --by wait"));
        assert_eq!(
            [&by_reason["rows"][0]["name"], &by_reason["rows"][1]["name"]],
            ["lock", "peer"]
        );
    }
    let by_pprof =
        lab.run("go tool pprof -symbolize=none -top -unit=ns -sample_index=off_cpu stuck.pb.gz");
    assert!(
        by_pprof.contains(&format!("of {}ns total", lab.json("top stuck --kind off-cpu")["total"])),
        "{by_pprof}"
    );
}

#[test]
fn every_report_and_export_takes_each_kind() {
    let (_turn, lab) = alone(&["scale.c"]);
    lab.run("profilerd --name ab --off-cpu --repeat 6 --vary length=40,240 -- ./scale sleeper 1 {length}");
    let [cpu, waiting, wall] = ["cpu", "off-cpu", "wall"].map(|kind| {
        lab.run(&format!(
            "for report in flamegraph 'callers ab worker' 'annotate ab worker' 'flamegraph --diff ab'; do profctl $report --kind {kind} | grep -c worker; done
            profctl export ab --kind {kind} -o {kind}.pb.gz -o {kind}.folded -o {kind}.speedscope.json -o {kind}.cachegrind"
        ));
        let total = lab.json(&format!("top ab --kind {kind}"))["total"].as_u64().unwrap();
        assert_eq!(lab.json(&format!("top {kind}.pb.gz"))["total"], total);
        total
    });
    assert_eq!(cpu + waiting, wall);
    let row = &lab.json("diff ab --kind off-cpu --focus nap")["rows"][0];
    assert_eq!([&row["verdict"], &row["name"], &row["mostly_in"]], ["slower", "nap", "[sleeping]"]);
}

#[test]
fn without_the_flag_nothing_is_attached_to_the_schedulers_switches() {
    let (_turn, lab) = alone(&[]);
    let attached = |flags: &str| {
        lab.run(&format!("profilerd {flags} -o out.folded -- sh -c 'grep -h tp_name /proc/$PPID/fdinfo/* || true'"))
    };
    assert_eq!(
        attached("").split_whitespace().collect::<Vec<_>>(),
        ["tp_name:", "sched_process_fork", "tp_name:", "cgroup_attach_task"]
    );
    assert!(attached("--off-cpu").contains("sched_switch"));
}
