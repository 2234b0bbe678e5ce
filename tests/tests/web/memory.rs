//! Memory and events in every report and in the page, from a store, from a fleet and from files.

use jiff::{SignedDuration, Timestamp};
use profiler_model::{Deploy, DeployKind, SampleType};
use profiler_store::{Kind, NewRecording, Recorder, Retention, Upkeep};
use profiler_tests::clickhouse::ClickHouse;
use profiler_tests::{Lab, rig};
use serde_json::{Value, json};

use crate::page::browse;
use crate::windows::{Labels, MIB, Window};

const DAY: &str = "2026-01-05T00:00:00Z..2026-01-06T00:00:00Z";
const MORNING: &str = "2026-01-05T00:00:00Z..2026-01-05T04:00:00Z";
const EVENING: &str = "2026-01-05T20:00:00Z..2026-01-06T00:00:00Z";

fn at(minutes: u64) -> Timestamp {
    "2026-01-05T00:00:00Z".parse::<Timestamp>().unwrap() + SignedDuration::from_mins(minutes as i64)
}

fn begin(lab: &Lab, name: Option<&str>, destinations: &[String]) -> Recorder {
    let kind = if name.is_some() { Kind::Attached } else { Kind::Service };
    let (name, destinations) = (name.map(str::to_owned), destinations.to_vec());
    let new =
        NewRecording { name, kind, destinations, host: "h".into(), ..NewRecording::default() };
    Recorder::begin(&lab.path("store"), new).unwrap()
}

/// A day in which `api` gains 1 MiB in each 10 minutes. Two workers of `db` stay at 1,000 MiB, but
/// for a spike. `batch` is killed at noon.
fn record_day(lab: &Lab, destinations: &[String]) -> Recorder {
    let mut recorder = begin(lab, None, destinations);
    let api: Labels = &[("unit", "api.service"), ("comm", "api"), ("pid", "10")];
    let batch: Labels = &[("unit", "<b>.service"), ("comm", "batch"), ("pid", "30")];
    for step in 0..144 {
        let mut window = Window::new(at(10 * step), 600);
        window.add(SampleType::CPU, api, "main;serve", 1000, 50_000_000_000);
        window.holds(api, 100 + step, 101 + step);
        for pid in ["20", "21"] {
            let db: Labels = &[("unit", "db.service"), ("comm", "db"), ("pid", pid)];
            window.holds(db, 1000, 1000);
            if [40, 41].contains(&step) {
                window.peaks(db, 1500);
                window.peaks(&db[..2], 2900);
            }
        }
        if step < 72 {
            window.holds(batch, 50, if step == 71 { 0 } else { 50 });
        }
        if step == 71 {
            let labels = batch.iter().map(|&(key, value)| (key.into(), value.into())).collect();
            let (name, from) = ("batch".into(), (50 * MIB).to_string());
            window.0.deploys.push(Deploy {
                kind: DeployKind::OomKill,
                name,
                from,
                ..Deploy::restart(at(719), labels)
            });
        }
        recorder.write_window(&window.0).unwrap();
    }
    recorder
}

/// Minutes of `--memory` and of `--event`, on the next day. Another process grows beside each.
fn record_minutes(lab: &Lab, destinations: &[String]) {
    let app: Labels = &[("comm", "app"), ("pid", "7")];
    let cases = [
        ("leak", 60, 54, 300, ""),
        ("cache", 0, 2, 9, ""),
        ("clean", 0, 0, 0, ""),
        ("go", 200, 1, 50, "go"),
        ("static", 30, 0, 0, "none"),
    ];
    for (number, (name, growth, retained, blocks, heap)) in (0..).zip(cases) {
        let mut recorder = begin(lab, Some(name), destinations);
        for tenth in 0..10 {
            let start = at(3000 + 10 * number) + SignedDuration::from_secs(6 * tenth as i64);
            let mut window = Window::new(start, 6).with_allocations();
            window.holds(app, 100 + growth * tenth / 10, 100 + growth * (tenth + 1) / 10);
            window.holds(&[("comm", "other"), ("pid", "8")], 100 * tenth, 100 * tenth + 100);
            window.add(SampleType::CPU, app, "main;serve", 10, 500_000_000);
            window.add(
                SampleType::event("page-faults"),
                app,
                "main;touch",
                500,
                5000 * (growth + 1),
            );
            let thread: Labels = &[app[0], app[1], ("thread", "worker")];
            if heap != "none" {
                window.add(SampleType::ALLOCATED, thread, "main;churn", 400, 500 * MIB);
            }
            if !heap.is_empty() {
                window.add(
                    SampleType::ALLOCATED,
                    &[app[0], app[1], ("heap", heap)],
                    "",
                    number % 2,
                    0,
                );
            }
            if tenth == 9 && retained > 0 {
                window.add(SampleType::RETAINED, thread, "main;remember", blocks, retained * MIB);
            }
            recorder.write_window(&window.0).unwrap();
        }
        recorder.finish().unwrap();
    }
}

/// The fields of each row, with sizes in MiB.
fn table(report: &Value, fields: &[&str]) -> Value {
    let shown = |value: &Value| {
        value.as_f64().map_or(value.clone(), |it| json!((it / MIB as f64).round() as i64))
    };
    let rows = report["rows"].as_array().unwrap().iter();
    rows.map(|row| Value::from_iter(fields.iter().map(|&field| shown(&row[field])))).collect()
}

fn check_day(lab: &Lab, store: &str) {
    let top = lab.json(&format!("top {DAY} --kind resident --by unit {store}"));
    let expected = json!([
        ["<b>.service", -50, 25, 50],
        ["api.service", 144, 172, 244],
        ["db.service", 0, 2000, 2900]
    ]);
    assert_eq!(table(&top, &["name", "grew", "self", "peak"]), expected);
    assert!(
        top["headline"]
            .as_str()
            .unwrap()
            .starts_with("api.service grew most, by 144 MiB in 1 day; 1 out-of-memory kill."),
        "{top}"
    );
    let diff = lab.json(&format!("diff {MORNING} {EVENING} --kind resident {store}"));
    assert_eq!(
        table(&diff, &["name", "verdict", "delta"]),
        json!([["api", "grew", 120], ["batch", "shrank", -50]])
    );
    let graph =
        lab.run(&format!("profctl flamegraph --diff {MORNING} {EVENING} --kind resident {store}"));
    for tip in ["[anonymous]: 112 MiB → 232 MiB, +107%, grew", "db: 1.95 GiB → 1.95 GiB"] {
        assert!(graph.contains(&format!("<title>{tip}")), "{graph}");
    }
    let gate = |limit| {
        lab.attempt(&format!(
            "profctl diff {MORNING} {EVENING} --kind resident --fail-over {limit}% {store}"
        ))
        .status
    };
    assert_eq!([gate(3), gate(4)], [1, 0]);
    let timeline = lab.json(&format!("timeline {DAY} --kind resident --points 6 {store}"));
    assert_eq!(timeline["series"][0]["name"], "api");
    assert_eq!(
        timeline["points"][0]["costs"],
        json!([112.0, 2000.0, 50.0].map(|it| it * MIB as f64))
    );
    let kill = "out-of-memory kill in <b>.service, as batch (30) ended, last seen with 50 MiB";
    for command in ["timeline --kind resident", "top --kind resident", "changes"] {
        assert!(lab.run(&format!("profctl {command} {DAY} {store}")).contains(kill), "{command}");
        assert!(
            !lab.run(&format!("profctl {command} {DAY}@comm=api {store}")).contains("kill"),
            "{command}"
        );
    }
    let changes = lab.json(&format!("changes {DAY} {store}"));
    let [growth] = &changes["memory"].as_array().unwrap()[..] else { panic!("{changes:#}") };
    assert_eq!(growth["labels"]["unit"], "api.service");
    assert!(growth["bytes_an_hour"].as_u64().unwrap().abs_diff(6 * MIB) < MIB / 4, "{growth}");
    let refused = lab.attempt(&format!("profctl top {DAY} --kind retained {store}"));
    assert!(refused.status == 2 && refused.stderr.contains("profilerd --memory"), "{refused:?}");
}

/// `source` makes a source of a recording's name.
fn check_allocations(lab: &Lab, source: impl Fn(&str) -> String) {
    let text =
        |name, more: &str| lab.run(&format!("profctl top {} --kind retained {more}", source(name)));
    for filter in ["", "--where pid=7", "--where thread=worker"] {
        let leak = text("leak", filter);
        assert!(leak.starts_with("The process grew by 60.0 MiB in 1 minute, 60.0 MiB a minute. Retained blocks come to 54.0 MiB, 90%"), "{leak}");
        assert!(leak.contains("remember") && !leak.contains("rough"), "{leak}");
    }
    let cache = text("cache", "");
    assert!(
        cache.starts_with("No leak shows")
            && cache.contains("rough: they rest on 9 sampled blocks"),
        "{cache}"
    );
    assert!(text("clean", "").starts_with("No leak shows"));
    let go = text("go", "--where pid=7");
    assert!(
        go.starts_with("profilerd cannot see the Go heap in app") && go.contains("go tool pprof"),
        "{go}"
    );
    assert!(go.contains("not the main cause"), "{go}");
    assert!(text("static", "--where pid=7").contains("no allocator with symbols"));
    let other = text("leak", "--where pid=8");
    assert!(
        other.starts_with("The process grew by 1,000 MiB") && other.contains("not probed"),
        "{other}"
    );
    assert_eq!(
        lab.attempt(&format!("profctl top {} --kind retained --where pid=9", source("leak")))
            .status,
        2
    );
    for (name, shows_leak) in [("leak", true), ("cache", false), ("go", false)] {
        assert_eq!(
            lab.json(&format!("top {} --kind retained", source(name)))["memory"]["shows_leak"],
            shows_leak,
            "{name}"
        );
    }
    let allocated = lab.json(&format!("top {} --kind allocated --by comm", source("go")));
    assert_eq!(
        (table(&allocated, &["name", "self"]), &allocated["samples"]),
        (json!([["app", 5000]]), &json!(4000))
    );
    assert_eq!(
        lab.run(&format!("profctl folded {} --kind allocated", source("go"))),
        format!("app;main;churn {}\n", 5000 * MIB)
    );
    assert!(
        lab.run(&format!("profctl flamegraph {} --kind retained", source("go")))
            .contains("cannot see the Go heap")
    );
    assert_eq!(
        lab.json(&format!("top {} --event page-faults", source("leak")))["total"],
        3_050_000
    );
}

fn check_events(lab: &Lab, store: &str) {
    let timeline = lab.json(&format!("timeline leak --event page-faults {store}"));
    assert_eq!(
        (&timeline["unit"], &timeline["series"][0]["cost"]),
        (&json!("page-faults"), &json!(3_050_000.0))
    );
    assert_eq!(
        lab.json(&format!("callers leak touch --event page-faults {store}"))["self"],
        3_050_000
    );
    let diff = lab.json(&format!("diff clean leak --event page-faults {store}"));
    assert_eq!(
        (&diff["unit"], &diff["verdict"]),
        (&json!("page-faults"), &json!("slower")),
        "{diff:#}"
    );
    let mended = lab.run(&format!("profctl diff leak clean --kind retained {store}"));
    assert!(mended.contains("clean: No leak shows"), "{mended}");
    let new = lab.json(&format!("diff clean leak --kind retained {store}"));
    assert!(new["rows"][0]["verdict"] == "slower" && new["before"] == 0, "{new:#}");
    // Only the time in which allocations were sampled counts.
    let range = lab.json(&format!("top {}..{} --kind retained {store}", at(1000), at(3005)));
    assert_eq!(
        (&range["memory"]["seconds"], &range["memory"]["grew"]),
        (&json!(60.0), &json!(60 * MIB))
    );
}

#[test]
fn growth_peaks_and_kills_outlast_the_roll_up() {
    let lab = Lab::default();
    let mut recorder = record_day(&lab, &[]);
    check_day(&lab, "");
    let by_pid = lab.json(&format!("top {DAY}@unit=db.service --kind resident --by pid"));
    assert_eq!(table(&by_pid, &["program", "peak"]), json!([["db", 1500], ["db", 1500]]));
    recorder.write_window(&Window::new(at(2000), 4 * 86_400).0).unwrap();
    while recorder.maintain(&Retention::default(), at(8000)).unwrap() != Upkeep::Done {}
    let of_process = lab.attempt(&format!("profctl top {DAY}@pid=20 --kind resident"));
    assert!(of_process.stdout.contains("no longer has"), "{of_process:?}");
    check_day(&lab, "");
}

#[test]
fn what_is_lost_or_gained_while_nothing_is_recorded_counts_too() {
    let lab = Lab::default();
    let [db, api]: [Labels; 2] =
        [&[("comm", "db"), ("pid", "1")], &[("comm", "api"), ("pid", "2")]];
    // After a reboot, `db` starts again, and `api` is larger than it was.
    for (first, api_size) in [(0, 100), (30, 400)] {
        let mut recorder = begin(&lab, None, &[]);
        for minute in first..first + 10 {
            let mut window = Window::new(at(minute), 60);
            window.holds(db, if minute == 30 { 0 } else { 4000 }, 4000);
            window.holds(api, api_size, api_size);
            recorder.write_window(&window.0).unwrap();
        }
    }
    let report = lab.json(&format!("top {MORNING} --kind resident"));
    assert_eq!(table(&report, &["name", "grew"]), json!([["api", 300], ["db", 0]]));
}

#[test]
fn allocations_stand_beside_real_growth_in_a_store_and_in_its_files() {
    let lab = Lab::default();
    record_day(&lab, &[]);
    record_minutes(&lab, &[]);
    check_allocations(&lab, str::to_owned);
    check_events(&lab, "");
    lab.run("for name in leak cache clean go static; do profctl export $name -o $name.pb.gz; done");
    check_allocations(&lab, |name| format!("{name}.pb.gz"));
    lab.run(&format!("profctl export {DAY} --kind resident -o day.pb.gz"));
    let day = lab.json("top day.pb.gz --kind resident");
    assert_eq!(table(&day, &["name", "grew", "self", "peak"])[0], json!(["api", 144, 172, null]));
    assert!(
        lab.run("profctl top - --kind retained < go.pb.gz").starts_with("profilerd cannot see")
    );
}

#[test]
fn a_fleet_gives_the_same_answers() {
    let lab = Lab::default();
    let [server] = ClickHouse::start(rig());
    let store = format!("--store {}", server.url());
    lab.run(&format!("profctl schema create {store}"));
    let destinations = [server.url().parse::<profiler_remote::Address>().unwrap().to_string()];
    record_day(&lab, &destinations).finish().unwrap();
    record_minutes(&lab, &destinations);
    lab.run(&format!("profilerd --push {} -- true", server.url()));
    check_day(&lab, &store);
    check_allocations(&lab, |name| format!("{name} {store}"));
    check_events(&lab, &store);
}

#[test]
fn the_page_shows_memory_and_events() {
    let lab = Lab::default();
    record_day(&lab, &[]).finish().unwrap();
    record_minutes(&lab, &[]);
    lab.run(&format!("profctl export {DAY} --kind resident -o day.html"));
    lab.run(&format!("profctl export {MORNING} {EVENING} --kind resident -o diff.html"));
    browse(&lab, "", "memory.mjs", &format!("DAY={DAY} MORNING={MORNING} EVENING={EVENING}"));
}
