//! The stacks that no finding has yet, and the parts of them that are tested.

use super::candidates::{Candidate, Candidates};
use super::judge::{Judge, Reading};
use super::scene::{Part, Scene, size};
use crate::diff::pair::{AFTER, BEFORE};
use crate::diff::stacks::{Stack, minus};
use crate::diff::stats::Estimate;
use crate::tree::Name;

/// The chances of a false finding among self costs, and among totals and calls.
const OWN_LEVEL: f64 = 0.025;
const TOTAL_LEVEL: f64 = 0.01;
/// A part that differs from another in this much of its cost counts as a whole further test.
const DISTINCT: f64 = 0.25;
/// A part with this share of both sides is the bulk: it has too little rest to stand apart from.
pub(in crate::diff) const BULK: f64 = 0.6;

/// The chance of a false finding that a self cost, or a total, would be allowed if it were everything.
#[derive(Clone, Copy)]
pub(in crate::diff) struct Levels {
    pub(in crate::diff) own: f64,
    pub(in crate::diff) total: f64,
}

pub(super) struct Pool<'a> {
    pub(super) scene: &'a Scene<'a>,
    pub(super) judge: Judge,
    /// By replicate, the cost of what is left.
    pub(super) costs: Vec<f64>,
    members: Vec<Stack>,
    is_taken: Vec<bool>,
    candidates: Candidates,
    /// By candidate: false where a narrower part has the very same stacks.
    is_tested: Vec<bool>,
    /// By candidate, the last stack that was taken out of it.
    last_taken: Vec<Option<Stack>>,
    /// How many times over the distinct totals and calls cover the pool.
    layers: f64,
}

impl<'a> Pool<'a> {
    pub(super) fn new(scene: &'a Scene<'a>, members: Vec<Stack>) -> Self {
        let design = &scene.pair.design;
        let candidates = Candidates::of(scene, &members);
        let costs = scene.stacks.costs(design, &members);
        let (mut layers, mut is_tested) = (0.0, Vec::new());
        for (candidate, novelty) in candidates.list.iter().zip(novelties(scene, &candidates)) {
            let whole = size(design.rates(&candidate.costs));
            is_tested.push(novelty > 1e-9 * whole);
            if !matches!(candidate.part, Part::Own(_)) {
                layers += whole.min(novelty / DISTINCT);
            }
        }
        let distinct =
            tested(&candidates, &is_tested).filter(|it| !matches!(it.part, Part::Call(..)));
        Self {
            judge: Judge::fit(design, distinct.map(|it| it.costs.as_slice()), &costs),
            layers: (layers / size(design.rates(&costs))).max(1.0),
            is_taken: vec![false; scene.stacks.all().len()],
            last_taken: vec![None; is_tested.len()],
            is_tested,
            scene,
            costs,
            members,
            candidates,
        }
    }

    /// The cost of what is left.
    pub(super) fn rates(&self) -> [f64; 2] {
        self.scene.pair.design.rates(&self.costs)
    }

    /// The cost of what is left of a part; nothing for one that is too small to be a candidate.
    pub(super) fn rates_of(&self, part: Part) -> [f64; 2] {
        self.candidates.get(part).map_or([0.0; 2], |it| self.scene.pair.design.rates(&it.costs))
    }

    pub(super) fn stacks_of(&self, part: Part) -> Vec<Stack> {
        if let Part::Call(_, callee) = part {
            return self.scene.within(part, &self.stacks_of(Part::Total(callee)));
        }
        self.left_of(&self.candidates.stacks_of(part))
    }

    pub(super) fn left(&self) -> Vec<Stack> {
        self.left_of(&self.members)
    }

    fn left_of(&self, stacks: &[Stack]) -> Vec<Stack> {
        stacks.iter().copied().filter(|&stack| !self.is_taken[stack as usize]).collect()
    }

    pub(super) fn is_bulk(&self, part: Part) -> bool {
        let (rates, whole) = (self.rates_of(part), self.rates());
        [BEFORE, AFTER].iter().all(|&side| rates[side] >= BULK * whole[side])
    }

    /// The chance of a false finding that a part is allowed: its share of the whole chance, so that
    /// thousands of tiny functions do not hide a change in a large one.
    pub(super) fn level(&self, part: Part) -> f64 {
        let Levels { own, total } = self.levels();
        let whole = if let Part::Own(_) = part { own } else { total };
        whole * size(self.rates_of(part)) / size(self.scene.whole)
    }

    pub(super) fn levels(&self) -> Levels {
        Levels { own: OWN_LEVEL, total: TOTAL_LEVEL / self.layers }
    }

    pub(super) fn read(&self, part: Part) -> Option<Reading> {
        let costs = &self.candidates.get(part)?.costs;
        Some(self.judge.read(&self.scene.pair.design, costs, &self.costs))
    }

    pub(super) fn estimate(&self, stacks: &[Stack]) -> Estimate {
        let design = &self.scene.pair.design;
        self.judge.cost(design, &self.scene.stacks.costs(design, stacks))
    }

    /// The parts whose change is large enough to report, the highest `score` first.
    pub(super) fn ranked(&self, score: impl Fn([f64; 2]) -> f64) -> Vec<Part> {
        let design = &self.scene.pair.design;
        // Even where runs vary least, a lower score passes no test.
        let least = if design.exact { 0.0 } else { 0.9 };
        let tested = tested(&self.candidates, &self.is_tested);
        let mut ranked: Vec<_> = (tested.map(|it| (it.part, design.rates(&it.costs))))
            .filter(|&(_, [before, after])| (after - before).abs() >= self.scene.floor(before))
            .map(|(part, rates)| (score(rates), part))
            .filter(|&(score, _)| score >= least)
            .collect();
        ranked.sort_unstable_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
        ranked.into_iter().map(|(_, part)| part).collect()
    }

    /// How plainly a cost changed, both in itself and beside the rest.
    pub(super) fn distinction(&self, rates: [f64; 2], whole: [f64; 2]) -> f64 {
        let design = &self.scene.pair.design;
        let beside = |rates| design.deviance_from(rates, whole);
        design.deviance(rates).min(beside(rates) + beside(minus(whole, rates)))
    }

    pub(super) fn take(&mut self, stacks: &[Stack]) {
        let scene = self.scene;
        for &stack in stacks {
            self.is_taken[stack as usize] = true;
            scene.stacks.remove_costs(stack, &mut self.costs);
            scene.visit(stack, |part, _| {
                let Some(at) = self.candidates.numbers.get(part) else { return };
                if self.last_taken[at].replace(stack) != Some(stack) {
                    scene.stacks.remove_costs(stack, &mut self.candidates.list[at].costs);
                }
            });
        }
    }
}

fn tested<'a>(
    candidates: &'a Candidates,
    is_tested: &'a [bool],
) -> impl Iterator<Item = &'a Candidate> + Clone {
    candidates.list.iter().zip(is_tested).filter(|it| *it.1).map(|it| it.0)
}

/// By candidate, the cost in which it differs from the most similar other one.
fn novelties(scene: &Scene, candidates: &Candidates) -> Vec<f64> {
    let Candidates { list: candidates, numbers, .. } = candidates;
    let sizes: Vec<_> =
        candidates.iter().map(|it| size(scene.pair.design.rates(&it.costs))).collect();
    let total = |name: Name| numbers.get(Part::Total(name));
    let mut novelties = sizes.clone();
    for (at, candidate) in candidates.iter().enumerate() {
        let (Part::Own(holder) | Part::Call(holder, _)) = candidate.part else { continue };
        if let Some(holder) = total(holder) {
            novelties[holder] = novelties[holder].min(sizes[holder] - sizes[at]);
        }
        if let Part::Call(_, callee) = candidate.part
            && let Some(callee) = total(callee)
        {
            novelties[at] = novelties[at].min(sizes[callee] - sizes[at]);
        }
    }
    novelties
}
