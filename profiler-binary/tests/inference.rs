//! Frames that are worked out from instructions, against the tables that compilers wrote for them.

#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

use std::process::Command;

use profiler_binary::unwind::{
    Callee, Cfa, FrameAddress, Rule, Saved, TableRule, Tables, callee, infer_rule,
};
use profiler_binary::{Elf, SymbolTable};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

/// Each with the prefix of its tools.
const C_LIBRARIES: [(&str, &str); 2] = [
    ("/lib/x86_64-linux-gnu/libc.so.6", "x86_64-linux-gnu"),
    ("/usr/aarch64-linux-gnu/lib/libc.so.6", "aarch64-linux-gnu"),
];

/// Each instruction's address and text.
fn disassemble(path: &str, tools: &str) -> Vec<(u64, String)> {
    let arguments = ["-d", "--no-show-raw-insn", "-j", ".text", path];
    let listing = Command::new(format!("{tools}-objdump")).args(arguments).output().unwrap().stdout;
    let instruction = |line: &str| {
        let (address, text) = line.trim().split_once(":\t")?;
        Some((u64::from_str_radix(address, 16).ok()?, text.to_owned()))
    };
    String::from_utf8(listing).unwrap().lines().filter_map(instruction).collect()
}

fn is_call(instruction: &str) -> bool {
    ["call", "bl\t", "blr"].iter().any(|start| instruction.starts_with(start))
}

/// None if they count from different registers.
fn agree(inferred: &TableRule, table: &TableRule) -> Option<bool> {
    let (Cfa::Offset(own, _), Cfa::Offset(theirs, _)) = (inferred.cfa, table.cfa) else {
        return None;
    };
    // An epilogue has loaded the link register before its table says so.
    let returns_alike = [table.return_address, Saved::Unchanged].contains(&inferred.return_address);
    (own == theirs).then_some(inferred.cfa == table.cfa && returns_alike)
}

/// Most of the rest lead to `abort`, and fail the test of their return address.
#[test]
fn the_frames_of_the_c_library_are_those_of_its_tables() {
    for (path, tools) in C_LIBRARIES {
        let file = std::fs::read(path).unwrap();
        let elf = Elf::parse(&file).unwrap();
        let mut tables = Tables::load(&elf, &file);
        tables.infers = false;
        let mut verdicts = Vec::new();
        for pair in disassemble(path, tools).windows(2).step_by(41) {
            let [(_, before), (address, text)] = pair else { unreachable!() };
            let frame =
                if is_call(before) { FrameAddress::Return } else { FrameAddress::Interrupted }(
                    *address,
                );
            if let (Rule::Table(table), false) =
                (tables.rule(&elf, &file, frame), text.contains("nop"))
            {
                let inferred = infer_rule(&elf, &file, frame);
                verdicts.extend(inferred.map_or(Some(false), |it| agree(&it, &table)));
            }
        }
        let right = verdicts.iter().filter(|&&is_right| is_right).count();
        assert!(
            right > 5000 && right * 100 >= verdicts.len() * 97,
            "{path}: {right} of {}",
            verdicts.len()
        );
    }
}

#[test]
fn a_return_address_follows_a_call_that_can_lead_to_its_callee() {
    for (path, tools) in C_LIBRARIES {
        let file = std::fs::read(path).unwrap();
        let elf = Elf::parse(&file).unwrap();
        let symbols = SymbolTable::read(&elf, &file, ".dynsym").unwrap();
        let unrelated = symbols.named("a64l").unwrap().address;
        let (mut calls, mut lead_elsewhere, mut others, mut refused) = (0, 0, 0, 0);
        for pair in disassemble(path, tools).windows(2).step_by(101) {
            let (before, found) = (&pair[0].1, callee(&elf, &file, pair[1].0));
            if !is_call(before) {
                others += 1;
                refused += usize::from(found == Callee::Among(Vec::new()));
            } else if let Some(Ok(target)) =
                before.split_whitespace().nth(1).map(|it| u64::from_str_radix(it, 16))
            {
                assert!(found.can_be_at(Some(target)), "{path}: {before}");
                calls += 1;
                lead_elsewhere += usize::from(!found.can_be_at(Some(unrelated)));
            }
        }
        assert!(
            lead_elsewhere * 2 > calls && refused * 100 >= others * 97,
            "{path}: {lead_elsewhere} of {calls}, {refused} of {others}"
        );
    }
}

#[test]
fn fuzz_any_bytes_are_analysed_without_a_panic() {
    for (path, _) in C_LIBRARIES {
        let file = std::cell::RefCell::new(std::fs::read(path).unwrap());
        let elf = Elf::parse(&*file.borrow()).unwrap();
        let text = elf.section(".text").unwrap();
        // Pushes, pops, jumps and what moves the stack pointer, of either architecture.
        let telling = prop::sample::select(
            &[0x48, 0x55, 0x5d, 0x81, 0xc3, 0xc4, 0xe8, 0xeb, 0xec, 0xff, 0x91, 0xa9, 0x7f][..],
        );
        let code = prop::collection::vec(prop_oneof![any::<u8>(), telling], 1..300);
        let config = Config {
            cases: 400,
            rng_seed: RngSeed::Fixed(18),
            failure_persistence: None,
            ..Config::default()
        };
        proptest!(config, |(code in code, at in 0..300_u64)| {
            let mut file = file.borrow_mut();
            file[text.offset as usize..][..code.len()].copy_from_slice(&code);
            infer_rule(&elf, &*file, FrameAddress::Interrupted(text.address + at));
            infer_rule(&elf, &*file, FrameAddress::Return(text.address + at));
            callee(&elf, &*file, text.address + at);
        });
    }
}
