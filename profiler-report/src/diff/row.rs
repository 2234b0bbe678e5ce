//! The rows of a diff: one for each finding, and on request one for every other function.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use serde::Serialize;

use super::pair::{AFTER, BEFORE};
use super::search::Finding;
use super::stacks::Stack;
use super::stats::Estimate;
use super::{Comparison, Listing, MoveKind, Verdict, path};
use crate::amount;
use crate::tree::Name;

/// The name of the row for a change that is spread over everything else.
const THE_REST: &str = "[all other code]";

/// Which cost a row gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Scope {
    #[serde(rename = "self")]
    Own,
    /// The cost with its callees, less those that are blamed themselves.
    Total,
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Row {
    pub name: String,
    #[serde(serialize_with = "amount::json")]
    pub before: f64,
    #[serde(serialize_with = "amount::json")]
    pub after: f64,
    #[serde(serialize_with = "amount::json")]
    pub delta: f64,
    /// The part of `delta` that load does not explain.
    #[serde(serialize_with = "amount::json")]
    pub beyond_load: f64,
    pub verdict: Verdict,
    pub scope: Scope,
    /// Set if the costs are those of its calls to this function alone.
    pub calling: Option<String>,
    /// The function, deep in a library that it calls, in which most of the change lies.
    pub mostly_in: Option<String>,
    /// The 95% interval of `delta`.
    pub low: f64,
    pub high: f64,
    pub p_value: f64,
    /// The cost with all that it calls.
    #[serde(serialize_with = "amount::json")]
    pub total_before: f64,
    #[serde(serialize_with = "amount::json")]
    pub total_after: f64,
    /// The callers, from the root, under which most of the change lies. `…` stands for any.
    pub path: Vec<String>,
    /// The few of them that tell this path from others.
    pub under: Vec<String>,
    /// Where most of the change went, largest first.
    pub callees: Vec<Callee>,
    /// For a row that is no finding, the finding that has most of its self cost.
    pub counted_in: Option<String>,
    /// Names whose cost moved into this row, and counts in it.
    pub includes: Vec<String>,
    #[serde(skip)]
    pub(super) relative_interval: Option<[f64; 2]>,
    /// Whether one of its callees has a row of its own.
    #[serde(skip)]
    pub(super) holds_another: bool,
    #[serde(skip)]
    rank: f64,
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Callee {
    /// The row's own name stands for its self cost.
    pub name: String,
    #[serde(serialize_with = "amount::json")]
    pub before: f64,
    #[serde(serialize_with = "amount::json")]
    pub after: f64,
}

impl Row {
    fn new(name: String, verdict: Verdict, estimate: &Estimate, totals: [f64; 2]) -> Self {
        let ([before, after], [low, high]) = (estimate.rates, estimate.interval());
        Self {
            name,
            before,
            after,
            delta: estimate.delta(),
            beyond_load: estimate.delta(),
            verdict,
            scope: Scope::Own,
            calling: None,
            mostly_in: None,
            low,
            high,
            p_value: estimate.p_value(),
            total_before: totals[BEFORE],
            total_after: totals[AFTER],
            path: Vec::new(),
            under: Vec::new(),
            callees: Vec::new(),
            counted_in: None,
            includes: Vec::new(),
            relative_interval: estimate.relative_interval(),
            holds_another: false,
            rank: estimate.delta().abs(),
        }
    }
}

impl Comparison {
    pub(super) fn name(&self, name: Name) -> String {
        self.pair.tree.name(name).to_owned()
    }

    /// The stacks that no finding has, by the function that runs.
    pub(super) fn unblamed_by_leaf(&self) -> BTreeMap<Name, Vec<Stack>> {
        let mut is_blamed = vec![false; self.stacks.all().len()];
        for &stack in self.explanation.findings.iter().flat_map(|finding| &finding.stacks) {
            is_blamed[stack as usize] = true;
        }
        self.by_leaf(self.stacks.all().filter(|&stack| !is_blamed[stack as usize]))
    }

    fn by_leaf(&self, stacks: impl Iterator<Item = Stack>) -> BTreeMap<Name, Vec<Stack>> {
        let mut by_leaf = BTreeMap::<Name, Vec<Stack>>::new();
        for stack in stacks {
            if let Some(name) = self.pair.tree.name_of(self.stacks.node(stack)) {
                by_leaf.entry(name).or_default().push(stack);
            }
        }
        by_leaf
    }

    /// By function, the finding that has most of its self cost.
    fn holders(&self) -> HashMap<Name, &Finding> {
        let mut holders = HashMap::default();
        for finding in &self.explanation.findings {
            for (name, stacks) in self.by_leaf(finding.stacks.iter().copied()) {
                let [before, after] = self.stacks.sum(stacks);
                if 2.0 * (before + after) > self.raw.own[BEFORE][name] + self.raw.own[AFTER][name] {
                    holders.insert(name, finding);
                }
            }
        }
        holders
    }

    /// The verdict on a self cost alone, whatever caused its change.
    fn verdict_on_self(&self, cost: &Estimate) -> Verdict {
        let ([before, after], whole) = (cost.rates, self.explanation.whole.rates);
        let level = self.explanation.levels.own * (before + after) / (whole[BEFORE] + whole[AFTER]);
        let is_enough = cost.delta().abs() >= self.pair.design.floor(before, whole[BEFORE]);
        if is_enough && cost.passes(level) { Verdict::of_change(cost) } else { Verdict::Noise }
    }

    /// Most important first, and how many are left out.
    pub(super) fn rows(&self, listing: Listing, is_plain_table: bool) -> (Vec<Row>, usize) {
        let (findings, design) = (&self.explanation.findings, &self.pair.design);
        let blamed: HashMap<Name, &Finding> =
            findings.iter().rev().filter_map(|one| Some((one.name?, one))).collect();
        let moved: HashSet<Name> = self.moves.iter().flat_map(|one| [one.from, one.to]).collect();
        let held = self.moves.iter().filter(|one| blamed.contains_key(&one.holder()));
        let counted: HashSet<Name> = held.map(|one| one.absorbed()).collect();
        // Beside the findings, a function has only the cost that they do not account for.
        let by_leaf = match (listing.all, is_plain_table) {
            (false, _) => BTreeMap::new(),
            (true, false) => self.unblamed_by_leaf(),
            (true, true) => self.by_leaf(self.stacks.all()),
        };
        let shown = findings.iter().filter(|_| !is_plain_table);
        let mut rows: Vec<Row> =
            shown.map(|one| self.row_of(one, Verdict::of_change(&one.estimate))).collect();
        let holders =
            if listing.all && !is_plain_table { self.holders() } else { HashMap::default() };
        let mut left_out = 0;
        for name in 0..self.pair.tree.name_count() {
            let [before, after] = [BEFORE, AFTER].map(|side| self.raw.total[side][name]);
            let has_row =
                blamed.contains_key(&name) || counted.contains(&name) && before.min(after) == 0.0;
            let verdict = match blamed.get(&name) {
                _ if before + after == 0.0 || has_row && !is_plain_table => continue,
                Some(finding) => Verdict::of_change(&finding.estimate),
                None if moved.contains(&name) => Verdict::Moved,
                None if listing.all => Verdict::Noise,
                None => {
                    left_out += 1;
                    continue;
                }
            };
            let judge = self.explanation.judge;
            let estimate = if moved.contains(&name) {
                let each =
                    design.replicates.iter().map(|it| self.raw.own[it.side][name] * it.exposure);
                judge.cautious().cost(design, &each.collect::<Vec<_>>())
            } else {
                judge.cost(
                    design,
                    &self.stacks.costs(design, by_leaf.get(&name).map_or(&[], Vec::as_slice)),
                )
            };
            let verdict = if is_plain_table { self.verdict_on_self(&estimate) } else { verdict };
            let counted_in = holders.get(&name).and_then(|it| it.name).map(|it| self.name(it));
            rows.push(Row {
                counted_in,
                ..Row::new(self.name(name), verdict, &estimate, [before, after])
            });
        }
        let least = listing.threshold * rows.iter().map(|row| row.delta.abs()).sum::<f64>();
        let is_small = |row: &mut Row| {
            row.delta.abs() < least && (is_plain_table || row.verdict == Verdict::Noise)
        };
        left_out += rows.extract_if(.., is_small).count();
        rows.sort_by(|a, b| {
            let by_verdict =
                if is_plain_table { std::cmp::Ordering::Equal } else { a.verdict.cmp(&b.verdict) };
            by_verdict.then(b.rank.total_cmp(&a.rank)).then_with(|| a.name.cmp(&b.name))
        });
        (rows, left_out)
    }

    pub(super) fn row_of(&self, finding: &Finding, verdict: Verdict) -> Row {
        let estimate = &finding.estimate;
        let moves = || self.moves.iter().filter(|one| Some(one.holder()) == finding.name);
        let old_name = moves()
            .find(|one| matches!(one.how, MoveKind::Renamed | MoveKind::NewLine))
            .map(|one| one.from);
        let totals = finding.name.map_or(estimate.rates, |name| {
            [self.raw.total[BEFORE][old_name.unwrap_or(name)], self.raw.total[AFTER][name]]
        });
        let name_or =
            |name: Option<Name>, other: &str| name.map_or(other.to_owned(), |name| self.name(name));
        let name = name_or(finding.name, THE_REST);
        let is_own = finding.name.is_some_and(|name| self.pair.origins.is_users(name));
        let whole = self.explanation.whole.rates.iter().sum();
        let under = path::telling(&finding.path, is_own, &self.pair, &self.raw, whole);
        let callees = finding.callees.iter().map(|&(callee, [before, after])| Callee {
            name: name_or(callee, &name),
            before,
            after,
        });
        Row {
            beyond_load: finding.beyond_load,
            rank: finding.rank,
            scope: if finding.with_callees { Scope::Total } else { Scope::Own },
            calling: finding.callee.map(|callee| self.name(callee)),
            mostly_in: finding.inner.map(|inner| self.name(inner)),
            holds_another: finding.name.is_some()
                && self.explanation.findings.iter().any(|it| it.path.contains(&finding.name)),
            path: finding.path.iter().map(|&caller| name_or(caller, "…")).collect(),
            under: under.into_iter().map(|caller| self.name(caller)).collect(),
            callees: callees.collect(),
            includes: moves().map(|one| self.name(one.absorbed())).collect(),
            ..Row::new(name.clone(), verdict, estimate, totals)
        }
    }
}
