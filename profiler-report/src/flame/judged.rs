//! The frames of a differential graph, each with the verdict that the diff's findings give it.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::layout::{self, LaidOutFrame, NARROWEST};
use crate::diff::pair::{AFTER, BEFORE};
use crate::diff::stacks::{Stack, delta, plus};
use crate::diff::{Comparison, Move, Verdict};
use crate::tree::{Leaf, Name, Node, ROOT, Tree};

/// A frame has a finding's colour if that is this part of its change, and this part of its cost.
const MOST: f64 = 0.5;
const VISIBLE: f64 = 0.01;

pub(super) struct JudgedFrames<'a> {
    pub(super) comparison: &'a Comparison,
    /// The tree from the leaves, if that is what is drawn.
    inverted: Option<Tree>,
    pub(super) frames: Vec<LaidOutFrame>,
    /// Whether no frame is left out.
    pub(super) is_complete: bool,
    /// By frame, its total cost.
    pub(super) rates: Vec<[f64; 2]>,
    /// By frame, the change that belongs to regressions, and that which belongs to improvements.
    blamed: Vec<[f64; 2]>,
    /// The change of each finding, by the function that it names.
    causes: HashMap<Name, Vec<f64>>,
    /// The moves, by the name that holds the cost now.
    pub(super) moves: HashMap<Name, &'a Move>,
}

impl<'a> JudgedFrames<'a> {
    pub(super) fn new(comparison: &'a Comparison, inverted: bool) -> Self {
        let stacks = &comparison.stacks;
        let (inverted, ends, is_whole) = match inverted {
            true => invert(comparison),
            false => (None, stacks.all().map(|stack| stacks.node(stack)).collect(), true),
        };
        let tree = inverted.as_ref().unwrap_or(&comparison.pair.tree);
        let [mut larger, after] = [BEFORE, AFTER].map(|side| {
            let leaves = stacks.all().zip(&ends);
            tree.node_totals(
                leaves.map(|(stack, &node)| Leaf { node, value: stacks.rates(stack)[side] }),
            )
        });
        larger.iter_mut().zip(after).for_each(|(before, after)| *before = before.max(after));
        let frames = layout::visible(tree, &larger);
        drop(larger);

        // By node, the frame that shows it: its own, or its nearest visible caller's.
        let mut shown_in = vec![0u32; tree.node_count()];
        frames.iter().zip(0..).for_each(|(frame, at)| shown_in[frame.node] = at);
        for (node, parent, _) in tree.edges() {
            shown_in[node] = shown_in[node].max(shown_in[parent]);
        }
        let frame_of = |stack: Stack| shown_in[ends[stack as usize]] as usize;
        let (mut rates, mut blamed) = (vec![[0.0; 2]; frames.len()], vec![[0.0; 2]; frames.len()]);
        for stack in stacks.all() {
            rates[frame_of(stack)] = plus(rates[frame_of(stack)], stacks.rates(stack));
        }
        let mut causes = HashMap::<_, Vec<_>>::default();
        for finding in &comparison.explanation.findings {
            if let Some(name) = finding.name {
                causes.entry(name).or_default().push(finding.estimate.delta());
            }
            let direction = usize::from(!finding.is_regression());
            for &stack in &finding.stacks {
                blamed[frame_of(stack)][direction] += delta(stacks.rates(stack));
            }
        }
        for (at, frame) in frames.iter().enumerate().skip(1).rev() {
            rates[frame.parent] = plus(rates[frame.parent], rates[at]);
            blamed[frame.parent] = plus(blamed[frame.parent], blamed[at]);
        }
        let moves = comparison.moves.iter().rev().map(|one| (one.holder(), one)).collect();
        let is_complete = is_whole && frames.len() == tree.node_count();
        Self { comparison, inverted, frames, is_complete, rates, blamed, causes, moves }
    }

    pub(super) fn tree(&self) -> &Tree {
        self.inverted.as_ref().unwrap_or(&self.comparison.pair.tree)
    }

    pub(super) fn name_of(&self, at: usize) -> Option<Name> {
        self.tree().name_of(self.frames[at].node)
    }

    /// The part of a frame's cost that findings account for, in the direction of its change.
    pub(super) fn strength(&self, at: usize) -> f64 {
        let ([before, after], change) = (self.rates[at], delta(self.rates[at]));
        let blamed = self.blamed[at][usize::from(change < 0.0)];
        if change != 0.0 && blamed / change >= MOST {
            blamed.abs().min(change.abs()) / before.max(after)
        } else {
            0.0
        }
    }

    pub(super) fn verdict(&self, at: usize) -> Verdict {
        match (self.strength(at) >= VISIBLE || self.is_cause(at), delta(self.rates[at]) > 0.0) {
            (true, true) => Verdict::Slower,
            (true, false) => Verdict::Faster,
            _ if self.name_of(at).is_some_and(|name| self.moves.contains_key(&name)) => {
                Verdict::Moved
            }
            _ => Verdict::Noise,
        }
    }

    /// Whether a finding names this frame's function, and has a good part of its change here.
    pub(super) fn is_cause(&self, at: usize) -> bool {
        let changes = self.name_of(at).and_then(|name| self.causes.get(&name));
        changes.into_iter().flatten().any(|&change| {
            let here = self.blamed[at][usize::from(change < 0.0)];
            here / change >= 0.05 && here * delta(self.rates[at]) > 0.0
        })
    }
}

/// The tree from the leaves, as far as it is wide enough to draw; the node in which each stack
/// ends; and whether none was cut.
fn invert(comparison: &Comparison) -> (Option<Tree>, Vec<Node>, bool) {
    let (stacks, calls) = (&comparison.stacks, &comparison.pair.tree);
    let width = |walkers: &[(Stack, Node)]| {
        let [before, after] = stacks.sum(walkers.iter().map(|&(stack, _)| stack));
        before.max(after)
    };
    let all: Vec<_> = stacks.all().map(|stack| (stack, stacks.node(stack))).collect();
    let narrowest = NARROWEST * width(&all);
    let (mut tree, mut ends, mut is_whole) = (calls.bare_copy(), vec![ROOT; all.len()], true);
    let mut waiting = vec![(ROOT, all)];
    while let Some((node, walkers)) = waiting.pop() {
        let mut callers = BTreeMap::<Name, Vec<_>>::new();
        for (stack, place) in walkers {
            ends[stack as usize] = node;
            if let Some((above, name)) = calls.split(place) {
                callers.entry(name).or_default().push((stack, above));
            }
        }
        for (name, walkers) in callers {
            if width(&walkers) > narrowest {
                waiting.push((tree.child(node, name), walkers));
            } else {
                is_whole = false;
            }
        }
    }
    (Some(tree), ends, is_whole)
}
