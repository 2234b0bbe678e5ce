//! Cost that only moved: to a new name, a new line, or into or out of a caller.
//!
//! Each move is undone in the tree, so that what moved and also got slower is still found.

mod inlining;
mod lines;
mod moved;
mod occurrences;
mod renames;
mod shifts;

use foldhash::HashMap;
pub(crate) use moved::Move;
pub use moved::MoveKind;
use occurrences::{Occurrences, is_enough};
pub(super) use shifts::shifted;

use super::pair::{BEFORE, Costs, Pair};
use super::search::Finding;
use super::stacks::{Stacks, delta};
use crate::By;
use crate::tree::{Leaf, Name};

/// Gives the moves, the most expensive first.
pub(super) fn undo(pair: &mut Pair, raw: &Costs, by: &By) -> Vec<Move> {
    let mut occurrences = Occurrences::new(pair, raw.clone());
    if matches!(by, By::Label(_)) || occurrences.only_on.iter().all(Option::is_none) {
        return Vec::new();
    }
    let mut moves = Vec::new();
    for find in [lines::shifted, renames::renamed] {
        let found = find(pair, &occurrences);
        if !found.is_empty() {
            let new_names: HashMap<Name, Name> =
                found.iter().map(|found| (found.from, found.to)).collect();
            pair.rewrite(|side, name| {
                Some(new_names.get(&name).filter(|_| side == BEFORE).map_or(name, |&new| new))
            });
            occurrences = Occurrences::new(pair, pair.costs());
        }
        moves.extend(
            found
                .into_iter()
                .filter(|found| is_enough(pair, BEFORE, found.costs[0] + found.costs[1])),
        );
    }
    if matches!(by, By::Function | By::FileFunction) {
        let found = inlining::inlined(pair, &occurrences);
        let absorbed: foldhash::HashSet<Name> = found.iter().map(Move::absorbed).collect();
        if !absorbed.is_empty() {
            pair.rewrite(|_, name| (!absorbed.contains(&name)).then_some(name));
        }
        moves.extend(found);
    }
    moves.sort_by(|a, b| b.costs[0].total_cmp(&a.costs[0]).then(a.from.cmp(&b.from)));
    moves
}

/// Drops the moves whose cost then changed under a finding for another function: they are slower.
pub(super) fn drop_blamed(moves: &mut Vec<Move>, pair: &Pair, stacks: &Stacks, found: &[Finding]) {
    if moves.is_empty() {
        return;
    }
    let change = |&stack| Leaf { node: stacks.node(stack), value: delta(stacks.rates(stack)) };
    let blamed = pair.tree.total_costs(found.iter().flat_map(|it| &it.stacks).map(change));
    moves.retain(|one| {
        let (change, least) = (delta(one.costs), one.costs[0].min(one.costs[1]));
        found.iter().any(|finding| finding.name == Some(one.holder()))
            || change.abs() < 0.5 * least
            || blamed[one.holder()] / change < 0.5
    });
}
