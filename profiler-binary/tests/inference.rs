//! Frames that are worked out from instructions, against the tables that compilers wrote for them.

#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

use std::process::Command;

use profiler_binary::unwind::{Cfa, FrameAddress, Rule, Saved, TableRule, Tables, infer_rule};
use profiler_binary::{Arch, Elf};

#[test]
fn explore() {
    for path in std::env::var("LIBS").unwrap().split(' ') {
        let file = std::fs::read(path).unwrap();
        let elf = Elf::parse(&file).unwrap();
        let arch = elf.arch.unwrap();
        let mut tables = Tables::load(&elf, &file);
        tables.infers = false;
        let tool = if arch == Arch::X86_64 { "objdump" } else { "aarch64-linux-gnu-objdump" };
        let out = Command::new(tool)
            .args(["-d", "--no-show-raw-insn", "-j", ".text", path])
            .output()
            .unwrap()
            .stdout;
        let out = String::from_utf8_lossy(&out);
        let (mut after_call, mut n) = (false, 0);
        let mut counts = [[0; 4]; 2];
        let t = std::time::Instant::now();
        for line in out.lines() {
            let Some((a, text)) = line.trim().split_once(":\t") else { continue };
            let address = u64::from_str_radix(a, 16).unwrap();
            let was_call = std::mem::replace(
                &mut after_call,
                text.starts_with("call") || text.starts_with("bl\t") || text.starts_with("blr"),
            );
            n += 1;
            if n % 13 != 0 || text.contains("nop") || text.starts_with("xchg   %ax") {
                continue;
            }
            let frame = if was_call {
                FrameAddress::Return(address)
            } else {
                FrameAddress::Interrupted(address)
            };
            let Rule::Table(table) = tables.rule(&elf, &file, frame) else { continue };
            let c = &mut counts[usize::from(was_call)];
            let base = |r: &TableRule| match r.cfa {
                Cfa::Offset(b, _) | Cfa::Stored(b, ..) => Some(b),
                _ => None,
            };
            match infer_rule(&elf, &file, frame) {
                None => {
                    c[1] += 1;
                    if c[1] % 20 == 1 {
                        println!("none {frame:x?}");
                    }
                }
                Some(r) if base(&r) != base(&table) => c[3] += 1,
                Some(r)
                    if r.cfa == table.cfa
                        && (r.return_address == table.return_address
                            || r.return_address == Saved::Unchanged) =>
                {
                    c[0] += 1
                }
                Some(r) => {
                    c[2] += 1;
                    if c[2] % 17 == 1 {
                        println!(
                            "WRONG {frame:x?} {:?} {:?} table {:?} {:?}",
                            r.cfa, r.return_address, table.cfa, table.return_address
                        );
                    }
                }
            }
        }
        println!("{path}: same, none, wrong, other base {counts:?} {:?}", t.elapsed());
    }
}
