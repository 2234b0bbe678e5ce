//! Splitting a profile by a label.

use profiler_model::{Event, EventKind, Profile, SampleType};
use proptest::prelude::*;

use crate::build::{any_stacks, seeded, spelled_out, stack, window};

/// The samples, events and counts of waits.
fn everything(profile: &Profile) -> (Vec<String>, Vec<String>, Vec<String>) {
    let names =
        |stack| Vec::from_iter(profile.frames_from_leaf(stack).map(|it| profile.function_name(it)));
    let events =
        profile.events.iter().map(|it| format!("{:?}", (it.time, it.series, names(it.stack))));
    let waits =
        profile.wait_counts.iter().map(|(key, count)| format!("{:?}", (names(key.0), count)));
    let mut waits = Vec::from_iter(waits);
    waits.sort();
    (spelled_out(profile), events.collect(), waits)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 100, ..seeded() })]

    #[test]
    fn each_part_is_what_a_filter_keeps(stacks in any_stacks()) {
        let mut whole = window(SampleType::CPU);
        let waits = whole.intern_series(SampleType::OFF_CPU);
        for ((frames, number), time) in stacks.iter().zip(0..) {
            let stack = stack(&mut whole, frames);
            let pid = ["1", "2", "3"].get(*number as usize % 4).map(|&pid| ("pid", pid));
            let labels = whole.intern_labels(pid.into_iter().chain([("comm", "app")]));
            let event = Event { time, stack, labels, weight: *number, ..Event::default() };
            let is_wait = number % 3 == 0;
            whole.add_event(if is_wait { Event { series: waits, kind: EventKind::Wait, ..event } } else { event });
        }
        let mut pids = Vec::from_iter(whole.label_set_ids().filter_map(|set| whole.label(set, "pid")));
        pids.sort();
        let filtered = |&pid| (pid, everything(&whole.with_labels(|set| whole.label(set, "pid") == Some(pid))));
        let parts = whole.split_by_label("pid").map(|(pid, part)| (pid, everything(&part)));
        prop_assert_eq!(Vec::from_iter(parts), Vec::from_iter(pids.iter().map(filtered)));
    }
}
