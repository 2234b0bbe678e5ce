//! `profctl status`, and time ranges, on a store that a stand-in for the service writes.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use jiff::Timestamp;
use profiler_model::reasons::{Loss, Unnamed};
use profiler_model::{Cost, Meta, Profile, SampleType};
use profiler_store::{Health, Kind, NewRecording, Recorder};
use serde_json::{Value, json};

use crate::store::{frame, window};

fn service(dir: &Path) -> Recorder {
    let new = NewRecording { kind: Kind::Service, frequency: 19, ..NewRecording::default() };
    Recorder::begin(dir, NewRecording { target: "everything".to_owned(), ..new }).unwrap()
}

/// The exit status, and all that it printed.
fn profctl(dir: &Path, arguments: &str) -> (i32, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_profctl"));
    command.args(arguments.split(' ')).arg("--store").arg(dir).env_remove("COLUMNS");
    let output = command.output().unwrap();
    (
        output.status.code().unwrap(),
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
    )
}

#[test]
fn status_shows_cost_and_losses_and_fails_unless_the_service_records() {
    let dir = tempfile::tempdir().unwrap();
    let mut recorder = service(dir.path());
    assert_eq!(profctl(dir.path(), "status").0, 1);

    let (uptime, cpu_time) = (Duration::from_secs(7260), Duration::from_millis(7260));
    let mut health = Health { uptime, cpu_time, memory_bytes: 31_000_000, ..Health::default() };
    health.quality.samples = 5000;
    health.quality.losses.lost.insert(Loss::BufferFull, 3);
    recorder.heartbeat(&health).unwrap();
    let (status, text) = profctl(dir.path(), "status");
    assert_eq!(status, 0);
    for part in [
        "everything at 19 Hz, for 2h 1m",
        "0.10% of one core",
        "31 MB",
        "3 lost: profilerd could not",
    ] {
        assert!(text.contains(part), "{part:?} in {text}");
    }
    let json: Value = serde_json::from_str(&profctl(dir.path(), "status --format json").1).unwrap();
    assert_eq!(json["recorders"][0]["quality"]["lost"], json!({"buffer-full": 3}));

    recorder.finish().unwrap();
    let (status, text) = profctl(dir.path(), "status");
    assert!(status == 1 && text.starts_with("The service stopped"), "{text}");
    let mut restarted = service(dir.path());
    restarted.heartbeat(&health).unwrap();
    let (status, text) = profctl(dir.path(), "status");
    assert!(status == 0 && !text.contains("stopped"), "{text}");
}

#[test]
fn status_claims_a_share_of_named_samples_only_where_the_recorder_counts_it() {
    let dir = tempfile::tempdir().unwrap();
    let mut recorder = service(dir.path());
    let mut line_of = |health: &Health| {
        recorder.heartbeat(health).unwrap();
        let (_, text) = profctl(dir.path(), "status");
        text.lines().find(|line| line.starts_with("Stacks:")).unwrap_or_default().to_owned()
    };
    // As the first release writes it.
    let counts =
        json!({"samples": 100, "frames": 2500, "unnamed": {"no-perf-map": 95}, "guessed": 0});
    let released: Health = serde_json::from_value(json!({ "quality": counts })).unwrap();
    assert_eq!(line_of(&released), "");

    let mut health = Health { quality: released.quality, ..Health::default() };
    assert_eq!(line_of(&health), "Stacks: 100% whole, 100% named, no samples lost.");
    health.quality.unnamed_samples.insert(Unnamed::NoPerfMap, 95);
    health.quality.guessed = 30;
    assert_eq!(
        line_of(&health),
        "Stacks: 70.0% whole, 30.0% guessed, 5.0% named, no samples lost."
    );
}

#[test]
fn a_range_sums_its_windows_by_label_and_names_its_gap() {
    let dir = tempfile::tempdir().unwrap();
    let (mut recorder, now) = (service(dir.path()), Timestamp::now());
    for minutes_ago in [30, 12, 11, 1] {
        let (start, duration) =
            (Some(now - Duration::from_mins(minutes_ago)), Duration::from_mins(1));
        let mut window = Profile::new(Meta { start, duration, ..Meta::default() }, SampleType::CPU);
        let frame = frame(&mut window, "app", "main");
        let stack = window.intern_stack([frame]);
        for (unit, value) in [("web.service", 500), ("getty@tty1.service", 20)] {
            let labels = window.intern_labels([("unit", unit)]);
            window.add(stack, labels, Cost { count: 1, value });
        }
        recorder.write_window(&window).unwrap();
    }
    let top = |arguments: &str| -> Value {
        serde_json::from_str(&profctl(dir.path(), &format!("top {arguments} --format json")).1)
            .unwrap()
    };
    let by_unit = top("15m --by unit");
    assert_eq!(by_unit["rows"][0]["name"], "web.service");
    assert_eq!(by_unit["total"].as_f64(), Some(1560.0));
    assert!(by_unit["notes"].to_string().contains("gaps: nothing was recorded"), "{by_unit}");
    assert_eq!(top("1h..5m@unit=getty@tty1.service")["total"].as_f64(), Some(60.0));
    let (status, text) = profctl(dir.path(), "top 3h..2h");
    assert!(status == 2 && text.contains("the store spans"), "{text}");
}

/// A job takes another part of each window, by more than the 5% that one window would be given.
#[test]
fn ranges_of_one_window_take_their_noise_from_the_windows_beside_them() {
    let dir = tempfile::tempdir().unwrap();
    let mut recorder = service(dir.path());
    let start: Timestamp = "2026-01-05T10:00:00Z".parse().unwrap();
    for (minute, job) in (0..).zip([900, 300, 700, 200, 400, 800, 350, 850, 250, 600]) {
        let mut window = window(0, 10_000, &[], &[("app", "serve", 2000), ("app", "job", job)]);
        window.meta.start = Some(start + Duration::from_mins(minute));
        window.meta.duration = Duration::from_mins(1);
        recorder.write_window(&window).unwrap();
    }
    let at = |minute| start + Duration::from_mins(minute);
    let line = format!("diff {}..{} {}..{}", at(4), at(5), at(5), at(6));
    let (_, text) = profctl(dir.path(), &line);
    assert!(!text.contains("slower") && !text.contains("assumed"), "{text}");
    assert!(text.contains(" in job."), "{text}");
}
