//! Fits a part that changed to its cause: no wider than the change, and no narrower.

use super::pool::Pool;
use super::scene::{Extent, Part, base, size};
use crate::diff::path;
use crate::diff::stacks::{Stack, delta, minus};
use crate::diff::stats::SIGNIFICANCE;
use crate::tree::Name;

/// A part with this much of a change explains it.
const NEARLY_ALL: f64 = 0.9;
/// So does one with this much, if the other code hardly grew.
const MOST: f64 = 0.6;
/// A part holds several causes if this much of it did not change.
const UNCHANGED: f64 = 0.25;
const MOST_CAUSES: usize = 3;
/// Causes are picked from many parts, so it takes a low chance to believe in them.
const SPLIT_LEVEL: f64 = 0.001;

/// Looks at one change within a pool.
pub(super) struct Change<'a> {
    pub(super) pool: &'a Pool<'a>,
    /// The factor by which the rest changed; 1 unless that is significant.
    pub(super) load: f64,
}

impl<'a> Change<'a> {
    pub(super) fn of(pool: &'a Pool<'a>, part: Part) -> Self {
        let moved = pool
            .read(part)
            .filter(|it| it.rest.passes(SIGNIFICANCE) && it.rest.delta() * it.cost.delta() > 0.0);
        let rest = moved.filter(|it| !pool.is_bulk(part) && it.share_follows(SIGNIFICANCE));
        let load = rest.map(|it| it.rest.rates[1] / it.rest.rates[0]).filter(|it| it.is_normal());
        Self { pool, load: load.unwrap_or(1.0) }
    }

    /// The change that load does not explain.
    pub(super) fn excess(&self, [before, after]: [f64; 2]) -> f64 {
        after - self.load * before
    }

    /// From -1 for what is gone to 1 for what is new.
    fn growth(&self, [before, after]: [f64; 2]) -> f64 {
        let expected = self.load * before;
        if after + expected > 0.0 { (after - expected) / (after + expected) } else { 0.0 }
    }

    pub(super) fn fit(&self, part: Part) -> Part {
        let mut part = self.narrowed(part);
        for _ in 0..MOST_CAUSES {
            match self.first_of_several(part) {
                Some(inner) => part = self.narrowed(inner),
                None => break,
            }
        }
        self.widened(part)
    }

    /// The parts of `stacks` that changed elsewhere as they did there, or occur nowhere else.
    fn inner_parts(&self, stacks: &[Stack]) -> Vec<(Part, Extent)> {
        let mut parts = self.pool.scene.breakdown(stacks);
        parts.retain(|&(part, Extent { rates, .. })| {
            let outside = minus(self.pool.rates_of(part), rates);
            let design = &self.pool.scene.pair.design;
            size(outside) <= 0.1 * size(rates)
                || self.growth(outside) / self.growth(rates) >= 0.5
                || !design.exact && design.deviance_from(outside, rates) < 4.0
        });
        parts
    }

    /// The smallest and deepest part that explains the change of `part`.
    pub(super) fn narrowed(&self, part: Part) -> Part {
        let whole = self.pool.rates_of(part);
        let mut parts = self.inner_parts(&self.pool.stacks_of(part));
        parts.retain(|(_, inner)| {
            let share = self.excess(inner.rates) / self.excess(whole);
            let others = self.growth(minus(whole, inner.rates)) / self.growth(inner.rates);
            share >= NEARLY_ALL || share >= MOST && others < 0.33
        });
        // A part that is smaller only by the change that it misses explains no better.
        let smallest = parts.iter().map(|it| size(it.1.rates)).fold(f64::INFINITY, f64::min);
        let largest = smallest + (1.0 - NEARLY_ALL) * self.excess(whole).abs();
        parts.retain(|(_, inner)| size(inner.rates) <= largest);
        let height = |it: &Extent| it.height / size(it.rates);
        let least = parts.iter().min_by(|a, b| height(&a.1).total_cmp(&height(&b.1)));
        least.map_or(part, |&(inner, _)| inner)
    }

    /// Where a few separate parts hold the change, and much of `part` did not change: the largest.
    pub(super) fn first_of_several(&self, part: Part) -> Option<Part> {
        let (scene, whole) = (self.pool.scene, self.pool.rates_of(part));
        let design = &scene.pair.design;
        let mut left = self.pool.stacks_of(part);
        let costs = scene.stacks.costs(design, &left);
        let mut first = None;
        for _ in 0..MOST_CAUSES {
            let rates = scene.stacks.sum(left.iter().copied());
            let mut parts = self.inner_parts(&left);
            parts.retain(|(_, inner)| {
                self.excess(inner.rates) / self.excess(whole) > 0.0
                    && base(minus(rates, inner.rates)) > UNCHANGED * base(whole)
            });
            let score = |it: &Extent| design.deviance_from(it.rates, [1.0, self.load]);
            let &(cause, _) = parts.iter().max_by(|a, b| score(&a.1).total_cmp(&score(&b.1)))?;
            if !self.pool.estimate(&scene.within(cause, &left)).passes(10.0 * SPLIT_LEVEL) {
                return None;
            }
            first.get_or_insert(cause);
            left.retain(|&stack| !scene.holds(cause, stack));
            let rest = self.pool.judge.read(design, &scene.stacks.costs(design, &left), &costs);
            if self.growth(rest.cost.rates) / self.growth(whole) <= 0.25
                && rest.share.passes(SPLIT_LEVEL)
            {
                return first;
            }
        }
        None
    }

    /// The outermost caller whose other work grew along with `part`.
    fn widened(&self, mut part: Part) -> Part {
        let (pool, scene) = (self.pool, self.pool.scene);
        let mut stacks = pool.stacks_of(part);
        for caller in self.holders(part, &stacks).into_iter().map(Part::Total) {
            if pool.is_bulk(caller) {
                break;
            }
            let changed = pool.rates_of(part);
            let inside = scene.stacks.sum(scene.within(caller, &stacks));
            let others = minus(pool.rates_of(caller), inside);
            if size(others) <= 0.05 * size(changed) {
                continue;
            }
            let wanted = (self.growth(changed).abs() / 3.0).min(0.2);
            if self.growth(others) * delta(changed).signum() < wanted {
                break;
            }
            if self.excess(others) / self.excess(changed) < 1.0 - NEARLY_ALL {
                continue;
            }
            let wider = pool.stacks_of(caller);
            let added: Vec<_> =
                wider.iter().copied().filter(|&it| !scene.holds(part, it)).collect();
            // Each caller is one more chance for noise, which must not move the blame for a plain change.
            let is_small = self.excess(others) / self.excess(changed) < UNCHANGED;
            if !pool.estimate(&added).passes(if is_small { SPLIT_LEVEL } else { SIGNIFICANCE }) {
                continue;
            }
            if self.first_of_several(caller).is_some() {
                break;
            }
            (part, stacks) = (caller, wider);
        }
        part
    }

    /// The function of `part`, then the callers that hold most of its change, nearest first.
    pub(super) fn holders(&self, part: Part, stacks: &[Stack]) -> Vec<Name> {
        let (Part::Own(name) | Part::Total(name) | Part::Call(name, _)) = part;
        [name].into_iter().chain(self.callers(name, stacks)).collect()
    }

    /// The callers of `name` that hold most of the change in `stacks`, nearest first.
    pub(super) fn callers(&self, name: Name, stacks: &[Stack]) -> Vec<Name> {
        let scene = self.pool.scene;
        let changes =
            stacks.iter().map(|&it| (scene.stacks.node(it), self.excess(scene.stacks.rates(it))));
        path::to(name, &scene.pair.tree, changes.collect()).into_iter().rev().flatten().collect()
    }
}
