//! Two recorders at once: what each was watching decides what counts.

use profiler_model::{Cost, Coverage, Measure, Profile, SampleType, TimeKind};
use profiler_store::{Kind, NewRecording, Note, Recorder, Selection};
use tempfile::{TempDir, tempdir};

use crate::support::*;

const FIRST_NAMESPACE: u64 = 4_026_531_836;

fn watching(pid_namespace: u64, pids: Option<&[u32]>, mut window: Profile) -> Profile {
    let pids = pids.map(|pids| pids.iter().copied().collect());
    window.coverage = Some(Coverage { boot: 1, pid_namespace, pids });
    window
}

/// A store of two services that ran at once, on these hosts.
fn record_on(hosts: [&str; 2], windows: [Vec<Profile>; 2]) -> TempDir {
    let dir = tempdir().unwrap();
    let recorders = hosts.map(|host| {
        let new = NewRecording { kind: Kind::Service, host: host.into(), ..Default::default() };
        Recorder::begin(dir.path(), new).unwrap()
    });
    for (mut recorder, windows) in recorders.into_iter().zip(windows) {
        windows.iter().for_each(|window| recorder.write_window(window).unwrap());
        recorder.finish().unwrap();
    }
    dir
}

fn record(first: Vec<Profile>, second: Vec<Profile>) -> TempDir {
    record_on(["h", "h"], [first, second])
}

#[test]
fn short_processes_count_once_whichever_recorder_sampled_them_in_every_tier() {
    for is_whole_host in [true, false] {
        // Each window has four short processes, and each recorder happens to sample two.
        let windows = |sampled: [u32; 2], is_whole_host: bool| {
            let of_turn = |turn: u32| {
                let [a, b] = sampled.map(|n| format!("comm=cc,pid={}", 100 + turn * 4 + n));
                let pids = [0, 1, 2, 3].map(|n| 100 + turn * 4 + n);
                let window = window(i64::from(turn) * 10, 10, &[(&a, "f", 1), (&b, "f", 1)]);
                watching(7, (!is_whole_host).then_some(&pids), window)
            };
            (0..12).map(of_turn).collect()
        };
        let dir = record(windows([0, 1], false), windows([2, 3], is_whole_host));
        for (start, end) in TIER_STEPS {
            pass_time(dir.path(), start, end);
            let loaded = load(dir.path(), &Selection { labels: Some(vec![]), ..range(0, 120) });
            assert_eq!(
                (loaded.profile.total().count, loaded.profile.meta.duration.as_secs()),
                (24, 120)
            );
            assert_eq!(loaded.notes, [Note::Overlap { samples: 24 }]);
        }
    }
}

#[test]
fn two_processes_of_one_program_both_count_in_every_tier() {
    let one = |pid: u32| {
        let labels = format!("comm=worker,pid={pid}");
        vec![watching(7, Some(&[pid]), window(0, 10, &[(&labels, "f", 5)]))]
    };
    let dir = record(one(1), one(2));
    for (start, end) in TIER_STEPS {
        pass_time(dir.path(), start, end);
        assert_eq!(count(dir.path(), &range(0, 10)), 10);
    }
}

#[test]
fn the_ends_of_an_overlap_lose_nothing_and_adjacent_ranges_add_up() {
    // One process takes ten samples a second for a minute.
    let steady = |pids, start| watching(7, pids, window(start, 10, &[("comm=a,pid=1", "f", 100)]));
    let long = (0..60).step_by(10).map(|start| steady(Some(&[1]), start)).collect();
    let dir = record(long, vec![steady(None, 13), steady(None, 23)]);
    let loaded = load(dir.path(), &range(0, 60));
    assert_eq!((loaded.profile.total().count, loaded.profile.total().value), (600, 600_000));
    assert_eq!(loaded.notes, [Note::Overlap { samples: 200 }, Note::OverlapEnds { samples: 100 }]);
    assert_eq!(count(dir.path(), &range(0, 24)) + count(dir.path(), &range(24, 60)), 600);
}

#[test]
fn a_process_that_lived_only_during_the_overlap_is_not_spread_over_its_ends() {
    let samples = [("comm=brief,pid=1", "f", 20), ("comm=steady,pid=2", "f", 100)];
    let long = watching(7, Some(&[1, 2]), window(0, 10, &samples));
    let samples = [("comm=brief,pid=1", "f", 20), ("comm=steady,pid=2", "f", 20)];
    let dir = record(vec![long], vec![watching(7, None, window(4, 2, &samples))]);
    let of = |comm| count(dir.path(), &filtered(range(0, 10), "comm", comm));
    assert_eq!((of("brief"), of("steady")), (20, 100));
}

#[test]
fn the_same_id_is_another_process_on_another_host_in_another_namespace_or_after_reuse() {
    let one = |namespace, pids, labels| {
        vec![watching(namespace, pids, window(0, 10, &[(labels, "f", 5)]))]
    };
    let (a, b) = ("comm=a,cgroup=/a,pid=1", "comm=b,cgroup=/b,pid=1");
    let total = |dir: TempDir| count(dir.path(), &range(0, 10));
    assert_eq!(total(record_on(["h", "i"], [one(7, None, a), one(7, None, a)])), 10);
    assert_eq!(total(record(one(7, Some(&[1]), a), one(7, Some(&[1]), b))), 10);
    assert_eq!(total(record(one(FIRST_NAMESPACE, Some(&[1]), a), one(7, Some(&[1]), b))), 10);
    let siblings = record(one(7, None, a), one(8, None, a));
    assert_eq!(load(siblings.path(), &range(0, 10)).notes, [Note::PidNamespaces]);
    assert_eq!(total(siblings), 10);

    // Seen from outside its namespace, the same process has another ID.
    let outside = "comm=a,cgroup=/a,pid=900";
    assert_eq!(total(record(one(7, None, a), one(FIRST_NAMESPACE, None, outside))), 5);
    assert_eq!(total(record(one(7, None, a), one(FIRST_NAMESPACE, Some(&[900]), outside))), 5);
}

#[test]
fn waits_are_covered_only_by_a_recorder_of_waits() {
    let recorded = |pids, waits: Option<(&str, u64)>| {
        let mut window = window(0, 10, &[("pid=1", "f", 5)]);
        if let Some((labels, count)) = waits {
            add_to(&mut window, SampleType::OFF_CPU, labels, "f", Cost { count, value: 1 });
        }
        vec![watching(7, pids, window)]
    };
    let unit = || recorded(Some(&[1]), Some(("pid=1,wait=io", 3)));
    let wall = |dir: TempDir| {
        let selection = Selection { types: TimeKind::Wall.recorded_types(), ..range(0, 10) };
        load(dir.path(), &selection).profile.into_kind(TimeKind::Wall).total().count
    };
    assert_eq!(wall(record(recorded(None, None), unit())), 5 + 3);
    assert_eq!(wall(record(recorded(None, Some(("pid=2,wait=io", 7))), unit())), 5 + 7);
}

#[test]
fn a_level_is_the_same_however_many_recorders_read_it_and_how_often() {
    // Process N always holds N thousand bytes.
    let reading = |pids: &[u32], start, readings: u64| {
        let mut window = window(start, 10, &[]);
        for &pid in pids {
            let cost = Cost { count: 0, value: u64::from(pid) * 1000 * readings };
            let measure = Measure { readings, ..RESIDENT.into() };
            add_to(&mut window, measure, &format!("pid={pid}"), "", cost);
        }
        watching(7, Some(pids), window)
    };
    let levels = |dir: TempDir| {
        let selection = Selection { types: vec![RESIDENT], ..range(0, 20) };
        let means = sums(&load(dir.path(), &selection).profile.into_type(&RESIDENT));
        means.values().map(|cost| cost.value).collect::<Vec<_>>()
    };
    let first = || vec![reading(&[1, 2], 0, 10), reading(&[1, 2], 10, 10)];
    let second = vec![reading(&[2, 3], 0, 2), reading(&[2, 3], 10, 2)];
    assert_eq!(levels(record(first(), second)), [1000, 2000, 3000]);
    // The third process is watched for half of the time.
    assert_eq!(levels(record(first(), vec![reading(&[2, 3], 5, 4)])), [1000, 2000, 1500]);
}

#[test]
fn a_service_hides_only_the_processes_and_types_that_it_covered() {
    let store = |service_pids| {
        let dir = tempdir().unwrap();
        let (mut history, mut mine) =
            (service(dir.path()), begin(dir.path(), Kind::Attached, None));
        let served = window(0, 30, &[("comm=a,pid=1", "f", 30)]);
        history.write_window(&watching(7, service_pids, served)).unwrap();
        let mut both = window(10, 10, &[("comm=a,pid=1", "f", 10), ("comm=b,pid=2", "f", 7)]);
        add_to(&mut both, SampleType::OFF_CPU, "pid=2,wait=io", "f", Cost { count: 4, value: 1 });
        mine.write_window(&watching(7, Some(&[1, 2]), both)).unwrap();
        dir
    };
    let totals = |dir: TempDir| {
        TimeKind::ALL.map(|kind| {
            let selection = Selection { types: kind.recorded_types(), ..range(0, 30) };
            load(dir.path(), &selection).profile.into_kind(kind).total().count
        })
    };
    assert_eq!(totals(store(Some(&[1]))), [30 + 7, 4, 30 + 7 + 4]);
    assert_eq!(totals(store(None)), [30, 4, 30 + 4]);
    assert_eq!(count(store(Some(&[1])).path(), &filtered(range(0, 30), "comm", "b")), 7);
}

#[test]
fn machines_of_one_name_are_told_apart_by_their_boots() {
    let one = |boot| {
        let mut window = window(0, 10, &[("comm=a,pid=1", "f", 5)]);
        window.coverage = Some(Coverage { boot, pid_namespace: FIRST_NAMESPACE, pids: None });
        vec![window]
    };
    let total = |boots: [u64; 2]| count(record(one(boots[0]), one(boots[1])).path(), &range(0, 10));
    assert_eq!([[1, 2], [1, 1], [1, 0]].map(total), [10, 5, 5]);
}

#[test]
fn process_ids_that_wrap_make_no_process_of_another_service_vanish() {
    // In one minute, each service's shells go through all IDs. Every `step`th is sampled.
    let shells = |cgroup: &str, step| {
        let pids: Vec<u32> = (300..32_768).collect();
        let mut window = window(0, 60, &[]);
        for pid in (300..3300).step_by(step) {
            let labels = format!("comm=sh,cgroup={cgroup},pid={pid}");
            add(&mut window, &labels, "f", Cost { count: 1, value: 1 });
        }
        vec![watching(7, Some(&pids), window)]
    };
    let total = |other| count(record(shells("/a", 10), shells(other, 15)).path(), &range(0, 60));
    assert_eq!([total("/b"), total("/a")], [300 + 200, 300]);
}
