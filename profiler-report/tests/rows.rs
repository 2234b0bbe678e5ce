//! What makes two frames one row, and how reports name the type that they show.

#![cfg(test)]

use std::time::Duration;

use profiler_model::reasons::{Guess, Unnamed};
use profiler_model::{
    Aggregation, Cost, Extent, Frame, Function, FunctionKind, Meta, Module, Profile, SampleType,
    Step, Unit,
};
use profiler_report::diff::{self, Basis, Caveat, Diff, Listing, Options, Side};
use profiler_report::render::{self, Style};
use profiler_report::{By, Error, FileFormat, SortBy, flame};

/// `main` calls unnamed code at three offsets, from one line that was unwound in three ways.
/// Unless `marked`, the frames say neither.
fn profile(sample_type: SampleType, marked: bool) -> Profile {
    let mut profile = Profile::new(Meta::default(), sample_type);
    let [main, unnamed, file, path] =
        ["main", "[app]", "app.c", "/bin/app"].map(|text| profile.intern_string(text));
    let module = profile.intern_module(Module { path, ..Module::default() });
    let main =
        profile.intern_function(Function { name: main, file, module, ..Function::default() });
    let steps = [Step::Direct, Step::Bridged, Step::Guessed(Guess::NoUnwindTables)];
    for (step, offset) in steps.into_iter().zip([0x10, 0x20, 0x30]) {
        let (step, offset) = if marked { (step, Some(offset)) } else { (Step::Direct, None) };
        let kind = FunctionKind::Unnamed(Unnamed::NoSymbol);
        let leaf = Function { name: unnamed, module, kind, offset, ..Function::default() };
        let leaf = profile.intern_function(leaf);
        let frames = [(main, 7), (leaf, 0)].map(|(function, line)| {
            profile.intern_frame(Frame { function, line, step, ..Frame::default() })
        });
        let stack = profile.intern_stack(frames);
        profile.add(stack, Default::default(), Cost { count: 100, value: 1 << 20 });
    }
    profile
}

fn compare(sides: [Vec<Profile>; 2], options: &Options) -> Result<Diff, Error> {
    let [before, after] = sides;
    let sides = [("a", before), ("b", after)].map(|(name, profiles)| Side {
        name: name.to_owned(),
        are_blocks: profiles.len() > 1,
        profiles,
        ..Side::default()
    });
    Ok(diff::compare(sides, options)?.report(Listing { all: true, threshold: 0.0 }))
}

fn text(report: &impl render::Report) -> String {
    let mut out = Vec::new();
    render::write(report, &[], &Style::default(), &mut out).unwrap();
    String::from_utf8(out).unwrap()
}

fn every_report(profile: &Profile) -> Vec<String> {
    let mut reports = vec![
        text(&profiler_report::callers(profile, "main", 9).unwrap()),
        text(&profiler_report::annotate(profile, "main", |_| None).unwrap()),
    ];
    for by in [By::Function, By::Line, By::File, By::Module, By::FileFunction] {
        reports.push(text(&profiler_report::top(profile, &by, SortBy::SelfCost, 9).unwrap()));
        let sides = [profile.clone(), self::profile(SampleType::CPU, false)].map(|one| vec![one]);
        reports.push(text(&compare(sides, &Options { by, ..Options::default() }).unwrap()));
    }
    for inverted in [false, true] {
        let graph = flame::graph(profile, flame::View { inverted, zoom: &[], most_frames: 99 });
        reports.push(serde_json::to_string(&graph).unwrap());
    }
    for format in [FileFormat::Folded, FileFormat::Svg, FileFormat::Csv, FileFormat::Cachegrind] {
        let mut out = Vec::new();
        format.write(profile, "app", &mut out).unwrap();
        reports.push(String::from_utf8(out).unwrap());
    }
    reports
}

#[test]
fn offsets_and_steps_split_no_row_and_no_frame() {
    let [marked, plain] = [true, false].map(|marked| profile(SampleType::CPU, marked));
    assert_eq!((marked.samples().len(), plain.samples().len()), (3, 1));
    assert_eq!(every_report(&marked), every_report(&plain));

    let mut out = Vec::new();
    FileFormat::Speedscope.write(&marked, "app", &mut out).unwrap();
    let file: serde_json::Value = serde_json::from_slice(&out).unwrap();
    assert_eq!(file["shared"]["frames"].as_array().unwrap().len(), 2);
}

fn in_use() -> SampleType {
    SampleType { aggregation: Aggregation::Level, ..SampleType::sum("inuse_space", Unit::Bytes) }
}

#[test]
fn the_first_line_names_any_type_but_cpu_time() {
    for (sample_type, total) in [
        (SampleType::CPU, "3.15 ms"),
        (SampleType::OFF_CPU, "3.15 ms of waiting"),
        (SampleType::sum("delay", Unit::Nanoseconds), "3.15 ms of delay"),
        (in_use(), "3.00 MiB of inuse_space"),
        (SampleType::event("cycles"), "3,145,728 cycles"),
    ] {
        let profile = profile(sample_type, true);
        let top =
            text(&profiler_report::top(&profile, &By::Function, SortBy::SelfCost, 9).unwrap());
        let first = top.lines().next().unwrap().replace(" in 300 samples", "");
        assert_eq!(first, format!("Total {total}."));
        let callers = text(&profiler_report::callers(&profile, "main", 9).unwrap());
        assert!(callers.starts_with(&format!("main: {total} (100.0% of all)")), "{callers}");
        let diff = compare([vec![profile.clone()], vec![profile]], &Options::default()).unwrap();
        assert!(diff.headline().ends_with(&format!("-> {total} (0%).")), "{}", diff.headline());
    }
}

#[test]
fn two_types_of_one_unit_are_compared_only_by_share() {
    let sides = |types: [&SampleType; 2]| types.map(|it| vec![profile(it.clone(), true)]);
    let [delay, clock] =
        ["delay", "cpu-clock"].map(|name| SampleType::sum(name, Unit::Nanoseconds));
    let refusal = compare(sides([&SampleType::CPU, &delay]), &Options::default()).unwrap_err();
    assert_eq!(
        refusal.to_string(),
        "a measures cpu/nanoseconds and b measures delay/nanoseconds; choose one type for both with --event or --kind, or compare shares with --share"
    );
    let by_share = Options { basis: Some(Basis::Share), ..Options::default() };
    let shares = compare(sides([&SampleType::CPU, &delay]), &by_share).unwrap();
    assert!(
        shares.caveats.contains(&Caveat::DifferentTypes { before: SampleType::CPU, after: delay })
    );
    let alike = compare(sides([&SampleType::CPU, &clock]), &Options::default()).unwrap();
    assert_eq!(alike.caveats, [Caveat::OneRunEach]);
}

/// Blocks of ten seconds each.
fn blocks(sample_type: &SampleType, count: usize) -> Vec<Profile> {
    let mut block = profile(sample_type.clone(), true);
    block.meta = Meta { duration: Duration::from_secs(10), extent: Extent::Interval, ..block.meta };
    vec![block; count]
}

#[test]
fn recordings_in_blocks_are_described_by_their_length() {
    let sides = [4, 3].map(|count| blocks(&SampleType::CPU, count));
    let diff = compare(sides, &Options::default()).unwrap();
    assert!(diff.headline().contains(" in 40.0 s against 30.0 s. "), "{}", diff.headline());
    assert_eq!(diff.caveats, [Caveat::OneRecordingEach]);
}

#[test]
fn a_level_does_not_grow_with_its_readings() {
    let diff = compare([4, 2].map(|count| blocks(&in_use(), count)), &Options::default()).unwrap();
    assert_eq!([diff.before, diff.after], [f64::from(3 << 20); 2]);

    let mut sum = Profile::default();
    blocks(&in_use(), 4).iter().for_each(|block| sum.merge(block));
    let top = profiler_report::top(&sum, &By::Function, SortBy::SelfCost, 9).unwrap();
    assert_eq!([top.total, top.rows[0].own], [f64::from(3 << 20); 2]);
}
