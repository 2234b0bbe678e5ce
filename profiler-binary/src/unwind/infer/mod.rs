//! Works out a frame from the instructions of its function, for code without unwind tables.
//!
//! Stripped code does not say where its functions start, but each path to a `ret` undoes the frame.
//! So the instructions are run on symbols from the frame's address on. Only a function that never
//! returns is run from a likely start up to that address.

mod aarch64;
mod callee;
mod instruction;
mod paths;
mod reader;
mod state;
mod survey;
mod x86;

use std::borrow::Cow;

use foldhash::HashSet;

pub use self::callee::{Callee, callee, reach};
use self::instruction::Flow;
use self::paths::{Paths, Place};
use self::reader::Reader;
use self::state::{Origins, State, Value};
pub(crate) use self::survey::first_field;
pub use self::survey::return_instructions;
use super::rule::{FrameAddress, TableRule};
use crate::{Arch, Elf, Source};

/// How far before an address its function's start is looked for.
const START_REACH: u64 = 4096;
/// How many called functions, and how many instructions of each, are searched for a return.
const MOST_CALLEES: usize = 32;
const MOST_IN_CALLEE: usize = 1000;
const MOST_IN_GENERATED: u32 = 3000;

/// `frame` holds an address as the linker gave it.
pub fn infer_rule(elf: &Elf, source: &impl Source, frame: FrameAddress) -> Option<TableRule> {
    let by_end = from_end(&mut Reader::new(elf, source)?, frame);
    by_end.or_else(|| from_start(&mut Reader::new(elf, source)?, frame))
}

/// For generated code, which `memory` has at its addresses. A compiler can make no end of it, so the
/// search is short.
pub fn infer_generated(arch: Arch, memory: &impl Source, frame: FrameAddress) -> Option<TableRule> {
    let elf = Elf::of_memory(arch);
    from_end(&mut Reader::new(&elf, memory)?.limited_to(MOST_IN_GENERATED), frame)
}

pub(super) fn follows_call(elf: &Elf, source: &impl Source, address: u64) -> bool {
    Reader::new(elf, source).is_none_or(|mut code| !code.calls_before(address).is_empty())
}

/// Whether the code at a return address makes the `exit` system call, as `clone` does in musl.
pub(super) fn ends_thread(elf: &Elf, source: &impl Source, address: u64) -> bool {
    let code = elf.bytes_at(source, address, 16).unwrap_or_default();
    let exits: &[&[u8]] = match elf.arch {
        // mov $60, %al or %eax; syscall
        Some(Arch::X86_64) => &[&[0xb0, 60, 0x0f, 0x05], &[0xb8, 60, 0, 0, 0, 0x0f, 0x05]],
        // mov x8, #93; svc #0
        _ => &[&[0xa8, 0x0b, 0x80, 0xd2, 0x01, 0, 0, 0xd4]],
    };
    exits.iter().any(|exit| memchr::memmem::find(&code, exit).is_some_and(|at| at <= 4))
}

fn from_end(code: &mut Reader<impl Source>, frame: FrameAddress) -> Option<TableRule> {
    let (mut state, mut origins) = (State::new(code.arch), Origins::default());
    if let FrameAddress::Return(address) = frame {
        let target = code.calls_before(address).into_iter().flatten().next();
        state.step_over(target, &mut origins);
    }
    let (mut paths, mut by_tail_call) = (Paths::from(frame.resumes_at(), state, origins), None);
    paths.follows_cases = true;
    while let Some(place) = paths.next(code) {
        let is_certain = match place.instruction.flow {
            Flow::Return | Flow::TailCall => true,
            Flow::IndirectJump if place.state.has_popped && by_tail_call.is_none() => false,
            _ => continue,
        };
        let rule = place.state.rule_at_start(place.origins);
        match rule.filter(|_| keeps_to_abi(code, place.state, place.state.cfa_at_return())) {
            Some(rule) if is_certain => return Some(rule),
            rule => by_tail_call = by_tail_call.or(rule),
        }
        paths.follows_cases = by_tail_call.is_none();
    }
    by_tail_call
}

/// A path that steps over a call to `abort` runs into the next function, and is then a word off.
/// Compilers misalign the stack only for a function that they can see, and that returns.
fn keeps_to_abi(code: &mut Reader<impl Source>, state: &State, cfa: Value) -> bool {
    state.misaligned_calls(cfa).all(|target| target.is_some_and(|target| returns(code, target)))
}

fn returns(code: &mut Reader<impl Source>, function: u64) -> bool {
    if let Some(&known) = code.returning.get(&function) {
        return known;
    } else if code.returning.len() >= MOST_CALLEES {
        return false;
    }
    // A path through a recursive call proves nothing.
    code.returning.insert(function, false);
    let mut paths = Paths::from(function, State::new(code.arch), Origins::default());
    for _ in 0..MOST_IN_CALLEE {
        let Some(Place { instruction, state, .. }) = paths.next(code) else { break };
        let cfa = state.cfa_at_entry();
        if instruction.flow == Flow::Return
            && state.cfa_at_return() == cfa
            && keeps_to_abi(code, state, cfa)
        {
            code.returning.insert(function, true);
            return true;
        }
    }
    false
}

fn from_start(code: &mut Reader<impl Source>, frame: FrameAddress) -> Option<TableRule> {
    let mut tried = HashSet::default();
    for start in likely_starts(code, frame.for_lookup()) {
        if tried.contains(&start) {
            continue;
        }
        let mut paths = Paths::from(start, State::new(code.arch), Origins::default());
        match rule_on_paths(code, &mut paths, frame) {
            Ok(Some(rule)) if !code.is_exhausted() => return Some(rule),
            Ok(_) => tried.extend(paths.seen),
            Err(NoFunction) => {}
        }
    }
    None
}

struct NoFunction;

/// A block in the middle of a function gives itself away: it calls, or returns, with no frame made.
fn rule_on_paths(
    code: &mut Reader<impl Source>,
    paths: &mut Paths,
    frame: FrameAddress,
) -> Result<Option<TableRule>, NoFunction> {
    let mut rule = None;
    while let Some(Place { address, instruction, state, .. }) = paths.next(code) {
        let (cfa, is_certain) = (state.cfa_at_entry(), !state.has_called());
        let mut is_frame = frame == FrameAddress::Interrupted(address);
        let mut state = Cow::Borrowed(state);
        match instruction.flow {
            Flow::Return if is_certain && state.cfa_at_return() != cfa => return Err(NoFunction),
            Flow::Call(target) if !is_frame => {
                is_frame = frame == FrameAddress::Return(address.wrapping_add(instruction.len));
                state.to_mut().step_over(target, &mut Origins::default());
            }
            _ => {}
        }
        if (is_frame || is_certain) && !keeps_to_abi(code, &state, cfa) {
            return Err(NoFunction);
        }
        if is_frame {
            rule = Some(state.rule_at_end().ok_or(NoFunction)?);
        }
    }
    Ok(rule)
}

/// The places up to `address` that the instruction before them does not lead to, in order.
fn likely_starts(code: &mut Reader<impl Source>, address: u64) -> Vec<u64> {
    // On x86-64, decoding from the middle of an instruction soon falls into step.
    let (mut at, mut starts) = (address.saturating_sub(START_REACH) & !3, Vec::new());
    let mut is_after_end = false;
    while at <= address && !code.is_exhausted() {
        let instruction = code.at(at);
        if instruction.flow != Flow::Padding {
            if is_after_end {
                starts.push(at);
            }
            is_after_end = !matches!(instruction.flow, Flow::Next | Flow::Branch(_));
        }
        at = at.saturating_add(instruction.len);
    }
    starts
}
