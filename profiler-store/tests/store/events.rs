//! Single samples with their times: kept exactly, in little room, and only in the finest tier.

use std::time::Duration;

use fastrand::Rng;
use profiler_model::{Cost, Event, Profile, SampleType, Span};
use profiler_store::{Kind, Selection, Store};
use tempfile::tempdir;

use crate::support::*;

fn with_events(selection: Selection) -> Selection {
    Selection { events: true, types: vec![], ..selection }
}

/// Adds the event to its series too.
fn push(profile: &mut Profile, event: Event) {
    profile.add_to(event.series, event.stack, event.labels, Cost { count: 1, value: event.weight });
    profile.events.push(event);
}

fn random_window(rng: &mut Rng, start: i64, events: usize) -> Profile {
    let mut profile = window(start, 10, &[]);
    let types = [SampleType::CPU, SampleType::OFF_CPU].map(|each| profile.intern_series(each));
    for _ in 0..events {
        let (labels, stack) = (format!("pid={}", rng.u8(..3)), format!("main;f{}", rng.u8(..)));
        let (labels, stack) = intern(&mut profile, &labels, &stack);
        let span = Span { trace_id: [rng.u8(..3); 16], span_id: rng.u64(..).to_le_bytes() };
        let event = Event {
            // A wait may have begun before its window.
            time: at(start - 5) + Duration::from_nanos(rng.u64(..15_000_000_000)),
            tid: [1, 2, u32::MAX][rng.usize(..3)],
            series: types[usize::from(rng.u8(..20) == 0)],
            stack,
            labels,
            weight: rng.u64(..1 << 40),
            span: (rng.u8(..9) == 0).then_some(span),
        };
        push(&mut profile, event);
    }
    profile
}

/// Every field of each event, in order of text.
fn describe(profiles: &[Profile]) -> Vec<String> {
    let mut all = Vec::new();
    for profile in profiles {
        for Event { time, tid, series, stack, labels, weight, span } in profile.events.iter() {
            let sample_type = profile.all_series()[series.index()].sample_type();
            let stack: Vec<_> =
                profile.frames_from_leaf(stack).map(|frame| profile.function_name(frame)).collect();
            let pid = profile.label(labels, "pid").unwrap_or_default();
            all.push(format!("pid={pid} {time} {tid} {sample_type} {stack:?} {weight} {span:?}"));
        }
    }
    all.sort();
    all
}

#[test]
fn events_come_back_exactly_in_order_of_time_and_obey_filters() {
    let (dir, mut rng) = (tempdir().unwrap(), Rng::with_seed(1));
    // The second window has more events than one section holds.
    let mut windows = [(0, 1), (10, 70_000), (20, 0)]
        .map(|(start, events)| random_window(&mut rng, start, events));
    let (labels, stack) = intern(&mut windows[2], "pid=9", "without;a;sample");
    let event = windows[0].events.iter().next().unwrap();
    windows[2].events.push(Event { labels, stack, ..event });
    let mut recorder = begin(dir.path(), Kind::Attached, Some("a"));
    windows.iter().for_each(|window| recorder.write_window(window).unwrap());
    let mut other = begin(dir.path(), Kind::Attached, Some("other"));
    other.write_window(&window(0, 10, &[("", "swept", 1)])).unwrap();
    other.finish().unwrap();
    Store::open(dir.path()).unwrap().delete("other").unwrap();

    let all = named(dir.path(), "a");
    assert!(load(dir.path(), &all).profile.events.is_empty());
    let read = load(dir.path(), &with_events(all.clone())).profile;
    assert!(read.events.iter().is_sorted_by_key(|event| event.time));
    let mut expected = describe(&windows);
    assert!(describe(&[read]) == expected);
    expected.retain(|event| event.starts_with("pid=1 "));
    let read = load(dir.path(), &with_events(filtered(all, "pid", "1"))).profile;
    assert!(describe(&[read]) == expected);
}

#[test]
fn events_last_as_long_as_their_windows_and_summaries_have_none() {
    let (dir, mut rng) = (tempdir().unwrap(), Rng::with_seed(2));
    let windows: Vec<_> = (0..12).map(|n| random_window(&mut rng, n * 10, 20)).collect();
    for mut recorder in [service(dir.path()), begin(dir.path(), Kind::Attached, Some("a"))] {
        windows.iter().for_each(|window| recorder.write_window(window).unwrap());
        recorder.finish().unwrap();
    }
    pass_time(dir.path(), HOUR, HOUR + 1);
    assert!(query::<u8>(dir.path(), "SELECT max(tier) FROM window") > 0);
    let recent = load(dir.path(), &with_events(range(0, 120))).profile;
    let total = recent.total();
    assert_eq!(describe(&[recent]), describe(&windows));

    pass_time(dir.path(), 2 * HOUR, 5 * HOUR);
    let old = load(dir.path(), &with_events(range(0, 120))).profile;
    assert_eq!((old.total(), old.events.iter().len()), (total, 0));
    let kept = load(dir.path(), &with_events(named(dir.path(), "a"))).profile;
    assert_eq!(describe(&[kept]), describe(&windows));
}

#[test]
fn an_event_that_is_timed_to_the_microsecond_takes_under_four_bytes() {
    let (dir, mut rng) = (tempdir().unwrap(), Rng::with_seed(3));
    let mut profile = window(0, 10, &[]);
    // Eight CPUs at 19 Hz, shared by 24 threads that have 1,000 stacks each.
    for cpu in 0..8 {
        for tick in 0..190 {
            let tid = cpu * 3 + rng.u32(..3);
            let stack = format!("main;f{}", 1000f64.powf(rng.f64()) as u32);
            let (labels, stack) = intern(&mut profile, &format!("thread=t{tid}"), &stack);
            let time = at(0) + Duration::from_micros(tick * 52_631 + rng.u64(..40));
            let series = Default::default();
            push(
                &mut profile,
                Event { time, tid, series, stack, labels, weight: 52_631_578, span: None },
            );
        }
    }
    service(dir.path()).write_window(&profile).unwrap();
    let bytes: usize = query(dir.path(), "SELECT length(data) FROM part WHERE kind = 'events/0'");
    assert!(bytes < 4 * 8 * 190, "{bytes} bytes");
}
