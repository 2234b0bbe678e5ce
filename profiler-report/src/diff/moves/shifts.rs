//! Clears two findings of which one gained just what the other lost.

use foldhash::HashMap;

use super::{Move, MoveKind};
use crate::diff::pair::Pair;
use crate::diff::search::{Explanation, Finding};
use crate::diff::stacks::{Stacks, delta, plus};
use crate::diff::stats::SIGNIFICANCE;
use crate::tree::Name;

/// Pairing takes the square of this.
const MOST_FINDINGS: usize = 200;
/// Two changes are of the same work if this much of them ends in the same functions.
const SAME_WORK: f64 = 0.8;

/// Where a finding's change lies.
struct Work {
    /// The function that has it done.
    name: Name,
    change: f64,
    /// By the function that runs, its part of the change.
    leaves: HashMap<Name, f64>,
    /// The caller and callee that end nearly all its stacks, if that call is new or gone.
    call: Option<(Name, Name)>,
    root: Option<Name>,
}

pub(in crate::diff) fn shifted(
    pair: &Pair,
    stacks: &Stacks,
    explanation: &mut Explanation,
) -> Vec<Move> {
    let Explanation { findings, judge, whole, .. } = explanation;
    let is_net_rise = |one: &Finding, other: &Finding| {
        let costs = stacks.costs(&pair.design, &[&one.stacks[..], &other.stacks].concat());
        let both = judge.cost(&pair.design, &costs);
        both.passes(SIGNIFICANCE)
            && both.delta() >= pair.design.floor(both.rates[0], whole.rates[0])
    };
    let works: Vec<_> =
        findings.iter().take(MOST_FINDINGS).map(|it| work(pair, stacks, it)).collect();
    let mut is_moved = vec![false; findings.len()];
    let mut moves = Vec::new();
    let each = || works.iter().enumerate().filter_map(|(at, work)| Some((at, work.as_ref()?)));
    for (loser, lost) in each().filter(|(_, work)| work.change < 0.0) {
        for (gainer, gained) in each().filter(|(_, work)| work.change > 0.0) {
            if !is_moved[loser]
                && !is_moved[gainer]
                && let Some((from, to, how)) = relation(pair, lost, gained)
                && !is_net_rise(&findings[loser], &findings[gainer])
            {
                (is_moved[loser], is_moved[gainer]) = (true, true);
                moves.push(Move { from, to, how, costs: [-lost.change, gained.change] });
            }
        }
    }
    let mut is_moved = is_moved.into_iter();
    findings.retain(|_| is_moved.next() != Some(true));
    moves
}

fn work(pair: &Pair, stacks: &Stacks, finding: &Finding) -> Option<Work> {
    let change = finding.estimate.delta();
    let (mut leaves, mut calls) = (HashMap::default(), HashMap::<_, [f64; 2]>::default());
    for &stack in &finding.stacks {
        let (mut names, rates) = (stacks.names(&pair.tree, stack), stacks.rates(stack));
        let Some(leaf) = names.next() else { continue };
        *leaves.entry(leaf).or_default() += delta(rates) / change;
        if let Some(caller) = names.next() {
            let sum = calls.entry((caller, leaf)).or_default();
            *sum = plus(*sum, rates);
        }
    }
    calls.retain(|_, rates| rates[0].min(rates[1]) == 0.0 && delta(*rates) / change >= SAME_WORK);
    let root = finding.path.first().copied().flatten();
    // A finding for the function that runs has its place in that function's caller.
    let caller = finding.path.last().copied().flatten().filter(|_| !finding.with_callees);
    Some(Work {
        name: caller.or(finding.name)?,
        change,
        leaves,
        call: calls.into_keys().min(),
        root,
    })
}

fn relation(pair: &Pair, lost: &Work, gained: &Work) -> Option<(Name, Name, MoveKind)> {
    if !(0.75..1.33).contains(&(-gained.change / lost.change))
        || lost.root != gained.root && lost.root.and(gained.root).is_some()
    {
        return None;
    }
    let share = |work: &Work, leaf: &Name| work.leaves.get(leaf).copied().unwrap_or(0.0);
    let inlined_in = |call: Option<(Name, Name)>, host: &Work| {
        call.filter(|&(caller, callee)| {
            share(host, &caller) >= SAME_WORK
                && pair.origins.of(caller).is_built_with(pair.origins.of(callee))
        })
    };
    if let Some((caller, callee)) = inlined_in(lost.call, gained) {
        return Some((callee, caller, MoveKind::Inlined));
    }
    if let Some((caller, callee)) = inlined_in(gained.call, lost) {
        return Some((caller, callee, MoveKind::Outlined));
    }
    // Any two functions can call `memcpy`; the work must be the user's.
    let own = lost.leaves.keys().filter(|&&leaf| pair.origins.is_users(leaf));
    let common: f64 = own.map(|leaf| share(lost, leaf).min(share(gained, leaf)).max(0.0)).sum();
    let is_same_work = common >= SAME_WORK && lost.name != gained.name && lost.root == gained.root;
    is_same_work.then_some((lost.name, gained.name, MoveKind::OtherCaller))
}
