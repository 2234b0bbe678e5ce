//! Takes one cause after the other out of a pool, the plainest first.

use super::entry::Cause;
use super::extent::Change;
use super::pool::Pool;
use super::scene::{Part, base, size};
use crate::diff::stacks::{delta, minus};
use crate::diff::stats::SIGNIFICANCE;

/// So many causes are fitted and placed, which takes passes over their stacks and their callers'.
const MOST_FITTED: usize = 30;
/// After each of so many causes, all that is left is ranked anew. Later ones change the order little.
const MOST_RANKINGS: usize = 8;
/// A rest under this part of the whole is nothing to compare with.
pub(super) const NO_REST: f64 = 0.03;
/// Load moves at least so many functions, counted by their part in the change.
const BROAD: f64 = 5.0;
/// Under load, at most this part of a program stays as it was: its timers, its compiler.
const BACKGROUND: f64 = 0.25;
/// And at most this part of a caller that is not the whole program.
const BACKGROUND_IN_CALLER: f64 = 0.1;
/// Chance gives this deviance once in a thousand times.
const PLAIN_DEVIANCE: f64 = 11.0;

impl Pool<'_> {
    pub(super) fn find_causes(&mut self) -> Vec<Cause> {
        let mut causes = Vec::new();
        loop {
            let (known, whole) = (causes.len(), self.rates());
            let ranked = self.ranked(|rates| self.distinction(rates, whole));
            self.blame(ranked, Self::stands_apart, &mut causes);
            if causes.len() == known {
                let ranked = self.ranked(|rates| self.scene.pair.design.deviance(rates));
                self.blame(ranked, Self::changed_itself, &mut causes);
            }
            if causes.len() == known {
                return causes;
            }
        }
    }

    /// The largest changes, whether or not chance explains them.
    pub(super) fn find_movers(&mut self, count: usize) -> Vec<Cause> {
        let mut movers = Vec::new();
        for _ in 0..count {
            let whole = self.rates();
            let ranked = self.ranked(|rates| self.distinction(rates, whole));
            self.blame(ranked, |pool, part| !pool.is_bulk(part), &mut movers);
        }
        movers
    }

    fn blame(&mut self, ranked: Vec<Part>, test: fn(&Self, Part) -> bool, causes: &mut Vec<Cause>) {
        for part in ranked {
            let rates = self.rates_of(part);
            if delta(rates).abs() < self.scene.floor(rates[0]) || !test(self, part) {
                continue;
            }
            let is_fitted = causes.len() < MOST_FITTED && self.scene.has_callers;
            let change = Change::of(self, part);
            let fitted = is_fitted.then(|| change.entry(change.fit(part)));
            let is_same_change = |cause: &Cause| {
                delta(self.scene.stacks.sum(cause.stacks.iter().copied())) * delta(rates) > 0.0
            };
            let cause = fitted.filter(is_same_change).unwrap_or_else(|| change.as_it_is(part).1);
            self.take(&cause.stacks);
            causes.push(cause);
            if causes.len() < MOST_RANKINGS {
                return;
            }
        }
    }

    fn stands_apart(&self, part: Part) -> bool {
        self.read(part).is_some_and(|it| it.stands_apart(self.level(part)))
            && (!self.is_bulk(part) || self.left_others_behind(part))
    }

    /// The test for what the rest cannot vouch for, being too small or too noisy.
    fn changed_itself(&self, part: Part) -> bool {
        let is_bulk = self.is_bulk(part);
        if self.scene.has_load && !is_bulk {
            return false;
        }
        let Some(reading) = self.read(part).filter(|it| it.cost.passes(self.level(part))) else {
            return false;
        };
        if !self.scene.has_load {
            return is_bulk || self.scene.pair.design.exact || reading.share_follows(SIGNIFICANCE);
        }
        if self.has_no_rest(part) {
            return matches!(part, Part::Own(_));
        }
        reading.share_follows(SIGNIFICANCE) && !self.is_broad(part)
    }

    /// Whether so much beside `part` stayed as it was that load cannot have moved it.
    fn left_others_behind(&self, part: Part) -> bool {
        let (design, own) = (&self.scene.pair.design, self.rates_of(part));
        let growth = |rates| delta(rates) / base(rates);
        let stayed = |whole: [f64; 2], least: f64| {
            let others = minus(whole, own);
            base(others) > least * base(whole) && growth(others) / growth(own) < 0.25
        };
        let is_plain = self.read(part).is_some_and(|it| it.share_follows(self.level(part)));
        is_plain
            && (stayed(self.rates(), BACKGROUND) || {
                let callers = Change::of(self, part).holders(part, &self.stacks_of(part));
                callers.into_iter().map(Part::Total).any(|caller| {
                    let whole = self.rates_of(caller);
                    !self.has_no_rest(caller)
                        && stayed(whole, BACKGROUND_IN_CALLER)
                        && design.deviance_from(minus(whole, own), own) > PLAIN_DEVIANCE
                })
            })
    }

    fn has_no_rest(&self, part: Part) -> bool {
        size(minus(self.rates(), self.rates_of(part))) < NO_REST * size(self.rates())
    }

    fn is_broad(&self, part: Part) -> bool {
        let whole = delta(self.rates_of(part));
        let leaves = self.scene.leaves(&self.stacks_of(part));
        let shares = leaves.values().map(|&rates| (delta(rates) / whole).max(0.0));
        shares.map(|share| share * share).sum::<f64>() * BROAD <= 1.0
    }

    /// The work that load moved, where other work beside it, such as a timer's, stayed.
    pub(super) fn loaded_part(&self) -> Option<Part> {
        let &part = self.ranked(|rates| self.scene.pair.design.deviance(rates)).first()?;
        let reading = self.read(part)?;
        let is_loaded = self.is_bulk(part)
            && !self.has_no_rest(part)
            && reading.cost.passes(self.level(part))
            && reading.share_follows(SIGNIFICANCE)
            && self.is_broad(part)
            && !self.left_others_behind(part);
        let is_whole = |part| Change::of(self, part).first_of_several(part).is_none();
        (is_loaded && is_whole(part)).then_some(part)
    }
}
