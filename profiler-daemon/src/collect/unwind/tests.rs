//! The unwinder on stacks that are built here, for both architectures.

use std::collections::HashMap;

use profiler_binary::Arch;
use profiler_binary::unwind::{Cfa, Expression, Others, Register, Rule, Saved, TableRule};
use profiler_common::FrameRecord;
use profiler_model::reasons::Cut;
use proptest::prelude::*;

use super::*;
use crate::capture::{Copied, Registers, StackMemory};

const STACK_END: u64 = 0x7000_0000;
const ROOT: u64 = 0x1000;

#[derive(Clone, Copy, Debug)]
enum Function {
    KeepsFramePointer,
    /// Generated code, which has a frame record and no table.
    Generated,
    LeavesItAlone,
    /// Saves the register, and keeps a number in it.
    Clobbers,
}

/// A thread that has made some calls, as a compiler would lay them out.
struct Thread {
    arch: Arch,
    registers: Registers,
    memory: HashMap<u64, u64>,
    rules: HashMap<u64, Rule>,
    /// From the root.
    calls: Vec<u64>,
}

impl Thread {
    fn calling(arch: Arch, functions: &[(Function, u64)]) -> Self {
        let (sp_register, fp_register) = (arch.stack_pointer(), arch.frame_pointer());
        let (mut memory, mut rules) = (HashMap::new(), HashMap::from([(ROOT, Rule::Outermost)]));
        let (mut sp, mut fp, mut calls) = (STACK_END, 0, vec![ROOT]);
        for &(function, locals) in functions {
            let (cfa, size, caller) = (sp, 16 + 16 * locals, *calls.last().unwrap());
            sp -= size;
            // x86-64 has the pair at the top of the frame, aarch64 at its bottom.
            let pair = if arch == Arch::X86_64 { cfa - 16 } else { sp };
            let signature = if arch == Arch::Aarch64 { 0x002a << 48 } else { 0 };
            memory.extend([(pair, fp), (pair + 8, caller | signature)]);
            let at = (pair as i64 - cfa as i64) as i32;
            let table = |cfa, frame_pointer| {
                Rule::Table(TableRule {
                    cfa,
                    frame_pointer,
                    return_address: Saved::AtCfa(at + 8),
                    others: Others::UNCHANGED,
                })
            };
            let from_sp = Cfa::Offset(sp_register, size as i32);
            let rule;
            (fp, rule) = match function {
                Function::KeepsFramePointer if arch == Arch::X86_64 => {
                    (pair, table(Cfa::Offset(fp_register, 16), Saved::AtCfa(at)))
                }
                Function::KeepsFramePointer => (pair, table(from_sp, Saved::AtCfa(at))),
                Function::Generated => (pair, Rule::FrameRecord),
                Function::LeavesItAlone => (fp, table(from_sp, Saved::Unchanged)),
                Function::Clobbers => (7, table(from_sp, Saved::AtCfa(at))),
            };
            calls.push(caller + 0x10);
            rules.insert(caller + 0x10, rule);
        }
        let mut registers = Registers { pc: *calls.last().unwrap(), by_number: [0; 32] };
        registers.by_number[usize::from(sp_register.0)] = sp;
        registers.by_number[usize::from(fp_register.0)] = fp;
        Self { arch, registers, memory, rules, calls }
    }

    fn register(&self, Register(number): Register) -> u64 {
        self.registers.by_number[usize::from(number)]
    }

    /// Takes a sample as the kernel would, with `budget` bytes of the top. Frames come from the root.
    fn walk(&self, budget: u64) -> (Vec<u64>, Result<(), Cut>) {
        let (mut chain, mut next) = (Vec::new(), self.register(self.arch.frame_pointer()));
        while let Some(&saved) = self.memory.get(&next).filter(|_| chain.len() < 100) {
            chain.push(FrameRecord { address: next, return_address: self.memory[&(next + 8)] });
            next = saved;
        }
        let top_start = self.register(self.arch.stack_pointer());
        let words = (top_start..STACK_END.min(top_start + budget)).step_by(8);
        let top: Vec<u8> =
            words.flat_map(|at| self.memory.get(&at).unwrap_or(&0xdead).to_ne_bytes()).collect();
        let memory = StackMemory {
            chain: &chain,
            chain_next: next,
            top: Copied { start: top_start, bytes: &top, holes: 0 },
            ..StackMemory::default()
        };
        let (mut reader, mut frames) = (StackReader::new(&memory), Vec::new());
        let end = unwind(self.arch, &self.registers, &mut reader, |frame, _| {
            let rule = *self.rules.get(&frame.resumes_at())?;
            frames.insert(0, frame.resumes_at());
            Some(rule)
        });
        (frames, end)
    }

    /// Calls a leaf that has no frame yet, or no longer.
    fn enter_leaf(&mut self, rule: Rule) {
        let (caller, leaf) = (self.registers.pc, 0x9000);
        match self.arch {
            Arch::X86_64 => {
                self.registers.by_number[7] -= 8;
                self.memory.insert(self.registers.by_number[7], caller);
            }
            Arch::Aarch64 => self.registers.by_number[30] = caller,
        }
        self.registers.pc = leaf;
        self.rules.insert(leaf, rule);
        self.calls.push(leaf);
    }
}

const BOTH: [Arch; 2] = [Arch::X86_64, Arch::Aarch64];

#[test]
fn a_frameless_leaf_keeps_its_caller() {
    for arch in BOTH {
        for rule in [Rule::frameless(arch, 0), Rule::Go { stack_size: 0 }] {
            let mut thread = Thread::calling(arch, &[(Function::KeepsFramePointer, 2); 3]);
            thread.enter_leaf(rule);
            assert_eq!(thread.walk(8), (thread.calls.clone(), Ok(())), "{arch:?} {rule:?}");
        }
    }
}

#[test]
fn a_frame_pointer_that_was_popped_is_not_read_from_below_the_stack() {
    let mut thread = Thread::calling(Arch::X86_64, &[(Function::KeepsFramePointer, 2); 2]);
    let Rule::Table(at_return) = Rule::frameless(Arch::X86_64, 0) else { unreachable!() };
    thread.enter_leaf(Rule::Table(TableRule { frame_pointer: Saved::AtCfa(-16), ..at_return }));
    assert_eq!(thread.walk(8), (thread.calls.clone(), Ok(())));
}

#[test]
fn a_chain_that_loops_is_cut_without_repeating_itself() {
    for arch in BOTH {
        let mut thread = Thread::calling(arch, &[(Function::Generated, 0); 3]);
        let record = thread.register(arch.frame_pointer());
        thread.memory.insert(record, record);
        assert_eq!(thread.walk(4096), (thread.calls[2..].to_vec(), Err(Cut::BrokenChain)));
    }
}

#[test]
fn an_unreadable_block_is_not_taken_for_zeroes() {
    let memory = StackMemory {
        top: Copied { start: 0x1ff8, bytes: &[0; 24], holes: 0b10 },
        ..StackMemory::default()
    };
    assert_eq!(
        [0x1ff8, 0x1ffc, 0x2000].map(|at| StackReader::new(&memory).read(at)),
        [Some(0), None, None]
    );
}

fn functions(kinds: &'static [Function]) -> impl Strategy<Value = Vec<(Function, u64)>> {
    prop::collection::vec((prop::sample::select(kinds), 0..20_u64), 1..40)
}

fn any_rule() -> impl Strategy<Value = Rule> {
    let register = || (0..34_u8).prop_map(Register);
    let offset = || prop_oneof![-64..64, any::<i32>()];
    let saved = || {
        prop_oneof![
            Just(Saved::Unchanged),
            offset().prop_map(Saved::AtCfa),
            register().prop_map(Saved::InRegister),
            (register(), offset()).prop_map(|(base, at)| Saved::AtRegister(base, at)),
        ]
    };
    let cfa = (register(), offset(), prop::option::of(offset())).prop_map(|(base, at, more)| {
        more.map_or(Cfa::Offset(base, at), |more| Cfa::Stored(base, at, more))
    });
    let expression = prop::collection::vec(prop_oneof![any::<u8>(), 6..0x80_u8], 0..12);
    let cfa =
        prop_oneof![cfa, expression.prop_map(|it| Cfa::Expression(Expression::new(&it).unwrap()))];
    let table = (cfa, saved(), saved(), prop::collection::vec(saved(), 32)).prop_map(
        |(cfa, return_address, frame_pointer, others)| {
            let others = Others::collect(Arch::Aarch64, |Register(it)| others[usize::from(it)]);
            Rule::Table(TableRule { cfa, return_address, frame_pointer, others })
        },
    );
    prop_oneof![
        table,
        Just(Rule::FrameRecord),
        Just(Rule::Signal),
        any::<u32>().prop_map(|stack_size| Rule::Go { stack_size })
    ]
}

proptest! {
    #![proptest_config(crate::seeded_proptest())]

    #[test]
    fn frame_pointer_code_is_whole_without_any_stack_bytes(calls in functions(&[Function::KeepsFramePointer, Function::Generated])) {
        for arch in BOTH {
            let thread = Thread::calling(arch, &calls);
            prop_assert_eq!(thread.walk(0), (thread.calls.clone(), Ok(())));
        }
    }

    #[test]
    fn mixed_code_is_whole_with_all_of_the_stack_and_never_wrong_with_part_of_it(
        calls in functions(&[Function::KeepsFramePointer, Function::LeavesItAlone, Function::Clobbers]),
        budget in 0..4000_u64,
    ) {
        for arch in BOTH {
            let thread = Thread::calling(arch, &calls);
            prop_assert_eq!(thread.walk(1 << 20), (thread.calls.clone(), Ok(())));
            let (frames, end) = thread.walk(budget);
            prop_assert!(thread.calls.ends_with(&frames));
            prop_assert_eq!(end.is_ok(), frames == thread.calls);
        }
    }

    #[test]
    fn garbage_ends_in_bounded_time(
        words in prop::collection::vec(prop_oneof![any::<u64>(), (0..64_u64).prop_map(|word| 8 * word), Just(u64::MAX - 7)], 64),
        rules in prop::collection::vec(any_rule(), 1..8),
    ) {
        let chain: &[FrameRecord] = bytemuck::cast_slice(&words[..8]);
        let copied = |at: usize| Copied { start: words[at], bytes: bytemuck::cast_slice(&words), holes: words[at + 1] };
        let memory = StackMemory { chain, chain_next: words[9], top: copied(10), base: copied(12), far: copied(14) };
        for arch in BOTH {
            let registers = Registers { pc: words[0], by_number: words[32..].try_into().unwrap() };
            let (mut reader, mut rules, mut visits) = (StackReader::new(&memory), rules.iter().cycle(), 0);
            let _ = unwind(arch, &registers, &mut reader, |_, _| {
                visits += 1;
                rules.next().copied()
            });
            prop_assert!((1..=1024).contains(&visits));
        }
    }
}

#[test]
#[cfg(target_arch = "x86_64")]
fn the_walk_goes_on_from_the_registers_that_a_signal_has_saved() {
    const TRAMPOLINE: u64 = 0x9000;
    let calls = [(Function::KeepsFramePointer, 1), (Function::Clobbers, 2)];
    let mut thread = Thread::calling(Arch::X86_64, &calls);
    let (sp, fp) = (Arch::X86_64.stack_pointer(), Arch::X86_64.frame_pointer());
    let context = thread.register(sp) - 2048;
    let registers = context + std::mem::offset_of!(libc::ucontext_t, uc_mcontext) as u64;
    let saved = [
        (libc::REG_RIP, thread.registers.pc),
        (libc::REG_RSP, thread.register(sp)),
        (libc::REG_RBP, thread.register(fp)),
    ];
    thread.memory.extend(saved.map(|(number, value)| (registers + 8 * number as u64, value)));
    thread.registers.pc = TRAMPOLINE;
    thread.registers.by_number[usize::from(sp.0)] = context;
    thread.rules.insert(TRAMPOLINE, Rule::Signal);
    thread.calls.push(TRAMPOLINE);
    assert_eq!(thread.walk(4096), (thread.calls.clone(), Ok(())));
}
