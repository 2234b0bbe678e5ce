//! Pairs a function that only one side has with the callers that do its work on the other.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::occurrences::Occurrences;
use super::{Move, MoveKind};
use crate::diff::pair::{AFTER, BEFORE, Pair};
use crate::owner::Owner;
use crate::tree::Name;

/// The callers must have gained this part of the function's cost.
const FOUND_AGAIN: f64 = 0.5;

/// Where inlined cost turns up: in a caller's self cost, or in its direct calls to one callee.
type Slot = (Name, Option<Name>);

/// By node, its nearest caller that both sides have, and its total cost on each side.
struct Nodes {
    hosts: Vec<Option<u32>>,
    totals: [Vec<f64>; 2],
}

pub(super) fn inlined(pair: &Pair, occurrences: &Occurrences) -> Vec<Move> {
    if occurrences.only_on.iter().all(Option::is_none) {
        return Vec::new();
    }
    let totals = [BEFORE, AFTER].map(|side| pair.tree.node_totals(pair.leaves(side)));
    let nodes = Nodes { hosts: occurrences.hosts(&pair.tree), totals };
    let sides =
        [BEFORE, AFTER].into_iter().filter(|&side| occurrences.only_on.contains(&Some(side)));
    sides.flat_map(|side| absorbed(pair, occurrences, &nodes, side)).collect()
}

/// The functions of `side` whose work the other side does in their callers.
fn absorbed(pair: &Pair, occurrences: &Occurrences, nodes: &Nodes, side: usize) -> Vec<Move> {
    let needs = needs(pair, occurrences, nodes, side);
    let gains = gains(pair, occurrences, nodes, side, &needs);
    let mut order: Vec<(Name, f64)> =
        needs.iter().map(|(&name, slots)| (name, slots.values().sum())).collect();
    order.sort_by(|a, b| b.1.total_cmp(&a.1));

    let (mut left, mut claimed) = (gains.clone(), HashMap::<Slot, f64>::default());
    order.retain(|&(name, need)| {
        let found: f64 =
            needs[&name].iter().map(|(slot, cost)| cost.min(left[slot].max(0.0))).sum();
        let is_absorbed = found >= FOUND_AGAIN * need;
        for (&slot, cost) in needs[&name].iter().filter(|_| is_absorbed) {
            *left.entry(slot).or_default() -= cost;
            *claimed.entry(slot).or_default() += cost;
        }
        is_absorbed
    });
    let unexplained = calls_to_others(pair, occurrences, nodes, side, &order);
    order.retain(|&(name, _)| {
        unexplained[name] < (1.0 - FOUND_AGAIN) * occurrences.costs.total[side][name]
    });
    let to_move = |(name, need): (Name, f64)| {
        let slots = &needs[&name];
        let (&(host, _), _) = slots.iter().max_by(|a, b| a.1.total_cmp(b.1))?;
        let found =
            slots.iter().map(|(slot, cost)| gains[slot].max(0.0) * cost / claimed[slot]).sum();
        Some(match side {
            BEFORE => Move { from: name, to: host, how: MoveKind::Inlined, costs: [need, found] },
            _ => Move { from: host, to: name, how: MoveKind::Outlined, costs: [found, need] },
        })
    };
    order.into_iter().filter_map(to_move).collect()
}

/// By name, the cost of its calls to functions that only `side` has and that are not `absorbed`.
fn calls_to_others(
    pair: &Pair,
    occurrences: &Occurrences,
    nodes: &Nodes,
    side: usize,
    absorbed: &[(Name, f64)],
) -> Vec<f64> {
    let mut is_other: Vec<bool> =
        occurrences.only_on.iter().map(|&only| only == Some(side)).collect();
    absorbed.iter().for_each(|&(name, _)| is_other[name] = false);
    let totals = &nodes.totals[side];
    let mut costs = vec![0.0; is_other.len()];
    for (node, parent, _) in pair.tree.edges().filter(|&(.., name)| is_other[name]) {
        if let Some(caller) = pair.tree.name_of(parent) {
            costs[caller] += totals[node];
        }
    }
    costs
}

/// For each function that only `side` has, where its cost would be without its frames.
fn needs(
    pair: &Pair,
    occurrences: &Occurrences,
    nodes: &Nodes,
    side: usize,
) -> BTreeMap<Name, BTreeMap<Slot, f64>> {
    let tree = &pair.tree;
    let hosts = &nodes.hosts;
    let mut needs = BTreeMap::<Name, BTreeMap<Slot, f64>>::new();
    let mut add = |node, callee, cost: f64| {
        if let (Some(name), Some(host)) = (tree.name_of(node), hosts[node])
            && occurrences.only_on[name] == Some(side)
            && cost > 0.0
            && pair.origins.of(name).owner != Owner::Nameless
            && pair.origins.of(name).is_built_with(pair.origins.of(host as Name))
        {
            *needs.entry(name).or_default().entry((host as Name, callee)).or_default() += cost;
        }
    };
    pair.leaves(side).for_each(|leaf| add(leaf.node, None, leaf.value));
    let totals = &nodes.totals[side];
    for (node, parent, name) in
        tree.edges().filter(|&(.., name)| occurrences.only_on[name].is_none())
    {
        add(parent, Some(name), totals[node]);
    }
    needs
}

/// How much more each of those places costs on the other side.
fn gains(
    pair: &Pair,
    occurrences: &Occurrences,
    nodes: &Nodes,
    side: usize,
    needs: &BTreeMap<Name, BTreeMap<Slot, f64>>,
) -> HashMap<Slot, f64> {
    let own = &occurrences.costs.own;
    let start = |&(host, callee): &Slot| {
        ((host, callee), callee.map_or(own[1 - side][host] - own[side][host], |_| 0.0))
    };
    let mut gains: HashMap<Slot, f64> =
        needs.values().flat_map(BTreeMap::keys).map(start).collect();
    let mut is_callee = vec![false; pair.tree.name_count()];
    gains.keys().filter_map(|slot| slot.1).for_each(|callee| is_callee[callee] = true);
    for (side, sign) in [(side, -1.0), (1 - side, 1.0)] {
        let totals = &nodes.totals[side];
        for (node, parent, name) in pair.tree.edges().filter(|&(.., name)| is_callee[name]) {
            if let Some(gain) =
                pair.tree.name_of(parent).and_then(|caller| gains.get_mut(&(caller, Some(name))))
            {
                *gain += sign * totals[node];
            }
        }
    }
    gains
}
