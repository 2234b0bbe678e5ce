//! The DWARF reader on real files, against LLVM's, and on damaged ones.

#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

use std::collections::BTreeSet;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::process::Command;

use profiler_binary::Elf;
use profiler_symbols::{LocalBinary, Symbol, open_regular};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

const SOURCE: &str = "#include <algorithm>
#include <map>
#include <vector>
int main(int count, char **) {
    std::vector<int> all(count); std::map<int, int> seen;
    std::sort(all.begin(), all.end(), [&](int a, int b) { return seen[a] < seen[b]; });
}";

fn build(folder: &Path, flags: &str) -> std::path::PathBuf {
    std::fs::write(folder.join("a.cc"), SOURCE).unwrap();
    let line = format!("g++ -O2 -g {flags} -o out a.cc");
    assert!(
        Command::new("sh").args(["-ec", &line]).current_dir(folder).status().unwrap().success()
    );
    folder.join("out")
}

/// Spread evenly over its code.
fn addresses(path: &Path, count: u64) -> Vec<u64> {
    let elf = Elf::parse(&File::open(path).unwrap()).unwrap();
    let text = elf.section(".text").unwrap();
    (0..count).map(|at| text.address + text.size * at / count).collect()
}

fn name(path: &Path, addresses: &[u64]) -> anyhow::Result<Vec<Vec<Symbol>>> {
    let open = |path: &Path| Vec::from_iter(open_regular(path));
    LocalBinary::new(File::open(path)?, None, path, open)?.name(addresses)
}

#[test]
fn inlined_calls_and_lines_are_those_that_llvm_finds() {
    let folders = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let paths = [
        "/lib/x86_64-linux-gnu/libc.so.6".into(),
        std::env::current_exe().unwrap(),
        build(folders[0].path(), "-gdwarf-4 -gsplit-dwarf"),
        build(folders[1].path(), "-flto"),
    ];
    for path in paths {
        let addresses = addresses(&path, 600);
        let mut llvm = Command::new("llvm-symbolizer-14");
        llvm.args(["--functions=none", "--basenames", "--obj"]).arg(&path);
        let listing = llvm.args(addresses.iter().map(|it| format!("{it:#x}"))).output().unwrap();
        let listing = String::from_utf8(listing.stdout).unwrap();
        let mut compared = 0;
        let all = addresses.iter().zip(name(&path, &addresses).unwrap()).zip(listing.split("\n\n"));
        for ((address, ours), theirs) in
            all.filter(|((_, ours), theirs)| !ours.is_empty() && !theirs.contains(":0:"))
        {
            let place =
                |it: &Symbol| format!("{}:{}", it.file.rsplit('/').next().unwrap(), it.line);
            let theirs: Vec<_> = theirs.lines().map(|it| it.rsplit_once(':').unwrap().0).collect();
            assert_eq!(
                Vec::from_iter(ours.iter().rev().map(place)),
                theirs,
                "{path:?} {address:#x}"
            );
            compared += 1;
        }
        assert!(compared > 100, "{path:?}: {compared}");
    }
}

#[test]
fn type_units_change_no_name() {
    let names = |flags: &str| {
        let folder = tempfile::tempdir().unwrap();
        let path = build(folder.path(), flags);
        let named = name(&path, &addresses(&path, 2000)).unwrap();
        BTreeSet::from_iter(named.into_iter().flatten().map(|symbol| symbol.function))
    };
    let plain = names("");
    assert!(plain.iter().any(|name| name.starts_with("__gnu_cxx::__ops::_Iter_comp_iter<")));
    for version in [4, 5] {
        assert_eq!(names(&format!("-gdwarf-{version} -fdebug-types-section")), plain);
    }
}

#[test]
fn fuzz_damage_anywhere_causes_no_panic() {
    let folder = tempfile::tempdir().unwrap();
    let path = build(folder.path(), "-ffunction-sections -fuse-ld=gold -Wl,--icf=all");
    let (addresses, sound) = (addresses(&path, 40), std::fs::read(&path).unwrap());
    let elf = Elf::parse(&sound).unwrap();
    let sections = ["info", "abbrev", "line", "rnglists", "aranges", "str"]
        .map(|name| elf.section(&format!(".debug_{name}")).unwrap());
    let file = File::options().write(true).open(&path).unwrap();
    let config = Config {
        cases: 300,
        rng_seed: RngSeed::Fixed(18),
        failure_persistence: None,
        ..Config::default()
    };
    proptest!(config, |(seed in any::<u64>().no_shrink())| {
        let mut random = fastrand::Rng::with_seed(seed);
        file.write_all_at(&sound, 0).unwrap();
        let section = random.choice(sections).unwrap();
        for _ in 0..random.u32(1..30) {
            let bytes = [random.choice([0, 0xff, random.clone().u8(..)]).unwrap(); 8];
            let at = section.offset + random.u64(..section.size);
            file.write_all_at(&bytes[..random.usize(1..=8)], at).unwrap();
        }
        assert!(name(&path, &addresses).is_ok_and(|named| named.len() == addresses.len()));
    });
}
