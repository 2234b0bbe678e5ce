//! The steps of a diff, and their result.

use super::blame::Blame;
use super::moves::{self, Move};
use super::pair::{Costs, Pair};
use super::runs::Runs;
use super::{Options, Setup, Side};
use crate::{By, Error};

/// Two sides, analysed. [`Comparison::report`] and [`crate::flame::write_diff`] show it.
pub struct Comparison {
    pub(crate) setup: Setup,
    /// Both sides, with what moved put back in one place, under its new name.
    pub(crate) pair: Pair,
    /// The costs of each name before the moves were undone.
    pub(super) raw: Costs,
    pub(crate) moves: Vec<Move>,
    pub(crate) blame: Blame,
    pub(super) runs: Runs,
    pub(super) by: By,
}

pub fn compare(sides: [Side; 2], options: &Options) -> Result<Comparison, Error> {
    let setup = Setup::of(&sides, options.basis)?;
    options.by.check(sides.iter().flat_map(|side| &side.profiles))?;
    let runs = Runs::compare(&sides, setup.basis);
    let mut pair = Pair::new(sides, &setup, options);
    let raw = pair.costs();
    let mut moves = moves::undo(&mut pair, &raw, &options.by);
    let mut blame = Blame::find(&pair);
    moves.extend(moves::partly_inlined(&pair, &mut blame.culprits));
    Ok(Comparison { setup, pair, raw, moves, blame, runs, by: options.by.clone() })
}
