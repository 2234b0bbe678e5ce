//! Real daemons on one store: under a wrong clock, and two at once.

use profiler_tests::{FRAME_POINTERS, Folded, Lab, wait_until};

/// Runs a program 40 days ahead.
const AHEAD: &str = "env LD_PRELOAD=$(echo /usr/lib/*/faketime/libfaketimeMT.so.1) DONT_FAKE_MONOTONIC=1 FAKETIME=+40d";

fn samples(lab: &Lab, line: &str) -> u64 {
    Folded::parse(&lab.attempt(line).stdout).total()
}

#[test]
fn a_service_under_a_wrong_clock_deletes_nothing_and_leaves_no_ghost() {
    let lab = Lab::default();
    let (_target, config) = lab.start_busy();
    lab.write("config.toml", config);
    let serve = |prefix: &str, phase: &str| {
        let daemon = lab.start(&format!(
            "{prefix} profilerd --config config.toml -F 499 --label phase={phase}"
        ));
        let line = format!("{prefix} profctl folded 5m@phase={phase}");
        wait_until(|| daemon.said(), || samples(&lab, &line) > 0);
        daemon
    };
    serve("", "before").stop();
    let before = samples(&lab, "profctl folded 5m");

    let ahead = serve(AHEAD, "ahead");
    ahead.signal(libc::SIGHUP);
    wait_until(|| ahead.said(), || ahead.said().matches("Recording ").count() == 2);
    let recent = format!("{AHEAD} profctl folded 5m");
    let so_far = samples(&lab, &recent);
    wait_until(|| ahead.said(), || samples(&lab, &recent) > so_far);
    assert_eq!(samples(&lab, "profctl folded 5m"), before, "{}", ahead.said());
    assert!(ahead.said().contains("in case the clock is wrong"), "{}", ahead.said());
    ahead.signal(libc::SIGKILL);
    ahead.wait();
    let status = lab.attempt("profctl status");
    assert!(status.status == 1 && status.stdout.contains("in the future"), "{status:?}");

    let after = serve("", "after");
    let (pid, status) = (after.pid(), lab.run("profctl status"));
    assert_eq!(status.matches("is recording").count(), 1, "{status}");
    after.stop();
    let status = lab.attempt("profctl status").stdout;
    assert!(status.starts_with("The service stopped"), "{status}");
    assert!(status.contains(&format!("Process {pid},")), "{status}");
    assert!(!status.contains(lab.run("date -d '+40 days' +%F").trim()), "{status}");
    assert!(lab.run("profctl list --all | grep phase= | tail -1").contains("phase=after"));
    assert_eq!(samples(&lab, "profctl folded 5m@phase=before"), before);
    assert!(samples(&lab, "profctl folded @phase=after") > 0);
}

#[test]
fn two_recorders_count_short_processes_once() {
    // All processes, and then only those of a shell. Most live less than a period of either timer.
    for target in ["", "--pid $shell"] {
        let lab = Lab::default();
        lab.build("brief.c", FRAME_POINTERS);
        lab.write(
            "inside.sh",
            format!(
                "mkfifo go done end
                (read < go; for _ in $(seq 600); do ./brief 2; done; echo > done; read < end) & shell=$!
                profilerd -F 97 --window 1s --name one {target} 2> one.log & one=$!
                until grep -qs Recording one.log; do kill -0 $one; sleep 0.05; done
                profilerd -F 89 --window 1s --name two {target} 2> two.log & two=$!
                until grep -qs Recording two.log; do kill -0 $two; sleep 0.05; done
                sleep 1.5; echo > go; read < done; sleep 1.5
                kill -INT $one $two; wait $one; wait $two; echo > end"
            ),
        );
        lab.run("unshare --pid --fork --mount-proc bash -e inside.sh");
        let nanoseconds = |source| {
            let top = lab.run(&format!("profctl top {source}@comm=brief --format json"));
            let total = serde_json::from_str::<serde_json::Value>(&top).unwrap()["total"].as_f64();
            total.unwrap() as u64
        };
        let [one, two, both] = ["one", "two", "5m"].map(nanoseconds);
        assert!(one.min(two) > 600_000_000, "{one} and {two}, of at least 1.2 s");
        assert!(both == one || both == two, "{both} of {one} and {two}, with {target:?}");
    }
}
