//! The files of the first release read as that release read them. See `tests/released/make.sh`.

use std::fs;
use std::path::Path;

use profiler_model::{Extent, Profile, SampleType, TimeKind};

use crate::build::{as_folded, as_pprof, read, spelled_out};

fn fixture(name: &str) -> Vec<u8> {
    fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/released").join(name)).unwrap()
}

fn profile(name: &str) -> Profile {
    read(fixture(&format!("{name}.pb.gz")))
}

#[track_caller]
fn assert_stacks(profile: &Profile, name: &str) {
    assert_eq!(as_folded(profile), String::from_utf8(fixture(&format!("{name}.folded"))).unwrap());
}

#[test]
fn each_file_has_its_stacks_and_is_the_same_once_written_again() {
    for name in ["cpu", "waits", "wall", "imported"] {
        let profile = profile(name);
        assert_stacks(&profile, name);
        let again = read(as_pprof(&profile));
        assert_eq!(spelled_out(&again), spelled_out(&profile));
        assert_eq!((again.meta, again.losses), (profile.meta, profile.losses));
    }
}

#[test]
fn waits_are_told_from_cpu_time() {
    for name in ["waits", "wall"] {
        assert!(profile(name).has_kind(TimeKind::OffCpu));
        assert_stacks(&profile(name).into_kind(TimeKind::OffCpu), "waits.off-cpu");
        assert_eq!(profile(name).into_kind(TimeKind::Cpu).total(), profile("waits").total());
    }
    let waits = profile("waits");
    assert!(!waits.series_of(&SampleType::SCHEDULER).unwrap().is_empty());
    assert_eq!(waits.meta.extent, Extent::Runs);
    assert_stacks(&waits.into_kind(TimeKind::Wall), "wall");
    assert!(!profile("cpu").has_kind(TimeKind::OffCpu));
}

#[test]
fn quality_follows_from_the_names_and_its_reasons_from_the_counts() {
    // A third of the samples each: sound, too deep, and in a stripped library.
    let quality = profile("cpu").quality().unwrap();
    assert_eq!(quality.summary().unwrap(), "Stacks: 66.6% whole, 66.6% named, no samples lost.");
    let hints = quality.hints();
    assert_eq!(hints[0], "Stacks are cut, most in app: they are deeper than 1,024 frames.");
    assert!(hints[1].starts_with("Names are missing, most in libstripped.so: it is stripped"));
    assert_eq!(profile("imported").quality(), None);
}
