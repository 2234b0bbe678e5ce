//! Stores that real daemons wrote in format 1, against what the profctl of their time said of them.
//!
//! `formats/record.sh` made them. They span 2020-01-01 and the next day.

use std::collections::BTreeMap;
use std::fs;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use profiler_model::reasons::Unnamed;
use profiler_model::{Cost, Coverage, FrameKind, Profile, SampleType, TimeKind};
use profiler_store::{Health, Kind, NewRecording, Outbox, Problem, Recorder, Selection, Store};
use tempfile::tempdir;

use crate::support::*;

pub(crate) struct Fixture {
    dump: &'static str,
    answers: &'static str,
}

pub(crate) const FIRST_RELEASE: Fixture = Fixture {
    dump: include_str!("formats/1-first.sql"),
    answers: include_str!("formats/1-first.answers"),
};

impl Fixture {
    pub(crate) fn restore(&self, dir: &Path) {
        restore(dir, self.dump);
    }

    /// The totals in nanoseconds and the folded stacks, of each source and kind of time.
    pub(crate) fn check(&self, dir: &Path) {
        let answers: Vec<_> = self.answers.split("# ").skip(1).collect();
        assert_eq!(answers.len(), 19);
        for answer in answers {
            let (question, stacks) = answer.split_once('\n').unwrap();
            let [source, kind, total] = question.split(' ').collect::<Vec<_>>()[..] else {
                panic!()
            };
            let kind: TimeKind = kind.parse().unwrap();
            let (source, filter) = source.split_once('@').unwrap_or((source, ""));
            let filters = filter.split_once('=').map(|(key, value)| (key.into(), value.into()));
            let (types, filters) = (kind.recorded_types(), Vec::from_iter(filters));
            let profile = load(dir, &Selection { types, filters, ..named(dir, source) }).profile;
            let profile = profile.into_kind(kind);
            assert_eq!(profile.total().value.to_string(), total, "{question}");
            assert_eq!(folded(&profile, kind), stacks, "{question}");
        }
    }
}

/// CPU time counts samples, and the other kinds microseconds.
fn folded(profile: &Profile, kind: TimeKind) -> String {
    let mut stacks = BTreeMap::<String, Cost>::new();
    for sample in profile.samples() {
        let name = |frame| {
            let suffix = match profile.frame_kind(frame) {
                FrameKind::Native => "",
                FrameKind::Inlined => "_[i]",
                FrameKind::Kernel => "_[k]",
                FrameKind::Jit => "_[j]",
            };
            format!("{}{suffix}", profile.function_name(frame))
        };
        let mut names: Vec<_> = profile.frames_from_leaf(sample.stack).map(name).collect();
        names.push(profile.label(sample.labels, "comm").unwrap().to_owned());
        names.reverse();
        *stacks.entry(names.join(";")).or_default() += sample.cost;
    }
    let weight =
        |cost: Cost| if kind == TimeKind::Cpu { cost.count } else { (cost.value + 500) / 1000 };
    stacks.into_iter().map(|(stack, cost)| format!("{stack} {}\n", weight(cost))).collect()
}

fn everything(selection: Selection) -> Selection {
    Selection { types: vec![], ..selection }
}

/// A window of the third day, with waits and a level.
fn new_window(number: i64) -> Profile {
    let mut window = window(2 * DAY + number * 10, 10, &[("comm=new", "main;work", 3)]);
    let cost = Cost { count: 1, value: 5 };
    add_to(&mut window, SampleType::OFF_CPU, "comm=new,wait=io", "main;read", cost);
    add_to(&mut window, RESIDENT, "comm=new", "", Cost { count: 0, value: 9 });
    window.coverage =
        Some(Coverage { boot: u64::MAX, pid_namespace: 7, pids: Some([4, 5].into()) });
    window.losses.get_or_insert_default().lost_mappings = 1;
    window
}

#[test]
fn format_1_gives_the_same_answers_as_it_is_when_upgraded_and_when_rolled_up() {
    let temporary = tempdir().unwrap();
    let dir = temporary.path();
    FIRST_RELEASE.restore(dir);
    let file = fs::read(dir.join("profiles.db")).unwrap();
    FIRST_RELEASE.check(dir);
    let recordings = Store::open(dir).unwrap().recordings().unwrap();
    let all = everything(range(0, DAY + 90 * MINUTE));
    let before = load(dir, &all).profile;
    assert!(fs::read(dir.join("profiles.db")).unwrap() == file);

    let mut recorder = service(dir);
    assert!(recorder.take_notice().unwrap().contains("now has format 2"));
    recorder.write_window(&new_window(0)).unwrap();
    recorder.finish().unwrap();
    assert_eq!(format_of(dir), 2);
    FIRST_RELEASE.check(dir);

    pass_time(dir, 3 * DAY, 20 * DAY);
    let detail = "SELECT count(*) FROM window WHERE tier < 2 AND run IS NULL AND count > 0";
    assert_eq!(query::<u8>(dir, detail), 0);
    FIRST_RELEASE.check(dir);
    assert_eq!(Store::open(dir).unwrap().recordings().unwrap()[..recordings.len()], recordings);
    let after = load(dir, &all).profile;
    assert_eq!((&after.losses, after.measure()), (&before.losses, before.measure()));
    let totals = |profile: &Profile| profile.series_of(&SampleType::SCHEDULER).unwrap().total();
    assert_eq!(totals(&after), totals(&before));
}

#[test]
fn labels_become_series_and_names_become_kinds() {
    let temporary = tempdir().unwrap();
    let dir = temporary.path();
    FIRST_RELEASE.restore(dir);
    let runs = load(dir, &everything(named(dir, "runs")));
    assert_eq!(runs.runs.len(), 2);
    let has = |sample_type, label| {
        let sums = sums_of(&runs.profile, &sample_type);
        assert!(!sums.is_empty());
        sums.keys().filter(|(labels, _)| labels.contains(label)).count() as f64 / sums.len() as f64
    };
    assert_eq!([has(SampleType::CPU, "wait="), has(SampleType::CPU, "sched=")], [0.0, 0.0]);
    assert_eq!([has(SampleType::OFF_CPU, "wait="), has(SampleType::OFF_CPU, "sched=")], [1.0, 0.0]);
    assert_eq!(has(SampleType::SCHEDULER, "sched="), 1.0);

    // Its recorder took nine samples, and missed names because the binary was stripped.
    let stripped = load(dir, &everything(named(dir, "stripped"))).profile;
    assert_eq!((stripped.all_series().len(), stripped.measure().period), (1, Some(2_004_008)));
    let quality = stripped.quality().unwrap();
    let unmarked = &quality.losses.unmarked;
    assert_eq!((quality.samples, unmarked.samples), (9, 9));
    assert_eq!(quality.unnamed[&Unnamed::NotRecorded], unmarked.unnamed[&Unnamed::NoSymbol]);
    let heartbeats = Store::open(dir).unwrap().heartbeats().unwrap();
    assert!(!heartbeats.is_empty() && heartbeats.iter().all(|beat| beat.health.revision == 1));
}

#[test]
fn a_push_queue_goes_on_where_it_was() {
    let temporary = tempdir().unwrap();
    let dir = temporary.path();
    FIRST_RELEASE.restore(dir);
    let destination: String = query(dir, "SELECT destination FROM push_cursor");
    let new = NewRecording { destinations: vec![destination.clone()], ..Default::default() };
    Recorder::begin(dir, new).unwrap().write_window(&new_window(0)).unwrap();

    let outbox = Outbox::open(dir, &destination).unwrap();
    let backlog = outbox.backlog().unwrap();
    assert_eq!((backlog.waiting, backlog.dropped), (4 + 1, 0));
    let old = outbox.next(100).unwrap().unwrap();
    let mut found = Vec::new();
    for queued in &old.windows {
        let [cpu, waits, _scheduler] = queued.profile.all_series() else { panic!() };
        found.push((queued.id, cpu.total().count + waits.total().count));
    }
    assert_eq!(found, [(40, 61), (41, 54), (42, 61), (43, 29)]);
    outbox.settle(&old).unwrap();
    let end = outbox.next(100).unwrap().unwrap();
    assert!(end.windows.is_empty() && end.recording.id == old.recording.id);
    outbox.settle(&end).unwrap();
    let new = &outbox.next(100).unwrap().unwrap().windows[0].profile;
    assert_eq!((new.all_series().len(), &new.coverage), (3, &new_window(0).coverage));
}

#[test]
fn deleting_a_recording_leaves_format_1_and_all_else_as_it_is() {
    let temporary = tempdir().unwrap();
    let dir = temporary.path();
    FIRST_RELEASE.restore(dir);
    let kept = || load(dir, &everything(named(dir, "runs"))).profile;
    let (before, stacks) = (kept(), query::<u32>(dir, "SELECT count(*) FROM stack"));
    Store::open(dir).unwrap().delete("stripped").unwrap();
    assert_eq!(format_of(dir), 1);
    assert!(query::<u32>(dir, "SELECT count(*) FROM stack") < stacks);
    for series in before.all_series() {
        assert_eq!(sums_of(&kept(), series.sample_type()), sums_of(&before, series.sample_type()));
    }
}

#[test]
fn the_upgrade_waits_for_an_earlier_recorder_and_for_no_other() {
    let temporary = tempdir().unwrap();
    let dir = temporary.path();
    FIRST_RELEASE.restore(dir);
    // The recorder of `stripped` is at work again.
    execute(
        dir,
        "UPDATE recording SET finished = 0, alive_until = 1 << 62 WHERE name = 'stripped'",
    );
    let mut recorders = [service(dir), begin(dir, Kind::Attached, Some("new"))];
    for recorder in &mut recorders {
        recorder.heartbeat(&Health::default()).unwrap();
        assert!(recorder.take_notice().unwrap().contains("keeps format 1"));
    }
    let [recorder, _] = &mut recorders;
    for number in 0..9 {
        recorder.write_window(&new_window(number)).unwrap();
        maintain(recorder, &Default::default(), 2 * DAY + 90);
    }
    let kinds = "SELECT group_concat(kind, ' ') FROM (SELECT DISTINCT kind FROM part ORDER BY 1)";
    assert_eq!((format_of(dir), query::<String>(dir, kinds)), (1, "cpu cpu-totals quality".into()));
    FIRST_RELEASE.check(dir);

    execute(dir, "UPDATE recording SET finished = 1 WHERE name = 'stripped'");
    for number in 9..13 {
        recorder.write_window(&new_window(number)).unwrap();
        maintain(recorder, &Default::default(), 2 * DAY + 130);
    }
    assert!(recorder.take_notice().unwrap().contains("now has format 2"));
    // The second minute sums windows of both formats.
    let read = load(dir, &everything(range(2 * DAY, 2 * DAY + 120))).profile;
    let total = |sample_type| read.series_of(&sample_type).unwrap().total().value;
    assert_eq!([SampleType::CPU, SampleType::OFF_CPU, RESIDENT].map(total), [36_000, 60, 27]);
    assert_eq!(read.losses.unwrap().lost_mappings, 12);
}

/// Upgrades the store, and makes summaries of format 2 from its old windows.
fn upgrade_and_roll_up(dir: &Path) -> Recorder {
    let mut recorder = service(dir);
    recorder.write_window(&new_window(0)).unwrap();
    maintain(&mut recorder, &Default::default(), 2 * DAY + 10);
    recorder
}

#[test]
fn a_log_that_ends_anywhere_in_the_upgrade_leaves_the_store_whole() {
    let dir = tempdir().unwrap();
    FIRST_RELEASE.restore(dir.path());
    let file = fs::read(dir.path().join("profiles.db")).unwrap();
    let _recorder = upgrade_and_roll_up(dir.path());
    assert!(fs::read(dir.path().join("profiles.db")).unwrap() == file, "all of it is in the log");
    let log = fs::read(dir.path().join("profiles.db-wal")).unwrap();
    let mut formats = Vec::new();
    for length in (0..log.len()).step_by(4001).chain([log.len()]) {
        let copy = tempdir().unwrap();
        fs::write(copy.path().join("profiles.db"), &file).unwrap();
        fs::write(copy.path().join("profiles.db-wal"), &log[..length]).unwrap();
        FIRST_RELEASE.check(copy.path());
        formats.push(format_of(copy.path()));
    }
    formats.dedup();
    assert_eq!(formats, [1, 2]);
}

#[test]
fn a_kill_during_the_upgrade_loses_nothing_and_the_next_recorder_goes_on() {
    if let Some(dir) = store_of_child() {
        println!("starting");
        upgrade_and_roll_up(&dir).finish().unwrap();
        return std::thread::sleep(Duration::from_secs(600));
    }
    for turn in 0..25 {
        let dir = tempdir().unwrap();
        FIRST_RELEASE.restore(dir.path());
        let mut child = Command::new(std::env::current_exe().unwrap());
        let mut child = as_child(&mut child, dir.path()).stdout(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
        assert!(lines.any(|line| line.unwrap() == "starting"));
        std::thread::sleep(Duration::from_micros(turn * turn * 50));
        child.kill().unwrap();
        assert_eq!(child.wait().unwrap().code(), None, "the recorder ended by itself");

        FIRST_RELEASE.check(dir.path());
        upgrade_and_roll_up(dir.path()).finish().unwrap();
        FIRST_RELEASE.check(dir.path());
        assert_eq!(format_of(dir.path()), 2);
        assert_eq!(query::<String>(dir.path(), "PRAGMA integrity_check"), "ok");
    }
}

#[test]
fn a_full_disk_puts_the_upgrade_off_and_a_service_still_starts() {
    let Some(dir) = folder_for_mounts() else { return };
    mount("size=4m", &dir);
    FIRST_RELEASE.restore(&dir);
    // A recorder leaves the log's files, which readers need. So does a reader, where there is room.
    FIRST_RELEASE.check(&dir);
    let filler = fs::File::create(dir.join("filler")).unwrap();
    assert!(std::io::copy(&mut std::io::repeat(1), &mut &filler).is_err());

    let mut recorder = service(&dir);
    let mut formats = Vec::new();
    // Room comes back a page at a time, so the disk runs out at each write in turn.
    while let Some(problem) = problem(recorder.write_window(&new_window(0))) {
        assert_eq!(problem, Problem::Full);
        FIRST_RELEASE.check(&dir);
        formats.push(format_of(&dir));
        filler.set_len(filler.metadata().unwrap().len() - 4096).unwrap();
    }
    formats.dedup();
    assert_eq!(formats, [1, 2]);
    FIRST_RELEASE.check(&dir);
    assert_eq!(count(&dir, &range(2 * DAY, 3 * DAY)), 3);
}
