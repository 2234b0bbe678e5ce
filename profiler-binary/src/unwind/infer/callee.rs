//! Where the call before a return address can lead. A word that only looks like one fails this test.

use std::ops::Range;

use super::instruction::Flow;
use super::paths::Paths;
use super::reader::Reader;
use super::state::{Origins, State};
use crate::{Elf, Source};

/// Stretches of code that are closer than this count as one.
const LARGEST_GAP: u64 = 64;
const MOST_STRETCHES: usize = 16;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Callee {
    /// The code of the same binary that it reaches by jumps. There is none if no call lies there.
    Among(Vec<Range<u64>>),
    /// It goes through a pointer.
    Any,
}

impl Callee {
    /// `address` is none for code in another binary.
    pub fn can_be_at(&self, address: Option<u64>) -> bool {
        match self {
            Self::Among(code) => address.is_some_and(|at| code.iter().any(|it| it.contains(&at))),
            Self::Any => true,
        }
    }
}

pub fn callee(elf: &Elf, source: &impl Source, return_address: u64) -> Callee {
    let calls = Reader::new(elf, source).map(|mut code| code.calls_before(return_address));
    let targets = calls.and_then(|calls| calls.into_iter().collect::<Option<Vec<_>>>());
    targets.map_or(Callee::Any, |targets| reach(elf, source, &targets))
}

/// Where a call to one of these functions can lead.
pub fn reach(elf: &Elf, source: &impl Source, functions: &[u64]) -> Callee {
    let Some(mut code) = Reader::new(elf, source) else { return Callee::Any };
    let mut reached = Vec::new();
    for &target in functions {
        let mut paths = Paths::from(target, State::new(code.arch), Origins::default());
        while let Some(place) = paths.next(&mut code) {
            if matches!(place.instruction.flow, Flow::IndirectJump | Flow::TailCall) {
                return Callee::Any;
            }
            reached.push(place.address..place.address.saturating_add(place.instruction.len));
        }
    }
    reached.sort_unstable_by_key(|instruction| instruction.start);
    reached.dedup_by(|next, stretch| {
        let is_near = next.start <= stretch.end.saturating_add(LARGEST_GAP);
        if is_near {
            stretch.end = stretch.end.max(next.end);
        }
        is_near
    });
    reached.shrink_to_fit();
    if code.is_exhausted() || reached.len() > MOST_STRETCHES {
        Callee::Any
    } else {
        Callee::Among(reached)
    }
}
