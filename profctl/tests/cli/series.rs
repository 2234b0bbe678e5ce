//! Which sample types a command reads from a source that has several, and which it writes.

use std::collections::BTreeMap;
use std::io::Read;

use flate2::read::GzDecoder;
use profiler_model::format::pprof;
use profiler_model::{Aggregation, Cost, Meta, Profile, SampleType, Unit};
use prost::Message;

use crate::scratch::Scratch;
use crate::store::{begin, frame, window};
use crate::waits::sweep;

const ALLOCATED: SampleType = SampleType::sum("alloc_space", Unit::Bytes);
const IN_USE: SampleType = SampleType::sum("inuse_space", Unit::Bytes);

/// Writes a pprof file in which `grow` has these costs. The first type is its default.
fn write(scratch: &Scratch, name: &str, costs: &[(SampleType, u64)]) {
    let mut profile = Profile::new(Meta::default(), costs[0].0.clone());
    let grow = frame(&mut profile, "app", "grow");
    let stack = profile.intern_stack([grow]);
    for (sample_type, value) in costs {
        let series = profile.intern_series(sample_type.clone());
        profile.add_to(series, stack, Default::default(), Cost { count: 1, value: *value });
    }
    let mut file = Vec::new();
    pprof::write(&profile, &mut file).unwrap();
    scratch.write(name, file);
}

/// Runs an export to pprof, and gives the sum of each column that is not a count.
fn exported(scratch: &Scratch, arguments: &str) -> BTreeMap<String, i64> {
    scratch.text(&format!("export {arguments} -o out.pb.gz"));
    let mut bytes = Vec::new();
    let file = std::fs::File::open(scratch.path("out.pb.gz")).unwrap();
    GzDecoder::new(file).read_to_end(&mut bytes).unwrap();
    let file = profiler_proto::pprof::Profile::decode(&bytes[..]).unwrap();
    let text = |at: i64| String::from_utf8(file.string_table[at as usize].clone()).unwrap();
    let columns = file.sample_type.iter().enumerate().filter(|(_, it)| text(it.unit) != "count");
    let sum = |at: usize| file.sample.iter().map(|sample| sample.value[at]).sum();
    columns.map(|(at, column)| (text(column.r#type), sum(at))).collect()
}

fn sums(expected: &[(&str, i64)]) -> BTreeMap<String, i64> {
    expected.iter().map(|&(name, sum)| (name.to_owned(), sum)).collect()
}

#[test]
fn an_export_to_pprof_keeps_every_type_unless_one_is_chosen() {
    let scratch = sweep(Some(0));
    let (cpu, waits) = (("cpu", 16_000_000_000), ("off_cpu", 2_000_000_000));
    assert_eq!(exported(&scratch, "sweep"), sums(&[cpu, waits, ("scheduler", 30_000_000_000)]));
    scratch.text("export sweep -o all.pb.gz");
    for source in ["sweep", "all.pb.gz"] {
        let with = |flags: &str| exported(&scratch, &format!("{source} {flags}"));
        assert_eq!(with("--kind cpu"), sums(&[cpu]));
        assert_eq!(with("--kind off-cpu"), sums(&[waits]));
        assert_eq!(with("--event off_cpu"), sums(&[waits]));
        assert_eq!(with("--where wait=sleep"), sums(&[waits]));
        assert_eq!(with("--kind wall"), sums(&[("wall", 18_000_000_000)]));
        // The scheduler's totals would no longer add up.
        assert_eq!(with("--focus app"), sums(&[cpu, waits]));
        scratch.refuses(&format!("top {source} --event off_cpu --kind cpu"), "leave one out");
    }
    scratch.refuses("top all.pb.gz --event scheduler", "do not add up");
    assert!(scratch.text("top sweep --event cycles").contains("sweep has no such event"));
}

#[test]
fn a_folder_adds_up_type_by_type() {
    let scratch = Scratch::new();
    write(&scratch, "heaps/1", &[(IN_USE, 100), (ALLOCATED, 5000)]);
    write(&scratch, "heaps/2", &[(ALLOCATED, 7000), (IN_USE, 20)]);
    assert_eq!(scratch.json("top heaps")["total"], 120);
    assert_eq!(scratch.json("top heaps --event alloc_space")["total"], 12_000);
    assert_eq!(exported(&scratch, "heaps"), sums(&[("inuse_space", 120), ("alloc_space", 12_000)]));
    assert_eq!(exported(&scratch, "heaps --event alloc_space"), sums(&[("alloc_space", 12_000)]));
    assert!(!scratch.text("top heaps").contains("The event is alloc_space"));

    write(&scratch, "heaps/3", &[(IN_USE, 3)]);
    let said = scratch.shell("$PROFCTL export heaps -o out.pb.gz 2>&1");
    assert!(said.contains("alloc_space is in only 2 of the 3 files"), "{said}");
    write(&scratch, "heaps/4", &[(SampleType::sum("mapped", Unit::Bytes), 3)]);
    scratch.refuses("top heaps", "heaps/4 holds mapped/bytes; keep one kind in a folder");
}

#[test]
fn a_folder_of_levels_is_their_mean() {
    let resident =
        SampleType { aggregation: Aggregation::Level, ..SampleType::sum("resident", Unit::Bytes) };
    let scratch = Scratch::new();
    write(&scratch, "levels/1", &[(resident.clone(), 100)]);
    write(&scratch, "levels/2", &[(resident, 300)]);
    let top = scratch.json("top levels");
    assert_eq!(top["total"], 200);
    assert_eq!(top["notes"][0], "This is the mean of 2 files.");
    assert_eq!(exported(&scratch, "levels"), sums(&[("resident", 200)]));
}

#[test]
fn cpu_time_is_not_read_from_a_file_that_measures_something_else() {
    let scratch = Scratch::with(&[("stacks", "main 7")]);
    write(&scratch, "heap", &[(IN_USE, 100)]);
    write(&scratch, "block", &[(SampleType::sum("delay", Unit::Nanoseconds), 100)]);
    write(&scratch, "mixed", &[(SampleType::event("faults"), 3), (SampleType::CPU, 900)]);
    scratch.refuses("top heap --kind cpu", "it holds inuse_space/bytes, not CPU time");
    scratch.refuses("top block --kind off-cpu", "it holds delay/nanoseconds, not CPU time");
    scratch.refuses("diff block mixed --event cpu", "--event takes");
    assert_eq!(scratch.json("top stacks --kind cpu")["total"], 7);
    assert_eq!(scratch.json("top mixed")["total"], 3);
    let cpu = scratch.json("top mixed --kind cpu");
    assert_eq!(cpu["total"], 900);
    assert!(!cpu["notes"].to_string().contains("The event is faults"), "{cpu}");
}

#[test]
fn an_export_of_a_recording_has_its_memory_under_pprofs_names() {
    let scratch = Scratch::new();
    let level = SampleType::sum("resident", Unit::Bytes);
    let resident = SampleType { aggregation: Aggregation::Level, ..level };
    let mut recorder = begin(&scratch, "app", profiler_store::Kind::Attached);
    for (age, bytes) in [(20, 100), (10, 300)] {
        let mut profile = window(age, 100, &[], &[("app", "grow", 100)]);
        let stack = profile.samples().next().unwrap().stack;
        for sample_type in [SampleType::ALLOCATED, SampleType::RETAINED, resident.clone()] {
            let series = profile.intern_series(sample_type);
            profile.add_to(series, stack, Default::default(), Cost { count: 1, value: bytes });
        }
        recorder.write_window(&profile).unwrap();
    }
    recorder.finish().unwrap();
    let expected =
        [("cpu", 2_000_000_000), ("alloc_space", 400), ("inuse_space", 400), ("resident", 200)];
    scratch.text("export app -o all.pb.gz");
    for source in ["app", "all.pb.gz"] {
        assert_eq!(exported(&scratch, source), sums(&expected));
    }
}
