//! Finds the callers under which most of a function's change lies, and those worth naming.

use foldhash::HashMap;

use super::pair::{Costs, Pair};
use crate::owner::Owner;
use crate::tree::{Name, Node, Tree};

/// A caller is on the path when this part of the change is under it.
const MOST: f64 = 0.7;
/// A caller tells paths apart if it has at most this part of the cost of the one before it.
const FORK: f64 = 0.8;
const MOST_NAMED: usize = 3;

/// The callers of `culprit` from the root, with none for each stretch that varies.
/// `stacks` are its distinct stacks, each with its change.
pub(super) fn to(culprit: Name, tree: &Tree, mut stacks: Vec<(Node, f64)>) -> Vec<Option<Name>> {
    let delta: f64 = stacks.iter().map(|(_, change)| change).sum();
    stacks.iter_mut().for_each(|(_, change)| *change /= delta);
    let callers = |node| {
        tree.names_from_leaf(node)
            .skip_while(|&name| name != culprit)
            .filter(|&name| name != culprit)
    };

    // By caller, its part of the change and the last stack that counted toward it.
    let mut parts = HashMap::<Name, (f64, Option<Node>)>::default();
    for &(node, part) in &stacks {
        for caller in callers(node) {
            let (sum, last) = parts.entry(caller).or_default();
            *sum += if last.replace(node) == Some(node) { 0.0 } else { part };
        }
    }
    let Some(&(largest, _)) = stacks.iter().max_by(|a, b| a.1.total_cmp(&b.1)) else {
        return Vec::new();
    };
    let mut path: Vec<_> = callers(largest)
        .map(|name| parts.remove(&name).filter(|part| part.0 >= MOST).map(|_| name))
        .collect();
    path.dedup();
    path.pop_if(|outermost| outermost.is_none());
    path.reverse();
    path
}

/// The few callers of `path` that tell it from others, from the root; the user's own if it has any.
/// `is_own` says whether it leads to the user's code, and `whole` is the total of both sides.
pub(super) fn telling(
    path: &[Option<Name>],
    is_own: bool,
    pair: &Pair,
    costs: &Costs,
    whole: f64,
) -> Vec<Name> {
    let owner = |name| pair.origins.of(name).owner;
    let named = path.iter().flatten().copied().filter(|&name| owner(name) != Owner::Nameless);
    let (mut forks, mut outer) = (Vec::new(), whole);
    for name in named.clone() {
        let cost = costs.total[0][name] + costs.total[1][name];
        if cost <= FORK * outer {
            forks.push(name);
            outer = cost;
        }
    }
    let is_users = |&name: &Name| owner(name) == Owner::User;
    let has_own = named.clone().any(|name| is_users(&name));
    let nearest = named.clone().rfind(|name| is_users(name) || !has_own);
    let is_wanted = |name: &Name| {
        Some(*name) == nearest || forks.contains(name) && (is_users(name) || !has_own)
    };
    let mut callers: Vec<_> = named.clone().filter(is_wanted).collect();
    callers.drain(..callers.len().saturating_sub(MOST_NAMED));
    // Within a library, the direct caller places a function.
    if let Some(direct) = named.clone().next_back().filter(|it| !is_own && !callers.contains(it)) {
        callers.push(direct);
    }
    let process = named.take(1).find(|&name| owner(name) == Owner::Process);
    if let Some(process) = process.filter(|it| !callers.contains(it)) {
        callers.insert(0, process);
    }
    callers
}
