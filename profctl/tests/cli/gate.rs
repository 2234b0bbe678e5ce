//! What a diff divides by, and when `--fail-over` fails.

use std::time::Duration;

use profiler_model::format::pprof;
use profiler_model::{Extent, Run};
use profiler_store::Kind;

use crate::scratch::{Scratch, row};
use crate::store::{begin, window};

#[test]
fn the_gate_counts_significant_regressions_and_nothing_else() {
    // 5% of the total is lost in `parse`, and as much is won in `io`.
    let scratch = Scratch::with_runs(
        "main;parse 500\nmain;io 1500\nmain;old_sort 2000",
        "main;parse 700\nmain;io 1300\nmain;new_sort 2000",
    );
    for (line, status) in [
        ("diff a b --fail-over 2%", 1),
        ("diff a b --fail-over 6%", 0),
        ("diff a a --fail-over 0", 0),
        ("diff a b", 0),
    ] {
        assert_eq!(scratch.run(line).status.code(), Some(status), "{line}");
    }
}

#[test]
fn one_run_a_side_is_said_and_the_gate_warns() {
    let scratch =
        Scratch::with(&[("a", "main;f 1000\nmain;g 1000"), ("b", "main;f 2000\nmain;g 1030")]);
    let output = scratch.run("diff a b --fail-over 2%");
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&output.stdout).contains("One recording of each"));
    assert!(String::from_utf8_lossy(&output.stderr).contains("Warning: with one run a side"));
    assert_eq!(scratch.verdicts("diff a b"), ["slower f"]);
}

#[test]
fn two_counts_a_line_are_the_two_sides() {
    let scratch = Scratch::with(&[("both", "main;f 1000 2000\nmain;g 1000 1030\nmain;gone 900 0")]);
    assert_eq!(scratch.verdicts("diff both"), ["slower f", "faster gone"]);
}

#[test]
fn a_few_heavy_samples_prove_nothing() {
    let scratch =
        Scratch::with(&[("a", "f 10101010\ng 30303030"), ("b", "f 30303030\ng 20202020")]);
    assert_eq!(scratch.verdicts("diff a b"), [""; 0]);
}

#[test]
fn per_divides_by_operations_and_share_by_the_total() {
    let scratch = Scratch::with_runs("main;f 1000\nmain;g 3000", "main;f 2000\nmain;g 6000");
    assert_eq!(scratch.verdicts("diff a b"), ["slower main"]);
    assert_eq!(scratch.verdicts("diff a b --per 100,200"), [""; 0]);
    assert_eq!(scratch.verdicts("diff a b --share"), [""; 0]);
    assert_eq!(row(&scratch.json("diff a b --per 100,200 --all"), "g")["after"], 30);
    assert!(
        (row(&scratch.json("diff a b --share --all"), "g")["after"].as_f64().unwrap() - 75.0).abs()
            < 0.01
    );
}

/// A variant's CPU time and elapsed time in milliseconds, and the exit status of each of its runs.
type Variant<'a> = (u64, u64, &'a [i32]);

/// Records `ab`, whose runs vary by a few milliseconds. Gives it as a recording, as one pprof file,
/// as a file for each side, and as folders with a file for each run.
fn recorded(before: Variant, after: Variant) -> (Scratch, [&'static str; 4]) {
    let scratch = Scratch::new();
    let mut recorder = begin(&scratch, "ab", Kind::Command);
    let mut exports = vec!["export ab -o ab.pb.gz".to_owned()];
    for (bin, (cpu, elapsed, statuses)) in [("old", before), ("new", after)] {
        std::fs::create_dir(scratch.path(bin)).unwrap();
        exports.push(format!("export ab@bin={bin} -o {bin}.pb.gz"));
        for (number, &status) in (0..).zip(statuses) {
            let name = (number + 1).to_string();
            let labels = [("run", name.as_str()), ("bin", bin)];
            let run = Run {
                labels: labels.map(|(key, value)| (key.into(), value.into())).into(),
                wall: Some(Duration::from_millis(elapsed + number % 5 - 2)),
                exit_status: Some(status),
                failed: status != 0,
            };
            let profile = window(0, 1000, &labels, &[("app", "work", cpu / 10)]);
            recorder.write_run_window(&run, &profile).unwrap();
            recorder.save_run(&run).unwrap();
            exports.push(format!("export ab@bin={bin}@run={name} -o {bin}/{name}.pb.gz"));
        }
    }
    recorder.finish().unwrap();
    exports.iter().for_each(|line| drop(scratch.text(line)));
    (scratch, ["ab", "ab.pb.gz@bin=old ab.pb.gz@bin=new", "old.pb.gz new.pb.gz", "old new"])
}

#[track_caller]
fn assert_gate(scratch: &Scratch, arguments: &str, status: i32, says: &str) {
    let output = scratch.run(&format!("diff {arguments}"));
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.code() == Some(status) && said.contains(says), "{arguments}: {output:?}");
}

#[test]
fn a_program_that_only_sleeps_longer_fails_the_gate_unless_cpu_time_is_asked_for() {
    let (scratch, sources) = recorded((400, 500, &[0; 5]), (400, 1000, &[0; 5]));
    for source in sources {
        let line = "CPU time 400 ms -> 400 ms a run (0%, within noise), elapsed 500 ms -> 1.00 s (+100%, slower).";
        for format in ["text", "markdown"] {
            let text = scratch.text(&format!("diff {source} --format {format}")).replace('→', "->");
            assert!(text.lines().next().unwrap().contains(line), "{text}");
        }
        let diff = scratch.json(&format!("diff {source}"));
        assert_eq!([&diff["elapsed"]["before"], &diff["elapsed"]["after"]], [5e8, 1e9]);
        assert_eq!([&diff["verdict"], &diff["elapsed"]["verdict"]], ["noise", "slower"]);
        assert_gate(&scratch, &format!("{source} --fail-over 2%"), 1, "--off-cpu");
        for passing in ["101%", "2% --kind cpu", "2% --event cpu", "2% --per 1,2"] {
            assert_gate(&scratch, &format!("{source} --fail-over {passing}"), 0, "");
        }
    }
    assert_gate(&scratch, "new old --fail-over 2%", 0, "");
}

#[test]
fn a_limit_that_is_finer_than_the_samples_passes_with_a_warning() {
    let (scratch, _) = recorded((4000, 4000, &[0; 5]), (4000, 4000, &[0; 5]));
    assert_gate(&scratch, "ab --fail-over 0.1%", 0, "would not show a new function under");
    assert!(scratch.run("diff ab --fail-over 20%").stderr.is_empty());
}

#[test]
fn elapsed_time_within_noise_passes_the_gate() {
    let (scratch, sources) = recorded((20, 30, &[0; 5]), (20, 31, &[0; 5]));
    for source in sources {
        assert_gate(&scratch, &format!("{source} --fail-over 1%"), 0, "");
        assert_eq!(scratch.json(&format!("diff {source}"))["elapsed"]["verdict"], "noise");
    }
}

#[test]
fn the_gate_refuses_sides_whose_runs_ended_differently() {
    for (before, after) in [
        (&[0; 3][..], &[139; 3][..]),
        (&[0; 3], &[0, 1, 0]),
        (&[1; 3], &[0; 3]),
        (&[1; 3], &[1, 1, 139]),
        (&[0, 1, 0], &[1; 3]),
        (&[0, 0, 0, 0, 0, 0, 1], &[1, 1, 1, 1, 1, 1, 0]),
    ] {
        let (scratch, sources) = recorded((400, 500, before), (100, 100, after));
        for source in sources {
            assert_gate(&scratch, &format!("{source} --fail-over 2% --kind cpu"), 2, "failed");
        }
        assert!(scratch.text("diff ab").starts_with("The runs ended differently: "));
        assert_eq!(scratch.json("diff old new")["ended_alike"], false);
    }
}

#[test]
fn sides_that_fail_alike_are_compared() {
    for statuses in [[1; 4], [0, 0, 1, 0]] {
        for (elapsed, status) in [(500, 0), (700, 1)] {
            let (scratch, sources) = recorded((400, 500, &statuses), (400, elapsed, &statuses));
            for source in sources {
                assert_gate(&scratch, &format!("{source} --fail-over 2%"), status, "");
                let diff = scratch.json(&format!("diff {source}"));
                let counted = if statuses[0] == 1 { 4 } else { 3 };
                assert_eq!(diff["replicates"][1], counted, "{source}");
            }
        }
    }
}

#[test]
fn a_file_that_does_not_list_its_runs_has_their_elapsed_time_in_its_duration() {
    let scratch = Scratch::new();
    for (name, seconds) in [("a", 1), ("b", 2)] {
        let mut profile = window(0, 1000, &[("run", "1")], &[("app", "work", 40)]);
        profile.meta.extent = Extent::Runs;
        profile.meta.duration = Duration::from_secs(seconds);
        let mut file = Vec::new();
        pprof::write(&profile, &mut file).unwrap();
        scratch.write(name, file);
    }
    assert_gate(&scratch, "a b --fail-over 2%", 1, "elapsed time rose by 100.00%");
}
