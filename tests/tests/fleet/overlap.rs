//! Several recorders on one host: every stretch of a range is read, and each process counts once.

use profiler_model::{Coverage, SampleType};
use profiler_store::{Kind, NewRecording, Note, Selection};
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
#[derive(Clone)]
struct Made {
    kind: Kind,
    target: &'static str,
    seconds: std::ops::Range<i64>,
    /// Those of every sample, besides its PID.
    labels: &'static str,
    samples: Vec<(u32, u64)>,
    coverage: Option<Coverage>,
}

/// It covers the processes that it samples.
fn attached(seconds: std::ops::Range<i64>, samples: &[(u32, u64)]) -> Made {
    let pids: Vec<_> = samples.iter().map(|&(pid, _)| pid).collect();
    let coverage = covering(5, Some(&pids));
    Made {
        kind: Kind::Attached,
        target: "",
        seconds,
        labels: "comm=app",
        samples: samples.to_vec(),
        coverage,
    }
}

fn service(seconds: std::ops::Range<i64>, samples: &[(u32, u64)]) -> Made {
    Made { kind: Kind::Service, coverage: covering(5, None), ..attached(seconds, samples) }
}

/// As a daemon of schema 1 sends it.
fn without_coverage(made: Made) -> Made {
    Made { coverage: None, ..made }
}

fn on_boot(boot: u64, made: Made) -> Made {
    Made { coverage: made.coverage.map(|coverage| Coverage { boot, ..coverage }), ..made }
}

fn covering(pid_namespace: u64, pids: Option<&[u32]>) -> Option<Coverage> {
    Some(Coverage { boot: 1, pid_namespace, pids: pids.map(|pids| pids.iter().copied().collect()) })
}

fn push(lab: &Lab, url: &str, name: &str, made: &Made) {
    let new =
        NewRecording { kind: made.kind, target: made.target.to_owned(), ..Default::default() };
    let mut host = Host::new(lab, url, name, "", new);
    let labels: Vec<_> =
        made.samples.iter().map(|(pid, _)| format!("{},pid={pid}", made.labels)).collect();
    let samples =
        labels.iter().zip(&made.samples).map(|(labels, it)| (labels.as_str(), "main", it.1));
    let samples: Vec<_> = samples.collect();
    for start in made.seconds.clone().step_by(10) {
        let mut window = host.window(at(start), &samples);
        window.coverage = made.coverage.clone();
        host.recorder.write_window(&window).unwrap();
    }
    host.push();
}

fn check(lab: &Lab, url: &str) {
    let old_service = || without_coverage(service(0..60, &[(1, 10)]));
    let old_whole_host = Made { target: "every process", ..old_service() };
    let many_pids = Vec::from_iter(1..2000);
    let forking = Made { coverage: covering(5, Some(&many_pids)), ..attached(0..60, &[(1, 10)]) };
    let other_program = |made| Made { labels: "comm=other", ..made };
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
        ("old-service", vec![old_service(), beside()], (60 + 3 * 4, 60)),
        ("old-whole-host", vec![old_whole_host, beside()], (60, 60)),
        (
            "partial-service",
            vec![Made { kind: Kind::Service, ..attached(0..60, &[(1, 10)]) }, beside()],
            (60 + 3 * 4, 60),
        ),
        ("same-pids", vec![forking.clone(), attached(13..43, &[(2, 3)])], (60, 60)),
        (
            "reused-pids",
            vec![forking, other_program(attached(13..43, &[(1, 1), (2, 3)]))],
            (60 + 3 * 4, 60),
        ),
        ("unsampled", vec![covers(covering(5, Some(&[1, 2]))), beside()], (60 + 3, 60)),
        ("whole-host", vec![covers(covering(5, None)), beside()], (60, 60)),
        ("other-namespace", vec![covers(covering(6, None)), beside()], (60 + 3 * 15, 60)),
        ("two-services", vec![service(0..60, &[(1, 10)]), service(20..70, &[(1, 9)])], (69, 70)),
    ];
    for (name, recordings, _) in &hosts {
        recordings.iter().for_each(|made| push(lab, url, name, made));
    }
    let fleet = connect(url);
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
    let notes = fleet.load(&only(&[("host", "other-namespace")])).unwrap().notes;
    assert!(notes.contains(&Note::PidNamespaces), "{notes:?}");

    // Machines that share a name add up, and a recording on one of them still counts once.
    for boot in 1..=3 {
        push(lab, url, "clone", &on_boot(boot, service(0..60, &[(1, 10)])));
        push(lab, url, "old-clone", &old_service());
    }
    push(lab, url, "clone", &on_boot(2, attached(13..33, &[(1, 7)])));
    push(lab, url, "clone", &on_boot(4, attached(13..33, &[(1, 7)])));
    for (name, samples, is_in_doubt) in [("clone", 3 * 60 + 14, false), ("old-clone", 3 * 60, true)]
    {
        let sum = fleet.load(&only(&[("host", name)])).unwrap();
        assert_eq!((sum.profile.total().count, sum.profile.meta.duration.as_secs()), (samples, 60));
        assert_eq!(sum.notes.contains(&Note::SharedHostNames(1)), is_in_doubt, "{name}");
    }

    // A service without waits does not hide those of the recording beside it.
    push(lab, url, "within", &Made { labels: "comm=app,wait=io", ..attached(20..40, &[(1, 4)]) });
    for types in [vec![SampleType::OFF_CPU], Vec::new()] {
        let sum = fleet.load(&Selection { types, ..only(&[("host", "within")]) }).unwrap().profile;
        assert_eq!(sum.series_of(&SampleType::OFF_CPU).unwrap().total().count, 8);
    }
}
