//! Series, levels and events stay right when profiles are merged and narrowed.

use std::time::Duration;

use profiler_model::reasons::Loss;
use profiler_model::{
    Aggregation, Cost, Event, Profile, SampleType, SeriesId, Span, TimeKind, Unit,
};

use crate::build::{add, as_folded, as_pprof, named, read, stack, totals, window};

fn resident() -> SampleType {
    SampleType { aggregation: Aggregation::Level, ..SampleType::sum("resident", Unit::Bytes) }
}

/// One sample and its event, which has a span if `tid` is even.
fn add_event(
    profile: &mut Profile,
    sample_type: SampleType,
    function: &str,
    tid: u32,
    weight: u64,
) {
    let series = profile.intern_series(sample_type);
    let stack = stack(profile, &[named(function, "app")]);
    let labels = profile.intern_labels([("comm", function)]);
    profile.add_to(series, stack, labels, Cost { count: 1, value: weight });
    let span = tid.is_multiple_of(2).then_some(Span { trace_id: [1; 16], span_id: [tid as u8; 8] });
    let time = tid.into();
    profile.events.push(Event {
        time,
        tid,
        series,
        stack,
        labels,
        weight,
        span,
        ..Event::default()
    });
}

fn events(profile: &Profile) -> Vec<String> {
    let spell = |event: Event| {
        assert_eq!(event.time, i64::from(event.tid));
        let function = profile.function_name(profile.split_leaf(event.stack).unwrap().1);
        assert_eq!(profile.label(event.labels, "comm"), Some(function));
        let name = &profile.all_series()[event.series.index()].sample_type().name;
        let span = event.span.map(|span| span.span_id[0]);
        format!("{name} {function} {} {span:?}", event.weight)
    };
    profile.events.iter().map(spell).collect()
}

/// Two windows whose series and tables are in different orders.
fn merged() -> Profile {
    let mut first = window(SampleType::CPU);
    add_event(&mut first, SampleType::CPU, "parse", 1, 1000);
    add_event(&mut first, SampleType::OFF_CPU, "read", 2, 50);
    first.losses.as_mut().unwrap().add_lost(Loss::Throttled, 2);
    let mut second = window(SampleType::SCHEDULER);
    add_event(&mut second, SampleType::SCHEDULER, "idle", 3, 7);
    add_event(&mut second, SampleType::OFF_CPU, "read", 4, 30);
    add_event(&mut second, SampleType::CPU, "parse", 5, 500);
    second.losses.as_mut().unwrap().add_lost(Loss::Throttled, 3);
    let mut sum = Profile::default();
    sum.merge(&first);
    sum.merge(&second);
    sum
}

#[test]
fn series_are_merged_by_type_and_events_keep_theirs() {
    let sum = merged();
    let expected =
        ["cpu/nanoseconds 2 1500", "off_cpu/nanoseconds 2 80", "scheduler/nanoseconds 1 7"];
    assert_eq!(totals(&sum), expected);
    assert_eq!(sum.samples().len(), 1);
    assert_eq!(sum.meta.duration, Duration::from_secs(6));
    assert_eq!(sum.losses.as_ref().unwrap().lost_samples(), 5);
    assert_eq!(
        events(&sum),
        [
            "cpu parse 1000 None",
            "off_cpu read 50 Some(2)",
            "scheduler idle 7 None",
            "off_cpu read 30 Some(4)",
            "cpu parse 500 None"
        ]
    );
}

#[test]
fn a_period_survives_only_where_all_agree() {
    let mut sum = window(SampleType::CPU);
    let mut other = sum.clone();
    sum.merge(&other);
    assert_eq!(sum.measure().period, Some(1000));
    other.series_mut().measure.period = Some(999);
    sum.merge(&other);
    assert_eq!(sum.measure().period, None);
}

#[test]
fn wall_time_is_cpu_time_and_waits_without_the_schedulers_totals() {
    let wall = merged().into_kind(TimeKind::Wall);
    assert_eq!(totals(&wall), ["wall/nanoseconds 4 1580"]);
    assert_eq!(wall.events.iter().map(|event| event.weight).sum::<u64>(), 1580);
    assert!(wall.events.iter().all(|event| event.series == SeriesId::default()));
    assert!(merged().has_kind(TimeKind::Wall) && !window(SampleType::CPU).has_kind(TimeKind::Wall));
}

#[test]
fn narrowing_takes_the_events_with_their_samples() {
    let sum = merged();
    let reads = sum.with_labels(|set| sum.label(set, "comm") == Some("read"));
    let waits = ["off_cpu read 50 Some(2)", "off_cpu read 30 Some(4)"];
    assert_eq!(events(&reads), waits);
    assert_eq!(totals(&reads)[..2], ["cpu/nanoseconds 0 0", "off_cpu/nanoseconds 2 80"]);
    assert_eq!(events(&merged().into_type(&SampleType::OFF_CPU)), waits);

    let two = merged().into_types(&[resident(), SampleType::SCHEDULER, SampleType::OFF_CPU]);
    assert_eq!(totals(&two), ["scheduler/nanoseconds 1 7", "off_cpu/nanoseconds 2 80"]);
    assert_eq!(events(&two), [waits[0], "scheduler idle 7 None", waits[1]]);
    assert_eq!(totals(&merged().into_types(&[resident()])), ["resident/bytes 0 0"]);
}

#[test]
fn a_level_is_the_mean_of_its_readings_however_they_are_grouped() {
    let [a, b, empty] = [(9, 3), (3, 0), (0, 0)].map(|(cache, buffer)| {
        let mut reading = window(resident());
        for (function, size) in [("cache", cache), ("buffer", buffer)] {
            if size > 0 {
                add(&mut reading, "app", &[named(function, "app")], size);
            }
        }
        reading
    });
    let sum = |parts: &[&Profile]| {
        let mut sum = Profile::default();
        parts.iter().for_each(|part| sum.merge(part));
        sum
    };
    let expected = "app;buffer 1000\napp;cache 4000\n";
    for sum in
        [sum(&[&a, &b, &empty]), sum(&[&empty, &sum(&[&b, &a])]), sum(&[&sum(&[&empty, &a]), &b])]
    {
        assert_eq!((sum.measure().readings, sum.total().value), (3, 15_000));
        let back = read(as_pprof(&sum));
        assert_eq!((&back.measure().sample_type, back.total().value), (&resident(), 5000));
        assert_eq!(as_folded(&sum), expected);
        assert_eq!(as_folded(&sum.into_type(&resident())), expected);
    }
}
