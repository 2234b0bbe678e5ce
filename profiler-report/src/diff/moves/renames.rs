//! Pairs a function that is gone with a new one that took its place.

use std::collections::BTreeMap;

use super::occurrences::Occurrences;
use super::{Move, MoveKind};
use crate::diff::pair::{AFTER, BEFORE, Pair};
use crate::tree::Name;

/// Costs within this factor are alike. Without stacks, cost is all the evidence there is.
const ALIKE: f64 = 1.35;
const ALIKE_WITHOUT_STACKS: f64 = 1.05;
/// Two functions do the same work when this part of their cost goes to the same callees.
const SAME_WORK: f64 = 0.6;
/// Their cost is spread alike when this part of it goes to the same places.
const SAME_SHAPE: f64 = 0.8;
/// Pairing takes the square of this, under each caller.
const MOST_CANDIDATES: usize = 500;

/// A function that only one side has.
#[derive(Default)]
struct Candidate {
    side: usize,
    total: f64,
    /// Cost by the nearest caller that both sides have.
    hosts: BTreeMap<Option<u32>, f64>,
    /// Whether another candidate calls it.
    is_nested: bool,
    work: BTreeMap<Work, f64>,
}

/// Where a part of a function's total cost goes.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Work {
    Own,
    Callee(Name),
    /// Callees that only this side has, which may have been renamed too.
    Candidates,
}

pub(super) fn renamed(pair: &Pair, occurrences: &Occurrences) -> Vec<Move> {
    if ![BEFORE, AFTER].iter().all(|&side| occurrences.only_on.contains(&Some(side))) {
        return Vec::new();
    }
    let candidates = candidates(pair, occurrences);
    let mut by_host = BTreeMap::<_, [Vec<Name>; 2]>::new();
    for (&name, candidate) in &candidates {
        let host =
            candidate.hosts.iter().max_by(|a, b| a.1.total_cmp(b.1)).and_then(|(&host, _)| host);
        by_host.entry(host).or_default()[candidate.side].push(name);
    }
    let mut matches = Vec::new();
    for (host, mut sides) in by_host {
        for names in &mut sides {
            names.sort_by(|a, b| candidates[b].total.total_cmp(&candidates[a].total));
            names.truncate(MOST_CANDIDATES);
        }
        for (&from, &to) in
            sides[BEFORE].iter().flat_map(|from| sides[AFTER].iter().map(move |to| (from, to)))
        {
            let [old, new] = [from, to].map(|name| last_part(pair.tree.name(name)));
            let distance =
                distance(pair, [&candidates[&from], &candidates[&to]], old == new, host.is_some());
            matches.extend(distance.map(|distance| (distance, from, to)));
        }
    }
    matches.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut taken = vec![false; pair.tree.name_count()];
    matches.retain(|&(_, from, to)| {
        let is_free = !taken[from] && !taken[to];
        if is_free {
            taken[from] = true;
            taken[to] = true;
        }
        is_free
    });
    matches
        .into_iter()
        .map(|(_, from, to)| Move {
            from,
            to,
            how: MoveKind::Renamed,
            costs: occurrences.totals(from, to),
        })
        .collect()
}

fn candidates(pair: &Pair, occurrences: &Occurrences) -> BTreeMap<Name, Candidate> {
    let tree = &pair.tree;
    let mut candidates = BTreeMap::new();
    for (name, side) in
        occurrences.only_on.iter().enumerate().filter_map(|(name, side)| Some((name, (*side)?)))
    {
        let (total, own) = (occurrences.costs.total[side][name], occurrences.costs.own[side][name]);
        candidates.insert(
            name,
            Candidate { side, total, work: [(Work::Own, own)].into(), ..Candidate::default() },
        );
    }
    let hosts = occurrences.hosts(tree);
    let totals = tree.node_totals(pair.leaves(BEFORE).chain(pair.leaves(AFTER)));
    for (node, parent, name) in tree.edges() {
        let caller = tree
            .name_of(parent)
            .filter(|&caller| caller != name && occurrences.only_on[caller].is_some());
        if let Some(candidate) = occurrences.only_on[name].and_then(|_| candidates.get_mut(&name)) {
            *candidate.hosts.entry(hosts[node]).or_default() += totals[node];
            candidate.is_nested |= caller.is_some();
        }
        if let Some(caller) = caller.and_then(|caller| candidates.get_mut(&caller)) {
            let part = occurrences.only_on[name].map_or(Work::Callee(name), |_| Work::Candidates);
            *caller.work.entry(part).or_default() += totals[node];
        }
    }
    candidates
}

/// `tokenize` of `app::text::tokenize`.
fn last_part(name: &str) -> &str {
    name.rsplit([':', '/']).next().unwrap_or(name)
}

/// How unlike two functions are; none when they are not one function.
fn distance(
    pair: &Pair,
    [old, new]: [&Candidate; 2],
    same_name: bool,
    has_caller: bool,
) -> Option<f64> {
    let cost = (new.total / old.total).ln().abs();
    // Recursion counts a callee more than once, so the parts may add up to more than the total.
    let sums = [old, new].map(|one| one.work.values().sum::<f64>());
    let common =
        |part| (old.work[part] / sums[0]).min(new.work.get(part).unwrap_or(&0.0) / sums[1]);
    let alike: f64 = old.work.keys().map(common).sum();
    let shared: f64 =
        old.work.keys().filter(|part| matches!(part, Work::Callee(_))).map(common).sum();

    let design = &pair.design;
    let counts = [design.samples(BEFORE, old.total), design.samples(AFTER, new.total)];
    let chance = if design.exact { 0.0 } else { 2.0 * (1.0 / counts[0] + 1.0 / counts[1]).sqrt() };
    let has_stacks = has_caller || old.work.len() > 1;
    let tolerated = if has_stacks { ALIKE } else { ALIKE_WITHOUT_STACKS }.ln().max(chance.min(0.5));
    let is_twin = cost <= tolerated && alike >= SAME_SHAPE && old.is_nested == new.is_nested;
    (same_name || shared >= SAME_WORK || is_twin)
        .then(|| cost - alike - shared - f64::from(same_name))
}
