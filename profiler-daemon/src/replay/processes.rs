//! Each sample meets its process as that was at the time, however much later it is read.

use std::collections::{BTreeMap, BTreeSet};

use profiler_model::label;
use profiler_model::reasons::{Cut, Unnamed};

use super::nest::{self, BASE, inside};
use super::pipeline::{OPTIONS, Replay, folded};
use super::records::{diverted_tick, exec, exit, fork, lost, map, start_nest, tick};
use crate::capture::Selectors;

const LIBRARY: u64 = 0x7f00_0000_0000;

/// The address of a function in a copy of `nest` that is mapped at `LIBRARY`.
fn in_library(function: &str) -> u64 {
    inside(function) - BASE + LIBRARY
}

fn maps(entries: &[(u64, &str)]) -> String {
    let line =
        |&(at, path): &(u64, &str)| format!("{at:x}-{:x} r-xp 0 08:01 1 {path}\n", at + 0x1000);
    entries.iter().map(line).collect()
}

#[test]
fn an_address_that_is_mapped_anew_belongs_to_the_file_of_its_time() {
    let records = start_nest(7).into_iter().chain([
        tick(2, 7, in_library("nap")),
        map(3, 7, LIBRARY, "/srv/nest"),
        tick(4, 7, in_library("nap")),
        map(5, 7, LIBRARY, "/srv/nest-stripped"),
        tick(6, 7, in_library("nap")),
        tick(7, 7, in_library("nap")),
    ]);
    let expected =
        ["7;[truncated];[unknown] 1", "7;_start;main;[nest-stripped] 2", "7;_start;main;nap 1"];
    assert_eq!(folded(&Replay::of_all(records, OPTIONS).only_window(50)), expected);
}

#[test]
fn a_return_into_the_first_byte_of_the_page_of_probes_is_blamed_on_a_probe() {
    let records = start_nest(7)
        .into_iter()
        .chain([map(2, 7, LIBRARY, "[uprobes]"), diverted_tick(3, 7, inside("nap"), LIBRARY)]);
    let profile = Replay::of_all(records, OPTIONS).only_window(50);
    assert_eq!(profile.quality().unwrap().cut, [(Cut::Probed, 1)].into());
}

#[test]
fn code_without_a_name_keeps_the_address_of_its_function() {
    let records = start_nest(7).into_iter().chain([
        map(2, 7, LIBRARY, "/srv/nest-stripped"),
        tick(3, 7, in_library("nap")),
        tick(4, 7, in_library("nap") + 4),
        tick(5, 7, in_library("framed_caller")),
    ]);
    let profile = Replay::of_all(records, OPTIONS).only_window(50);
    let leaves = profile.samples().map(|sample| {
        let (_, leaf) = profile.split_leaf(sample.stack).unwrap();
        (profile.function(leaf).offset, sample.cost.count)
    });
    let offset = |function| Some(nest::addresses(function).start);
    assert_eq!(
        BTreeMap::from_iter(leaves),
        [(offset("nap"), 2), (offset("framed_caller"), 1)].into()
    );
    assert_eq!(profile.quality().unwrap().unnamed_samples, [(Unnamed::NoSymbol, 3)].into());
}

#[test]
fn a_child_has_its_parents_code_until_it_runs_another_program() {
    let records = start_nest(7).into_iter().chain([
        fork(2, 8, 7),
        map(3, 8, LIBRARY, "/srv/nest"),
        tick(4, 8, in_library("nap")),
        tick(5, 7, in_library("nap")),
        exec(6, 8, "other"),
        tick(7, 8, inside("nap")),
        tick(8, 7, inside("nap")),
    ]);
    let expected = [
        "7;[truncated];[unknown] 1",
        "7;_start;main;nap 1",
        "8;[truncated];[unknown] 1",
        "8;_start;main;nap 1",
    ];
    assert_eq!(folded(&Replay::of_all(records, OPTIONS).only_window(50)), expected);
}

#[test]
fn a_process_that_has_ended_is_named_and_leaves_nothing_to_the_next_with_its_id() {
    let records = start_nest(7).into_iter().chain([
        fork(2, 8, 7),
        map(3, 8, LIBRARY, "/srv/nest"),
        tick(4, 8, in_library("nap")),
        exit(5, 8),
        fork(6, 8, 7),
        tick(7, 8, in_library("nap")),
        exit(8, 8),
        exit(8, 7),
    ]);
    let expected = ["8;[truncated];[unknown] 1", "8;_start;main;nap 1"];
    assert_eq!(folded(&Replay::of_all(records, OPTIONS).only_window(5000)), expected);
}

#[test]
fn after_records_are_lost_a_process_is_read_again_and_the_loss_is_counted() {
    let records = start_nest(7).into_iter().chain([lost(2, 5), tick(3, 7, in_library("nap"))]);
    let mut replay = Replay::of_all(records, OPTIONS);
    let shown = maps(&[(BASE, "/srv/nest"), (LIBRARY, "/srv/nest")]);
    replay.machine.0.lock().proc_files.insert((7, "maps"), shown);
    let profile = replay.only_window(50);
    assert_eq!(folded(&profile), ["7;_start;main;nap 1"]);
    assert_eq!(profile.losses.unwrap().lost_mappings, 5);
}

#[test]
fn code_that_no_record_has_told_of_is_looked_up_unless_another_program_runs_by_then() {
    let replay = |later: Option<_>| {
        let ticks = [3, 4, 5].map(|time| tick(time, 7, in_library("nap")));
        let mut replay =
            Replay::of_all(start_nest(7).into_iter().chain(ticks).chain(later), OPTIONS);
        let shown = maps(&[(BASE, "/srv/nest"), (LIBRARY, "/srv/nest")]);
        replay.machine.0.lock().proc_files.insert((7, "maps"), shown);
        folded(&replay.only_window(50))
    };
    assert_eq!(replay(None), ["7;[truncated];[unknown] 1", "7;_start;main;nap 2"]);
    assert_eq!(replay(Some(exec(6, 7, "other"))), ["7;[truncated];[unknown] 3"]);
}

#[test]
fn a_selector_takes_a_process_with_its_children_and_its_cgroup() {
    let records = start_nest(7).into_iter().chain([
        exec(1, 9, "stranger"),
        fork(2, 10, 9),
        fork(2, 8, 7),
        tick(3, 8, inside("nap")),
    ]);
    let selectors = Selectors::new(&[], &[], vec!["^nest$".parse().unwrap()]);
    let mut replay = Replay::new(records, OPTIONS, Some(selectors));
    replay.machine.0.lock().proc_files.insert((7, "cgroup"), "0::/a.slice/web.service\n".into());
    replay.collector.begin(None, None);
    let profile = replay.only_window(50);
    assert_eq!(folded(&profile), ["8;_start;main;nap 1"]);
    let labels = profile.samples().next().unwrap().labels;
    assert_eq!(profile.label(labels, label::UNIT), Some("web.service"));
    assert_eq!(profile.coverage.unwrap().pids, Some(BTreeSet::from([7, 8])));
}

#[test]
fn a_stalled_file_system_costs_only_its_binary_and_only_while_it_lasts() {
    let records = start_nest(7).into_iter().chain([
        map(2, 7, LIBRARY, "/lib/remote.so"),
        tick(3, 7, in_library("nap")),
        tick(4, 7, inside("in_child")),
        tick(9000, 7, in_library("nap")),
    ]);
    let mut replay = Replay::of_all(records, OPTIONS);
    let shown = maps(&[(BASE, "/srv/nest"), (LIBRARY, "/lib/remote.so")]);
    replay.machine.0.lock().proc_files.insert((7, "maps"), shown);
    replay.machine.0.lock().stalled.insert("/lib/remote.so".into());
    replay.run_until(1000);
    replay.machine.0.lock().stalled.clear();
    let profile = replay.only_window(10_000);
    let expected =
        ["7;[truncated];[remote.so] 1", "7;_start;main;in_child 1", "7;_start;main;nap 1"];
    assert_eq!(folded(&profile), expected);
    let quality = profile.quality().unwrap();
    assert_eq!(quality.cut, [(Cut::BinaryStalled, 1)].into());
    assert_eq!(quality.unnamed_samples, [(Unnamed::BinaryStalled, 1)].into());
}
