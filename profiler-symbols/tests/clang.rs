//! What clang wants back in a profile, against what LLVM's own reader finds.

#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

use std::fs::File;
use std::process::Command;

use profiler_binary::Elf;
use profiler_symbols::LocalBinary;

const SOURCE: &str = "#include <algorithm>
#include <vector>
static int odd(int a) { return a % 2 ? a * 3 : a / 2; }
int main(int count, char **) {
    std::vector<int> all(count);
    std::sort(all.begin(), all.end(), [](int a, int b) { return odd(a) < odd(b) || a == 7; });
    return all[0];
}";

/// By LLVM's description: a 1 for none, or a 0, five bits, and a flag for seven bits more.
fn base(discriminator: u32) -> u32 {
    let high = if discriminator & 0x40 != 0 { discriminator >> 7 & 0x7f } else { 0 };
    if discriminator % 2 == 1 { 0 } else { high * 32 + discriminator / 2 % 32 }
}

#[test]
fn linker_names_start_lines_and_discriminators_are_those_that_llvm_finds() {
    for flags in ["-gline-tables-only", "-gdwarf-4"] {
        let folder = tempfile::tempdir().unwrap();
        let run = |line: &str| {
            let output =
                Command::new("sh").args(["-ec", line]).current_dir(&folder).output().unwrap();
            assert!(output.status.success(), "{output:?}");
            String::from_utf8(output.stdout).unwrap()
        };
        std::fs::write(folder.path().join("a.cc"), SOURCE).unwrap();
        run(&format!("clang++-14 -O2 {flags} -fdebug-info-for-profiling -c a.cc; g++ a.o"));
        let path = folder.path().join("a.out");
        let file = File::open(&path).unwrap();
        let text = Elf::parse(&file).unwrap().section(".text").unwrap().clone();
        let addresses = Vec::from_iter((text.address..text.address + text.size).step_by(5));
        let open = |path: &std::path::Path| Vec::from_iter(File::open(path));
        let named = LocalBinary::new(file, None, &path, open).unwrap().name(&addresses).unwrap();
        let listed = Vec::from_iter(addresses.iter().map(|it| format!("{it:#x}"))).join(" ");
        let listing = run(&format!(
            "llvm-symbolizer-14 --no-demangle --output-style=JSON --obj a.out {listed}"
        ));
        let listing: Vec<serde_json::Value> = serde_json::from_str(&listing).unwrap();

        let mut with_discriminators = 0;
        for (ours, theirs) in named.iter().zip(&listing) {
            let theirs = theirs["Symbol"].as_array().unwrap().iter().rev();
            for (ours, theirs) in ours.iter().zip(theirs).filter(|(_, it)| it["StartLine"] != 0) {
                let number = |key: &str| theirs[key].as_u64().unwrap() as u32;
                assert_eq!(
                    (&*ours.system_name, ours.start_line, ours.line, ours.discriminator.into()),
                    (
                        theirs["FunctionName"].as_str().unwrap(),
                        number("StartLine"),
                        number("Line"),
                        base(number("Discriminator"))
                    ),
                );
                with_discriminators += usize::from(ours.discriminator != 0);
            }
        }
        assert!(with_discriminators > 50, "{flags}: {with_discriminators}");
    }
}
