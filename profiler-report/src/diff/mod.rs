//! What got slower between two sets of profiles, and what is only noise.
//!
//! [`compare`] puts both sides in one call tree under common names, pairs what only moved, tests
//! each function, and blames the deepest that explain the change.

mod blame;
mod caveat;
mod comparison;
mod layout;
mod moves;
mod names;
mod options;
pub(crate) mod pair;
mod path;
mod report;
mod runs;
mod sensitivity;
mod setup;
mod side;
pub(crate) mod stats;
mod statuses;
mod substitution;
mod verdict;

pub use caveat::Caveat;
pub use comparison::{Comparison, compare};
pub(crate) use moves::Move;
pub use moves::MoveKind;
pub use options::Options;
pub use report::{Diff, Listing, Moved, Row, Scope};
pub use runs::Elapsed;
pub(crate) use setup::Setup;
pub use side::{Basis, Side};
pub use statuses::ExitStatuses;
pub use substitution::Substitution;
pub use verdict::Verdict;
