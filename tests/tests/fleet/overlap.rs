//! Several recorders on one host: every stretch of a range is read, and each process counts once.

use profiler_model::Coverage;
use profiler_store::{Kind, NewRecording, Note, Selection, Store};
use profiler_tests::Lab;

use crate::answers::range;
use crate::support::*;

#[test]
fn on_one_old_server() {
    let lab = Lab::default();
    check(&lab, &server(&lab).url());
}

#[test]
fn on_a_cluster() {
    let lab = Lab::default();
    check(&lab, &cluster(&lab)[0].url());
}

#[test]
fn on_todays_engine() {
    let lab = Lab::default();
    let (_engine, url) = chdb(&lab);
    check(&lab, &url);
}

/// A recording with a window every ten seconds, each with these samples by PID.
struct Made<'a> {
    kind: Kind,
    target: &'a str,
    seconds: std::ops::Range<i64>,
    samples: &'a [(u32, u64)],
    coverage: Option<Coverage>,
}

fn attached(seconds: std::ops::Range<i64>, samples: &[(u32, u64)]) -> Made<'_> {
    Made { kind: Kind::Attached, target: "", seconds, samples, coverage: None }
}

fn service(seconds: std::ops::Range<i64>, samples: &[(u32, u64)]) -> Made<'_> {
    Made { kind: Kind::Service, ..attached(seconds, samples) }
}

fn covering(pid_namespace: u64, pids: Option<&[u32]>) -> Option<Coverage> {
    Some(Coverage { pid_namespace, pids: pids.map(|pids| pids.iter().copied().collect()) })
}

fn push(lab: &Lab, url: &str, name: &str, made: &Made) {
    let new =
        NewRecording { kind: made.kind, target: made.target.to_owned(), ..Default::default() };
    let mut host = Host::new(lab, url, name, "", new);
    let labels: Vec<_> =
        made.samples.iter().map(|(pid, _)| format!("comm=app,pid={pid}")).collect();
    let samples =
        labels.iter().zip(made.samples).map(|(labels, it)| (labels.as_str(), "main", it.1));
    let samples: Vec<_> = samples.collect();
    for start in made.seconds.clone().step_by(10) {
        let mut window = host.window(at(start), &samples);
        window.coverage = made.coverage.clone();
        host.recorder.write_window(&window).unwrap();
    }
    host.push();
}

fn check(lab: &Lab, url: &str) {
    let whole_host = Made { target: "every process", ..attached(0..60, &[(1, 10)]) };
    let covers = |coverage| Made { coverage, ..attached(0..60, &[(1, 10)]) };
    let beside =
        || Made { coverage: covering(5, None), ..attached(13..43, &[(1, 11), (2, 3), (3, 1)]) };
    // Each host's recordings, and its samples and seconds in the first two minutes.
    let hosts = [
        ("stopped", vec![service(0..30, &[(1, 10)]), attached(60..80, &[(1, 7)])], (44, 50)),
        ("within", vec![service(0..60, &[(1, 10)]), attached(13..33, &[(1, 7)])], (60, 60)),
        (
            "restarted",
            vec![
                service(0..30, &[(1, 10)]),
                service(70..90, &[(1, 10)]),
                attached(0..110, &[(1, 1)]),
            ],
            (56, 110),
        ),
        ("sampled", vec![covers(None), beside()], (60 + 3 * 4, 60)),
        ("old-whole-host", vec![whole_host, beside()], (60, 60)),
        ("unsampled", vec![covers(covering(5, Some(&[1, 2]))), beside()], (60 + 3, 60)),
        ("whole-host", vec![covers(covering(5, None)), beside()], (60, 60)),
        ("other-namespace", vec![covers(covering(6, None)), beside()], (60 + 3 * 15, 60)),
        ("two-services", vec![service(0..60, &[(1, 10)]), service(20..70, &[(1, 9)])], (69, 70)),
    ];
    for (name, recordings, _) in &hosts {
        recordings.iter().for_each(|made| push(lab, url, name, made));
    }
    let fleet = Store::connect(url.parse().unwrap()).unwrap();
    let only = |filters: &[(&str, &str)]| Selection {
        filters: filters.iter().map(|&(key, value)| (key.to_owned(), value.to_owned())).collect(),
        ..range(0, 120)
    };
    for (name, _, expected) in &hosts {
        let selection = only(&[("host", name)]);
        let sum = fleet.load(&selection).unwrap().profile;
        assert_eq!((sum.total().count, sum.meta.duration.as_secs()), *expected, "{name}");
        let blocks = fleet.replicates(&selection, 30).unwrap().profiles;
        let sizes = blocks.iter().map(|it| (it.total().count, it.meta.duration.as_secs()));
        assert!(sizes.clone().all(|(_, seconds)| seconds > 0), "{name}");
        assert_eq!(sizes.fold((0, 0), |a, b| (a.0 + b.0, a.1 + b.1)), *expected, "{name}");
    }
    let all: u64 = hosts.iter().map(|(.., (samples, _))| samples).sum();
    assert_eq!(fleet.load(&only(&[])).unwrap().profile.total().count, all);
    let points = fleet.timeline(&only(&[]), "comm", 4).unwrap();
    assert_eq!(points.iter().flat_map(|it| &it.totals).map(|it| it.1.count).sum::<u64>(), all);

    let notes = fleet.load(&only(&[("host", "unsampled")])).unwrap().notes;
    assert!(notes.contains(&Note::Overlap { samples: 3 * 14 }), "{notes:?}");
    // Only the lower recorder saw this process, so its time is the one that counts.
    let own = fleet.load(&only(&[("host", "unsampled"), ("pid", "3")])).unwrap().profile;
    assert_eq!((own.total().count, own.meta.duration.as_secs()), (3, 30));
}
