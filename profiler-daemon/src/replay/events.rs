//! Each sample and wait keeps its time, and together they make the window's sums.

use std::time::Duration;

use profiler_common::scheduler::LONG_WAIT;
use profiler_model::EventKind::{
    self, RestOfWait, SampleAfterPause, SampleWithoutPause, ShortWaits, Wait,
};
use profiler_model::{Profile, WaitCount};

use super::machine::BOOTED_AT;
use super::nest::inside;
use super::pipeline::{OPTIONS, Replay};
use super::records::{
    MILLISECOND, Raw, blocks, counted_tick, drawn_stack, identity, runs, start_nest, tick,
    wait_stack, wakes,
};
use crate::collect::CollectorOptions;

fn replay(records: impl IntoIterator<Item = Raw>, end: u64) -> Vec<Profile> {
    let options =
        CollectorOptions { window_length: Duration::from_secs(1), tracks_waits: true, ..OPTIONS };
    let start = start_nest(7).into_iter().chain([identity(10, 7), runs(10, 7, 0)]);
    Replay::of_all(start.chain(records), options).end_at(end)
}

/// The time, the kind and the weight of each, in milliseconds. They must add up to the sums.
fn events(windows: &[Profile]) -> Vec<(u64, EventKind, u64)> {
    let mut all = Vec::new();
    for window in windows {
        for (id, series) in window.series_ids().zip(window.all_series()).take(2) {
            let own = window.events.iter().filter(|event| event.series == id);
            assert_eq!(own.map(|event| event.weight).sum::<u64>(), series.total().value);
        }
        let since_boot =
            |time: i64| (time - BOOTED_AT * 1_000_000_000 + 500_000) as u64 / MILLISECOND;
        all.extend(
            window.events.iter().map(|it| (since_boot(it.time), it.kind, it.weight / MILLISECOND)),
        );
    }
    all.sort_by_key(|&(time, ..)| time);
    all
}

fn wait_count(window: &Profile) -> WaitCount {
    let mut sum = WaitCount::default();
    window.wait_counts.values().for_each(|&count| sum.merge(count));
    sum
}

#[test]
fn a_sample_says_whether_its_thread_has_paused_since_the_last() {
    // Preempted; then blocked for 1 ms of 10; then for 7; then a hundred times for a moment.
    let ticks = [(20, 5, 10), (30, 5, 20), (90, 5, 30), (100, 6, 39), (110, 7, 42), (120, 107, 51)];
    let ticks = ticks.map(|(time, blocks, ran)| counted_tick(time, 7, inside("nap"), blocks, ran));
    let kinds = events(&replay(ticks, 200)).into_iter().map(|(time, kind, _)| (time, kind));
    let expected = [
        (20, SampleAfterPause),
        (30, SampleWithoutPause),
        (90, SampleWithoutPause),
        (100, SampleWithoutPause),
        (110, SampleAfterPause),
        (120, SampleAfterPause),
    ];
    assert_eq!(Vec::from_iter(kinds), expected);
}

#[test]
fn a_wait_across_windows_counts_once_and_knows_its_whole_length() {
    let records = [
        blocks(700, 7, libc::SYS_nanosleep),
        wait_stack(700, 7, 700, "nap"),
        wakes(2250, 7),
        runs(2270, 7, 0),
    ];
    let windows = replay(records, 2500);
    let expected = [
        (700, Wait, 300),
        (1000, RestOfWait(300), 1000),
        (2000, RestOfWait(1300), 250),
        (2250, Wait, 20),
    ];
    assert_eq!(events(&windows), expected);
    let counts = windows.iter().map(wait_count).map(|it| (it.count, it.longest / MILLISECOND));
    assert_eq!(Vec::from_iter(counts), [(1, 300), (0, 1300), (1, 1550)]);
}

#[test]
fn short_waits_are_counted_in_full_and_never_look_like_a_long_one() {
    let wait = |at| [blocks(at, 7, libc::SYS_nanosleep), wakes(at + 1, 7), runs(at + 1, 7, 0)];
    let mut records: Vec<Raw> = (0..200).flat_map(|n| wait(100 + 2 * n)).collect();
    records.push(drawn_stack(499, 7, 498, "nap", LONG_WAIT / 4));
    let windows = replay(records, 600);
    assert_eq!(events(&windows), [(498, ShortWaits(200), 200)]);
    assert_eq!(wait_count(&windows[0]), WaitCount { count: 200, longest: 0 });
}

#[test]
fn a_window_that_fills_up_ends_with_its_last_sample() {
    let ticks = (0..250_000).map(|n| tick(2 + n / 500, 7, inside("nap")));
    let windows = Replay::of_all(start_nest(7).into_iter().chain(ticks), OPTIONS).end_at(600);
    assert!(windows.len() > 1 && windows.iter().all(|window| window.events.len() <= 100_001));
    let times = events(&windows).into_iter().map(|(time, ..)| time);
    assert!(times.eq((0..250_000).map(|n| 2 + n / 500)));
}
