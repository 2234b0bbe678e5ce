//! `profctl changes`, on stores whose history is made up.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use profiler_model::{Cost, Deploy, Event, Meta, Profile, SampleType};
use profiler_store::{Kind, NewRecording, Recorder, user_store};
use serde_json::json;

use crate::scratch::{Scratch, rows};
use crate::store::{begin, frame};

const PERIOD: u64 = 1_000_000_000 / 19;
const CALM: [(&str, f64); 3] = [("render", 0.5), ("query", 0.3), ("parse", 0.2)];

fn hours_ago(hours: i64) -> Timestamp {
    Timestamp::from_second(Timestamp::now().as_second() / 3600 * 3600 - 3600 * hours).unwrap()
}

/// Each function of each unit has so many cores.
fn window(start: Timestamp, length: Duration, units: &[(&str, &[(&str, f64)])]) -> Profile {
    let mut window = Profile::new(
        Meta { start: Some(start), duration: length, ..Meta::default() },
        SampleType::CPU,
    );
    for (unit, functions) in units {
        let labels = window.intern_labels([("unit", *unit), ("comm", "app")]);
        for (name, cores) in *functions {
            let frames = ["main", name].map(|name| frame(&mut window, "app", name));
            let (stack, count) =
                (window.intern_stack(frames), (cores * 19.0 * length.as_secs_f64()) as u64);
            window.add(stack, labels, Cost { count, value: count * PERIOD });
        }
    }
    window
}

/// Five days of two services, whose load swings by the day. 40 hours before their end, `it's.service`
/// is restarted under a new `version` label, and gains a function. Returns when.
fn five_days(scratch: &Scratch) -> Timestamp {
    let end = hours_ago(0);
    let at = |hour: i64| end + SignedDuration::from_hours(hour - 120);
    for (version, hours) in [("1.0", 0..80), ("1.1", 80..120)] {
        let labels = [("version".to_owned(), version.to_owned())].into();
        let new = NewRecording { kind: Kind::Service, labels, ..NewRecording::default() };
        let mut recorder = Recorder::begin(&user_store(&scratch.path("")), new).unwrap();
        for hour in hours {
            let load = 1.0 + 0.4 * (hour as f64 / 24.0 * std::f64::consts::TAU).sin();
            let calm = CALM.map(|(name, cores)| (name, cores * load));
            let changed =
                [&calm[..], &[("order_row", if hour < 80 { 0.0 } else { 0.25 * load })]].concat();
            let mut window = window(
                at(hour),
                Duration::from_hours(1),
                &[("it's.service", &changed), ("db.service", &calm)],
            );
            if hour == 80 {
                let labels = [("unit".to_owned(), "it's.service".to_owned())].into();
                window.deploys.push(Deploy::restart(at(80), labels));
            }
            recorder.write_window(&window).unwrap();
        }
        recorder.finish().unwrap();
    }
    at(80)
}

#[test]
fn a_regression_has_its_time_size_and_deploy_and_its_command_shows_it() {
    let scratch = Scratch::new();
    let deployed = five_days(&scratch);
    let report = scratch.json("changes");
    let [row] = rows(&report) else { panic!("{report:#}") };
    let fields =
        ["name", "verdict", "time", "labels", "mended", "at_that_time"].map(|it| row[it].clone());
    let expected = json!(["order_row", "slower", deployed, {"unit": "it's.service"}, null, "restarted, version 1.0 -> 1.1"]);
    assert_eq!(json!(fields), expected);
    let figures = ["before", "after", "cores", "relative"]
        .map(|it| (100.0 * row[it].as_f64().unwrap()).round());
    assert_eq!(figures, [0.0, 2000.0, 25.0, 25.0]);
    assert_eq!(report["load"], json!([]));

    let command = row["command"].as_str().unwrap().replacen("profctl", "HOME=$PWD $PROFCTL", 1);
    let diff = scratch.shell(&command);
    assert!(diff.starts_with("1 regression") && diff.contains("slower   order_row"), "{diff}");
    let text = scratch.text("changes");
    assert!(text.starts_with("1 lasting regression in "), "{text}");
    assert!(text.contains("0.0% -> 20%") && text.contains("+0.25 cores"), "{text}");
    assert_eq!(scratch.text("changes --format csv").lines().count(), 2);
}

#[test]
fn the_gate_weighs_regressions_by_their_service_and_obeys_range_and_filter() {
    let scratch = Scratch::new();
    five_days(&scratch);
    let status =
        |arguments: &str| scratch.run(&format!("changes {arguments}")).status.code().unwrap();
    let lines = [
        "--fail-over 20%",
        "--fail-over 30%",
        "7d@unit=db.service --fail-over 1%",
        "30h --fail-over 1%",
    ];
    assert_eq!(lines.map(status), [1, 0, 0, 0]);
}

#[test]
fn a_minute_is_searched_by_its_events() {
    let scratch = Scratch::new();
    let (mut recorder, start) = (begin(&scratch, "minute", Kind::Attached), hours_ago(1));
    for first in (0..6000).step_by(1000) {
        let time = |tick: i64| start + SignedDuration::from_millis(10 * tick);
        let mut window = window(time(first), Duration::from_secs(10), &[]);
        let labels = window.intern_labels([("comm", "app")]);
        for tick in first..first + 1000 {
            let name = match tick % 4 {
                0 if tick >= 3500 => "late",
                // A spike.
                0 if (1200..1600).contains(&tick) => "early",
                0 => continue,
                other => CALM[other as usize - 1].0,
            };
            let frames = ["main", name].map(|name| frame(&mut window, "app", name));
            let (stack, time) = (window.intern_stack(frames), time(tick).as_nanosecond() as i64);
            window.add_event(Event { time, stack, labels, weight: 10_000_000, ..Event::default() });
        }
        recorder.write_window(&window).unwrap();
    }
    let report = scratch.json("changes minute");
    let [row] = rows(&report) else { panic!("{report:#}") };
    assert_eq!(
        [&row["name"], &row["time"]],
        [&json!("late"), &json!(start + SignedDuration::from_secs(35))]
    );

    let short = scratch.text("changes minute[0s..5s]");
    assert!(short.starts_with("Too little history to tell: 5 seconds"), "{short}");
    scratch.write("stacks", "main;work 1\n");
    scratch.refuses("changes stacks", "has no history to search");
}

#[test]
fn a_job_that_also_ran_yesterday_is_no_regression_of_the_last_hours() {
    let scratch = Scratch::new();
    let (mut recorder, end) = (begin(&scratch, "", Kind::Service), hours_ago(0));
    for (hours, jobs) in [(26, &[("backup", 0.5)][..]), (2, &[("backup", 0.5), ("new", 0.5)])] {
        for minute in (0..120).step_by(5) {
            let functions = [&CALM[..], if minute < 60 { &[] } else { jobs }].concat();
            let start = end + SignedDuration::from_mins(minute - 60 * hours);
            recorder
                .write_window(&window(start, Duration::from_mins(5), &[("a.service", &functions)]))
                .unwrap();
        }
    }
    let report = scratch.json("changes 4h");
    assert_eq!(Vec::from_iter(rows(&report).iter().map(|row| &row["name"])), ["new"]);
}
