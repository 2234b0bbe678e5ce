//! The shared store answers as the hosts' own stores do, on each engine, with every row sent twice.

use std::path::PathBuf;
use std::time::Duration;

use profiler_model::reasons::{Limit, Loss};
use profiler_model::{Profile, Quality, RecordedWith, Run, SampleType, TimeKind, label};
use profiler_store::{Kind, NewRecording, Note, Selection, Source, Store, TimeRange};
use profiler_tests::{Folded, Lab};

use crate::support::*;

/// What would end a literal, or start a comment, if it reached SQL as it is.
const ODD: &str = "o'Brien\\\" OR 1 -- \t{x}\0é`";
pub const RANGE: &str = "2020-01-01T23:59Z..2020-01-02T00:01Z";

#[test]
fn one_server_answers_as_its_hosts_do() {
    let lab = Lab::default();
    let server = server(&lab);
    check_everything(&lab, &server.url());
    check_retention(&lab, &server.url());
}

#[test]
fn a_cluster_answers_as_its_hosts_do() {
    let lab = Lab::default();
    let servers = cluster(&lab);
    check_everything(&lab, &servers[0].url());
    for server in &servers {
        assert_ne!(server.query("SELECT count() FROM profiles.samples_local"), "0");
    }
}

#[test]
fn todays_engine_answers_as_its_hosts_do() {
    let lab = Lab::default();
    let (_engine, url) = chdb(&lab);
    check_everything(&lab, &url);
    check_retention(&lab, &url);
}

fn check_everything(lab: &Lab, url: &str) {
    assert!(
        lab.attempt(&format!("profctl top 1h --store {url}")).stderr.contains("no host has pushed")
    );
    let hosts: Vec<_> = (0..6).map(|number| fill(lab, url, number)).collect();
    let fleet = connect(url);
    check_sums(&fleet, &hosts);
    check_time(&fleet);
    check_reports(lab, url);
    check_runs(lab, url, &fleet);
}

fn check_retention(lab: &Lab, url: &str) {
    let dropped = lab.attempt(&format!("profctl schema expire --keep 30d --store {url}"));
    assert!(dropped.stderr.contains("2 days, from 2020-01-01 to 2020-01-02"), "{dropped:?}");
    assert!(connect(url).load(&range(0, 120)).is_err());
}

/// Hosts 3 to 5 have version 1.4, in which `hash` costs half more. Nothing is recorded from 60 to 90.
pub fn fill(lab: &Lab, url: &str, number: u64) -> PathBuf {
    let version = if number < 3 { "version=1.3" } else { "version=1.4" };
    let mut host = Host::service(lab, url, &format!("web{number}"), version);
    let [odd, total] =
        [format!("comm={ODD},{ODD}={ODD}"), format!("comm=api,{}=idle", label::ACCOUNT)];
    for start in [0, 10, 20, 30, 40, 50, 90, 100, 110] {
        let mut samples = vec![
            (
                "comm=api,pid=7,thread=a",
                "main;serve;hash",
                if number < 3 { 200 } else { 300 } + number,
            ),
            ("comm=api,pid=7,thread=b", "main;serve;parse", 150 + number % 3),
            ("comm=api,pid=7,thread=b", "main;serve;sys_write", 40),
            ("comm=cron,pid=9", "main;serve;parse", 3),
            ("comm=api,pid=7,wait=lock", "main;serve;sys_futex", 70),
            (&total, "", 11),
            ("comm=job,pid=11", "[truncated];at_4096;at_0", 2),
            ("comm=job,pid=11", "main;bridged_f;guessed_g;py_run;py_inlined", 1),
        ];
        if number == 0 {
            samples.push((odd.as_str(), ODD, 5));
        }
        let mut window = host.window(at(start), &samples);
        let losses = window.losses.get_or_insert_default();
        losses.add_lost(Loss::BufferFull, number);
        if number == 2 {
            losses.limits.insert(Limit::ShortStacks);
            losses.options.insert(RecordedWith::Debuginfod);
        }
        host.recorder.write_window(&window).unwrap();
    }
    host.push()
}

pub fn range(from: i64, to: i64) -> Selection {
    Selection::all_of(Source::Range(TimeRange { start: at(from), end: at(to) }))
}

fn with(filters: &[(&str, &str)], labels: Option<&[&str]>, types: Vec<SampleType>) -> Selection {
    Selection {
        filters: filters.iter().map(|&(key, value)| (key.to_owned(), value.to_owned())).collect(),
        labels: labels.map(|keys| keys.iter().map(|&key| key.to_owned()).collect()),
        types,
        ..range(0, 120)
    }
}

fn cpu() -> Vec<SampleType> {
    vec![SampleType::CPU]
}

fn check_sums(fleet: &Store, hosts: &[PathBuf]) {
    for selection in [
        range(0, 120),
        range(14, 36),
        range(11, 12),
        with(&[], Some(&[]), cpu()),
        with(&[], Some(&["comm"]), TimeKind::Wall.recorded_types()),
        with(&[], Some(&["thread", "host", "absent"]), cpu()),
        with(&[], Some(&["wait"]), vec![SampleType::OFF_CPU]),
        with(&[], None, Vec::new()),
        with(&[("version", "1.4"), ("thread", "b")], None, cpu()),
        with(&[("thread", "")], Some(&["comm"]), cpu()),
        with(&[(ODD, ODD)], Some(&[ODD, "comm"]), cpu()),
    ] {
        let own = hosts.iter().filter_map(|dir| Store::open(dir).unwrap().load(&selection).ok());
        let own: Vec<_> = own.map(|loaded| loaded.profile).collect();
        let shared = fleet.load(&selection).unwrap().profile;
        assert_eq!(sums([&shared]), sums(&own), "{selection:?}");
        assert_eq!(sums(&fleet.replicates(&selection, 10).unwrap().profiles), sums(&own));
        assert_eq!(shared.meta, own[0].meta, "{selection:?}");
        let mut quality = Quality::default();
        own.iter().for_each(|profile| quality.merge(&profile.quality().unwrap()));
        assert_eq!(shared.quality(), Some(quality), "{selection:?}");
        let measures =
            |it: &Profile| Vec::from_iter(it.all_series().iter().map(|it| it.measure.clone()));
        assert_eq!(measures(&shared), measures(&own[0]), "{selection:?}");
    }
    // Of 54 windows: samples, those that are whole, and those that are named.
    for (comm, expected) in [("job", [3 * 54, 0, 54]), ("cron", [3 * 54; 3])] {
        let loaded = fleet.load(&with(&[("comm", comm)], None, cpu())).unwrap();
        let quality = loaded.profile.quality().unwrap();
        assert_eq!([quality.samples, quality.whole(), quality.named()], expected, "{comm}");
        assert_eq!(quality.losses.lost_samples(), 9 * (1 + 2 + 3 + 4 + 5));
    }
    let refusal = |selection| fleet.load(&selection).unwrap_err().to_string();
    assert!(refusal(with(&[("version", "2")], None, cpu())).contains("are 1.3, 1.4"));
    assert!(
        refusal(with(&[("host", "web0"), ("version", "1.4")], None, cpu())).contains("together")
    );
    assert!(refusal(range(500, 600)).contains("the store spans"));
}

fn check_time(fleet: &Store) {
    let gap = Note::Gaps(vec![TimeRange { start: at(60), end: at(90) }]);
    assert_eq!(fleet.load(&range(0, 120)).unwrap().notes, [gap, Note::Hosts(6)]);

    let keys = fleet.label_keys(&range(0, 120).source).unwrap();
    assert_eq!(Vec::from_iter(keys), ["host", "version"]);

    let by_host = fleet.replicates(&with(&[("version", "1.3")], None, cpu()), 10).unwrap();
    let durations: Vec<_> = by_host.profiles.iter().map(|it| it.meta.duration.as_secs()).collect();
    assert_eq!((by_host.are_blocks, durations), (false, vec![90; 3]));
    let one_host = fleet.replicates(&with(&[("host", "web1")], None, cpu()), 4).unwrap();
    let durations: Vec<_> = one_host.profiles.iter().map(|it| it.meta.duration.as_secs()).collect();
    assert_eq!((one_host.are_blocks, durations), (true, vec![30; 3]));

    let points = fleet.timeline(&with(&[("comm", "cron")], None, cpu()), "version", 5).unwrap();
    let starts: Vec<_> = points.iter().map(|point| point.span.start).collect();
    assert_eq!(starts, [at(0), at(30), at(90)]);
    for point in points {
        let totals: Vec<_> =
            point.totals.iter().map(|(key, cost)| (key.as_str(), cost.count)).collect();
        assert_eq!((point.span.length().as_secs(), totals), (30, vec![("1.3", 27), ("1.4", 27)]));
    }
}

fn check_reports(lab: &Lab, url: &str) {
    let profctl = |words: &str| lab.run(&format!("profctl --store {url} {words}"));
    let folded = Folded::parse(&profctl(&format!("folded {RANGE}@comm=cron")));
    assert_eq!(folded.total(), 6 * 9 * 3);
    assert!(profctl(&format!("flamegraph {RANGE}")).contains("sys_write"));
    assert!(profctl(&format!("top {RANGE} --by host")).contains("web5"));
    assert!(profctl(&format!("callers {RANGE} parse")).contains("serve"));
    assert!(profctl("list --all").contains("with history from"));

    // A whole version, and one canary, which no longer has the others' replicates.
    for after in ["version=1.4", "host=web4"] {
        let diff = profctl(&format!("diff {RANGE}@version=1.3 {RANGE}@{after} --format json"));
        let diff: serde_json::Value = serde_json::from_str(&diff).unwrap();
        let slower =
            diff["rows"].as_array().unwrap().iter().filter(|row| row["verdict"] == "slower");
        let slower: Vec<_> = slower
            .map(|row| (row["name"].as_str().unwrap(), row["delta"].as_f64().unwrap()))
            .collect();
        // 201 samples in ten seconds have become 304.
        assert_eq!(slower.len(), 1, "{diff}");
        assert!(slower[0].0 == "hash" && (slower[0].1 / 103e6 - 1.0).abs() < 0.01, "{slower:?}");
    }
}

/// A command on a host that has a service: by name it is read, and a range leaves it out.
fn check_runs(lab: &Lab, url: &str, fleet: &Store) {
    let before = sums([&fleet.load(&range(0, 120)).unwrap().profile]);
    let name = "it's \\ a 'name'";
    let new =
        NewRecording { kind: Kind::Command, name: Some(name.to_owned()), ..Default::default() };
    let mut host = Host::new(lab, url, "web0", "", new);
    for (number, count) in [(1, 10), (2, 999), (3, 30)] {
        let labels = [("run".to_owned(), number.to_string())].into();
        let run = Run {
            labels,
            wall: Some(Duration::from_secs(9)),
            exit_status: Some(0),
            failed: number == 2,
        };
        let window = host
            .window(at(number * 10), &[(&format!("comm=app,run={number}"), "main;work", count)]);
        host.recorder.write_run_window(&run, &window).unwrap();
    }
    let own = Store::open(&host.push()).unwrap();
    let now = jiff::ZonedDateTime::now();
    let source = fleet.resolve(name, &now).unwrap();
    assert_eq!(source, own.resolve(name, &now).unwrap());
    let selection = Selection { labels: Some(vec![]), ..Selection::all_of(source) };
    let [shared, own] = [fleet, &own].map(|store| store.replicates(&selection, 10).unwrap());
    assert_eq!(shared.profiles.iter().map(|it| it.total().count).collect::<Vec<_>>(), [10, 30]);
    assert_eq!(
        (sums(&shared.profiles), shared.runs, shared.notes),
        (sums(&own.profiles), own.runs, own.notes)
    );
    assert_eq!(sums([&fleet.load(&range(0, 120)).unwrap().profile]), before);
    let waits = fleet.load(&Selection { types: TimeKind::Wall.recorded_types(), ..selection });
    assert!(waits.unwrap_err().to_string().contains("--off-cpu"));
}
