//! The result of reading a file.

use super::note::ImportNote;
use crate::Profile;

#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Imported {
    /// The profile has a series for each of the file's events or sample types. The chosen one is first.
    pub profile: Profile,
    /// The second column of folded stacks with two counts, of which `profile` is the first.
    pub after: Option<Profile>,
    pub notes: Vec<ImportNote>,
}
