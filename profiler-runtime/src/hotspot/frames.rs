//! Names a frame of the interpreter, a compiled method or a stub, and finds its caller.

use profiler_binary::Arch;
use profiler_binary::unwind::{Cfa, FrameAddress, Others, Register, Rule, Saved, TableRule};
use profiler_model::reasons::{Cut, Guess};
use profiler_model::{Language, Step};

use super::places::{Lookup, Place};
use crate::context::{Context, MachineFrame};
use crate::function::{Function, SourceFrame};
use crate::runtime::Unwound;

/// The words of an interpreted frame, below its frame pointer.
const CALLERS_SP: i32 = -8;
const METHOD: i64 = -24;
/// A stub that has no frame record has pushed no more words than this.
const MOST_PUSHED: i32 = 24;
/// A method's arguments and locals take less than this.
const MOST_LOCALS: u64 = 1 << 16;

/// The registers that the interpreter uses, by their DWARF numbers.
struct Conventions {
    /// Points at the bytecode that runs.
    bytecode: u8,
    /// On the way into a method, one of these holds the caller's stack pointer.
    callers_sp: &'static [u8],
    /// Holds the return address there, while the locals are pushed.
    return_address: u8,
}

const X86_64: Conventions = Conventions { bytecode: 13, callers_sp: &[13], return_address: 0 };
const AARCH64: Conventions =
    Conventions { bytecode: 22, callers_sp: &[19, 13], return_address: 30 };

pub(super) fn visit(
    lookup: &mut Lookup,
    frame: &MachineFrame,
    out: &mut Vec<SourceFrame>,
) -> Unwound {
    let (arch, layout) = (lookup.context.arch, lookup.layout);
    if layout.interpreter.contains(&frame.address.for_lookup()) {
        return interpreted(lookup, frame, out);
    }
    if frame.address == FrameAddress::Return(layout.call_stub_return) {
        out.push(stub(lookup, "call_stub"));
        return Ok((frame_record(arch, Cfa::Offset(arch.frame_pointer(), 16)), Step::Direct));
    }
    let Some(mut place) = lookup.place(frame.address) else { return gone(lookup, out) };
    if let Some(offset) = place.original_pc {
        let pc = lookup.context.stack.word(frame.sp.wrapping_add(offset));
        place = match pc.map(|pc| lookup.place(FrameAddress::Return(pc))) {
            Some(Some(original)) => original,
            Some(None) => return gone(lookup, out),
            None => place,
        };
    }
    let is_stub = place.frames[0].is_stub();
    if frame.calls_function && !place.is_after_java_call && place.original_pc.is_none() {
        if !is_stub {
            return gone(lookup, out);
        }
        // Its callers lie in the heap, until the virtual thread returns to them.
        if place.rule.is_none() && is_named(&place, "ontinuation") {
            return Err(Cut::VirtualThread);
        }
    }
    out.extend_from_slice(&place.frames);
    let step = match () {
        () if place.is_approximate => Step::Guessed(Guess::InlinedCalls),
        () if layout.keeps_frame_pointers => Step::Direct,
        () => Step::Bridged,
    };
    let by_record = frame_record(arch, Cfa::Offset(arch.frame_pointer(), 16));
    if frame.registers.is_none() {
        return Ok((place.rule.unwrap_or_else(|| calling_stub(lookup, frame, by_record)), step));
    }
    if let Some(rule) = place.rule.filter(|_| !is_stub) {
        // Its caller shows whether the instructions were read right.
        match return_address(lookup, frame, rule) {
            Some(address) if !layout.code_cache.contains(address) => {}
            _ => return Ok((rule, step)),
        }
    }
    running_stub(lookup, frame, &place, by_record).ok_or(Cut::BrokenChain)
}

fn gone(lookup: &mut Lookup, out: &mut Vec<SourceFrame>) -> Unwound {
    out.push(lookup.context.unknown(Language::Jvm));
    Err(Cut::CodeGone)
}

fn stub(lookup: &mut Lookup, name: &str) -> SourceFrame {
    SourceFrame::new(Language::Jvm, lookup.context.cache.intern(Function::stub(name)), 0)
}

fn is_named(place: &Place, part: &str) -> bool {
    place.frames[0].function.as_ref().is_ok_and(|function| function.name.contains(part))
}

/// The frame pointer points at its caller's, and at the return address.
fn frame_record(arch: Arch, cfa: Cfa) -> Rule {
    Rule::Table(TableRule {
        cfa,
        return_address: Saved::AtRegister(arch.frame_pointer(), 8),
        frame_pointer: Saved::AtRegister(arch.frame_pointer(), 0),
        others: Others::LOST,
    })
}

/// The stub of the barrier at a method's entry pushes a word before its frame record.
fn calling_stub(lookup: &mut Lookup, frame: &MachineFrame, by_record: Rule) -> Rule {
    let Rule::Table(usual) = by_record else { return by_record };
    let fp = lookup.context.arch.frame_pointer();
    let (cfa, slot) = (Cfa::Offset(fp, 24), Saved::AtRegister(fp, 16));
    let has_extra_word = return_address(lookup, frame, by_record) == Some(u64::MAX);
    if has_extra_word {
        Rule::Table(TableRule { cfa, return_address: slot, ..usual })
    } else {
        by_record
    }
}

/// The JVM's binary has a few routines in assembly, which copy memory or spin and call nothing.
pub(super) fn without_unwind_table(context: &Context, frame: &MachineFrame) -> Unwound {
    let caller = match context.arch {
        Arch::X86_64 => frame.registers.and_then(|_| context.stack.peek(frame.sp)),
        Arch::Aarch64 => frame.registers.map(|registers| registers[30]),
    };
    caller.and_then(|address| context.stack.is_generated(address)).ok_or(Cut::NoUnwindRule)?;
    Ok((Rule::frameless(context.arch, 0), Step::Bridged))
}

/// Stubs are written by hand, and no table says how far one has got. So the likely rules are tried
/// in turn, until one gives an address that a call returns to.
fn running_stub(
    lookup: &mut Lookup,
    frame: &MachineFrame,
    place: &Place,
    by_record: Rule,
) -> Option<(Rule, Step)> {
    let arch = lookup.context.arch;
    let just_called = Rule::frameless(arch, 0);
    let has_no_frame =
        ["table", "adapters", "InlineCache", "icache"].iter().any(|it| is_named(place, it))
            || !place.frames[0].is_stub();
    let first = match (arch, place.instruction) {
        // push %rbp, or ret
        (Arch::X86_64, [0x55 | 0xc3, ..]) => Some(just_called),
        // mov %rsp, %rbp
        (Arch::X86_64, [0x48, 0x8b, 0xec, _]) => Some(Rule::frameless(arch, 8)),
        _ => has_no_frame.then_some(just_called),
    };
    let is_near = frame.fp.is_some_and(|fp| fp.wrapping_sub(frame.sp) < MOST_LOCALS);
    let likely = [first, is_near.then_some(by_record), place.rule, Some(just_called)];
    let likely = likely.into_iter().flatten().map(|rule| (rule, Step::Bridged));
    let pushes = if arch == Arch::X86_64 { 1..MOST_PUSHED } else { 0..0 };
    let searched =
        pushes.map(|words| (Rule::frameless(arch, 8 * words), Step::Guessed(Guess::StackSearched)));
    likely.chain(searched).find(|&(rule, _)| {
        return_address(lookup, frame, rule).is_some_and(|address| is_return_site(lookup, address))
    })
}

/// What one of this module's rules gives for a frame.
fn return_address(lookup: &Lookup, frame: &MachineFrame, rule: Rule) -> Option<u64> {
    let register = |register: Register| match frame.registers {
        Some(registers) => registers.get(usize::from(register.0)).copied(),
        None => frame.fp.filter(|_| register == lookup.context.arch.frame_pointer()),
    };
    let Rule::Table(TableRule { cfa, return_address, .. }) = rule else { return None };
    let (base, offset) = match (return_address, cfa) {
        (Saved::AtCfa(offset), Cfa::Offset(base, more)) => (base, offset + more),
        (Saved::AtRegister(base, offset), _) => (base, offset),
        (Saved::InRegister(own), _) => return register(own),
        _ => return register(lookup.context.arch.return_address()),
    };
    lookup.context.stack.peek(register(base)?.wrapping_add_signed(offset.into()))
}

fn is_return_site(lookup: &mut Lookup, address: u64) -> bool {
    // On aarch64 the top bits may hold a signature.
    let address = if lookup.context.arch == Arch::Aarch64 { address << 16 >> 16 } else { address };
    if !lookup.layout.code_cache.contains(address) {
        // The JVM's own code calls some stubs.
        return lookup.context.stack.is_generated(address) == Some(false);
    }
    lookup.layout.interpreter.contains(&address)
        || address == lookup.layout.call_stub_return
        || lookup.place(FrameAddress::Return(address)).is_some_and(|place| {
            place.is_after_java_call || place.is_after_call || place.original_pc.is_some()
        })
}

fn interpreted(lookup: &mut Lookup, frame: &MachineFrame, out: &mut Vec<SourceFrame>) -> Unwound {
    let (arch, stack) = (lookup.context.arch, lookup.context.stack);
    let conventions = if arch == Arch::X86_64 { &X86_64 } else { &AARCH64 };
    let saved_bytecode: i64 = match arch {
        _ if lookup.layout.is_jdk_8 => -56,
        Arch::X86_64 => -64,
        Arch::Aarch64 => -72,
    };
    let slot = |offset| {
        let address = frame.fp?.wrapping_add_signed(offset);
        (address >= frame.sp).then(|| stack.word(address))?
    };
    let (address, saved) = (slot(METHOD), slot(saved_bytecode));
    let method = address.filter(|_| saved.is_some()).and_then(|address| lookup.method(address));
    let running = frame.registers.map(|registers| registers[usize::from(conventions.bytecode)]);
    let running = running.filter(|at| method.as_ref().is_some_and(|it| it.bytecodes.contains(at)));
    if running.is_none()
        && let Some(rule) = between_methods(lookup, frame, conventions)
    {
        out.push(stub(lookup, "Interpreter"));
        return Ok((rule, Step::Bridged));
    }
    out.push(match (method, running.or(saved)) {
        (Some(method), Some(at)) => {
            // While JDK 8 collects, the word holds the index itself. A native method has 0.
            let index = at.checked_sub(method.bytecodes.start).unwrap_or(at);
            SourceFrame::at(Language::Jvm, method.function, index as u32)
        }
        (None, Some(_)) => lookup.context.unknown(Language::Jvm),
        (_, None) => stub(lookup, "Interpreter"),
    });
    Ok((frame_record(arch, Cfa::Stored(arch.frame_pointer(), CALLERS_SP, 0)), Step::Direct))
}

/// The rule while the interpreter enters or leaves a method. The frame pointer is then the caller's,
/// or that of a frame that is half built.
fn between_methods(lookup: &mut Lookup, frame: &MachineFrame, own: &Conventions) -> Option<Rule> {
    let (arch, registers, fp) = (lookup.context.arch, frame.registers?, frame.fp?);
    let without_frame = |callers_sp, return_address| {
        let cfa = Cfa::Offset(Register(callers_sp), 0);
        let (frame_pointer, others) = (Saved::Unchanged, Others::LOST);
        Rule::Table(TableRule { cfa, return_address, frame_pointer, others })
    };
    let is_on_stack =
        |&&number: &&u8| registers[usize::from(number)].wrapping_sub(frame.sp) < 8 * MOST_LOCALS;
    let mut rules = Vec::new();
    if let Some(&callers_sp) = own.callers_sp.iter().find(is_on_stack) {
        if (frame.sp..registers[usize::from(callers_sp)]).contains(&fp) {
            rules.push(frame_record(arch, Cfa::Offset(Register(callers_sp), 0)));
        }
        let on_stack = [0, 8].map(|offset| Saved::AtRegister(arch.stack_pointer(), offset));
        let places = [Saved::InRegister(Register(own.return_address))].into_iter().chain(on_stack);
        rules.extend(places.map(|place| without_frame(callers_sp, place)));
    } else if arch == Arch::X86_64 {
        // On the way out, the return address is in r13 and the caller's stack pointer in rbx.
        rules.push(without_frame(3, Saved::InRegister(Register(13))));
    }
    rules.into_iter().find(|&rule| {
        let address = return_address(lookup, frame, rule);
        address
            .is_some_and(|it| lookup.layout.code_cache.contains(it) && is_return_site(lookup, it))
    })
}
