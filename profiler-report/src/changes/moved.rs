//! Tells cost that only moved, where the diff could not pair it.
//!
//! The diff pairs by equal cost, and from one day to the next the mix of requests makes that
//! unequal. But the mix moves all calls of one caller alike, so the other calls show what to expect.

use std::collections::BTreeMap;

use crate::diff::{Comparison, Scope};
use crate::tree::Name;

/// A call whose cost changed by this factor has come or gone.
const COME_OR_GONE: f64 = 4.0;
/// The calls that show what to expect must be this part of their caller.
const ENOUGH_WITNESSES: f64 = 0.1;
/// The mix of requests is not believed to change by more than this factor.
const MOST_MIX: f64 = 1.8;
/// In standard errors.
const MARGIN_IN_ERRORS: f64 = 2.0;
const MOST_CALLERS_UP: usize = 4;

/// By caller and callee, the share of the service on each side. No callee stands for the self cost.
pub(super) struct Calls<'a> {
    comparison: &'a Comparison,
    shares: BTreeMap<(Name, Option<Name>), [f64; 2]>,
    /// The share that one sample has on each side, added up.
    one_sample: f64,
}

/// By how much some calls changed together, beyond the expected.
struct Net {
    change: f64,
    /// From sampling.
    variance: f64,
    /// Whether any call came or went, apart from the one that was asked about.
    has_others: bool,
}

impl<'a> Calls<'a> {
    pub(super) fn of(comparison: &'a Comparison) -> Self {
        let (pair, mut shares) = (&comparison.pair, BTreeMap::<_, [f64; 2]>::new());
        for side in 0..2 {
            let (tree, whole) = (&pair.tree, pair.leaves(side).map(|leaf| leaf.value).sum::<f64>());
            let totals = tree.node_totals(pair.leaves(side));
            for (node, parent, name) in tree.edges().filter(|&(node, ..)| totals[node] > 0.0) {
                if let Some(caller) = tree.name_of(parent) {
                    shares.entry((caller, Some(name))).or_default()[side] += totals[node] / whole;
                }
            }
            for (name, own) in
                tree.self_costs(pair.leaves(side)).into_iter().enumerate().filter(|it| it.1 > 0.0)
            {
                shares.entry((name, None)).or_default()[side] += own / whole;
            }
        }
        let one_sample = |side| {
            pair.design.samples(side, pair.leaves(side).map(|leaf| leaf.value).sum()).recip()
        };
        Self { comparison, shares, one_sample: one_sample(0) + one_sample(1) }
    }

    /// Whether calls that came or went next to a function make up for most of its `change` in
    /// share. The shares of unchanged code were multiplied by `dilution`.
    pub(super) fn has_moved(&self, name: &str, scope: Scope, change: f64, dilution: f64) -> bool {
        let Some(name) = self.comparison.pair.tree.find(name) else { return false };
        let totals =
            self.calls_of(name).fold([0.0; 2], |sum, (_, it)| [sum[0] + it[0], sum[1] + it[1]]);
        if has_come_or_gone(totals) {
            let nets = self.callers(name).map(|(caller, _)| self.net(caller, Some(name), dilution));
            let (net, variance) =
                nets.fold((0.0, 0.0), |sum, it| (sum.0 + it.change, sum.1 + it.variance));
            // Functions vanish far more often by being inlined than by being removed.
            let doubt = if change < 0.0 { MARGIN_IN_ERRORS * variance.sqrt() } else { 0.0 };
            return (net + doubt) / dilution / change < 0.5;
        }
        let net = self.net(name, None, dilution);
        scope == Scope::Own && net.has_others && net.change / dilution / change < 0.5
    }

    fn calls_of(&self, caller: Name) -> impl Iterator<Item = (Option<Name>, [f64; 2])> {
        self.shares
            .range((caller, None)..(caller + 1, None))
            .map(|(&(_, callee), &shares)| (callee, shares))
    }

    fn callers(&self, name: Name) -> impl Iterator<Item = (Name, [f64; 2])> {
        let calls = self
            .shares
            .iter()
            .filter(move |((caller, callee), _)| *callee == Some(name) && *caller != name);
        calls.map(|(&(caller, _), &shares)| (caller, shares))
    }

    /// Of the self cost of `caller`, its call to `callee`, and its calls that came or went.
    fn net(&self, caller: Name, callee: Option<Name>, dilution: f64) -> Net {
        let (growth, witnesses) = self.growth(caller, callee).unwrap_or((dilution, 1.0));
        let growth = growth.clamp(dilution / MOST_MIX, dilution * MOST_MIX);
        let (mut sums, mut has_others) = ([0.0; 2], false);
        for (other, shares @ [before, after]) in self.calls_of(caller) {
            if other.is_none() || other == callee || has_come_or_gone(shares) {
                sums = [sums[0] + before, sums[1] + after];
                has_others |= other.is_some() && other != callee;
            }
        }
        let variance = self.one_sample * sums[0] * (1.0 + sums[0] / witnesses);
        Net { change: sums[1] - growth * sums[0], variance, has_others }
    }

    /// By what factor the other calls of `caller` grew, or else those of its own callers; and their share.
    fn growth(&self, mut caller: Name, mut except: Option<Name>) -> Option<(f64, f64)> {
        for _ in 0..MOST_CALLERS_UP {
            let steady = self.calls_of(caller).filter(|&(callee, shares)| {
                callee.is_some() && callee != except && !has_come_or_gone(shares)
            });
            let mut steady: Vec<_> =
                steady.map(|(_, [before, after])| (after / before, before)).collect();
            let weight: f64 = steady.iter().map(|it| it.1).sum();
            if weight
                > ENOUGH_WITNESSES
                    * self.calls_of(caller).map(|(_, [before, _])| before).sum::<f64>()
            {
                steady.sort_by(|a, b| a.0.total_cmp(&b.0));
                let mut left = weight / 2.0;
                let is_median = |&(_, share): &(f64, f64)| {
                    left -= share;
                    left <= 0.0
                };
                return steady.into_iter().find(is_median).map(|(growth, _)| (growth, weight));
            }
            except = Some(caller);
            caller = self.callers(caller).max_by(|a, b| a.1[0].total_cmp(&b.1[0]))?.0;
        }
        None
    }
}

pub(super) fn has_come_or_gone([before, after]: [f64; 2]) -> bool {
    before.max(after) >= COME_OR_GONE * before.min(after)
}
