//! What is said of memory when a process is stuck, or the heap watcher is behind.

use std::collections::BTreeMap;

use profiler_model::{SampleType, label};

use super::nest::inside;
use super::pipeline::{OPTIONS, Replay};
use super::records::{fork, start_nest, tick};
use crate::collect::CollectorOptions;
use crate::track::Notice;

const STATUS: &str = "Name:\tnest\nUid:\t0\nVmHWM:\t8 kB\nRssAnon:\t8 kB\nRssFile:\t0 kB\n\
    RssShmem:\t0 kB\nVmSwap:\t0 kB\n";

#[test]
fn a_stuck_process_has_its_size_without_its_command_line() {
    let ticks = (0..40).map(|n| tick(5 + 10 * n, 7 + n as u32 % 2, inside("nap")));
    let records = start_nest(7).into_iter().chain([fork(2, 8, 7)]).chain(ticks);
    let mut replay =
        Replay::of_all(records, CollectorOptions { reads_command_lines: true, ..OPTIONS });
    {
        let mut machine = replay.machine.0.lock();
        machine.stuck.insert(7);
        for (file, text) in [("status", STATUS), ("comm", "nest\n"), ("cmdline", "nest\0-v\0")] {
            machine.proc_files.extend([7, 8].map(|pid| ((pid, file), text.to_owned())));
        }
    }
    let profile = replay.only_window(400).into_type(&SampleType::RESIDENT);
    let labels =
        |set| (profile.label(set, label::PID).unwrap(), profile.label(set, label::CMDLINE));
    let lines: BTreeMap<_, _> = profile.samples().map(|sample| labels(sample.labels)).collect();
    assert_eq!(lines, BTreeMap::from([("7", None), ("8", Some("nest -v"))]));
}

#[test]
fn processes_that_the_heap_watcher_misses_are_counted_and_let_go_of() {
    // There is room for the `exec` of 7 and its program, and the fork of 8.
    let (notices, heard) = crossbeam_channel::bounded(3);
    let forks = [fork(2, 8, 7), fork(3, 9, 7), fork(4, 10, 9), tick(5, 7, inside("nap"))];
    let records = start_nest(7).into_iter().chain(forks);
    let mut replay = Replay::with_heap_watcher(records, OPTIONS, None, Some(notices));
    replay.collector.begin(None, None);
    let hints = replay.only_window(50).quality().unwrap().hints().join("\n");
    assert!(hints.contains("the allocations of 2 of them are missing"), "{hints}");

    assert_eq!(heard.try_iter().count(), 3);
    replay.watcher.ask(|watcher| drop(watcher.take_changes()));
    let ended: Vec<_> = heard.try_iter().collect();
    assert!(matches!(ended[..], [Notice::Exec { pid: 9 | 10 }, Notice::Exec { pid: 9 | 10 }]));
}
