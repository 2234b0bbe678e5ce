//! Runs instructions on symbols: what each register holds, in terms of what they held at the start.

use super::instruction::{Effect, Flow, Instruction};
use crate::Arch;
use crate::unwind::rule::{Cfa, Others, Register, Saved, TableRule};

/// Of each, per path.
const MOST_STORES: usize = 48;
const MOST_CALLS: usize = 32;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Value {
    origin: Origin,
    offset: i32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Origin {
    Zero,
    Register(Register),
    /// What lay in memory at the start. Its address has this index in [`Origins`].
    Loaded(u32),
    /// Nothing is known but that it equals itself, as for a stack pointer that was just aligned.
    Opaque(u32),
}

/// What the paths from one start share.
#[derive(Default)]
pub(super) struct Origins {
    addresses: Vec<Value>,
    opaque: u32,
}

/// A call that a path has stepped over.
#[derive(Clone, Copy, PartialEq)]
struct Call {
    target: Option<u64>,
    sp: Value,
}

#[derive(Clone)]
pub(super) struct State {
    arch: Arch,
    registers: [Value; 32],
    /// (address, value)
    stores: Vec<(Value, Value)>,
    calls: Vec<Call>,
    /// Whether the stack pointer has risen since the last call or branch, as in an epilogue.
    pub(super) has_popped: bool,
}

impl Value {
    fn initial(register: Register) -> Self {
        Self { origin: Origin::Register(register), offset: 0 }
    }

    fn plus(self, more: i32) -> Self {
        Self { offset: self.offset.wrapping_add(more), ..self }
    }

    /// How far above `other` it lies, if that is known.
    fn above(self, other: Self) -> Option<i32> {
        (self.origin == other.origin).then(|| self.offset.wrapping_sub(other.offset))
    }
}

impl Origins {
    fn opaque(&mut self) -> Value {
        self.opaque += 1;
        Value { origin: Origin::Opaque(self.opaque), offset: 0 }
    }

    fn loaded(&mut self, address: Value) -> Value {
        self.addresses.push(address);
        Value { origin: Origin::Loaded(self.addresses.len() as u32 - 1), offset: 0 }
    }
}

impl State {
    pub(super) fn new(arch: Arch) -> Self {
        let registers = std::array::from_fn(|number| Value::initial(Register(number as u8)));
        Self { arch, registers, stores: Vec::new(), calls: Vec::new(), has_popped: false }
    }

    fn get(&self, Register(number): Register) -> Value {
        self.registers[usize::from(number)]
    }

    fn sp(&self) -> Value {
        self.get(self.arch.stack_pointer())
    }

    pub(super) fn run(&mut self, instruction: &Instruction, origins: &mut Origins) {
        let sp_before = self.sp();
        for effect in instruction.effects.into_iter().flatten() {
            match effect {
                Effect::Copy { to, from, plus } => {
                    self.registers[usize::from(to.0)] = self.get(from).plus(plus);
                }
                Effect::Constant { to, value } => {
                    self.registers[usize::from(to.0)] =
                        Value { origin: Origin::Zero, offset: value };
                }
                Effect::Add { to, from, other, sign } => {
                    self.registers[usize::from(to.0)] = match self.get(other) {
                        Value { origin: Origin::Zero, offset } => {
                            self.get(from).plus(offset.wrapping_mul(sign))
                        }
                        _ => origins.opaque(),
                    };
                }
                Effect::Load { to, base, offset } => {
                    let address = self.get(base).plus(offset);
                    self.registers[usize::from(to.0)] = self.load(address, origins);
                }
                Effect::Store { from, base, offset } => {
                    self.store(self.get(base).plus(offset), self.get(from));
                }
            }
        }
        self.overwrite(instruction.overwrites, origins);
        match instruction.flow {
            Flow::Call(target) => self.step_over(target, origins),
            Flow::Branch(_) => self.has_popped = false,
            _ if self.sp() != sp_before => {
                self.has_popped = self.sp().above(sp_before).is_none_or(|risen| risen > 0);
            }
            _ => {}
        }
    }

    /// A register that the code goes on to rely on has survived the call, whatever the ABI says.
    pub(super) fn step_over(&mut self, target: Option<u64>, origins: &mut Origins) {
        self.overwrite(1 << self.arch.return_address().0, origins);
        self.has_popped = false;
        // Past the limit, a call counts as one whose target is not known.
        let call = Call { target: target.filter(|_| self.calls.len() < MOST_CALLS), sp: self.sp() };
        if self.calls.len() < 2 * MOST_CALLS && !self.calls.contains(&call) {
            self.calls.push(call);
        }
    }

    fn overwrite(&mut self, mut registers: u32, origins: &mut Origins) {
        while registers != 0 {
            self.registers[registers.trailing_zeros() as usize] = origins.opaque();
            registers &= registers - 1;
        }
    }

    fn load(&self, address: Value, origins: &mut Origins) -> Value {
        let stored = self.stores.iter().find(|(place, _)| *place == address);
        stored.map_or_else(|| origins.loaded(address), |&(_, value)| value)
    }

    fn store(&mut self, address: Value, value: Value) {
        let is_full = self.stores.len() == MOST_STORES;
        match self.stores.iter_mut().find(|(place, _)| *place == address) {
            Some((_, old)) => *old = value,
            None if is_full => {}
            None => self.stores.push((address, value)),
        }
    }

    pub(super) fn has_called(&self) -> bool {
        !self.calls.is_empty()
    }

    /// The frame's address, for a state that is about to return.
    pub(super) fn cfa_at_return(&self) -> Value {
        self.sp().plus(self.arch.call_bytes())
    }

    /// The frame's address, for a path that started with its function.
    pub(super) fn cfa_at_entry(&self) -> Value {
        Value::initial(self.arch.stack_pointer()).plus(self.arch.call_bytes())
    }

    /// The targets of the calls that were made without a frame, or without the ABI's alignment.
    pub(super) fn misaligned_calls(&self, cfa: Value) -> impl Iterator<Item = Option<u64>> {
        let is_misaligned =
            move |call: &&Call| cfa.above(call.sp).is_some_and(|it| it <= 0 || it % 16 != 0);
        self.calls.iter().filter(is_misaligned).map(|call| call.target)
    }

    /// The rule where the path started, for a state that is about to return.
    pub(super) fn rule_at_start(&self, origins: &Origins) -> Option<TableRule> {
        let (arch, frame) = (self.arch, self.cfa_at_return());
        let source = |value: Value| match value.origin {
            Origin::Loaded(index) => Some(origins.addresses[index as usize]),
            _ => None,
        };
        let cfa = match (frame.origin, source(frame)) {
            (Origin::Register(register), _) => Cfa::Offset(register, frame.offset),
            (_, Some(Value { origin: Origin::Register(register), offset })) => {
                Cfa::Stored(register, offset, frame.offset)
            }
            _ => return None,
        };
        let at = |address: Value| match (address.above(frame), address.origin) {
            (Some(offset), _) => Saved::AtCfa(offset),
            (None, Origin::Register(base)) => Saved::AtRegister(base, address.offset),
            _ => Saved::Lost,
        };
        let saved = |register| match self.get(register) {
            value if value == Value::initial(register) => Saved::Unchanged,
            Value { origin: Origin::Register(other), offset: 0 } => Saved::InRegister(other),
            value => source(value).filter(|_| value.offset == 0).map_or(Saved::Lost, at),
        };
        let return_address = match arch {
            // What the path has put there itself is no caller's address.
            Arch::X86_64 if self.stores.iter().any(|(place, _)| *place == self.sp()) => {
                return None;
            }
            Arch::X86_64 => Saved::AtCfa(-8),
            Arch::Aarch64 => saved(arch.return_address()),
        };
        self.rule(cfa, return_address, saved)
    }

    /// The rule where the path has got to, if it started with its function.
    pub(super) fn rule_at_end(&self) -> Option<TableRule> {
        let (arch, frame) = (self.arch, self.cfa_at_entry());
        let (sp, fp) = (arch.stack_pointer(), arch.frame_pointer());
        let in_register = |register| Some(Cfa::Offset(register, frame.above(self.get(register))?));
        let in_slot = |&(place, value): &(Value, Value)| {
            Some(Cfa::Stored(sp, place.above(self.sp())?, frame.above(value)?))
        };
        let cfa = [sp, fp].into_iter().chain((0..32).map(Register)).find_map(in_register);
        let cfa = cfa.or_else(|| self.stores.iter().find_map(in_slot))?;
        let saved = |register| {
            let mut copies = self.stores.iter().filter(|it| it.1 == Value::initial(register));
            match copies.find_map(|(place, _)| place.above(frame)) {
                _ if self.get(register) == Value::initial(register) => Saved::Unchanged,
                Some(offset) => Saved::AtCfa(offset),
                None => Saved::Lost,
            }
        };
        let return_address = match arch {
            Arch::X86_64 => Saved::AtCfa(-8),
            Arch::Aarch64 => saved(arch.return_address()),
        };
        self.rule(cfa, return_address, saved)
    }

    fn rule(
        &self,
        cfa: Cfa,
        return_address: Saved,
        saved: impl Fn(Register) -> Saved,
    ) -> Option<TableRule> {
        let arch = self.arch;
        let is_below = matches!(cfa, Cfa::Offset(base, bytes) if base == arch.stack_pointer() && bytes < arch.call_bytes());
        let is_popped = matches!((cfa, return_address), (Cfa::Offset(base, bytes), Saved::AtCfa(at)) if base == arch.stack_pointer() && bytes.saturating_add(at) < 0);
        if is_below || is_popped || return_address == Saved::Lost {
            return None;
        }
        let others = Others::collect(arch, |register| match saved(register) {
            _ if register == arch.stack_pointer() => Saved::Unchanged,
            Saved::AtCfa(_) if arch.callee_saved() >> register.0 & 1 == 0 => Saved::Lost,
            saved => saved,
        });
        Some(TableRule { cfa, return_address, frame_pointer: saved(arch.frame_pointer()), others })
    }
}
