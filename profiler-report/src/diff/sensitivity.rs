//! What a comparison could not have seen, and where its verdicts may mislead.

use super::pair::{AFTER, BEFORE};
use super::search::BULK;
use super::stacks::{Stack, delta};
use super::stats::SIGNIFICANCE;
use super::{Basis, Caveat, Comparison, Verdict};
use crate::tree::{Leaf, Name};

/// A change at the limit shows even if it is measured this many standard errors too small.
const BAD_LUCK: f64 = 1.3;
/// Of so many of the costliest functions, the one that hides most is named.
const LARGEST: usize = 3;

impl Comparison {
    /// The detection limit for new code, and the function that has the highest limit.
    /// The first is never below a new cost that was seen and not confirmed, as a burst is.
    pub(super) fn limits(&self) -> (f64, Option<(String, f64)>) {
        let levels = self.explanation.levels;
        let mut functions: Vec<(Name, [f64; 2], _)> = (self.unblamed_by_leaf().into_iter())
            .map(|(name, stacks)| (name, self.stacks.sum(stacks.iter().copied()), stacks))
            .collect();
        let unblamed: Vec<_> = functions.iter().flat_map(|it| it.2.iter().copied()).collect();
        let rest = self.stacks.costs(&self.pair.design, &unblamed);
        let limit = |stacks: &[Stack], level| self.detectable_in(stacks, &rest, level);
        let movers = self.explanation.movers.iter().map(|mover| mover.estimate.rates);
        let seen = functions.iter().map(|it| it.1).chain(movers);
        let new = seen.filter(|rates| rates[BEFORE] == 0.0).map(|rates| 1.05 * delta(rates));
        // New code may spend its time in callees that others call too, and show only as a total.
        let detectable = new.fold(limit(&[], levels.total), f64::max);

        let caller = self.largest_caller(unblamed);
        let caller = caller.map(|(name, stacks)| (name, limit(&stacks, levels.total)));
        let most_changed =
            functions.iter().max_by(|a, b| delta(a.1).abs().total_cmp(&delta(b.1).abs()));
        let most_changed = most_changed.map(|it| it.0);
        functions.sort_by(|a, b| b.1[BEFORE].total_cmp(&a.1[BEFORE]));
        let judged = functions.iter().enumerate().filter(|(rank, it)| {
            it.1[BEFORE] > 0.0 && (*rank < LARGEST || Some(it.0) == most_changed)
        });
        let limits = judged.map(|(_, (name, _, stacks))| (*name, limit(stacks, levels.own)));
        let highest = caller.into_iter().chain(limits).max_by(|a, b| a.1.total_cmp(&b.1));
        (detectable, highest.map(|(name, limit)| (self.name(name), limit)))
    }

    /// The costliest function with its callees, short of the bulk; and those of `stacks` that hold it.
    fn largest_caller(&self, mut stacks: Vec<Stack>) -> Option<(Name, Vec<Stack>)> {
        let tree = &self.pair.tree;
        let most = BULK * self.stacks.sum(stacks.iter().copied())[BEFORE];
        let blamed = self.explanation.findings.iter().flat_map(|finding| &finding.stacks);
        let blamed = tree.total_costs(blamed.map(|&stack| Leaf {
            node: self.stacks.node(stack),
            value: self.stacks.rates(stack)[BEFORE],
        }));
        let totals =
            self.before_totals.iter().zip(blamed).map(|(all, blamed)| all - blamed).enumerate();
        let callers = totals.filter(|&(name, total)| {
            total > 1e-6 * most && total < most && self.pair.origins.is_users(name)
        });
        let (name, _) = callers.max_by(|a, b| a.1.total_cmp(&b.1))?;
        let mut is_under = vec![false; tree.node_count()];
        tree.edges()
            .for_each(|(node, parent, own)| is_under[node] = own == name || is_under[parent]);
        stacks.retain(|&stack| is_under[self.stacks.node(stack)]);
        Some((name, stacks))
    }

    /// The least rise in the cost of `stacks` that shows at least four times in five.
    /// `all` is what no finding has, by replicate. `level` is one of the search's.
    fn detectable_in(&self, stacks: &[Stack], all: &[f64], level: f64) -> f64 {
        let (design, judge) = (&self.pair.design, self.explanation.judge.cautious());
        let own = self.stacks.costs(design, stacks);
        let [before, after] = design.rates(&own);
        let is_bulk = before >= BULK * design.rates(all)[BEFORE];
        let whole = self.explanation.whole.rates;
        // Each replicate keeps its distance from the mean of its side.
        let with_rise = |costs: &[f64], rise: f64| -> Vec<f64> {
            let each = design.replicates.iter().zip(costs).zip(&own);
            each.map(|((it, &cost), &own)| match it.side {
                AFTER => cost - own + (own + (before + rise - after) * it.exposure).max(0.0),
                _ => cost,
            })
            .collect()
        };
        let shows = |rise: f64| {
            let measured = rise - BAD_LUCK * judge.cost(design, &with_rise(&own, rise)).error();
            let reading = judge.read(design, &with_rise(&own, measured), &with_rise(all, measured));
            let level =
                level * (2.0 * before + measured) / (whole[BEFORE] + whole[AFTER] + measured);
            let level = level.min(SIGNIFICANCE);
            measured > 0.0
                && if is_bulk { reading.cost.passes(level) } else { reading.stands_apart(level) }
        };
        let floor = design.floor(before, whole[BEFORE]);
        if design.exact && self.pair.replicates == [1, 1] {
            return floor;
        }
        let steps = std::iter::successors(Some(floor), |rise| Some(rise * 1.05));
        let most = 100.0 * whole[BEFORE].max(whole[AFTER]);
        steps.take(1000).find(|&rise| rise >= most || shows(rise)).unwrap_or(most)
    }

    /// What a reader must know to trust the verdicts.
    pub fn caveats(&self) -> Vec<Caveat> {
        let mut caveats = Vec::new();
        match (self.setup.within_one_run(), self.explanation.judge.costs.is_assumed()) {
            (true, false) => caveats.push(Caveat::OneRecordingEach),
            (true, true) => caveats.push(Caveat::OneRunEach),
            (false, true) => caveats.push(Caveat::FewRuns),
            (false, false) => {}
        }
        if self.looks_saturated() {
            caveats.push(Caveat::Saturated);
        }
        if self.waits_longer() {
            caveats.push(Caveat::WaitsLonger);
        }
        caveats.extend(self.setup.caveats.iter().chain(&self.runs.caveats).cloned());
        caveats
    }

    /// Whether CPU time accounts for less than half of a significant rise in elapsed time.
    fn waits_longer(&self) -> bool {
        let slower = self.runs.elapsed.as_ref().filter(|it| it.verdict == Verdict::Slower);
        self.setup.sample_type.is_cpu_time()
            && slower.is_some_and(|elapsed| self.explanation.whole.delta() < elapsed.delta / 2.0)
    }

    fn looks_saturated(&self) -> bool {
        let explanation = &self.explanation;
        let [before, after] = explanation.whole.rates.map(|nanoseconds| nanoseconds / 1e9);
        let is_full = before.round() >= 1.0 && (before / before.round() - 1.0).abs() < 0.15;
        let has_slower = explanation.findings.iter().any(|it| it.is_regression());
        let has_faster = explanation.findings.iter().any(|it| !it.is_regression())
            || explanation.loads.iter().any(|load| load.estimate.delta() < 0.0);
        self.setup.basis == Basis::Second
            && self.setup.sample_type.is_cpu_time()
            && (after / before - 1.0).abs() < 0.1
            && has_slower
            && (is_full || has_faster && before >= 0.5)
    }
}
