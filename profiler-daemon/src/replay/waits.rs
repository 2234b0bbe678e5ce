//! From the scheduler's records to the series of waits and of totals.

use std::collections::BTreeMap;
use std::time::Duration;

use profiler_common::scheduler::LONG_WAIT;
use profiler_model::{Profile, SampleType, label};

use super::pipeline::{OPTIONS, Replay, costs};
use super::records::{
    MILLISECOND, Raw, blocks, drawn_stack, identity, is_preempted, runs, start_nest, wait_stack,
    wakes,
};
use crate::collect::CollectorOptions;

/// The windows, a second each, of a thread that runs from the time 10 on and then does this.
fn replay(records: impl IntoIterator<Item = Raw>, end: u64) -> Vec<Profile> {
    let options =
        CollectorOptions { window_length: Duration::from_secs(1), tracks_waits: true, ..OPTIONS };
    let start = start_nest(7).into_iter().chain([identity(10, 7), runs(10, 7, 0)]);
    Replay::of_all(start.chain(records), options).end_at(end)
}

/// Each stack with its milliseconds.
fn waits(window: &Profile) -> Vec<String> {
    let costs = costs(window, &SampleType::OFF_CPU);
    costs.into_iter().map(|(stack, cost)| format!("{stack} {}", cost.value / MILLISECOND)).collect()
}

/// The milliseconds of the thread's running, waiting and unknown time.
fn totals(window: &Profile) -> [u64; 3] {
    let mut by_account = BTreeMap::<_, u64>::new();
    for sample in window.series_of(&SampleType::SCHEDULER).unwrap().samples() {
        let account = window.label(sample.labels, label::ACCOUNT).unwrap();
        *by_account.entry(account).or_default() += sample.cost.value / MILLISECOND;
    }
    ["running", "waiting", "unknown"].map(|account| by_account.get(account).copied().unwrap_or(0))
}

#[test]
fn a_wait_is_blocked_until_its_wake_up_and_then_waits_for_a_cpu() {
    let records = [
        blocks(100, 7, libc::SYS_read),
        wakes(400, 7),
        runs(450, 7, 0),
        wait_stack(450, 7, 100, "nap"),
        is_preempted(500, 7),
        runs(520, 7, 0),
        wait_stack(520, 7, 500, "in_child"),
    ];
    let [window] = &replay(records, 600)[..] else { panic!() };
    let expected = [
        "7;_start;main;in_child;[waiting for a CPU] 20",
        "7;_start;main;nap;[waiting for I/O] 300",
        "7;_start;main;nap;[waiting for a CPU] 50",
    ];
    assert_eq!(waits(window), expected);
    assert_eq!(totals(window), [90 + 50 + 80, 370, 0]);
    assert!(window.series().is_empty(), "waits and totals are no CPU samples");
}

#[test]
fn a_long_wait_is_divided_among_its_windows_and_has_its_stack_in_each() {
    let records = [
        blocks(700, 7, libc::SYS_nanosleep),
        wait_stack(700, 7, 700, "nap"),
        wakes(2250, 7),
        runs(2250, 7, 0),
    ];
    let windows = replay(records, 2500);
    let expected = [300, 1000, 250].map(|time| [format!("7;_start;main;nap;[sleeping] {time}")]);
    assert_eq!(windows.iter().map(waits).collect::<Vec<_>>(), expected);
    let expected = [[690, 300, 0], [0, 1000, 0], [250, 250, 0]];
    assert_eq!(windows.iter().map(totals).collect::<Vec<_>>(), expected);
}

#[test]
fn a_stack_of_another_wait_is_not_borrowed() {
    let records = [
        blocks(100, 7, libc::SYS_flock),
        wait_stack(150, 7, 50, "nap"),
        wakes(200, 7),
        runs(200, 7, 0),
    ];
    assert_eq!(waits(&replay(records, 300)[0]), ["7;[no stack];[waiting for a lock] 100"]);
}

#[test]
fn the_time_in_which_records_were_dropped_is_unknown_and_no_wait() {
    let window = &replay([blocks(100, 7, libc::SYS_read), runs(400, 7, 3)], 500)[0];
    assert_eq!((waits(window).len(), totals(window)), (0, [90 + 100, 0, 300]));
}

#[test]
fn a_short_wait_whose_stack_was_unlikely_to_be_taken_stands_for_more_of_them() {
    let wait = |at| [blocks(at, 7, libc::SYS_nanosleep), wakes(at + 1, 7), runs(at + 1, 7, 0)];
    let mut records: Vec<Raw> = [100, 110, 120].into_iter().flat_map(wait).collect();
    records.push(drawn_stack(121, 7, 120, "nap", LONG_WAIT / 4));
    records.extend(wait(130));
    records.push(drawn_stack(131, 7, 130, "in_child", LONG_WAIT / 4 * 3));
    let expected = ["7;_start;main;in_child;[sleeping] 1", "7;_start;main;nap;[sleeping] 3"];
    assert_eq!(waits(&replay(records, 200)[0]), expected);
}
