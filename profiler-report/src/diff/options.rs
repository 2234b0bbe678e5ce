//! MoveKind a diff groups, names and weighs its sides.

use super::{Basis, Substitution};
use crate::By;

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
