//! Our pprof files read back whole, and those of other tools keep what they declare.

use profiler_model::format::{self, ImportNote};
use profiler_model::reasons::{Cut, Guess, Limit, Loss, Unnamed};
use profiler_model::{Aggregation, Cost, RecordedWith, SampleType};
use profiler_proto::pprof as wire;
use proptest::prelude::*;
use prost::Message;

use crate::build::{
    Code, add, any_stacks, as_pprof, named, of_stacks, read, seeded, spelled_out, stack, totals,
    truncated, unnamed, unpacked, window,
};

fn decoded(file: &[u8]) -> wire::Profile {
    wire::Profile::decode(&unpacked(file)[..]).unwrap()
}

fn text(message: &wire::Profile, index: i64) -> &str {
    str::from_utf8(&message.string_table[index as usize]).unwrap()
}

fn spelled(message: &wire::Profile, it: &wire::ValueType) -> String {
    format!("{}/{}", text(message, it.r#type), text(message, it.unit))
}

fn columns(message: &wire::Profile) -> Vec<String> {
    message.sample_type.iter().map(|it| spelled(message, it)).collect()
}

fn values(message: &wire::Profile) -> Vec<&[i64]> {
    message.sample.iter().map(|sample| &sample.value[..]).collect()
}

fn string(message: &mut wire::Profile, text: &str) -> i64 {
    message.string_table.push(text.into());
    message.string_table.len() as i64 - 1
}

/// Another tool's file, in which each row is a function of its own.
fn foreign(types: &[&str], period: (&str, i64), rows: &[&[i64]]) -> wire::Profile {
    let mut message = wire::Profile { period: period.1, ..Default::default() };
    string(&mut message, "");
    let mut value_type = |spelled: &str| {
        let (name, unit) = spelled.split_once('/').unwrap();
        wire::ValueType { r#type: string(&mut message, name), unit: string(&mut message, unit) }
    };
    let sample_type = types.iter().map(|it| value_type(it)).collect();
    message.period_type = Some(value_type(period.0));
    message.sample_type = sample_type;
    for (row, id) in rows.iter().zip(1..) {
        let name = string(&mut message, &format!("f{id}"));
        message.function.push(wire::Function { id, name, ..Default::default() });
        let line = vec![wire::Line { function_id: id, line: 1 }];
        message.location.push(wire::Location { id, line, ..Default::default() });
        message.sample.push(wire::Sample {
            location_id: vec![id],
            value: row.to_vec(),
            label: vec![],
        });
    }
    message
}

#[test]
fn a_recording_has_the_sample_types_that_the_manual_gives() {
    let mut profile = window(SampleType::CPU);
    add(&mut profile, "app", &[named("main", "app")], 2);
    let waits = profile.intern_series(SampleType::OFF_CPU);
    profile.intern_series(SampleType::SCHEDULER);
    let main = stack(&mut profile, &[named("main", "app")]);
    let labels = profile.intern_labels([("wait", "io")]);
    profile.add_to(waits, main, labels, Cost { count: 3, value: 77 });
    let losses = profile.losses.as_mut().unwrap();
    losses.add_lost(Loss::NotStored, 4);
    losses.lost_switches = 5;
    losses.limits.insert(Limit::NoKernelTime);
    losses.options.insert(RecordedWith::Debuginfod);
    losses.unmarked.cut.insert(Cut::TooDeep, 6);

    let file = as_pprof(&profile);
    let message = decoded(&file);
    let expected =
        ["cpu/nanoseconds", "samples/count", "off_cpu/nanoseconds", "scheduler/nanoseconds"];
    assert_eq!(columns(&message), expected);
    assert_eq!(values(&message), [[2000, 2, 0, 0], [0, 3, 77, 0]]);
    assert_eq!((text(&message, message.default_sample_type), message.period), ("cpu", 1000));
    let back = format::read(&file[..], None).unwrap();
    assert_eq!(spelled_out(&back.profile), spelled_out(&profile));
    assert_eq!((back.profile.losses, back.notes), (profile.losses, vec![]));
}

#[test]
fn start_lines_and_offsets_are_in_pprofs_own_fields() {
    let mut profile = window(SampleType::CPU);
    let main = Code { start_line: 12, line: 14, ..named("main", "app") };
    let stripped = Code { offset: Some(0x1230), ..unnamed("lib.so", Unnamed::NoSymbol) };
    add(&mut profile, "app", &[main, stripped], 1);
    let message = decoded(&as_pprof(&profile));
    let functions = message.function.iter().map(|it| (text(&message, it.name), it.start_line));
    assert_eq!(Vec::from_iter(functions), [("[lib.so]", 0), ("main", 12)]);
    assert_eq!(Vec::from_iter(message.location.iter().map(|it| it.address)), [0x1230, 0]);
}

#[test]
fn marks_are_not_put_on_the_wrong_frames_of_a_file_that_was_rewritten() {
    let mut profile = window(SampleType::CPU);
    add(&mut profile, "app", &[named("f", "app").guessed(Guess::NoUnwindTables)], 30);
    add(&mut profile, "app", &[truncated(Cut::TooDeep), named("g", "app")], 70);
    let mut message = decoded(&as_pprof(&profile));
    message.location.reverse();
    let quality = read(message.encode_to_vec()).quality().unwrap();
    assert_eq!((quality.guessed, quality.cut[&Cut::NotRecorded]), (0, 70));
    let hints = quality.hints();
    assert!(hints[0].ends_with("deeper than 1,024 frames."), "{hints:?}");
    assert!(hints[1].contains("30.0% of all stacks had a guessed step"), "{hints:?}");
}

#[test]
fn every_column_keeps_its_place_spelling_and_values() {
    let types = ["wall/milliseconds", "sample/count", "energy/joules", "inuse_space/bytes"];
    let rows: [&[i64]; 3] = [&[5, 2, 0, 64], &[0, 1, 9, 0], &[0, 4, 0, 0]];
    let file = foreign(&types, ("tick/hertz", 50), &rows).encode_to_vec();
    for (event, shown) in
        [(None, "inuse_space"), (Some("wall"), "wall"), (Some("sample"), "sample")]
    {
        let profile = format::read(&file[..], event).unwrap().profile;
        assert!(totals(&profile).contains(&"wall/nanoseconds 2 5000000".to_owned()));
        let once = as_pprof(&profile);
        for message in [decoded(&once), decoded(&as_pprof(&read(&once)))] {
            assert_eq!(columns(&message), types);
            let mut written = values(&message);
            written.sort_by_key(|row| rows.iter().position(|it| it == row));
            assert_eq!(written, rows);
            assert_eq!(text(&message, message.default_sample_type), shown);
            assert_eq!(spelled(&message, &message.period_type.unwrap()), "tick/hertz");
            assert_eq!(message.period, 50);
        }
    }
}

#[test]
fn a_heap_sample_stands_for_a_period_of_bytes_and_at_least_one_object() {
    let types =
        ["alloc_objects/count", "alloc_space/bytes", "inuse_objects/count", "inuse_space/bytes"];
    // Many small objects, of which three were sampled; and two that are far above the period.
    let rows: [&[i64]; 2] = [&[300, 3000, 100, 1000], &[2, 90_000, 0, 0]];
    let profile = read(foreign(&types, ("space/bytes", 1000), &rows).encode_to_vec());
    let expected = [
        "inuse_space/bytes 1 1000",
        "alloc_objects/count 5 302",
        "alloc_space/bytes 5 93000",
        "inuse_objects/count 1 100",
    ];
    assert_eq!(totals(&profile), expected);
    let levels =
        profile.all_series().iter().map(|it| it.sample_type().aggregation == Aggregation::Level);
    assert_eq!(Vec::from_iter(levels), [true, false, false, true]);
}

#[test]
fn a_type_that_is_exported_alone_keeps_its_counts() {
    let types = ["contentions/count", "delay/nanoseconds"];
    let profile = read(foreign(&types, ("contentions/count", 1), &[&[7, 900]]).encode_to_vec());
    let delay = profile.measure().sample_type.clone();
    let file = as_pprof(&profile.into_type(&delay));
    assert_eq!(totals(&read(file)), ["delay/nanoseconds 7 900"]);
}

#[test]
fn a_numeric_label_keeps_its_unit_and_one_in_another_unit_says_so() {
    let mut message = foreign(&["cpu/nanoseconds"], ("cpu/nanoseconds", 1), &[&[1], &[2], &[3]]);
    let [key, bytes, pages] = ["request", "bytes", "pages"].map(|text| string(&mut message, text));
    for (sample, (num, num_unit)) in
        message.sample.iter_mut().zip([(-16, bytes), (0, bytes), (2, pages)])
    {
        sample.label.push(wire::Label { key, str: 0, num, num_unit });
    }
    let back = decoded(&as_pprof(&read(message.encode_to_vec())));
    let labels = back.sample.iter().map(|sample| sample.label[0]);
    let labels = labels.map(|it| (text(&back, it.str), it.num, text(&back, it.num_unit)));
    assert_eq!(Vec::from_iter(labels), [("", -16, "bytes"), ("", 0, "bytes"), ("2 pages", 0, "")]);
}

#[test]
fn negative_values_refuse_only_their_own_type() {
    let types = ["inuse_space/bytes", "alloc_space/bytes"];
    let file = foreign(&types, ("space/bytes", 1), &[&[8, 8], &[-4, 2]]).encode_to_vec();
    let imported = format::read(&file[..], Some("alloc_space")).unwrap();
    assert_eq!(totals(&imported.profile), ["alloc_space/bytes 10 10"]);
    assert_eq!(imported.notes, [ImportNote::NegativeType { name: "inuse_space".to_owned() }]);
    let error = format::read(&file[..], Some("inuse_space")).unwrap_err();
    assert!(error.to_string().starts_with("it has negative values"));
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn every_fact_of_every_frame_is_read_back(stacks in any_stacks()) {
        let profile = of_stacks(&stacks);
        let back = read(as_pprof(&profile));
        prop_assert_eq!(spelled_out(&back), spelled_out(&profile));
        prop_assert_eq!(back.quality(), profile.quality());
    }
}
