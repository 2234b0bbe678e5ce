//! How a diff groups, names and weighs its sides.

use super::stats::Estimate;
use super::{Basis, Substitution};
use crate::By;

#[derive(Clone, Debug, Default)]
pub struct Options {
    pub by: By,
    /// None for what suits the sides: a run for commands and files, a second for the rest.
    pub basis: Option<Basis>,
    /// Whether the replicates of a stretch of time are to take turns through it. Whoever reads the sides sees to that.
    pub interleaves: bool,
    pub function_edits: Vec<Substitution>,
    pub file_edits: Vec<Substitution>,
    /// Whether hashes, compiler suffixes and build folders make names differ.
    pub verbatim: bool,
    /// From [`super::measure_load`], where filters or coarse rows would hide how load changed.
    pub load: Option<KnownLoad>,
}

/// How load changed, as the whole call tree shows it. None if it did not.
#[derive(Clone, Copy, Debug)]
pub struct KnownLoad(pub(super) Option<Estimate>);

/// Which rows are listed.
#[derive(Clone, Copy, Debug, Default)]
pub struct Listing {
    /// Whether rows within noise are listed too.
    pub all: bool,
    /// With `all`, leaves out a row whose change is under this part of all changes together.
    pub threshold: f64,
}
