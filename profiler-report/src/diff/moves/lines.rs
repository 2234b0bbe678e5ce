//! Pairs names that differ only in a line or serial number, as closures do after an edit above them.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;

use super::occurrences::Occurrences;
use super::{Move, MoveKind};
use crate::diff::pair::{AFTER, BEFORE, Pair};
use crate::tree::Name;

/// `{closure@main.rs:14}`, `{closure#2}`, `view.js:10:3`, Go's `.func1` and Clang's `$_0`.
static NUMBER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?-u)(:|#|\.func|\$_)(\d+)\b").expect("the pattern is valid"));

/// Aligning takes the square of this.
const LARGEST_GROUP: usize = 500;
/// A pair that is so many lines apart counts half.
const FAR: f64 = 100.0;

struct Numbered {
    name: Name,
    number: u64,
    cost: f64,
}

pub(super) fn shifted(pair: &Pair, occurrences: &Occurrences) -> Vec<Move> {
    let mut groups = BTreeMap::<_, Vec<(Vec<u64>, Name)>>::new();
    for name in (0..pair.tree.name_count()).filter(|&name| NUMBER.is_match(pair.tree.name(name))) {
        let text = pair.tree.name(name);
        let numbers: Vec<u64> =
            NUMBER.captures_iter(text).filter_map(|found| found[2].parse().ok()).collect();
        if !numbers.is_empty() {
            groups.entry(NUMBER.replace_all(text, "$1")).or_default().push((numbers, name));
        }
    }
    let mut moves = Vec::new();
    for mut group in groups.into_values() {
        if group.len() > LARGEST_GROUP
            || group.iter().all(|&(_, name)| occurrences.only_on[name].is_none())
        {
            continue;
        }
        group.sort();
        let [before, after] = [BEFORE, AFTER].map(|side| {
            let each = group.iter().map(|&(ref numbers, name)| Numbered {
                name,
                number: numbers[0],
                cost: occurrences.costs.total[side][name],
            });
            each.filter(|it| it.cost > 0.0).collect::<Vec<_>>()
        });
        let changed = align(&before, &after).into_iter().filter(|(from, to)| from != to);
        moves.extend(changed.map(|(from, to)| Move {
            from,
            to,
            how: MoveKind::NewLine,
            costs: occurrences.totals(from, to),
        }));
    }
    moves
}

/// The pairing, in order, that accounts for most cost. A name prefers to stay, or to move little.
fn align(before: &[Numbered], after: &[Numbered]) -> Vec<(Name, Name)> {
    let gain = |a: usize, b: usize| {
        let (old, new) = (&before[a], &after[b]);
        let nearness = FAR / (FAR + old.number.abs_diff(new.number) as f64);
        old.cost.min(new.cost) * if old.name == new.name { 1.25 } else { nearness }
    };
    let mut best = vec![vec![0.0f64; after.len() + 1]; before.len() + 1];
    for a in (0..before.len()).rev() {
        for b in (0..after.len()).rev() {
            best[a][b] = (gain(a, b) + best[a + 1][b + 1]).max(best[a + 1][b]).max(best[a][b + 1]);
        }
    }
    let (mut a, mut b, mut pairs) = (0, 0, Vec::new());
    while a < before.len() && b < after.len() {
        if best[a][b] == best[a + 1][b] {
            a += 1;
        } else if best[a][b] == best[a][b + 1] {
            b += 1;
        } else {
            pairs.push((before[a].name, after[b].name));
            a += 1;
            b += 1;
        }
    }
    pairs
}
