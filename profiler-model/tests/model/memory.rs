//! The series of memory in pprof files, as `go tool pprof` and we read them.

use std::process::Command;

use profiler_model::{Aggregation, Cost, Measure, Profile, SampleType, Unit, format};

use crate::build::{add, as_pprof, named, read, spelled_out, stack, totals, window};

fn level(name: &'static str) -> SampleType {
    SampleType { aggregation: Aggregation::Level, ..SampleType::sum(name, Unit::Bytes) }
}

fn with_series(series: impl IntoIterator<Item = (SampleType, u64)>) -> Profile {
    let mut profile = window(SampleType::CPU);
    add(&mut profile, "app", &[named("main", "app")], 2);
    for (sample_type, value) in series {
        let series = profile.intern_series(Measure::from(sample_type));
        let stack = stack(&mut profile, &[named("main", "app"), named("grow", "app")]);
        profile.add_to(series, stack, Default::default(), Cost { count: 1, value });
    }
    profile
}

#[test]
fn pprof_knows_them_by_its_names_and_we_by_ours() {
    let profile = with_series([
        (SampleType::ALLOCATED, 900),
        (SampleType::RETAINED, 70),
        (level("resident"), 500),
    ]);
    let file = as_pprof(&profile);
    assert_eq!(spelled_out(&read(&file)), spelled_out(&profile));
    assert_eq!(spelled_out(&read(as_pprof(&read(&file)))), spelled_out(&profile));
    for name in ["retained", "inuse_space"] {
        let shown = format::read(&file[..], Some(name)).unwrap().profile;
        assert_eq!(
            (shown.series().sample_type(), shown.total().value),
            (&SampleType::RETAINED, 70)
        );
    }

    let saved = concat!(env!("CARGO_TARGET_TMPDIR"), "/memory.pb.gz");
    std::fs::write(saved, file).unwrap();
    for (name, total) in [("alloc_space", "900B"), ("inuse_space", "70B"), ("resident", "500B")] {
        let mut pprof = Command::new("go");
        pprof.args(["tool", "pprof", "-symbolize=none", "-top", "-sample_index", name]);
        let said = String::from_utf8(pprof.arg(saved).output().unwrap().stdout).unwrap();
        assert!(said.contains(&format!("of {total} total")), "{name}: {said}");
    }
}

#[test]
fn another_tools_types_of_those_names_stay_what_they_are() {
    let theirs = [(SampleType::sum("alloc_space", Unit::Bytes), 5), (level("inuse_space"), 6)];
    let ours = [(SampleType::ALLOCATED, 7), (SampleType::RETAINED, 8)];
    for profile in [with_series(theirs.clone()), with_series(theirs.into_iter().chain(ours))] {
        let back = read(as_pprof(&profile));
        assert_eq!((totals(&back), spelled_out(&back)), (totals(&profile), spelled_out(&profile)));
    }
}
