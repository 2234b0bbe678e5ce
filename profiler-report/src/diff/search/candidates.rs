//! Sums the costs of all parts of some stacks, in one walk of their call tree.

use std::ops::Range;

use super::numbers::Numbers;
use super::scene::{Part, Scene};
use crate::diff::stacks::Stack;
use crate::tree::{Node, ROOT};

pub(super) struct Candidate {
    pub(super) part: Part,
    /// By replicate.
    pub(super) costs: Vec<f64>,
    /// Its stacks, in [`Candidates::walked`]. A call has none: they are among its callee's.
    runs: Vec<Range<u32>>,
    /// Whether the walk is within it, so that recursion counts once.
    is_entered: bool,
}

pub(super) struct Candidates {
    pub(super) list: Vec<Candidate>,
    pub(super) numbers: Numbers,
    /// The stacks in the order of the walk.
    walked: Vec<Stack>,
}

/// A node on the way from the root to the stack at hand.
struct Level {
    node: Node,
    first_stack: u32,
    /// The total and the call that begin here.
    entered: [Option<usize>; 2],
}

struct Walk<'a> {
    scene: &'a Scene<'a>,
    found: Candidates,
    path: Vec<Level>,
    /// For each level, the costs below it so far, by replicate.
    sums: Vec<f64>,
    replicates: usize,
}

impl Candidates {
    pub(super) fn of(scene: &Scene, members: &[Stack]) -> Self {
        let tree = &scene.pair.tree;
        let mut walked = members.to_vec();
        walked.sort_by_cached_key(|&stack| scene.subtrees[scene.stacks.node(stack)].start);
        let replicates = scene.pair.design.replicates.len();
        let mut walk = Walk {
            scene,
            found: Self { list: Vec::new(), numbers: Numbers::new(tree.name_count()), walked },
            path: vec![Level { node: ROOT, first_stack: 0, entered: [None; 2] }],
            sums: vec![0.0; replicates],
            replicates,
        };
        let mut missing = Vec::new();
        for at in 0..members.len() as u32 {
            let stack = walk.found.walked[at as usize];
            let mut node = scene.stacks.node(stack);
            while !scene.subtrees[walk.node()].contains(&scene.subtrees[node].start) {
                walk.leave(at);
            }
            while let Some((parent, _)) = tree.split(node).filter(|_| node != walk.node()) {
                missing.push(std::mem::replace(&mut node, parent));
            }
            missing.drain(..).rev().for_each(|node| walk.enter(node, at));
            walk.add(stack, at);
        }
        while walk.node() != ROOT {
            walk.leave(members.len() as u32);
        }
        walk.found
    }

    pub(super) fn get(&self, part: Part) -> Option<&Candidate> {
        self.numbers.get(part).map(|at| &self.list[at])
    }

    /// In order.
    pub(super) fn stacks_of(&self, part: Part) -> Vec<Stack> {
        let runs = self.get(part).into_iter().flat_map(|it| &it.runs);
        let stacks = runs.flat_map(|run| &self.walked[run.start as usize..run.end as usize]);
        let mut stacks = Vec::from_iter(stacks.copied());
        stacks.sort_unstable();
        stacks
    }
}

impl Walk<'_> {
    fn node(&self) -> Node {
        self.path.last().map_or(ROOT, |level| level.node)
    }

    fn number(&mut self, part: Part) -> usize {
        let Candidates { list, numbers, .. } = &mut self.found;
        let at = numbers.get_or(part, list.len());
        if at == list.len() {
            let costs = vec![0.0; self.replicates];
            list.push(Candidate { part, costs, runs: Vec::new(), is_entered: false });
        }
        at
    }

    fn enter(&mut self, node: Node, first_stack: u32) {
        let scene = self.scene;
        let [caller, name] = [self.node(), node].map(|node| scene.pair.tree.name_of(node));
        let call = caller.zip(name).and_then(|(caller, name)| scene.call(caller, name));
        let entered = [name.and_then(|name| scene.total(name)), call].map(|part| {
            let at = self.number(part?);
            (!std::mem::replace(&mut self.found.list[at].is_entered, true)).then_some(at)
        });
        self.path.push(Level { node, first_stack, entered });
        self.sums.resize(self.sums.len() + self.replicates, 0.0);
    }

    fn add(&mut self, stack: Stack, at: u32) {
        let (scene, start) = (self.scene, self.sums.len() - self.replicates);
        scene.stacks.add_costs(stack, &mut self.sums[start..]);
        if let Some(own) = scene.pair.tree.name_of(self.node()).and_then(|name| scene.own(name)) {
            let number = self.number(own);
            let candidate = &mut self.found.list[number];
            scene.stacks.add_costs(stack, &mut candidate.costs);
            candidate.runs.push(at..at + 1);
        }
    }

    fn leave(&mut self, next_stack: u32) {
        let Some(level) = self.path.pop() else { return };
        let start = self.sums.len() - self.replicates;
        let (above, own) = self.sums.split_at_mut(start);
        let add_to = |sums: &mut [f64]| sums.iter_mut().zip(&*own).for_each(|(sum, it)| *sum += it);
        add_to(&mut above[start - self.replicates..]);
        for at in level.entered.into_iter().flatten() {
            let candidate = &mut self.found.list[at];
            add_to(&mut candidate.costs);
            candidate.is_entered = false;
            if let Part::Total(_) = candidate.part {
                candidate.runs.push(level.first_stack..next_stack);
            }
        }
        self.sums.truncate(start);
    }
}
