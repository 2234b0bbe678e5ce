//! Turns callgrind's graph of calls into stacks.
//!
//! A function's own cost is shared among its callers by what their calls to it cost, and so on up.
//! Calls that close a cycle are left out. Own costs stay exact.

use std::cmp::Reverse;

use crate::format::limits::check_size;
use crate::{Cost, FrameId, LabelSetId, ModuleId, Profile, SeriesId, StringId, Table};

/// A share under the total divided by this goes to the most expensive caller instead of its own.
const FINEST: u64 = 50_000;
const DEEPEST: usize = 256;

/// A function by its name and binary. Its lines can be in several files.
pub(super) type Node = (StringId, ModuleId);

#[derive(Clone, Copy)]
struct Call {
    caller: usize,
    callee: usize,
    site: FrameId,
    cost: u64,
}

#[derive(Default)]
pub(super) struct CallGraph {
    functions: Table<Node>,
    own: Vec<(usize, FrameId, u64)>,
    calls: Vec<Call>,
}

impl CallGraph {
    pub(super) fn has_calls(&self) -> bool {
        !self.calls.is_empty()
    }

    pub(super) fn add_own(&mut self, function: Node, frame: FrameId, cost: u64) {
        if cost > 0 {
            let function = self.number(function);
            self.own.push((function, frame, cost));
        }
    }

    pub(super) fn add_call(&mut self, caller: Node, site: FrameId, callee: Node, cost: u64) {
        let (caller, callee) = (self.number(caller), self.number(callee));
        if cost > 0 && caller != callee {
            self.calls.push(Call { caller, callee, site, cost });
        }
    }

    fn number(&mut self, function: Node) -> usize {
        self.functions.intern(&function, Clone::clone) as usize
    }

    pub(super) fn add_stacks(
        mut self,
        profile: &mut Profile,
        series: SeriesId,
        period: u64,
    ) -> Result<(), String> {
        self.calls.sort_by_key(|call| Reverse(call.cost));
        let callers = self.callers_without_cycles();
        let finest = (self.own.iter().map(|own| own.2).sum::<u64>() / FINEST).max(1);
        let mut path = Vec::new();
        for &(function, frame, cost) in &self.own {
            let mut waiting = vec![(0, function, frame, cost)];
            while let Some((depth, function, frame, value)) = waiting.pop() {
                path.truncate(depth);
                path.push(frame);
                let (calls, all) = &callers[function];
                let Some((largest, others)) = calls.split_first().filter(|_| depth < DEEPEST)
                else {
                    let stack = profile.intern_stack(path.iter().rev().copied());
                    profile.add_to(
                        series,
                        stack,
                        LabelSetId::default(),
                        Cost { count: value.div_ceil(period), value },
                    );
                    check_size(profile, depth)?;
                    continue;
                };
                let mut rest = value;
                let shares = others
                    .iter()
                    .map(|call| (call, (u128::from(value) * u128::from(call.cost) / all) as u64));
                for (call, share) in shares.take_while(|&(_, share)| share >= finest) {
                    waiting.push((depth + 1, call.caller, call.site, share));
                    rest -= share;
                }
                waiting.push((depth + 1, largest.caller, largest.site, rest));
            }
        }
        Ok(())
    }

    /// By function, the calls to it, most expensive first, and their sum.
    fn callers_without_cycles(&self) -> Vec<(Vec<Call>, u128)> {
        let count = self.functions.values().len();
        let mut made = vec![Vec::new(); count];
        let mut is_called = vec![false; count];
        for call in &self.calls {
            made[call.caller].push(call.callee);
            is_called[call.callee] = true;
        }
        // In a depth-first walk, a callee ends after its caller only where it closes a cycle.
        let mut ended = vec![0; count];
        let mut seen = vec![false; count];
        let mut clock = 0;
        for start in (0..count).filter(|&function| !is_called[function]).chain(0..count) {
            if std::mem::replace(&mut seen[start], true) {
                continue;
            }
            let mut walk = vec![(start, 0)];
            while let Some((function, next)) = walk.pop() {
                if let Some(&callee) = made[function].get(next) {
                    walk.push((function, next + 1));
                    if !std::mem::replace(&mut seen[callee], true) {
                        walk.push((callee, 0));
                    }
                } else {
                    clock += 1;
                    ended[function] = clock;
                }
            }
        }
        let mut callers = vec![(Vec::new(), 0); count];
        for call in self.calls.iter().filter(|call| ended[call.callee] < ended[call.caller]) {
            callers[call.callee].0.push(*call);
            callers[call.callee].1 += u128::from(call.cost);
        }
        callers
    }
}
