//! The steps of a diff, and their result.

use profiler_model::Profile;

use super::moves::{self, Move};
use super::pair::{BEFORE, Costs, Pair};
use super::runs::Runs;
use super::search::Explanation;
use super::stacks::Stacks;
use super::{Basis, KnownLoad, Options, Setup, Side};
use crate::{By, Error, simplify};

/// Two sides, analysed. [`Comparison::report`] and [`crate::flame::write_diff`] show it.
pub struct Comparison {
    pub(crate) setup: Setup,
    /// Both sides, with what moved put back in one place, under its new name.
    pub(crate) pair: Pair,
    /// The costs of each name before the moves were undone.
    pub(super) raw: Costs,
    /// By name, its total cost before, with the moves undone.
    pub(super) before_totals: Vec<f64>,
    pub(crate) moves: Vec<Move>,
    pub(crate) stacks: Stacks,
    pub(crate) explanation: Explanation,
    pub(super) runs: Runs,
    pub(super) by: By,
}

pub fn compare(sides: [Side; 2], options: &Options) -> Result<Comparison, Error> {
    let setup = Setup::of(sides.each_ref(), options.basis)?;
    options.by.check(sides.iter().flat_map(|side| &side.profiles))?;
    let runs = Runs::compare(&sides, setup.basis);
    let mut pair = Pair::new(sides, &setup, options);
    let raw = pair.costs();
    let mut moves = moves::undo(&mut pair, &raw, &options.by);
    let stacks = Stacks::of(&pair);
    let costs = if pair.is_rewritten { &pair.costs() } else { &raw };
    let mut explanation =
        Explanation::find(&pair, &stacks, costs, &options.by, setup.basis, options.load);
    moves.extend(moves::shifted(&pair, &stacks, &mut explanation));
    moves::drop_blamed(&mut moves, &pair, &stacks, &explanation.findings);
    let (before_totals, by) = (costs.total[BEFORE].clone(), options.by.clone());
    Ok(Comparison { setup, pair, raw, before_totals, moves, stacks, explanation, runs, by })
}

/// How load changed between sides that no filter has cut. None unless their costs are for a second.
pub fn measure_load(sides: [&Side; 2], options: &Options) -> Option<KnownLoad> {
    Setup::of(sides, options.basis).ok().filter(|setup| setup.basis == Basis::Second)?;
    let sides = sides.map(|side| {
        let [profiles, neighbours] = [&side.profiles, &side.neighbours].map(|all| {
            let mut all = all.clone();
            Profile::edit_each(&mut all, simplify);
            all
        });
        Side { name: side.name.clone(), profiles, neighbours, are_blocks: side.are_blocks }
    });
    let whole = compare(sides, &Options { by: By::Function, ..options.clone() }).ok()?;
    Some(whole.explanation.known_load(&whole.pair, &whole.stacks))
}
