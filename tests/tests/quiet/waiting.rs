//! What `--off-cpu` records.

use profiler_tests::Folded;

use crate::{alone, comes_out_right, json, sum};

#[test]
fn running_time_is_what_getrusage_says_and_a_sleeper_sleeps_six_tenths() {
    let (_turn, lab) = alone();
    for flags in
        ["", "--window 100ms", "--experiment walk-on-leaving --window 100ms", "--sampler perf"]
    {
        // Its large samples would crowd the switches out of the buffer, and are not needed.
        let frequency = if flags == "--sampler perf" { 19 } else { 997 };
        comes_out_right(&lab, || {
            let used = lab.run(&format!(
                "profilerd --off-cpu -F {frequency} {flags} -- chrt --rr 1 ./scale sleeper 1 400"
            ));
            let running =
                sum(&json(&lab, "threads"), "running") / 1e6 / used.trim().parse::<f64>().unwrap();
            let wall = Folded::parse(&lab.run("profctl folded --kind wall"));
            let asleep = match flags {
                // Its waits have no stacks.
                "--sampler perf" => {
                    let worker = &json(&lab, "threads")["rows"][0];
                    let [running, blocked] =
                        ["running", "blocked"].map(|it| worker[it].as_f64().unwrap());
                    100.0 * blocked / (running + blocked)
                }
                _ => wall
                    .only(|stack| stack.has("worker"))
                    .percent(|stack| stack.has("nap") && stack.has("[sleeping]")),
            };
            assert!(running.is_finite() && asleep.is_finite(), "{flags}: {wall:?}");
            (
                format!("{flags}: running is {running:.4} of getrusage, {asleep:.1}% asleep"),
                f64::max((running - 1.0).abs() / 0.02, (asleep - 60.0).abs() / 3.0),
            )
        });
    }
}

#[test]
fn short_waits_keep_their_total_and_share_it_by_stack() {
    let (_turn, lab) = alone();
    for flags in ["", "--experiment walk-on-leaving"] {
        comes_out_right(&lab, || {
            let said = lab.record_with(
                &format!("--off-cpu --kind wall {flags}"),
                "chrt --rr 1 ./waits naps 1500",
            );
            let timed: Vec<f64> =
                said.stdout.split_whitespace().map(|it| it.parse().unwrap()).collect();
            let [brief, longer] = ["brief_nap", "longer_nap"]
                .map(|name| said.stacks.only(|stack| stack.has(name)).total() as f64);
            let total = (brief + longer) / (timed[0] + timed[1]);
            let share = brief / (brief + longer) - timed[0] / (timed[0] + timed[1]);
            (
                format!("{flags}: {total:.3} of the time, split off by {share:.3}"),
                f64::max((total - 1.0).abs() / 0.03, share.abs() / 0.04),
            )
        });
    }
}

#[test]
fn threads_that_were_deadlocked_before_the_recording_show_with_their_stacks() {
    let (_turn, lab) = alone();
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
        let by_reason = json(&lab, &format!("top {source} --by wait"));
        assert_eq!(
            [&by_reason["rows"][0]["name"], &by_reason["rows"][1]["name"]],
            ["lock", "peer"]
        );
    }
    let by_pprof =
        lab.run("go tool pprof -symbolize=none -top -unit=ns -sample_index=off_cpu stuck.pb.gz");
    assert!(
        by_pprof
            .contains(&format!("of {}ns total", json(&lab, "top stuck --kind off-cpu")["total"])),
        "{by_pprof}"
    );
}

#[test]
fn every_report_and_export_takes_each_kind() {
    let (_turn, lab) = alone();
    lab.run("profilerd --name ab --off-cpu --repeat 3 --vary length=40,120 -- ./scale sleeper 1 {length}");
    let [cpu, waiting, wall] = ["cpu", "off-cpu", "wall"].map(|kind| {
        lab.run(&format!(
            "for report in flamegraph 'callers ab worker' 'annotate ab worker' 'flamegraph --diff ab'; do profctl $report --kind {kind} | grep -c worker; done
            profctl export ab --kind {kind} -o {kind}.pb.gz -o {kind}.folded -o {kind}.speedscope.json -o {kind}.cachegrind"
        ));
        let total = json(&lab, &format!("top ab --kind {kind}"))["total"].as_u64().unwrap();
        assert_eq!(json(&lab, &format!("top {kind}.pb.gz"))["total"], total);
        total
    });
    assert_eq!(cpu + waiting, wall);
    let diff = lab.run("profctl diff ab --kind off-cpu --focus nap");
    assert!(
        diff.lines().any(|line| line.contains("slower") && line.contains("[sleeping]")),
        "{diff}"
    );
}

#[test]
fn without_the_flag_nothing_is_attached_to_the_schedulers_switches() {
    let (_turn, lab) = alone();
    let attached = |flags: &str| {
        lab.run(&format!("profilerd {flags} -o out.folded -- sh -c 'grep -h tp_name /proc/$PPID/fdinfo/* || true'"))
    };
    assert_eq!(
        attached("").split_whitespace().collect::<Vec<_>>(),
        ["tp_name:", "sched_process_fork", "tp_name:", "cgroup_attach_task"]
    );
    assert!(attached("--off-cpu").contains("sched_switch"));
}
