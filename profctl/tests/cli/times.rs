//! Ranges, stalls, timelines and exports in order of time, on the text of `perf script`.

use std::fmt::Write;

use serde_json::{Value, json};

use crate::scratch::{Scratch, row, rows};

/// Ten seconds at 100 Hz. Thread 8 always runs; thread 7 takes every fifth tick, and all of the
/// 300 ms from 2 s and from 6 s.
fn scratch() -> Scratch {
    let mut text = String::new();
    for tick in 0..1000 {
        let is_stalled = (200..230).contains(&(tick % 400)) && tick < 800;
        let own = if is_stalled { Some("compact") } else { (tick % 5 == 0).then_some("reply") };
        for (tid, function) in [(7, own), (8, Some("spin"))] {
            let Some(function) = function else { continue };
            let time = 5000.0 + f64::from(tick) / 100.0;
            writeln!(text, "server 7/{tid} {time:.6}:   10000000 cpu-clock: ").unwrap();
            writeln!(text, "\t1234 {function}+0x1 (/srv/server)\n\t1000 main+0x1 (/srv/server)\n")
                .unwrap();
        }
    }
    Scratch::with(&[("perf.txt", &text), ("sums.folded", "main;spin 5\n")])
}

#[test]
fn offsets_and_a_threads_id_select_single_samples() {
    let scratch = scratch();
    let samples = |source: &str| scratch.json(&format!("top {source}"))["samples"].clone();
    assert_eq!(samples("perf.txt[2s..2.3s]"), 60);
    assert_eq!(samples("perf.txt[2000MS..2.3S]@tid=7"), 30);
    assert_eq!(
        [samples("perf.txt[..1s]"), samples("perf.txt[0..1s]"), samples("perf.txt[9s..end]")],
        [120; 3]
    );
    let diff = scratch.json("diff perf.txt[1s..1.3s] perf.txt[2s..2.3s] --all");
    assert_eq!(row(&diff, "compact")["before"], 0);
    scratch.refuses("top perf.txt[20s..21s]", "within its 9.990 s");
    scratch.refuses("top sums.folded[1s..2s]", "does not have the time of each sample");
}

#[test]
fn a_stall_names_the_source_that_has_just_its_samples() {
    let scratch = scratch();
    let report = scratch.json("stalls perf.txt");
    let [stall] = rows(&report) else { panic!("{report:#}") };
    let fields = ["name", "duration", "pid", "tid", "state", "path", "count", "every"];
    let expected =
        json!(["compact", 300_000_000, 7, 7, "running", ["main", "compact"], 2, 4_000_000_000_u64]);
    assert_eq!(Value::from_iter(fields.map(|field| stall[field].clone())), expected);
    let own = scratch.json(&format!("top {}", stall["source"].as_str().unwrap()));
    assert_eq!((&own["samples"], &own["rows"][0]["name"]), (&json!(30), &json!("compact")));

    let text = scratch.text("stalls perf.txt");
    assert!(
        text.starts_with("server ran for about 300 ms without pause in compact: twice"),
        "{text}"
    );
    assert!(text.contains("estimates") && text.contains("Left out: 1 place"), "{text}");
    assert_eq!(row(&scratch.json("stalls perf.txt --all"), "spin")["routine"], true);
    for narrower in ["--over 400ms", "--ignore compact", "--focus reply", "--where tid=8"] {
        assert!(
            rows(&scratch.json(&format!("stalls perf.txt {narrower}"))).is_empty(),
            "{narrower}"
        );
    }
    assert!(scratch.text("stalls perf.txt --format csv").contains("\ncompact,1970-01-01T01:23:2"));
    scratch.shell(
        "sed s/cpu-clock/page-faults/ perf.txt > faults.txt; cat faults.txt perf.txt > both.txt",
    );
    scratch.refuses("stalls faults.txt", "page-faults does not say when a thread ran");
    assert_eq!(scratch.json("stalls both.txt")["rows"][0]["duration"], 300_000_000);
    scratch.refuses("stalls sums.folded", "does not have the time of each sample");
}

#[test]
fn a_timeline_adds_up_to_the_total_and_shows_when_a_function_ran() {
    let scratch = scratch();
    let costs = |arguments: &str| -> Vec<f64> {
        let timeline = scratch.json(&format!("timeline perf.txt --points 10 {arguments}"));
        let points = timeline["points"].as_array().unwrap().iter();
        points.map(|point| point["costs"][0].as_f64().unwrap() / 1e6).collect()
    };
    assert_eq!(costs("--focus compact"), [0.0, 0.0, 300.0, 0.0, 0.0, 0.0, 300.0, 0.0, 0.0, 0.0]);
    assert_eq!(costs("--by tid"), [1000.0; 10]);
    assert_eq!(1e6 * costs("--by comm").iter().sum::<f64>(), scratch.json("top perf.txt")["total"]);
    let text = scratch.text("timeline perf.txt --by tid");
    assert!(
        text.starts_with("Total 12.5 s: 1.25 cores on average") && text.contains(" 8 │██"),
        "{text}"
    );
    assert!(text.lines().filter(|line| line.contains('│')).all(|line| line.chars().count() <= 100));
    assert!(
        scratch.text("timeline perf.txt --by tid --format csv").starts_with("start,end,tid,cost\n")
    );
    scratch.refuses("timeline perf.txt --by unit", "has the label \"unit\"");
    scratch.refuses("timeline perf.txt --focus nothing", "matches no function");
}

#[test]
fn speedscope_gets_each_thread_in_order_of_time() {
    let scratch = scratch();
    scratch.text("export perf.txt@tid=7 -o a.speedscope.json");
    let file: Value = serde_json::from_str(&scratch.shell("cat a.speedscope.json")).unwrap();
    assert_eq!(file["profiles"][0]["name"], "server 7");
    assert_eq!(file["profiles"][0]["weights"], json!([4e8, 3e8, 7.4e8, 3e8, 7.4e8]));
    let said = scratch.run("export sums.folded -o a.firefox.json.gz").stderr;
    assert!(String::from_utf8(said).unwrap().contains("their order means nothing"));
}
