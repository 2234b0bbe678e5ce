//! Pods come and go, and old history keeps only what outlasts them.

use std::path::Path;

use profiler_model::Cost;
use profiler_store::{Kind, NewRecording, Note, Recorder, Retention, Selection};
use tempfile::tempdir;

use crate::support::*;

const PARENT: &str = "/kubepods.slice/kubepods-burstable.slice";
const DOCKER: &str = "container=0123456789ab,cgroup=/docker/0123456789ab";

fn pod(number: i64) -> String {
    let scope = format!("cri-containerd-{number:064x}.scope");
    format!(
        "pod=job-{number},namespace=batch,container_name=job,image=job:1,container={number:012x},\
         unit={scope},cgroup={PARENT}/kubepods-burstable-pod{number:032x}.slice/{scope}"
    )
}

/// Three hours with a new pod each minute, beside a container that is in no pod.
fn record(dir: &Path, own: &[(&str, &str)], now: i64) {
    let labels = own.iter().map(|&(key, value)| (key.to_owned(), value.to_owned())).collect();
    let new = NewRecording { kind: Kind::Service, labels, ..NewRecording::default() };
    let mut recorder = Recorder::begin(dir, new).unwrap();
    for minute in 0..180 {
        let mut profile = window(minute * 60, 60, &[(DOCKER, "main;serve", 1)]);
        add(&mut profile, &pod(minute), "main;run", Cost { count: 2, value: 2 });
        recorder.write_window(&profile).unwrap();
    }
    maintain(&mut recorder, &Retention::default(), 4 * HOUR);
    recorder.finish().unwrap();
    if now > 4 * HOUR {
        pass_time(dir, 4 * HOUR, now);
    }
}

fn by(key: &str) -> Selection {
    Selection { labels: Some(vec![key.to_owned()]), ..range(0, 3 * HOUR) }
}

#[test]
fn each_pod_can_be_told_apart_for_as_long_as_minutes_are_kept() {
    let dir = tempdir().unwrap();
    record(dir.path(), &[], 0);
    for key in ["pod", "container", "cgroup", "unit"] {
        assert_eq!(load(dir.path(), &by(key)).profile.samples().len(), 181, "{key}");
    }
    for (key, value) in pod(7).split(',').filter_map(|pair| pair.split_once('=')) {
        let expected = if value.contains('7') { 2 } else { 360 };
        assert_eq!(count(dir.path(), &filtered(by("comm"), key, value)), expected, "{key}");
    }
}

#[test]
fn old_history_sums_the_pods_of_a_container_and_says_so() {
    let dir = tempdir().unwrap();
    record(dir.path(), &[], 5 * DAY);
    let profile = load(dir.path(), &range(0, 3 * HOUR)).profile;
    let lasting = format!("namespace=batch,container_name=job,image=job:1,cgroup={PARENT}");
    let mut expected = window(0, 60, &[]);
    add(&mut expected, &lasting, "main;run", Cost { count: 360, value: 360 });
    let docker = load(dir.path(), &filtered(range(0, 3 * HOUR), "cgroup", "/docker/0123456789ab"));
    add(&mut expected, DOCKER, "main;serve", docker.profile.total());
    assert_eq!((sums(&profile), docker.profile.total().count), (sums(&expected), 180));

    let dropped = Note::LabelsDropped { span: span(0, 3 * HOUR), left_out: false };
    assert!(load(dir.path(), &by("pod")).notes.contains(&dropped));
    assert!(!load(dir.path(), &by("namespace")).notes.contains(&dropped));
    assert!(refusal(dir.path(), &filtered(by("comm"), "pod", "job-7")).contains("single pods"));
    assert_eq!(count(dir.path(), &filtered(by("comm"), "container", "0123456789ab")), 180);
}

#[test]
fn the_users_own_label_pod_stays() {
    let dir = tempdir().unwrap();
    record(dir.path(), &[("pod", "job-7")], 5 * DAY);
    assert_eq!(count(dir.path(), &filtered(by("comm"), "pod", "job-7")), 2);
}
