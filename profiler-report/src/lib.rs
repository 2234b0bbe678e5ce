//! Pure functions from profiles to tables, diffs and flame graphs.
//!
//! A report is a struct that serializes as its JSON form. [`render::write`] prints any of them as
//! text, Markdown, CSV or JSON.

mod amount;
mod annotate;
mod blocking;
mod callers;
pub mod changes;
pub mod diff;
mod error;
mod file;
pub mod flame;
mod functions;
mod group;
mod library;
pub mod memory;
mod owner;
mod plumbing;
pub mod render;
mod scaling;
mod shorten;
mod simplify;
mod stalls;
mod top;
pub mod tracks;
mod tree;

pub use amount::{bytes, counted, number, signed_bytes, time, with_unit};
pub use annotate::{Annotated, SourceLine, annotate};
pub use callers::{Callers, Neighbour, callers, callers_of_each};
pub use error::Error;
pub use file::{FileFormat, UnknownEnding, write_whole};
pub use functions::{Closures, FunctionCost, closures, find_function};
pub use group::By;
pub use plumbing::without_plumbing;
pub use scaling::{
    Cause, CauseKind, Speedup, SpeedupCaveat, SpeedupLoss, SpeedupRun, Thread, Threads, speedup,
    threads,
};
pub use shorten::without_generics;
pub use simplify::{simplified, simplify};
pub use stalls::{Stall, StallOptions, Stalls, stalls};
pub use top::{SortBy, Top, TopRow, top, top_or_blockers};
