//! Pairs a function that is gone with a new one that took its place.

use std::collections::{BTreeMap, BTreeSet};

use super::occurrences::Occurrences;
use super::{Move, MoveKind};
use crate::diff::origin::Origin;
use crate::diff::pair::{AFTER, BEFORE, Pair};
use crate::owner::Owner;
use crate::tree::{Name, ROOT};

/// Costs within this factor are alike. Without stacks, a source file is all that they share.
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
    origin: Origin,
    /// The programs that run it, as the roots of its stacks tell; none for a root that is new or gone.
    programs: BTreeSet<Option<Name>>,
    /// For a root, its cost by the user's function that runs innermost.
    code: BTreeMap<Name, f64>,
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
            let names = [from, to].map(|name| last_part(pair.tree.name(name)));
            let has_caller =
                host.is_some_and(|it| pair.origins.of(it as Name).owner != Owner::Process);
            let distance =
                distance(pair, [&candidates[&from], &candidates[&to]], names, has_caller);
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
            Candidate {
                side,
                total,
                work: [(Work::Own, own)].into(),
                origin: *pair.origins.of(name),
                ..Candidate::default()
            },
        );
    }
    let hosts = occurrences.hosts(tree);
    let totals = tree.node_totals(pair.leaves(BEFORE).chain(pair.leaves(AFTER)));
    let mut roots = vec![0u32; tree.node_count()];
    for (node, parent, name) in tree.edges() {
        roots[node] = if parent == ROOT { name as u32 } else { roots[parent] };
        let root = roots[node] as Name;
        let caller = tree
            .name_of(parent)
            .filter(|&caller| caller != name && occurrences.only_on[caller].is_some());
        if let Some(candidate) = occurrences.only_on[name].and_then(|_| candidates.get_mut(&name)) {
            *candidate.hosts.entry(hosts[node]).or_default() += totals[node];
            candidate.is_nested |= caller.is_some();
            candidate
                .programs
                .insert(Some(root).filter(|&root| occurrences.only_on[root].is_none()));
        }
        if let Some(caller) = caller.and_then(|caller| candidates.get_mut(&caller)) {
            let part = occurrences.only_on[name].map_or(Work::Callee(name), |_| Work::Candidates);
            *caller.work.entry(part).or_default() += totals[node];
        }
    }
    for leaf in pair.leaves(BEFORE).chain(pair.leaves(AFTER)).filter(|leaf| leaf.node != ROOT) {
        if let Some(root) = candidates.get_mut(&(roots[leaf.node] as Name))
            && let Some(name) =
                tree.names_from_leaf(leaf.node).find(|&it| pair.origins.is_users(it))
        {
            *root.code.entry(name).or_default() += leaf.value;
        }
    }
    candidates
}

/// Whether two roots spend their time in the same code, as two names of one program do.
fn run_the_same_code(old: &Candidate, new: &Candidate) -> bool {
    let common = old
        .code
        .iter()
        .filter_map(|(name, cost)| Some((cost / old.total).min(new.code.get(name)? / new.total)));
    common.sum::<f64>() >= SAME_WORK
}

/// `tokenize` of `app::text::tokenize`.
fn last_part(name: &str) -> &str {
    name.rsplit([':', '/']).next().unwrap_or(name)
}

/// As `tokenize` and `split_tokens` do.
fn share_a_word(one: &str, other: &str) -> bool {
    let [one, other] = [one, other].map(|name| &name.as_bytes()[..name.len().min(100)]);
    let mut words = one.windows(4).filter(|word| word.iter().all(u8::is_ascii_alphabetic));
    words.any(|word| other.windows(4).any(|it| it.eq_ignore_ascii_case(word)))
}

/// How unlike two functions are; none when they are not one function.
fn distance(
    pair: &Pair,
    [old, new]: [&Candidate; 2],
    [old_name, new_name]: [&str; 2],
    has_caller: bool,
) -> Option<f64> {
    let same_name = old_name == new_name;
    let origins = [old.origin, new.origin];
    if origins[0].language != origins[1].language
        || !origins[0].is_built_with(&origins[1])
        || origins[0].owner != origins[1].owner
        || old.programs.is_disjoint(&new.programs)
    {
        return None;
    }
    let cost = (new.total / old.total).ln().abs();
    let is_root = !has_caller && !old.is_nested && !new.is_nested;
    if is_root && (old.work.len() > 1 || origins[0].owner == Owner::Process) {
        let is_one = run_the_same_code(old, new) || same_name && origins[0].owner != Owner::Process;
        return is_one.then_some(cost - 2.0);
    }
    // Recursion counts a callee more than once, so the parts may add up to more than the total.
    let sums = [old, new].map(|one| one.work.values().sum::<f64>());
    let common =
        |part| (old.work[part] / sums[0]).min(new.work.get(part).unwrap_or(&0.0) / sums[1]);
    let alike: f64 = old.work.keys().map(common).sum();
    let callees = || {
        old.work.keys().filter_map(|part| match part {
            Work::Callee(name) if new.work.contains_key(part) => Some((*name, common(part))),
            _ => None,
        })
    };
    // Any two functions can call `malloc`.
    let shared: f64 = callees().filter(|it| pair.origins.is_users(it.0)).map(|it| it.1).sum();

    let design = &pair.design;
    let counts = [design.samples(BEFORE, old.total), design.samples(AFTER, new.total)];
    let chance = if design.exact { 0.0 } else { 2.0 * (1.0 / counts[0] + 1.0 / counts[1]).sqrt() };
    let tolerated = if has_caller { ALIKE } else { ALIKE_WITHOUT_STACKS }.ln().max(chance.min(0.5));
    // Equal cost counts only for the user's code, and with another sign that it is the same.
    let [old_source, new_source] = origins.map(|origin| origin.script.or(origin.file));
    let has_sign = match old_source.zip(new_source) {
        Some((old, new)) => old == new,
        None => has_caller && (share_a_word(old_name, new_name) || callees().count() >= 2),
    };
    let is_twin = has_sign
        && origins.iter().all(|origin| origin.owner == Owner::User)
        && cost <= tolerated
        && alike >= SAME_SHAPE
        && old.is_nested == new.is_nested;
    (same_name || shared >= SAME_WORK || is_twin)
        .then(|| cost - alike - shared - f64::from(same_name))
}
