//! Two questions about a function, for those who probe it or read what it writes.

use std::cell::LazyCell;
use std::ops::Range;

use foldhash::HashSet;

use super::instruction::{Effect, Flow};
use super::reader::Reader;
use crate::{Arch, Elf, Source, Stubs};

/// The instructions by which a call of the function at `start` returns, in it or in a function that
/// it jumps to. Those behind an indirect jump are not found.
pub fn return_instructions(elf: &Elf, source: &impl Source, start: u64) -> Vec<u64> {
    let Some(mut code) = Reader::new(elf, source) else { return Vec::new() };
    let stubs = LazyCell::new(|| Stubs::read(elf, source).ok());
    let (mut waiting, mut seen, mut found) = (vec![start], HashSet::default(), Vec::new());
    while let Some(address) = waiting.pop() {
        // Zeros may follow a call that does not return. On x86-64 they would be read out of step.
        let is_filling = || elf.bytes_at(source, address, 1).is_ok_and(|byte| byte == [0]);
        if !seen.insert(address) || code.arch == Arch::X86_64 && is_filling() {
            continue;
        }
        if code.is_stub(address) {
            waiting.extend(stubs.as_ref().and_then(|it| it.own_target(elf, source, address)));
            continue;
        }
        let instruction = code.at(address);
        let after = address.wrapping_add(instruction.len);
        match instruction.flow {
            Flow::Next | Flow::Padding | Flow::Call(_) => waiting.push(after),
            Flow::Jump(target) => waiting.push(target),
            Flow::Branch(target) => waiting.extend([after, target]),
            Flow::Return => found.push(address),
            Flow::IndirectJump | Flow::TailCall | Flow::Stop => {}
        }
    }
    found
}

/// The first offset in `offsets` that the short function at `start` adds to a pointer.
pub(crate) fn first_field(
    elf: &Elf,
    source: &impl Source,
    start: u64,
    offsets: Range<i32>,
) -> Option<u32> {
    let mut code = Reader::new(elf, source)?.limited_to(64);
    let (stack_pointer, mut address) = (code.arch.stack_pointer(), start);
    while !code.is_exhausted() {
        let instruction = code.at(address);
        address = address.wrapping_add(instruction.len);
        for effect in instruction.effects.into_iter().flatten() {
            if let Effect::Store { base, offset, .. }
            | Effect::Load { base, offset, .. }
            | Effect::Copy { from: base, plus: offset, .. } = effect
                && base != stack_pointer
                && offsets.contains(&offset)
                // On aarch64, a variable's address is made in this register.
                && base.0 != 27
            {
                return Some(offset as u32);
            }
        }
    }
    None
}
