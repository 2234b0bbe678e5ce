//! The parsers on files that real compilers make, whole and damaged.

#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

use std::process::Command;

use profiler_binary::frame_pointers::Survey;
use profiler_binary::unwind::{Cfa, FrameAddress, Register, Rule, Tables};
use profiler_binary::{Elf, Error, Stubs, SymbolTable, go};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

const C: &str = "#include <stdio.h>
__attribute__((noinline)) int greet(int n) { char line[300]; sprintf(line, \"%d\", n); return puts(line) + 1; }
int main(int argc, char **argv) { return greet(argc) + 1; }";
const GO: &str = "package main\n\nfunc main() {\n\tprintln(1)\n}\n";

/// Runs a shell line beside a source file. Returns `out`, and what the line printed.
fn build(name: &str, source: &str, line: &str) -> (Vec<u8>, String) {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join(name), source).unwrap();
    let done = Command::new("sh").args(["-ec", line]).current_dir(&folder).output().unwrap();
    assert!(done.status.success(), "{line}: {}", String::from_utf8_lossy(&done.stderr));
    (std::fs::read(folder.path().join("out")).unwrap(), String::from_utf8(done.stdout).unwrap())
}

#[test]
fn rules_agree_with_readelf_on_every_row_of_the_c_library() {
    let line = "cp \"$(gcc -print-file-name=libc.so.6)\" out; readelf --debug-dump=no-follow-links --debug-dump=frames-interp out";
    let (file, rows) = build("empty", "", line);
    let elf = Elf::parse(&file).unwrap();
    let (tables, mut compared) = (Tables::load(&elf, &file), 0);
    for row in rows.lines().map(|row| row.split_whitespace().collect::<Vec<_>>()) {
        let [address, cfa, .., "c-8"] = row[..] else { continue };
        let expected = match cfa.split_once('+') {
            Some(("rsp", offset)) => Cfa::Offset(Register(7), offset.parse().unwrap()),
            Some(("rbp", offset)) => Cfa::Offset(Register(6), offset.parse().unwrap()),
            _ => continue,
        };
        let address = u64::from_str_radix(address, 16).unwrap();
        // A last row may start where its function ends.
        match tables.rule(&elf, &file, FrameAddress::Interrupted(address)) {
            Rule::Table(rule) if rule.cfa == expected => compared += 1,
            // Its entry is empty, and its instructions say otherwise.
            Rule::Inferred(_) => assert_eq!(cfa, "rsp+8"),
            other => assert!(
                address == 0 || rows.contains(&format!("..{address:016x}")),
                "{address:x}: {other:?}"
            ),
        }
    }
    assert!(compared > 10_000, "{compared}");
}

#[test]
fn the_build_id_is_the_one_that_the_linker_was_given() {
    let (file, _) = build("a.c", C, "gcc -Wl,--build-id=0x0123456789abcdef -o out a.c");
    let elf = Elf::parse(&file).unwrap();
    assert_eq!((elf.build_id.as_deref(), elf.is_program), (Some("0123456789abcdef"), true));
    assert!(!Elf::parse(&build("a.c", C, "gcc -shared -fPIC -o out a.c").0).unwrap().is_program);
    assert!(matches!(Elf::parse(&C.as_bytes().to_vec()), Err(Error::NotElf)));
}

#[test]
fn go_tables_survive_stripping() {
    // The C library's start-up code then comes first, and pointers wait for their relocations.
    let by_lld = "-buildmode=pie -ldflags='-linkmode=external -extldflags=-fuse-ld=lld'";
    for flags in ["", by_lld] {
        let (file, address) = build(
            "a.go",
            GO,
            &format!(
                "go build {flags} -o out a.go; nm out | grep ' main.main$' | cut -d' ' -f1; strip out"
            ),
        );
        let address = u64::from_str_radix(address.trim(), 16).unwrap();
        let table = go::Table::find(&Elf::parse(&file).unwrap(), &file).unwrap().unwrap();
        let function = table.function(&file, address).unwrap();
        let (path, line) = table.file_and_line(&file, &function, address).unwrap();
        assert_eq!(
            (table.name(&file, &function).as_deref(), path.ends_with("a.go"), line),
            (Some("main.main"), true, 3)
        );
        assert_eq!(table.stack_size(&file, &function, address), Some(0));
    }
}

fn read_everything(file: &Vec<u8>, addresses: &[u64]) {
    let Ok(elf) = Elf::parse(file) else { return };
    let (tables, stubs, go) =
        (Tables::load(&elf, file), Stubs::read(&elf, file), go::Table::find(&elf, file));
    let _ = Survey::of(&elf, file);
    let _ = SymbolTable::read(&elf, file, ".symtab").map(|table| table.functions().count());
    elf.find_debug_file(file, "/a".as_ref(), |_| None::<std::fs::File>);
    for &address in addresses {
        tables.rule(&elf, file, FrameAddress::Return(address));
        tables.rule(&elf, file, FrameAddress::Interrupted(address));
        elf.address_of(address);
        stubs.iter().for_each(|stubs| _ = stubs.target(&elf, file, address));
        if let Ok(Some(go)) = &go
            && let Some(function) = go.function(file, address)
        {
            let _ = (go.name(file, &function), go.file_and_line(file, &function, address));
        }
    }
}

#[test]
fn fuzz_damage_anywhere_in_the_tables_causes_no_panic() {
    let programs = [
        build("a.c", C, "gcc -O2 -o out a.c"),
        build(
            "a.c",
            C,
            "gcc -O2 -g -gz -fno-asynchronous-unwind-tables -o out a.c; objcopy --add-gnu-debuglink=a.c out",
        ),
        build("a.go", GO, "go build -ldflags='-s -w' -o out a.go"),
    ];
    for (file, _) in programs {
        let elf = Elf::parse(&file).unwrap();
        let tables = [
            ".eh_frame",
            ".eh_frame_hdr",
            ".debug_frame",
            ".gopclntab",
            ".rela.plt",
            ".plt",
            ".gnu_debuglink",
            ".note.gnu.build-id",
            ".dynsym",
            ".symtab",
        ];
        let mut starts: Vec<usize> =
            tables.iter().filter_map(|name| Some(elf.section(name)?.offset as usize)).collect();
        starts.extend([0, 256, 512].into_iter().chain((1..9).map(|back| file.len() - 256 * back)));
        let code = elf.section(".plt").or(elf.section(".text")).unwrap().address;
        // Few for each case, since reading code without rules takes up to some milliseconds.
        let addresses = prop::collection::vec(code..code + 600, 6)
            .prop_map(|inside| [inside, vec![0, u64::MAX]].concat());
        let byte = prop_oneof![any::<u8>(), Just(0xff), Just(0)];
        let damage = prop::collection::vec(
            (prop::sample::select(starts), 0..256_usize, 1..9_usize, byte),
            1..6,
        );
        let config = Config {
            cases: 150,
            rng_seed: RngSeed::Fixed(97),
            failure_persistence: None,
            ..Config::default()
        };
        let cut = prop::option::weighted(0.1, 0..file.len());
        proptest!(config, |(damage in damage, cut in cut, addresses in addresses)| {
            let mut file = file.clone();
            for (start, at, len, byte) in damage {
                file.iter_mut().skip(start + at).take(len).for_each(|old| *old = byte);
            }
            file.truncate(cut.unwrap_or(usize::MAX));
            read_everything(&file, &addresses);
        });
    }
}
