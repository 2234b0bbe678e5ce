//! Programs that stall, against the lengths that they measured themselves; and the same without.

use profiler_tests::{Lab, wait_until};
use serde_json::Value;

use crate::alone;

/// A thread that shares its CPU has too few samples for these bounds.
const FIRST: &str = "nice -n -20";

/// The rows of a source, apart from the waits for a CPU that a busy machine adds.
fn stalls(lab: &Lab, source: &str) -> Vec<Value> {
    let mut rows = lab.json(&format!("stalls {source}"))["rows"].as_array().unwrap().clone();
    rows.retain(|row| row["reason"] != "run_queue");
    rows
}

/// `printed` has a length in milliseconds on each line. A hypervisor can take the CPU during any
/// one stall, so one may be missing, and it is the median error that must be within two periods.
#[track_caller]
fn assert_lengths(row: &Value, printed: &str, frequency: f64) {
    let measured: Vec<f64> = printed.lines().filter_map(|line| line.parse().ok()).collect();
    let found = row["occurrences"].as_array().unwrap().iter();
    let found: Vec<_> = found.map(|one| one["duration"].as_f64().unwrap() / 1e6).collect();
    let error = |true_length: &f64| {
        found.iter().map(|it| (it - true_length).abs()).fold(f64::MAX, f64::min)
    };
    let error = profiler_tests::median(measured.iter().map(error));
    assert!(error <= 2000.0 / frequency, "{found:?} for {measured:?}");
    assert!(
        row["count"].as_u64().unwrap() + 1 >= measured.len() as u64,
        "{row:#} for {measured:?}"
    );
}

#[test]
fn an_event_loop_that_stalls_is_named_and_one_that_does_not_is_not() {
    let (_turn, lab) = alone(&["loop.c"]);
    for (program, function) in
        [("./loop", "rebuild_index"), ("node $W/loop.js", "rebuildIndex (loop.js)")]
    {
        let printed = lab.run(&format!("profilerd --name a -- {FIRST} {program} 4600 200 1000"));
        let found = stalls(&lab, "a");
        let row = found.iter().max_by_key(|row| row["count"].as_u64()).unwrap();
        assert!(
            row["state"] == "running" && row["path"].as_array().unwrap().contains(&function.into()),
            "{row:#}"
        );
        assert_lengths(row, &printed, 97.0);
        let own = lab.json(&format!("top '{}' --sort total", row["source"].as_str().unwrap()));
        let is_all = |it: &Value| {
            it["name"] == function
                && it["total"].as_f64() >= own["total"].as_f64().map(|all| 0.8 * all)
        };
        assert!(own["rows"].as_array().unwrap().iter().any(is_all), "{own:#}");

        // Its timer is close enough to ours to be caught at work ten times in a row.
        lab.run(&format!("profilerd --name b -- {FIRST} {program} 2500 0 0"));
        assert_eq!(stalls(&lab, "b[1s..end]"), [] as [Value; 0]);
    }
}

#[test]
fn the_service_finds_stalls_in_its_history_even_after_it_was_killed() {
    let (_turn, lab) = alone(&[]);
    let name = format!("l{}", std::process::id());
    lab.build_as(&name, "loop.c", profiler_tests::FRAME_POINTERS);
    lab.write("config.toml", format!("comm = ['^{name}$']\nwindow = '700ms'\n"));
    let daemon = lab.start_profilerd("--config config.toml");
    let printed = lab.run(&format!("{FIRST} ./{name} 7400 300 1500"));
    let ended = jiff::Timestamp::now();
    let stored_until =
        || lab.json("timeline 1m")["points"].as_array().unwrap().last().unwrap()["end"].clone();
    wait_until(
        || "the last window".into(),
        || stored_until().as_str().unwrap().parse::<jiff::Timestamp>().unwrap() > ended,
    );
    drop(daemon);
    let found = stalls(&lab, "5m");
    assert_eq!(found[0]["name"], "rebuild_index");
    assert_lengths(&found[0], &printed, 19.0);
    // Rows by thread ID are summed from the events.
    assert_eq!(lab.json("top 5m --by tid")["total"], lab.json("top 5m")["total"]);
}

#[test]
fn a_lock_that_is_held_too_long_is_told_from_its_thousand_short_waits() {
    let (_turn, lab) = alone(&[]);
    let printed = lab.run("profilerd --name a --off-cpu -- /usr/bin/python3 $W/held.py 200");
    let is_cart = |row: &Value| row["name"] == "update_cart (held.py)";
    let found = stalls(&lab, "a");
    let row = found.iter().find(|row| is_cart(row)).unwrap_or_else(|| panic!("{found:#?}"));
    assert_eq!(row["state"], "waiting");
    assert_lengths(row, &printed, 97.0);
    assert!(found.iter().any(|row| row["name"] == "reload_prices (held.py)"), "{found:#?}");

    let top = lab.json("top a --kind off-cpu");
    let blocker = top["rows"].as_array().unwrap().iter().find(|row| is_cart(row)).unwrap();
    assert!(
        blocker["longest"].as_u64() > Some(150_000_000) && blocker["waits"].as_u64() >= Some(6),
        "{blocker}"
    );
    assert_eq!(lab.json("top a --kind off-cpu --by tid")["total"], top["total"]);

    let printed = lab.run("profilerd --name b --off-cpu -- /usr/bin/python3 $W/held.py 0");
    let longest = printed.lines().map(|line| line.parse().unwrap()).fold(0.0, f64::max);
    let found = stalls(&lab, &format!("b --over {}ms", 100 + longest as u64));
    assert!(!found.iter().any(is_cart), "{found:#?}");
}

#[test]
fn a_jvms_pause_is_one_stall_whichever_of_its_threads_work_in_it() {
    let (_turn, lab) = alone(&[]);
    lab.run("javac -d . $W/Pause.java");
    let pauses = |arguments: &str| {
        let mut jvm =
            lab.start(&format!("{FIRST} java -Xmx1g -Xlog:gc:file=gc.log -cp . Pause {arguments}"));
        jvm.wait_for("up");
        let daemon = lab.start_profilerd(&format!("--name a --pid {}", jvm.pid()));
        jvm.send_line();
        daemon.wait().expect_success("attached");
        jvm.wait();
        let mut found = stalls(&lab, "a");
        found.retain(|row| row["reason"] == "safepoint");
        (found, lab.run(r"sed -n 's/.*Pause Full (System.* \(.*\)ms/\1/p' gc.log"))
    };
    let (found, logged) = pauses("collect");
    assert_eq!((found.len(), logged.lines().count()), (1, 5), "{found:#?} {logged}");
    assert_lengths(&found[0], &logged, 97.0);
    assert_eq!(pauses("").0, [] as [Value; 0]);
}
