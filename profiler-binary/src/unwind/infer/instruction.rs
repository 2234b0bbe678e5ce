//! What an instruction of either architecture does to the general registers and to the flow of control.

use crate::unwind::rule::Register;

#[derive(Clone, Copy)]
pub(super) struct Instruction {
    pub(super) len: u64,
    pub(super) flow: Flow,
    /// In order.
    pub(super) effects: [Option<Effect>; 4],
    /// A bit for each register that then gets a value which is not followed.
    pub(super) overwrites: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Flow {
    Next,
    /// It does nothing, and may lie between two functions.
    Padding,
    Jump(u64),
    /// A jump that may not be taken.
    Branch(u64),
    /// None if the target is in a register or in memory.
    Call(Option<u64>),
    /// To a case of a `switch`, or to another function.
    IndirectJump,
    /// Through the global offset table, and so to another function.
    TailCall,
    Return,
    /// A trap, or no instruction at all.
    Stop,
}

#[derive(Clone, Copy)]
pub(super) enum Effect {
    Copy {
        to: Register,
        from: Register,
        plus: i32,
    },
    Constant {
        to: Register,
        value: i32,
    },
    /// `to = from + sign * other`, which is followed only if `other` holds a constant.
    Add {
        to: Register,
        from: Register,
        other: Register,
        sign: i32,
    },
    Load {
        to: Register,
        base: Register,
        offset: i32,
    },
    Store {
        from: Register,
        base: Register,
        offset: i32,
    },
}

impl Instruction {
    pub(super) fn new(len: u64, flow: Flow) -> Self {
        Self { len, flow, effects: [None; 4], overwrites: 0 }
    }

    pub(super) fn with(mut self, effects: impl IntoIterator<Item = Effect>) -> Self {
        for (slot, effect) in self.effects.iter_mut().zip(effects) {
            *slot = Some(effect);
        }
        self
    }
}
