//! Follows every path from an address, and meets each instruction once.

use std::collections::VecDeque;

use foldhash::HashSet;

use super::instruction::{Flow, Instruction};
use super::reader::Reader;
use super::state::{Origins, State};
use crate::Source;

pub(super) struct Paths {
    pub(super) origins: Origins,
    pub(super) seen: HashSet<u64>,
    /// Those that have stepped over the fewest calls come first, since a call may not return.
    waiting: VecDeque<(u64, State)>,
    /// What follows a jump through a table: mostly one of its cases, and at least code with its frame.
    cases: Vec<(u64, State)>,
    pub(super) follows_cases: bool,
    current: Option<(u64, Instruction, State)>,
}

/// An instruction, and the state before it.
pub(super) struct Place<'a> {
    pub(super) address: u64,
    pub(super) instruction: Instruction,
    pub(super) state: &'a State,
    pub(super) origins: &'a Origins,
}

impl Paths {
    pub(super) fn from(address: u64, state: State, origins: Origins) -> Self {
        let waiting = VecDeque::from([(address, state)]);
        Self {
            origins,
            seen: HashSet::default(),
            waiting,
            cases: Vec::new(),
            follows_cases: false,
            current: None,
        }
    }

    pub(super) fn next(&mut self, code: &mut Reader<impl Source>) -> Option<Place<'_>> {
        let mut next = self.advance();
        let (address, state) = loop {
            let case = || self.follows_cases.then(|| self.cases.pop()).flatten();
            let (address, state) =
                next.take().or_else(|| self.waiting.pop_front()).or_else(case)?;
            if self.seen.insert(address) {
                break (address, state);
            }
        };
        // A stub leads to another function, whichever way it takes there.
        let instruction = match code.is_stub(address) {
            true => Instruction::new(1, Flow::TailCall),
            false => code.at(address),
        };
        let (_, _, state) = self.current.insert((address, instruction, state));
        Some(Place { address, instruction, state, origins: &self.origins })
    }

    /// Runs the current instruction, and returns where its path goes on.
    fn advance(&mut self) -> Option<(u64, State)> {
        let (address, instruction, mut state) = self.current.take()?;
        let after = address.wrapping_add(instruction.len);
        state.run(&instruction, &mut self.origins);
        match instruction.flow {
            Flow::Next | Flow::Padding => Some((after, state)),
            Flow::Jump(target) => Some((target, state)),
            // The further way is the shorter one to the function's end.
            Flow::Branch(target) => {
                self.waiting.push_front((target.min(after), state.clone()));
                Some((target.max(after), state))
            }
            Flow::Call(_) => {
                self.waiting.push_back((after, state));
                None
            }
            Flow::IndirectJump if !state.has_popped => {
                self.cases.push((after, state));
                None
            }
            Flow::IndirectJump | Flow::TailCall | Flow::Return | Flow::Stop => None,
        }
    }
}
