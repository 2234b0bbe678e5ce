//! What got slower between two sets of profiles, and what is only noise.
//!
//! [`compare`] puts both sides in one call tree under common names, pairs what only moved, tests
//! each function, and blames the deepest that explain the change.

mod blame;
mod caveats;
mod layout;
mod moves;
mod names;
pub(crate) mod pair;
mod path;
mod report;
mod runs;
mod side;
pub(crate) mod stats;
mod substitution;

use blame::Blame;
pub use moves::How;
pub(crate) use moves::Move;
use pair::{Costs, Pair};
pub use report::{Diff, Listing, Moved, Row, Scope, Verdict};
use runs::Runs;
pub use runs::{Elapsed, ExitStatuses};
pub(crate) use side::Terms;
pub use side::{Basis, Side};
pub use substitution::Substitution;

use crate::{By, Error};

#[derive(Clone, Debug, Default)]
pub struct Options {
    pub by: By,
    /// None for what suits the sides: a run for commands and files, a second for the rest.
    pub basis: Option<Basis>,
    pub function_edits: Vec<Substitution>,
    pub file_edits: Vec<Substitution>,
    /// Whether hashes, compiler suffixes and build folders make names differ.
    pub verbatim: bool,
}

/// Two sides, analysed. [`Comparison::report`] and [`crate::flame::write_diff`] show it.
pub struct Comparison {
    pub(crate) terms: Terms,
    /// With what moved put back in one place, under its new name.
    pub(crate) pair: Pair,
    /// By name, from before that.
    raw: Costs,
    pub(crate) moves: Vec<Move>,
    pub(crate) blame: Blame,
    runs: Runs,
    by: By,
}

pub fn compare(sides: [Side; 2], options: &Options) -> Result<Comparison, Error> {
    let terms = Terms::agree(&sides, options.basis)?;
    options.by.check(sides.iter().flat_map(|side| &side.profiles))?;
    let runs = Runs::compare(&sides, terms.basis);
    let mut pair = Pair::new(sides, &terms, options);
    let raw = pair.costs();
    let mut moves = moves::undo(&mut pair, &raw, &options.by);
    let mut blame = Blame::find(&pair);
    moves.extend(moves::partly_inlined(&pair, &mut blame.culprits));
    Ok(Comparison { terms, pair, raw, moves, blame, runs, by: options.by.clone() })
}
