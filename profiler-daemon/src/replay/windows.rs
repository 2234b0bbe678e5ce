//! Windows divide time without a gap, and each sample and loss lands in exactly one.

use std::sync::atomic::Ordering;
use std::time::Duration;

use profiler_model::Profile;

use super::machine::BOOTED_AT;
use super::nest::inside;
use super::pipeline::{OPTIONS, Replay};
use super::records::{PERIOD, Raw, start_nest, tick};
use crate::collect::CollectorOptions;

fn one_second() -> CollectorOptions {
    CollectorOptions { window_length: Duration::from_secs(1), ..OPTIONS }
}

/// A process that is sampled every 10 ms for five seconds.
fn busy() -> impl Iterator<Item = Raw> {
    start_nest(7).into_iter().chain((0..500).map(|n| tick(5 + 10 * n, 7, inside("nap"))))
}

/// The start and the length in milliseconds, the samples, and the lost samples.
fn outline(window: &Profile) -> (i64, u128, u64, u64) {
    assert_eq!(window.total().value, window.total().count * PERIOD);
    let start = window.meta.start.unwrap().as_millisecond() - BOOTED_AT * 1000;
    let lost = window.losses.as_ref().unwrap().lost_samples();
    (start, window.meta.duration.as_millis(), window.total().count, lost)
}

fn outlines(windows: &[Profile]) -> Vec<(i64, u128, u64, u64)> {
    windows.iter().map(outline).collect()
}

#[test]
fn windows_close_on_time_and_a_loss_belongs_to_its_own() {
    let mut replay = Replay::of_all(busy(), one_second());
    replay.run_until(1500);
    replay.dropped.store(7, Ordering::Relaxed);
    let expected = [(0, 1000, 100, 0), (1000, 1000, 100, 7), (2000, 350, 35, 0)];
    assert_eq!(outlines(&replay.end_at(2350)), expected);
}

#[test]
fn while_the_namer_is_busy_the_collector_goes_on_and_its_window_grows() {
    let mut replay = Replay::of_all(busy(), one_second());
    replay.is_namer_busy = true;
    assert_eq!(outlines(&replay.end_at(4000)), [(0, 1000, 100, 0), (1000, 3000, 300, 0)]);
}

#[test]
fn what_happens_between_two_runs_belongs_to_neither() {
    let mut replay = Replay::of_all(busy(), one_second());
    assert_eq!(outlines(&replay.end_at(200)), [(0, 200, 20, 0)]);
    replay.dropped.store(7, Ordering::Relaxed);
    replay.run_until(500);
    replay.collector.begin(None, None);
    assert_eq!(outlines(&replay.end_at(800)), [(500, 300, 30, 0)]);
}

#[test]
fn a_quiet_time_has_empty_windows_and_no_gap() {
    let windows = Replay::of_all([], one_second()).end_at(3500);
    let expected = [(0, 1000, 0, 0), (1000, 1000, 0, 0), (2000, 1000, 0, 0), (3000, 500, 0, 0)];
    assert_eq!(outlines(&windows), expected);
}

#[test]
fn a_sample_that_arrives_after_its_window_has_closed_goes_into_the_next() {
    let ticks = [500, 1100, 999].map(|time| tick(time, 7, inside("nap")));
    let windows = Replay::of_all(start_nest(7).into_iter().chain(ticks), one_second()).end_at(1500);
    assert_eq!(outlines(&windows), [(0, 1000, 1, 0), (1000, 500, 2, 0)]);
}

#[test]
fn windows_meet_to_the_nanosecond_until_the_clock_is_set() {
    let mut replay = Replay::of_all(busy(), one_second());
    for (offset, until) in [(-100, 1500), (3_000_000, 2500), (60_000_000_000, 3500)] {
        replay.machine.0.lock().wall_offset = offset;
        replay.run_until(until);
    }
    let start = |window: &Profile| window.meta.start.unwrap().as_nanosecond() as i64;
    let starts = replay.end_at(3600).iter().map(start).collect::<Vec<_>>();
    assert_eq!(starts, [0, 1, 2, 63].map(|second| (BOOTED_AT + second) * 1_000_000_000));
}
