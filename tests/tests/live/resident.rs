//! Resident memory, against programs that hold what they are told to.

use profiler_tests::{Lab, wait_until};
use serde_json::Value;

#[track_caller]
fn assert_mebibytes(report: &Value, name: &str, field: &str, expected: f64) {
    let row = report["rows"].as_array().unwrap().iter().find(|row| row["name"] == name);
    let found = row.and_then(|row| row[field].as_f64()).unwrap_or(f64::NAN) / f64::from(1 << 20);
    // The C library's pages are some 2 MiB.
    assert!((expected - 1.0..expected + 3.0).contains(&found), "{field} of {name} in {report:#}");
}

#[test]
fn every_process_of_a_host_has_its_size_its_growth_and_its_peak() {
    let lab = Lab::default();
    lab.build("grow.c", "");
    lab.write(
        "inside.sh",
        r#"start() { cp grow $1; mkfifo $1.in $1.out; ./$1 <> $1.in 1<> $1.out & }
        tell() { echo "$2" > $1.in; read < $1.out; }
        start idle; start grower; start spiker; start quitter; quitter=$!
        tell idle 'anonymous 40'; tell idle 'shared 16'; tell grower 'anonymous 8'
        tell spiker 'anonymous 4'; tell quitter 'anonymous 24'
        profilerd --name all --window 300ms --cmdline -o 'out/%p.pb.gz' 2> log & daemon=$!
        until grep -qs Recording log; do kill -0 $daemon; sleep 0.05; done
        until profctl top all --kind resident > /dev/null 2>&1; do sleep 0.1; done
        tell grower 'leak 32'; tell spiker 'spike 64'; kill $quitter; wait $quitter || true
        start late; tell late 'anonymous 12'
        kill -INT $daemon; wait $daemon"#,
    );
    lab.run("unshare --pid --fork --kill-child --mount-proc bash -e inside.sh");
    let top = lab.json("top all --kind resident");
    for (name, field, expected) in [
        ("idle", "anonymous", 40.0),
        ("idle", "shared", 16.0),
        ("idle", "grew", 0.0),
        ("idle", "peak", 56.0),
        ("grower", "grew", 32.0),
        ("grower", "peak", 40.0),
        ("spiker", "grew", 0.0),
        ("spiker", "peak", 68.0),
        ("quitter", "grew", -24.0),
        ("quitter", "peak", 24.0),
        ("late", "grew", 12.0),
    ] {
        assert_mebibytes(&top, name, field, expected);
    }
    assert_mebibytes(
        &lab.json("top all@comm=idle --kind resident --by cmdline"),
        "idle",
        "self",
        56.0,
    );
    // Readings are no samples, and are in no file that did not ask for them.
    assert!(!lab.run("profctl folded all").lines().any(|line| line.starts_with("idle;")));
    assert!(
        !lab.run("profctl export all -o all.pb.gz; zcat all.pb.gz out/* | strings")
            .contains("[anonymous]")
    );
    assert_eq!(lab.json("list")["recordings"][0]["samples"], lab.json("top all")["samples"]);
}

#[test]
fn a_command_grows_from_nothing() {
    let lab = Lab::default();
    lab.build("grow.c", "");
    lab.run("mkfifo in out");
    let daemon = lab.start("profilerd --name run --window 200ms -- ./grow < in");
    let feeder = lab.start("sh -c 'echo anonymous 48; exec sleep 100' > in");
    let growth = || lab.attempt("profctl top run --kind resident").stdout;
    wait_until(growth, || growth().starts_with("grow grew by 48."));
    drop(feeder);
    daemon.wait().expect_success("the recording");
    assert_mebibytes(&lab.json("top run --kind resident"), "grow", "grew", 48.0);
}

#[test]
fn the_workers_of_a_command_grow_by_their_own_pages_only() {
    let lab = Lab::default();
    lab.build("grow.c", "");
    lab.write("orders", "anonymous 48\nworkers 3\n");
    lab.run("profilerd --name run --window 200ms -- ./grow < orders");
    let top = lab.json("top run --kind resident");
    let grew = top["grew"].as_f64().unwrap() / f64::from(1 << 20);
    assert!((71.0..75.0).contains(&grew), "{top:#}");
}

#[test]
fn a_worker_that_frees_its_parents_pages_takes_nothing_off_the_growth() {
    let lab = Lab::default();
    let script = "import os, time
kept = b'x' * (100 << 20)
if os.fork() == 0:
    time.sleep(1); del kept; time.sleep(1); os._exit(0)
os.wait(); os._exit(0)";
    lab.write("fork.py", script);
    lab.run("profilerd --name run --window 200ms -- /usr/bin/python3 fork.py");
    let top = lab.json("top run --kind resident");
    let grew = top["grew"].as_f64().unwrap() / f64::from(1 << 20);
    assert!((99.0..112.0).contains(&grew), "{top:#}");
}
