//! Decodes aarch64. Its instructions have one length, and their registers fixed places.

use super::instruction::{Effect, Flow, Instruction};
use crate::unwind::rule::Register;

/// In most places, this number stands for zero, and not for the stack pointer.
const ZERO: u32 = 31;

#[derive(Clone, Copy)]
struct Word(u32);

pub(super) fn decode(word: u32, address: u64) -> Instruction {
    let word = Word(word);
    let instruction = Instruction::new(4, flow(word, address));
    let (to, from) = (word.register(0), word.register(5));
    if instruction.flow != Flow::Next {
        instruction
    } else if word.is(0xbf80_0000, 0x9100_0000) {
        // add, sub
        let amount = (word.bits(10, 12) << (12 * word.bits(22, 1))) as i32;
        let plus = if word.bits(30, 1) == 1 { -amount } else { amount };
        instruction.with([Effect::Copy { to, from, plus }])
    } else if word.is(0xffe0_ffe0, 0xaa00_03e0) && word.bits(16, 5) != ZERO {
        // mov
        instruction.with([Effect::Copy { to, from: word.register(16), plus: 0 }])
    } else if word.is(0xffe0_0000, 0xd280_0000) && word.bits(0, 5) != ZERO {
        // This and the next make and drop a frame of over 4 KiB.
        instruction.with([Effect::Constant { to, value: word.bits(5, 16) as i32 }])
    } else if word.is(0xbfe0_fc00, 0x8b20_6000) {
        let sign = if word.bits(30, 1) == 1 { -1 } else { 1 };
        instruction.with([Effect::Add { to, from, other: word.register(16), sign }])
    } else if word.is(0x0a00_0000, 0x0800_0000) {
        memory_access(word, instruction)
    } else {
        Instruction { overwrites: overwritten(word), ..instruction }
    }
}

fn flow(word: Word, address: u64) -> Flow {
    let target = |at, len| address.wrapping_add_signed(4 * i64::from(word.signed(at, len)));
    match word.0 {
        0xd503_201f => Flow::Padding,
        // With and without a signature.
        0xd65f_03c0 | 0xd65f_0bff | 0xd65f_0fff => Flow::Return,
        // br x17, with which a linker's stub ends
        0xd61f_0220 => Flow::TailCall,
        _ if word.is(0xfc00_0000, 0x1400_0000) => Flow::Jump(target(0, 26)),
        _ if word.is(0xfc00_0000, 0x9400_0000) => Flow::Call(Some(target(0, 26))),
        // b.cond; cbz, cbnz
        _ if word.is(0xff00_0000, 0x5400_0000) || word.is(0x7e00_0000, 0x3400_0000) => {
            Flow::Branch(target(5, 19))
        }
        // tbz, tbnz
        _ if word.is(0x7e00_0000, 0x3600_0000) => Flow::Branch(target(5, 14)),
        _ if word.is(0xfeff_0000, 0xd63f_0000) => Flow::Call(None),
        _ if word.is(0xfe00_0000, 0xd600_0000) => Flow::IndirectJump,
        // udf; brk
        _ if word.0 >> 16 == 0 || word.is(0xffe0_001f, 0xd420_0000) => Flow::Stop,
        _ => Flow::Next,
    }
}

fn memory_access(word: Word, instruction: Instruction) -> Instruction {
    let (base, is_vector, size) = (word.register(5), word.bits(26, 1) == 1, word.bits(30, 2));
    let is_pair = word.is(0x3800_0000, 0x2800_0000);
    let is_single = word.is(0x3800_0000, 0x3800_0000);
    let is_load = if is_single { word.bits(22, 2) != 0 } else { word.bits(22, 1) == 1 };
    // The mode is 1 if the base moves after the access, and 3 if before it.
    let (amount, mode, is_whole) = if is_pair {
        let scale = if is_vector { 4 << size } else { 4 << (size / 2) };
        (word.signed(15, 7) * scale, word.bits(23, 2), size == 2)
    } else if is_single && word.bits(24, 1) == 1 {
        (8 * word.bits(10, 12) as i32, 0, size == 3 && word.bits(23, 1) == 0)
    } else if is_single && word.bits(21, 1) == 0 {
        (word.signed(12, 9), word.bits(10, 2), size == 3 && word.bits(23, 1) == 0)
    } else {
        // A list of vectors may move its base.
        let moves_base = word.is(0xbe80_0000, 0x0c80_0000);
        let is_stored = is_single && !is_load && word.bits(10, 2) == 2;
        let loaded = if is_vector || is_stored { 0 } else { word.mask(0) };
        return Instruction { overwrites: loaded | u32::from(moves_base) << base.0, ..instruction };
    };
    let places = [0, 10].into_iter().take(if is_vector { 0 } else { 1 + usize::from(is_pair) });
    let places = places.zip([0, 8]).filter(|&(at, _)| word.bits(at, 5) != ZERO);
    let (mut effects, mut overwrites) = (Vec::new(), 0);
    for (at, apart) in places {
        let (register, offset) = (word.register(at), apart + if mode == 1 { 0 } else { amount });
        match (is_load, is_whole) {
            (true, true) if register != base => {
                effects.push(Effect::Load { to: register, base, offset });
            }
            (true, _) => overwrites |= word.mask(at),
            (false, true) => effects.push(Effect::Store { from: register, base, offset }),
            (false, false) => {}
        }
    }
    if mode % 2 == 1 {
        effects.push(Effect::Copy { to: base, from: base, plus: amount });
    }
    Instruction { overwrites, ..instruction.with(effects) }
}

/// By an instruction that neither jumps nor touches memory.
fn overwritten(word: Word) -> u32 {
    // add and sub with an extended register; and, orr and eor with a constant; addvl
    let may_write_sp = word.is(0x3fe0_0000, 0x0b20_0000)
        || word.is(0x1f80_0000, 0x1200_0000) && word.bits(29, 2) != 3
        || word.is(0xff80_f800, 0x0400_5000);
    let computes = word.is(0x1c00_0000, 0x1000_0000) || word.is(0x0e00_0000, 0x0a00_0000);
    let compares = word.is(0x1fe0_0000, 0x1a40_0000);
    // mrs; from a floating-point register; umov, smov
    let moves = word.is(0xfff0_0000, 0xd530_0000)
        || word.is(0x7f20_fc00, 0x1e20_0000) && !matches!(word.bits(16, 3), 2 | 3 | 7)
        || word.is(0xbfe0_ec00, 0x0e00_2c00);
    if may_write_sp {
        1 << word.bits(0, 5)
    } else if computes && !compares || moves {
        word.mask(0)
    } else {
        // svc
        u32::from(word.is(0xffe0_001f, 0xd400_0001))
    }
}

impl Word {
    fn is(self, mask: u32, pattern: u32) -> bool {
        self.0 & mask == pattern
    }

    fn bits(self, at: u32, len: u32) -> u32 {
        self.0 >> at & ((1 << len) - 1)
    }

    fn signed(self, at: u32, len: u32) -> i32 {
        ((self.0 << (32 - at - len)) as i32) >> (32 - len)
    }

    fn register(self, at: u32) -> Register {
        Register(self.bits(at, 5) as u8)
    }

    /// The bit of a register that cannot be the stack pointer.
    fn mask(self, at: u32) -> u32 {
        (1 << self.bits(at, 5)) & !(1 << ZERO)
    }
}
