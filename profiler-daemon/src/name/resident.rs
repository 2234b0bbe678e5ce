//! Adds a window's resident memory to its profile, as `profiler_model::resident` describes it.

use std::collections::BTreeMap;

use profiler_model::resident::{CHANGED, ENDED, INHERITED, PARTS, RENAMED, STARTED};
use profiler_model::time::timestamp;
use profiler_model::{Cost, Deploy, DeployKind, LabelSetId, Measure, SampleType, StackId, label};

use super::assemble::{Assembler, labels_of};
use crate::collect::resident::readings::{Group, Identity, Kill};

pub(super) fn add_readings(assembler: &mut Assembler) {
    let Some(readings) = &assembler.window.resident else { return };
    // A reading for each second, so that a short window counts for little in a mean.
    let seconds = (assembler.window.duration.as_secs_f64().round() as u64).max(1);
    let level = Measure { readings: seconds, exact: true, ..SampleType::RESIDENT.into() };
    let level = assembler.profile.intern_series(level);
    let [peak, gained, lost] =
        [SampleType::RESIDENT_PEAK, SampleType::RESIDENT_GAINED, SampleType::RESIDENT_LOST]
            .map(|it| assembler.profile.intern_series(Measure { exact: true, ..it.into() }));
    let parts = PARTS.map(|name| assembler.push_marker(StackId::default(), name));
    let [started, inherited, changed, ended, renamed] =
        [STARTED, INHERITED, CHANGED, ENDED, RENAMED]
            .map(|name| assembler.push_marker(StackId::default(), name));
    for process in &readings.processes {
        let labels = label_set(assembler, &process.who, Group::Process);
        let levels =
            parts.into_iter().zip(process.parts).map(|(part, mean)| (level, part, mean * seconds));
        let direction = if process.growth > 0 { gained } else { lost };
        let not_inherited = |bytes: u64| bytes.saturating_sub(process.who.inherited);
        let at_start = not_inherited(process.started_with);
        let taken_along = if process.goes_on { not_inherited(process.ended_with) } else { 0 };
        let changes = [
            (gained, started, at_start),
            (gained, inherited, process.started_with - at_start),
            (direction, changed, process.growth.unsigned_abs()),
            (lost, inherited, process.released),
            (lost, renamed, taken_along),
            (lost, ended, process.ended_with - taken_along),
        ];
        for (series, stack, value) in levels.chain(changes).filter(|&(.., value)| value > 0) {
            assembler.profile.add_to(series, stack, labels, Cost { count: 0, value });
        }
    }
    for &(ref who, group, value) in &readings.peaks {
        let labels = label_set(assembler, who, group);
        assembler.profile.add_to(peak, changed, labels, Cost { count: 0, value });
    }
    for kill in &readings.kills {
        let mark = mark(assembler, kill);
        assembler.profile.deploys.push(mark);
    }
}

fn label_set(assembler: &mut Assembler, who: &Identity, group: Group) -> LabelSetId {
    let left_out: &[&str] = match group {
        Group::Process => &[label::THREAD],
        Group::Program => &[label::THREAD, label::PID, label::CMDLINE],
        Group::Cgroup => &[label::THREAD, label::PID, label::CMDLINE, label::COMM, label::UID],
    };
    let all = who.labels.get_or_init(|| labels_of(&who.owner)).iter();
    let own = all.filter(|(key, _)| !left_out.contains(key)).map(|(key, value)| (*key, &**value));
    let of_pod = assembler.pod_labels(&who.owner);
    let of_pod = of_pod.iter().map(|(key, value)| (*key, &**value));
    assembler.label_set(None, &Vec::from_iter(own.chain(of_pod)))
}

fn mark(assembler: &mut Assembler, kill: &Kill) -> Deploy {
    let group = if kill.last_size.is_some() { Group::Process } else { Group::Cgroup };
    let set = match &kill.who {
        Some(who) => label_set(assembler, who, group),
        None => assembler.label_set(None, &[]),
    };
    let labels: BTreeMap<String, String> =
        assembler.profile.labels(set).map(|(key, value)| (key.into(), value.into())).collect();
    Deploy {
        time: timestamp(assembler.window.dates(1_000_000)(kill.time)),
        kind: if kill.is_in_cgroup { DeployKind::OomKill } else { DeployKind::HostOomKill },
        name: labels.get(label::COMM).cloned().unwrap_or_default(),
        from: kill.last_size.map(|bytes| bytes.to_string()).unwrap_or_default(),
        to: String::new(),
        labels,
    }
}
