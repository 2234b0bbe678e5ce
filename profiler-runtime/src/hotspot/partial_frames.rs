//! Reads from a method's instructions how much of its frame stands at one of them.
//!
//! A caller always has its whole frame. The running method may be building or removing its own.

use profiler_binary::Arch;
use profiler_binary::unwind::{Cfa, Others, Rule, Saved, TableRule};

/// A whole frame of this size, whose last two words are the frame pointer and the return address.
pub(super) fn whole(arch: Arch, frame_bytes: i32) -> Rule {
    Rule::Table(TableRule {
        cfa: Cfa::Offset(arch.stack_pointer(), frame_bytes),
        return_address: Saved::AtCfa(-8),
        frame_pointer: Saved::AtCfa(-16),
        others: Others::LOST,
    })
}

/// `done` are the instructions of the prologue that have run.
pub(super) fn in_prologue(arch: Arch, done: &[u8], frame_bytes: i32) -> Rule {
    match arch {
        Arch::X86_64 => {
            let (mut rest, mut pushed, mut has_saved) = (done, 0, false);
            while !rest.is_empty() {
                let len = match *rest {
                    // push %rbp
                    [0x55, ..] => {
                        (pushed, has_saved) = (8, true);
                        1
                    }
                    // sub $n, %rsp
                    [0x48, 0x83 | 0x81, 0xec, ..] if has_saved => return whole(arch, frame_bytes),
                    [0x48, 0x83 | 0x81, 0xec, ..] => return Rule::frameless(arch, frame_bytes - 8),
                    // mov %eax, -n(%rsp), which probes the stack
                    [0x89, 0x84, 0x24, ..] => 7,
                    // movabs $class, %r10, of the check that the class is initialized
                    [0x49, 0xba, ..] => 10,
                    // A jump, or a comparison with a field
                    [0x0f, 0x80..=0x8f, ..] => 6,
                    [0xe9, ..] => 5,
                    [0x41, 0x80, 0xba, ..] => 8,
                    [0x4d, 0x3b, 0xba, ..] => 7,
                    _ => 1,
                };
                rest = rest.get(len..).unwrap_or_default();
            }
            if has_saved { whole(arch, pushed + 8) } else { Rule::frameless(arch, 0) }
        }
        // The return address stays in its register.
        Arch::Aarch64 => {
            let mut pushed = 0;
            for instruction in instructions(done) {
                if instruction & 0xff80_03ff == 0xd100_03ff {
                    // sub sp, sp, #n
                    pushed +=
                        ((instruction >> 10 & 0xfff) << (12 * (instruction >> 22 & 1))) as i32;
                } else if instruction == 0xa9bf_7bfd {
                    // stp x29, x30, [sp, #-16]!
                    pushed += 16;
                }
            }
            Rule::frameless(arch, pushed)
        }
    }
}

/// None outside an epilogue. `before` are the bytes up to the next instruction.
pub(super) fn in_epilogue(arch: Arch, before: &[u8], frame_bytes: i32) -> Option<Rule> {
    match arch {
        Arch::X86_64 => {
            // add $n, %rsp
            let locals = frame_bytes - 16;
            let add = match i8::try_from(locals) {
                Ok(short) => vec![0x48, 0x83, 0xc4, short as u8],
                Err(_) => [&[0x48, 0x81, 0xc4][..], &locals.to_le_bytes()].concat(),
            };
            let mut rest = match &before[memchr::memmem::rfind(before, &add)? + add.len()..] {
                [] => return Some(whole(arch, 16)),
                // pop %rbp
                [0x5d, rest @ ..] => rest,
                _ => return None,
            };
            // Only the poll for a safepoint comes between that and the return.
            while !rest.is_empty() {
                let len = match *rest {
                    [0x49, 0x3b, 0xa7, ..] | [0x4d, 0x8b, 0x97, ..] => 7,
                    [0x49, 0x3b, 0x67, ..] | [0x4d, 0x8b, 0x57, ..] => 4,
                    [0x0f, 0x87, ..] | [0x85, 0x05, ..] => 6,
                    [0x49, 0xba, ..] => 10,
                    [0x41, 0x85, 0x02, ..] => 3,
                    _ => return None,
                };
                rest = rest.get(len..)?;
            }
            Some(Rule::frameless(arch, 0))
        }
        Arch::Aarch64 => {
            const LONGEST_POLL: usize = 5;
            // ret, br, or b
            let ends_flow = |it: &u32| it & 0xff9f_fc1f == 0xd61f_0000 || it >> 26 == 0b101;
            // add sp, sp, #n, or ldp x29, x30, [sp], #16
            let removes_frame = |it: u32| it & 0xff80_03ff == 0x9100_03ff || it == 0xa8c1_7bfd;
            let last = instructions(before).rev().take(LONGEST_POLL);
            last.take_while(|it| !ends_flow(it))
                .any(removes_frame)
                .then(|| Rule::frameless(arch, 0))
        }
    }
}

/// Whether the bytes end with a call.
pub(super) fn ends_with_call(arch: Arch, before: &[u8]) -> bool {
    match arch {
        Arch::X86_64 => matches!(before, [.., 0xe8, _, _, _, _] | [.., 0xff, 0xd0..=0xd7]),
        Arch::Aarch64 => instructions(before)
            .next_back()
            .is_some_and(|it| it >> 26 == 0b10_0101 || it & 0xffff_fc1f == 0xd63f_0000),
    }
}

fn instructions(bytes: &[u8]) -> impl DoubleEndedIterator<Item = u32> {
    bytes.as_rchunks().1.iter().map(|&word| u32::from_le_bytes(word))
}

#[cfg(test)]
mod tests {
    use super::*;

    const X86: Arch = Arch::X86_64;

    #[test]
    fn each_instruction_of_a_prologue_has_its_rule() {
        // The probe's offset holds the byte of a push.
        let code = [0x89, 0x84, 0x24, 0x00, 0x55, 0xfe, 0xff, 0x55, 0x48, 0x83, 0xec, 0x30];
        let rules = [0, 7, 8, 12].map(|len| in_prologue(X86, &code[..len], 0x40));
        let none = Rule::frameless(X86, 0);
        assert_eq!(rules, [none, none, whole(X86, 16), whole(X86, 0x40)]);
        let leaf = [0x48, 0x81, 0xec, 0x18, 0, 0, 0];
        assert_eq!(in_prologue(X86, &leaf, 0x20), Rule::frameless(X86, 0x18));
    }

    #[test]
    fn an_epilogue_ends_at_its_return() {
        let code = [
            &[0x48, 0x83, 0xc4, 0x30, 0x5d][..],
            &[0x49, 0x3b, 0xa7, 0x40, 0x03, 0, 0],
            &[0x0f, 0x87, 0x01, 0, 0, 0, 0xc3],
        ]
        .concat();
        let rules = [0, 4, 5, 12, 18, 19].map(|len| in_epilogue(X86, &code[..len], 0x40));
        let none = Some(Rule::frameless(X86, 0));
        assert_eq!(rules, [None, Some(whole(X86, 16)), none, none, none, None]);
    }
}
