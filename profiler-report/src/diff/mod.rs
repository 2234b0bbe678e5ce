//! What got slower between two sets of profiles, and what is only noise.
//!
//! [`compare`] puts both sides in one call tree under common names, pairs what only moved, and
//! searches the tree for the fewest causes that explain the change.

mod caveat;
mod comparison;
mod headline;
mod layout;
mod moves;
mod names;
mod options;
mod origin;
pub(crate) mod pair;
mod path;
mod report;
mod row;
mod runs;
mod scripts;
pub(crate) mod search;
mod sensitivity;
mod setup;
mod shortfall;
mod side;
pub(crate) mod stacks;
mod stats;
mod statuses;
mod substitution;
mod verdict;

pub use caveat::Caveat;
pub use comparison::{Comparison, compare, measure_load};
pub(crate) use moves::Move;
pub use moves::MoveKind;
pub use names::normalized;
pub use options::{KnownLoad, Listing, Options};
pub use report::{Diff, Load, Moved};
pub use row::{Callee, Row, Scope};
pub use runs::Elapsed;
pub(crate) use setup::Setup;
pub use shortfall::Needed;
pub use side::{Basis, Side};
pub use statuses::ExitStatuses;
pub use substitution::Substitution;
pub use verdict::Verdict;
