//! Single samples with their times: kept exactly, in little room, and only in the finest tier.

use std::time::Duration;

use fastrand::Rng;
use profiler_model::{Event, EventKind, Profile, SampleType, Span, WaitCount};
use profiler_store::{Kind, Note, Retention, Selection, Source, Store, TimeRange, time};
use tempfile::tempdir;

use crate::support::*;

fn with_events(selection: Selection) -> Selection {
    Selection { events: true, types: vec![], ..selection }
}

fn nanoseconds(second: i64) -> i64 {
    time::nanoseconds(at(second))
}

fn random_window(rng: &mut Rng, start: i64, events: usize) -> Profile {
    let mut profile = window(start, 10, &[]);
    let types = [SampleType::CPU, SampleType::OFF_CPU].map(|each| profile.intern_series(each));
    for _ in 0..events {
        let (labels, stack) = (format!("pid={}", rng.u8(..3)), format!("main;f{}", rng.u8(..)));
        let (labels, stack) = intern(&mut profile, &labels, &stack);
        let span = Span { trace_id: [rng.u8(..3); 16], span_id: rng.u64(..).to_le_bytes() };
        let is_wait = rng.u8(..20) == 0;
        let samples =
            [EventKind::Sample, EventKind::SampleAfterPause, EventKind::SampleWithoutPause];
        let waits = [
            EventKind::Wait,
            EventKind::RestOfWait(rng.u32(..500)),
            EventKind::ShortWaits(rng.u32(..)),
        ];
        let event = Event {
            time: nanoseconds(start) + rng.i64(0..9_000_000_000),
            kind: if is_wait { waits[rng.usize(..3)] } else { samples[rng.usize(..3)] },
            tid: [1, 2, u32::MAX][rng.usize(..3)],
            series: types[usize::from(is_wait)],
            stack,
            labels,
            weight: rng.u64(1..1_000_000_000),
            span: (rng.u8(..9) == 0).then_some(span),
        };
        profile.add_event(event);
    }
    profile
}

/// Every field of each event, in order of text.
fn describe(profiles: &[Profile]) -> Vec<String> {
    let mut all = Vec::new();
    for profile in profiles {
        for Event { time, tid, kind, series, stack, labels, weight, span } in profile.events.iter()
        {
            let sample_type = profile.all_series()[series.index()].sample_type();
            let stack: Vec<_> =
                profile.frames_from_leaf(stack).map(|frame| profile.function_name(frame)).collect();
            let pid = profile.label(labels, "pid").unwrap_or_default();
            all.push(format!(
                "pid={pid} {time} {tid} {kind:?} {sample_type} {stack:?} {weight} {span:?}"
            ));
        }
    }
    all.sort();
    all
}

#[test]
fn events_come_back_exactly_in_order_of_time_and_obey_filters() {
    let (dir, mut rng) = (tempdir().unwrap(), Rng::with_seed(1));
    // The second window has more events than one section holds.
    let windows = [(0, 1), (10, 70_000), (20, 0)]
        .map(|(start, events)| random_window(&mut rng, start, events));
    let mut recorder = begin(dir.path(), Kind::Attached, Some("a"));
    windows.iter().for_each(|window| recorder.write_window(window).unwrap());
    let mut other = begin(dir.path(), Kind::Attached, Some("other"));
    other.write_window(&window(0, 10, &[("", "swept", 1)])).unwrap();
    other.finish().unwrap();
    Store::open(dir.path()).unwrap().delete("other").unwrap();

    let all = named(dir.path(), "a");
    assert!(load(dir.path(), &all).profile.events.is_empty());
    let read = load(dir.path(), &with_events(all.clone())).profile;
    assert!(read.tracks().iter().all(|track| track.events().is_sorted_by_key(|event| event.time)));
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
            let time = nanoseconds(0) + 1000 * (tick * 52_631 + rng.i64(0..40));
            let kind = [EventKind::SampleAfterPause, EventKind::SampleWithoutPause][rng.usize(..2)];
            let weight = 52_631_578;
            profile.add_event(Event { time, tid, kind, stack, labels, weight, ..Event::default() });
        }
    }
    service(dir.path()).write_window(&profile).unwrap();
    let bytes: usize = query(dir.path(), "SELECT length(data) FROM part WHERE kind = 'events/0'");
    assert!(bytes < 4 * 8 * 190, "{bytes} bytes");
}

/// Twelve windows of a service, which are rolled up but still there.
fn two_minutes(dir: &std::path::Path, seed: u64) -> Vec<Profile> {
    let mut rng = Rng::with_seed(seed);
    let windows: Vec<_> = (0..12).map(|n| random_window(&mut rng, n * 10, 300)).collect();
    let mut recorder = service(dir);
    windows.iter().for_each(|window| recorder.write_window(window).unwrap());
    recorder.finish().unwrap();
    pass_time(dir, HOUR, HOUR + 1);
    windows
}

#[test]
fn any_range_has_just_the_samples_and_the_parts_of_waits_that_lie_in_it() {
    let (dir, mut rng) = (tempdir().unwrap(), Rng::with_seed(4));
    let windows = two_minutes(dir.path(), 4);
    for _ in 0..40 {
        let start = nanoseconds(0) + rng.i64(0..100_000_000_000);
        let end = (start + (1 << rng.u32(27..37))).min(nanoseconds(120));
        let mut expected = [0; 2];
        for event in windows.iter().flat_map(|window| window.events.iter()) {
            expected[event.series.index()] += match event.kind {
                EventKind::Wait | EventKind::RestOfWait(_) => {
                    ((event.time + event.weight as i64).min(end) - event.time.max(start)).max(0)
                        as u64
                }
                _ => event.weight * u64::from((start..end).contains(&event.time)),
            };
        }
        let selection = Selection::all_of(Source::Range(time::span(start, end)));
        let selection = Selection { types: vec![], ..selection };
        let read = load(dir.path(), &selection);
        let totals: Vec<_> = read.profile.all_series().iter().map(|it| it.total().value).collect();
        assert_eq!((totals, read.notes), (expected.to_vec(), vec![]));
        assert_eq!(read.profile.meta.duration, time::duration(end - start));
        let points = Store::open(dir.path()).unwrap().timeline(&selection, "pid", 1).unwrap();
        let drawn: u64 = points.iter().flat_map(|it| &it.totals).map(|(_, cost)| cost.value).sum();
        assert_eq!(drawn, expected.iter().sum::<u64>());
    }
}

#[test]
fn a_thread_is_chosen_by_its_id_for_as_long_as_there_are_events() {
    let dir = tempdir().unwrap();
    let windows = two_minutes(dir.path(), 5);
    let events = windows.iter().flat_map(|window| window.events.iter());
    let own = events.filter(|event| event.tid == 2 && !event.kind.is_wait()).count();
    let of_thread = filtered(range(0, 120), "tid", "2");
    assert_eq!(count(dir.path(), &of_thread), own as u64);
    let unknown = refusal(dir.path(), &filtered(range(0, 120), "tid", "3"));
    assert!(unknown.ends_with("the values of tid are 1, 2, 4294967295"), "{unknown}");

    pass_time(dir.path(), 2 * HOUR, 5 * HOUR);
    assert!(refusal(dir.path(), &of_thread).contains("no sample has the label tid"));
    let resolution = Duration::from_secs(60);
    let snapped = Note::Snapped { span: span(0, 60), resolution: Some(resolution) };
    let sums = Note::OnlySums { span: span(0, 60), resolution };
    assert_eq!(load(dir.path(), &with_events(range(20, 22))).notes, [snapped, sums]);
}

#[test]
fn the_count_and_the_longest_of_waits_outlive_the_events() {
    let dir = tempdir().unwrap();
    let mut expected = WaitCount::default();
    for event in two_minutes(dir.path(), 6).iter().flat_map(|window| window.events.iter()) {
        match event.kind {
            EventKind::Wait => expected.count += 1,
            EventKind::ShortWaits(count) => expected.count += u64::from(count),
            _ => {}
        }
        let before = if let EventKind::RestOfWait(before) = event.kind { before } else { 0 };
        let length = event.end().abs_diff(event.time) + 1_000_000 * u64::from(before);
        expected.longest = expected.longest.max(length);
    }
    for (start, end) in &TIER_STEPS[1..] {
        let waits = Selection { types: vec![SampleType::OFF_CPU], ..range(0, 120) };
        let mut found = WaitCount::default();
        load(dir.path(), &waits).profile.wait_counts.into_values().for_each(|it| found.merge(it));
        assert_eq!(found, expected);
        pass_time(dir.path(), *start, *end);
    }
}

#[test]
fn a_long_recording_keeps_its_newest_events_and_all_its_sums() {
    let (dir, mut rng) = (tempdir().unwrap(), Rng::with_seed(7));
    let retention = Retention { max_bytes: 3_000_000, ..Retention::default() };
    let (mut recorder, mut total) = (begin(dir.path(), Kind::Attached, Some("a")), 0);
    for start in (0..400).step_by(10) {
        let window = random_window(&mut rng, start, 2000);
        total += window.total().value;
        recorder.write_window(&window).unwrap();
        maintain(&mut recorder, &retention, start + 10);
        let bytes: u64 =
            query(dir.path(), "SELECT sum(length(data)) FROM part WHERE kind LIKE 'events%'");
        assert!(bytes <= 300_000, "{bytes}");
    }
    assert!(recorder.take_notice().unwrap().contains("the oldest windows keep only their sums"));
    let read = load(dir.path(), &with_events(named(dir.path(), "a")));
    assert_eq!(read.profile.total().value, total);
    let [Note::OnlySums { span: TimeRange { start, end }, .. }] = read.notes[..] else { panic!() };
    assert_eq!(start, at(0));
    assert_eq!(read.profile.events.len() as i64, 200 * (at(400).as_second() - end.as_second()));
}
