//! The pprof format.

mod fields;
mod prune;
mod read;
mod tables;
mod write;

use std::collections::BTreeSet;

pub(super) use fields::recognizes;
pub(super) use read::read;
use serde::{Deserialize, Serialize};
pub use write::{write, write_uncompressed};

use super::ReadError;
use crate::{Extent, Quality, RunOutcome, TimeKind};

/// Starts the comment that holds [`Extras`]. pprof does not show comments that start with `#`.
const EXTRAS_MARK: &str = "#profilerd ";

/// What a profile holds and pprof has no field for. Binaries go by path, since pprof renumbers them.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
struct Extras {
    kind: TimeKind,
    extent: Extent,
    cut_short: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    runs: Vec<RunOutcome>,
    exact: bool,
    main: BTreeSet<String>,
    kernel: BTreeSet<String>,
    jit: BTreeSet<String>,
    quality: Quality,
}

fn damaged(cause: impl std::fmt::Display) -> ReadError {
    ReadError::new(format!("its pprof data is damaged: {cause}; copy or record it again"))
}
