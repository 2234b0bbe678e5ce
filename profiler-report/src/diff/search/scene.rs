//! What a search looks at, and the sets of stacks that it can blame.

use std::ops::Range;

use foldhash::HashMap;

use crate::diff::pair::{BEFORE, Costs, Pair};
use crate::diff::stacks::{Stack, Stacks, plus};
use crate::tree::Name;

/// A call is a candidate if both its ends have this part of the total.
const SMALLEST_CALL: f64 = 0.002;

/// A set of stacks that one cause can have changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum Part {
    /// Those that end in a function.
    Own(Name),
    /// Those that hold it.
    Total(Name),
    /// Those in which the first calls the second.
    Call(Name, Name),
}

/// How much of some stacks a part holds.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Extent {
    pub(super) rates: [f64; 2],
    /// Its distance from the leaves, summed with their cost as the weight.
    pub(super) height: f64,
    last_counted: Option<Stack>,
}

pub(super) struct Scene<'a> {
    pub(super) pair: &'a Pair,
    pub(super) stacks: &'a Stacks,
    /// Whether rows are code that calls other code, as binaries, files and labels are not.
    pub(super) has_callers: bool,
    /// Whether a change of everything alike is one of load, and so no finding.
    pub(super) has_load: bool,
    pub(super) whole: [f64; 2],
    /// By name, its larger total cost.
    sizes: Vec<f64>,
    /// The least sizes of a function and of both ends of a call that matter.
    smallest: f64,
    smallest_call: f64,
    pub(super) subtrees: Vec<Range<u32>>,
}

impl<'a> Scene<'a> {
    pub(super) fn new(
        pair: &'a Pair,
        stacks: &'a Stacks,
        costs: &Costs,
        has_callers: bool,
        has_load: bool,
    ) -> Self {
        let [before, after] = &costs.total;
        let sizes = before.iter().zip(after).map(|(before, after)| before.max(*after)).collect();
        let whole = stacks.sum(stacks.all());
        Self {
            pair,
            stacks,
            has_callers,
            has_load,
            whole,
            sizes,
            smallest: pair.design.floor(0.0, whole[BEFORE]),
            smallest_call: SMALLEST_CALL * whole[BEFORE],
            subtrees: pair.tree.subtrees(),
        }
    }

    /// The least change that is reported in a cost of `before`.
    pub(super) fn floor(&self, before: f64) -> f64 {
        self.pair.design.floor(before, self.whole[BEFORE])
    }

    /// This and the next two give a part only if it is large enough to matter.
    pub(super) fn own(&self, name: Name) -> Option<Part> {
        (self.sizes[name] >= self.smallest).then_some(Part::Own(name))
    }

    pub(super) fn total(&self, name: Name) -> Option<Part> {
        (self.has_callers && self.sizes[name] >= self.smallest).then_some(Part::Total(name))
    }

    pub(super) fn call(&self, caller: Name, callee: Name) -> Option<Part> {
        let is_large = self.sizes[caller].min(self.sizes[callee]) >= self.smallest_call;
        (self.has_callers && is_large && caller != callee).then_some(Part::Call(caller, callee))
    }

    /// Visits the parts that hold a stack, with their distance from its leaf. Recursion makes a
    /// part come more than once.
    pub(super) fn visit(&self, stack: Stack, mut visit: impl FnMut(Part, f64)) {
        let mut callee = None;
        for (depth, name) in self.stacks.names(&self.pair.tree, stack).enumerate() {
            let height = 2.0 * depth as f64;
            if let Some(part) = callee.map_or(self.own(name), |callee| self.call(name, callee)) {
                visit(part, height);
            }
            if !self.has_callers {
                return;
            }
            if let Some(part) = self.total(name) {
                visit(part, height + 1.0);
            }
            callee = Some(name);
        }
    }

    pub(super) fn holds(&self, part: Part, stack: Stack) -> bool {
        let names = || self.stacks.names(&self.pair.tree, stack);
        match part {
            Part::Own(name) => names().next() == Some(name),
            Part::Total(name) => names().any(|other| other == name),
            Part::Call(caller, callee) => {
                names().zip(names().skip(1)).any(|it| it == (callee, caller))
            }
        }
    }

    /// Those of `stacks` that `part` holds.
    pub(super) fn within(&self, part: Part, stacks: &[Stack]) -> Vec<Stack> {
        stacks.iter().copied().filter(|&stack| self.holds(part, stack)).collect()
    }

    /// The parts that hold any of `stacks`, in order.
    pub(super) fn breakdown(&self, stacks: &[Stack]) -> Vec<(Part, Extent)> {
        let mut parts = HashMap::<Part, Extent>::default();
        for &stack in stacks {
            let rates = self.stacks.rates(stack);
            self.visit(stack, |part, height| {
                let extent = parts.entry(part).or_default();
                if extent.last_counted.replace(stack) != Some(stack) {
                    extent.rates = plus(extent.rates, rates);
                    extent.height += height * size(rates);
                }
            });
        }
        let mut parts = Vec::from_iter(parts);
        parts.sort_unstable_by_key(|&(part, _)| part);
        parts
    }

    /// By function, the self cost that it has in `stacks`.
    pub(super) fn leaves(&self, stacks: &[Stack]) -> HashMap<Option<Name>, [f64; 2]> {
        let mut leaves = HashMap::<_, [f64; 2]>::default();
        for &stack in stacks {
            let rates = leaves.entry(self.pair.tree.name_of(self.stacks.node(stack))).or_default();
            *rates = plus(*rates, self.stacks.rates(stack));
        }
        leaves
    }
}

/// The cost of both sides together.
pub(super) fn size([before, after]: [f64; 2]) -> f64 {
    before + after
}

/// What both sides have of a cost.
pub(super) fn base([before, after]: [f64; 2]) -> f64 {
    before.min(after)
}
