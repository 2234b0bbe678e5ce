//! Go's own tables against its DWARF, and damaged.

#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

use std::cell::Cell;
use std::fs::File;
use std::path::Path;
use std::process::Command;

use profiler_binary::{Elf, go};
use profiler_symbols::{LocalBinary, Symbol};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

fn build(folder: &Path, flags: &str) {
    std::fs::write(folder.join("a.go"), "package main\nfunc main() { println(1) }").unwrap();
    let line = format!("CGO_ENABLED=1 go build {flags} -o whole a.go; strip -o stripped whole");
    let status = Command::new("sh").args(["-ec", &line]).current_dir(folder).status();
    assert!(status.unwrap().success());
}

fn addresses(elf: &Elf, count: u64) -> Vec<u64> {
    let text = elf.section(".text").unwrap();
    (0..count).map(|at| text.address + text.size * at / count).collect()
}

#[test]
fn a_stripped_program_has_the_inlined_calls_and_lines_of_its_dwarf() {
    for flags in ["", "-buildmode=pie -ldflags='-linkmode=external -extldflags=-fuse-ld=lld'"] {
        let folder = tempfile::tempdir().unwrap();
        build(folder.path(), flags);
        let [whole, stripped] = ["whole", "stripped"].map(|name| {
            let path = folder.path().join(name);
            let file = File::open(&path).unwrap();
            let addresses = addresses(&Elf::parse(&file).unwrap(), 2000);
            LocalBinary::new(file, None, &path, |_| vec![]).unwrap().name(&addresses).unwrap()
        });
        let places = |frames: &[Symbol]| {
            Vec::from_iter(frames.iter().map(|it| (it.function.clone(), it.file.clone(), it.line)))
        };
        let inlined = whole.iter().zip(&stripped).filter(|(whole, _)| whole.len() > 1);
        assert!(inlined.clone().count() > 200, "{flags}");
        for (whole, stripped) in inlined {
            assert_eq!(places(stripped), places(whole), "{flags}");
        }
    }
}

#[test]
fn fuzz_damaged_tables_cause_no_panic_and_no_loop() {
    let folder = tempfile::tempdir().unwrap();
    build(folder.path(), "");
    let sound = std::fs::read(folder.path().join("stripped")).unwrap();
    let elf = Elf::parse(&sound).unwrap();
    let sections = [".gopclntab", ".rodata", ".noptrdata"].map(|name| elf.section(name).unwrap());
    let inlined = Cell::new(0);
    let config = Config {
        cases: 60,
        rng_seed: RngSeed::Fixed(23),
        failure_persistence: None,
        ..Config::default()
    };
    proptest!(config, |(seed in any::<u64>().no_shrink())| {
        let mut random = fastrand::Rng::with_seed(seed);
        let (mut damaged, section) = (sound.clone(), random.choice(sections).unwrap());
        for _ in 0..random.u32(1..3000) {
            let at = section.offset + random.u64(..section.size);
            damaged[at as usize] = random.choice([0, 0xff, random.clone().u8(..)]).unwrap();
        }
        let Ok(Some(table)) = go::Table::find(&elf, &damaged) else { return Ok(()) };
        let trees = go::InlineTrees::find(&table, &elf, &damaged);
        let frames = |address| trees.frames(&table, &elf, &damaged, address);
        let all = addresses(&elf, 100).into_iter().filter_map(frames);
        inlined.update(|count| count + all.filter(|frames| frames.len() > 1).count());
    });
    assert!(inlined.get() > 100, "{inlined:?}");
}
