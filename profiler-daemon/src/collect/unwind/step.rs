//! One step of a walk: from a frame's registers to its caller's.

use profiler_binary::Arch;
use profiler_binary::unwind::{
    Cfa, FrameAddress, Operand, Others, Register, Rule, Saved, TableRule,
};
use profiler_common::MAX_STACK_SWITCHES;
use profiler_model::reasons::Cut;

use super::memory::StackReader;
use super::registers::{OtherRegisters, Value};
use crate::capture::Registers;

pub(crate) struct Walker<'a, 'b> {
    arch: Arch,
    stack: &'a mut StackReader<'b>,
    is_leaf: bool,
    pc: u64,
    sp: u64,
    /// False on aarch64 after a step by frame record, which does not say how large the frame was.
    sp_is_exact: bool,
    fp: Value,
    link: Value,
    others: OtherRegisters,
    stack_switches: u32,
    switched_to: Option<u64>,
}

/// On aarch64 the top bits of a return address may hold its signature.
pub(super) fn return_to(arch: Arch, address: u64) -> FrameAddress {
    FrameAddress::Return(if arch == Arch::Aarch64 { address & ((1 << 48) - 1) } else { address })
}

impl<'a, 'b> Walker<'a, 'b> {
    pub(super) fn new(arch: Arch, leaf: &Registers, stack: &'a mut StackReader<'b>) -> Self {
        let of = |Register(number)| leaf.by_number[usize::from(number)];
        Self {
            arch,
            stack,
            is_leaf: true,
            pc: leaf.pc,
            sp: of(arch.stack_pointer()),
            sp_is_exact: true,
            fp: Value::Known(of(arch.frame_pointer())),
            others: OtherRegisters::new(leaf.by_number),
            link: if arch == Arch::Aarch64 {
                Value::Known(of(arch.return_address()))
            } else {
                Value::Lost
            },
            stack_switches: 0,
            switched_to: None,
        }
    }

    pub(crate) fn stack_pointer(&self) -> u64 {
        self.sp
    }

    pub(crate) fn frame_pointer(&mut self) -> Option<u64> {
        let fp = self.load(self.fp).ok()?;
        self.fp = Value::Known(fp);
        Some(fp)
    }

    /// None at the root.
    #[inline(always)]
    pub(super) fn caller(&mut self, rule: &Rule) -> Result<Option<FrameAddress>, Cut> {
        let caller = match self.along_chain(rule) {
            Some(caller) => Some(caller),
            None => self.by_rule(rule)?,
        };
        (self.pc, self.is_leaf) = (caller.map_or(0, FrameAddress::resumes_at), false);
        Ok(caller)
    }

    /// A short cut for most frames: the rule asks for just the record that the chain has next.
    #[inline(always)]
    fn along_chain(&mut self, rule: &Rule) -> Option<FrameAddress> {
        let &Rule::Table(TableRule {
            cfa: Cfa::Offset(register, offset),
            frame_pointer: Saved::AtCfa(record_at),
            return_address: Saved::AtCfa(return_at),
            ref others,
        }) = rule
        else {
            return None;
        };
        let cfa = self.plus(register, offset).ok()?;
        let record = cfa.wrapping_add_signed(record_at.into());
        if return_at.wrapping_sub(record_at) != 8 || !(self.sp..cfa).contains(&record) {
            return None;
        }
        let (fp, return_address) = self.stack.next_record(record)?;
        let caller =
            Some(return_to(self.arch, return_address)).filter(|it| it.resumes_at() != 0)?;
        self.others.restore(others, cfa, self.sp);
        (self.fp, self.sp, self.sp_is_exact, self.link) =
            (Value::Known(fp), cfa, true, Value::Lost);
        Some(caller)
    }

    #[inline(never)]
    fn by_rule(&mut self, rule: &Rule) -> Result<Option<FrameAddress>, Cut> {
        // Only a function whose return address is in a register can have no frame at all, as `vfork`.
        let (callee_sp, may_be_frameless) =
            (self.sp, self.is_leaf || !matches!(self.link, Value::Lost));
        let caller = match *rule {
            Rule::Table(ref rule) => match self.by_table(rule)? {
                // How runtimes end the stack of a coroutine. After a guess it proves nothing.
                FrameAddress::Return(0) => return Ok(None),
                caller => caller,
            },
            Rule::Inferred(ref rule) => self.by_table(rule)?,
            Rule::FrameRecord | Rule::GoSwitch => self.by_frame_record()?,
            Rule::GoGrowth => return Err(Cut::StackGrowth),
            Rule::Go { stack_size } => self.by_go_stack_size(stack_size.into())?,
            Rule::Signal => self.by_signal_context()?,
            Rule::Outermost | Rule::FiberEntry => return Ok(None),
            Rule::Missing => return Err(Cut::NoUnwindRule),
            Rule::Unsupported => return Err(Cut::UnsupportedRule),
        };
        if self.sp < callee_sp || (self.sp == callee_sp && !may_be_frameless) {
            let is_loop =
                self.sp == callee_sp || self.switched_to.replace(self.sp) == Some(self.sp);
            self.stack_switches += 1;
            if is_loop || self.stack_switches > MAX_STACK_SWITCHES {
                return Err(Cut::BrokenChain);
            }
        }
        Ok(Some(caller))
    }

    fn by_table(&mut self, rule: &TableRule) -> Result<FrameAddress, Cut> {
        let cfa = match (rule.cfa, rule.frame_pointer) {
            (Cfa::Offset(register, _), Saved::AtCfa(record))
                if register == self.arch.stack_pointer() && !self.sp_is_exact =>
            {
                self.load(self.fp)?.wrapping_add_signed(-i64::from(record))
            }
            (Cfa::Offset(register, offset), _) => self.plus(register, offset)?,
            (Cfa::Stored(register, offset, more), _) => {
                let slot = self.plus(register, offset)?;
                self.load(Value::At(slot))?.wrapping_add_signed(more.into())
            }
            (Cfa::Expression(expression), _) => expression
                .evaluate(|operand| self.load(self.operand(operand)))?
                .ok_or(Cut::UnsupportedRule)?,
        };
        let return_address = self.restore(rule.return_address, self.link, cfa);
        let return_address = self.load(return_address)?;
        self.fp = self.restore(rule.frame_pointer, self.fp, cfa);
        self.others.restore(&rule.others, cfa, self.sp);
        // The frame address of `setcontext` is that of its context, which holds the stack pointer.
        let sp = self.arch.stack_pointer();
        self.sp = match rule.others.saved >> sp.0 & 1 {
            0 => cfa,
            _ => self.load(self.others.get(sp))?,
        };
        (self.sp_is_exact, self.link) = (true, Value::Lost);
        Ok(return_to(self.arch, return_address))
    }

    #[inline(always)]
    fn restore(&mut self, saved: Saved, current: Value, cfa: u64) -> Value {
        match saved {
            Saved::Unchanged => current,
            Saved::AtCfa(offset) => match cfa.wrapping_add_signed(offset.into()) {
                // Tables go on naming the slot after an epilogue has popped it. The red zone still
                // holds it, and is where a leaf saves a register without moving the stack pointer.
                slot if slot < self.sp && self.sp <= cfa && !self.is_in_red_zone(slot) => current,
                slot => Value::At(slot),
            },
            Saved::AtRegister(register, offset) => {
                self.plus(register, offset).map_or(Value::Lost, Value::At)
            }
            Saved::InRegister(register) => self.register(register),
            Saved::Lost => Value::Lost,
        }
    }

    fn is_in_red_zone(&self, address: u64) -> bool {
        self.arch == Arch::X86_64 && self.is_leaf && self.stack.is_in_top(address)
    }

    fn by_frame_record(&mut self) -> Result<FrameAddress, Cut> {
        let record = self.load(self.fp)?;
        if record % 8 != 0 || record == 0 {
            return Err(Cut::BrokenChain);
        }
        let return_address = self.load(Value::At(record.wrapping_add(8)))?;
        (self.sp, self.sp_is_exact) = (record.wrapping_add(16), self.arch == Arch::X86_64);
        (self.fp, self.link) = (Value::At(record), Value::Lost);
        self.others.restore(&Others::LOST, self.sp, self.sp);
        Ok(return_to(self.arch, return_address))
    }

    /// Go moves the stack pointer and sets the frame pointer in separate steps, and its table
    /// tells of the first only. The second has happened if the frame pointer is where it belongs.
    fn by_go_stack_size(&mut self, stack_size: u64) -> Result<FrameAddress, Cut> {
        let entry_sp = self.sp.wrapping_add(stack_size);
        let (record, caller_sp) = match self.arch {
            Arch::X86_64 => (entry_sp.wrapping_sub(8), entry_sp.wrapping_add(8)),
            Arch::Aarch64 => (self.sp.wrapping_sub(8), entry_sp),
        };
        let has_record = stack_size > 0 && (!self.sp_is_exact || self.load(self.fp)? == record);
        // `crosscall2`, through which C calls Go, makes a second record inside its frame.
        if !has_record
            && self.arch == Arch::X86_64
            && self.load(self.fp).is_ok_and(|fp| (self.sp..record).contains(&fp))
        {
            self.fp = Value::At(record);
        }
        let caller = if has_record {
            self.by_frame_record()?
        } else {
            let in_link_register = self.arch == Arch::Aarch64 && stack_size == 0;
            let slot = if in_link_register { self.link } else { Value::At(record.wrapping_add(8)) };
            return_to(self.arch, self.load(slot)?)
        };
        if !has_record || self.sp == record.wrapping_add(16) {
            (self.sp, self.sp_is_exact, self.link) = (caller_sp, true, Value::Lost);
        }
        Ok(caller)
    }

    /// The offsets are those of the registers in the kernel's `struct rt_sigframe`.
    fn by_signal_context(&mut self) -> Result<FrameAddress, Cut> {
        let frame = self.plus(self.arch.stack_pointer(), 0)?;
        let word = |index: u64| frame.wrapping_add(8 * index);
        let (places, pc) = match self.arch {
            Arch::X86_64 => {
                let words = [18, 17, 19, 16, 14, 13, 15, 20, 5, 6, 7, 8, 9, 10, 11, 12];
                (std::array::from_fn(|number| word(words[number % 16])), word(21))
            }
            Arch::Aarch64 => (std::array::from_fn(|number| word(39 + number as u64)), word(71)),
        };
        self.others = OtherRegisters::saved_at(places);
        self.fp = self.others.get(self.arch.frame_pointer());
        self.link = match self.arch {
            Arch::X86_64 => Value::Lost,
            Arch::Aarch64 => self.others.get(self.arch.return_address()),
        };
        self.sp = self.load(self.others.get(self.arch.stack_pointer()))?;
        Ok(FrameAddress::Interrupted(self.load(Value::At(pc))?))
    }

    fn operand(&self, operand: Operand) -> Value {
        match operand {
            Operand::Word(address) => Value::At(address),
            Operand::Register(16) if self.arch == Arch::X86_64 => Value::Known(self.pc),
            Operand::Register(number) => {
                number.try_into().map_or(Value::Lost, |number| self.register(Register(number)))
            }
        }
    }

    #[inline]
    fn register(&self, register: Register) -> Value {
        match register {
            _ if register == self.arch.frame_pointer() => self.fp,
            _ if register == self.arch.stack_pointer() && self.sp_is_exact => Value::Known(self.sp),
            _ if register == self.arch.stack_pointer() => Value::Lost,
            _ if register == self.arch.return_address() => self.link,
            _ => self.others.get(register),
        }
    }

    #[inline]
    fn plus(&mut self, register: Register, offset: i32) -> Result<u64, Cut> {
        Ok(self.load(self.register(register))?.wrapping_add_signed(offset.into()))
    }

    #[inline]
    fn load(&mut self, value: Value) -> Result<u64, Cut> {
        match value {
            Value::Known(known) => Ok(known),
            Value::At(address) => self.stack.read(address).ok_or(Cut::StackCopyShort),
            Value::Lost => Err(Cut::UnsupportedRule),
        }
    }
}
