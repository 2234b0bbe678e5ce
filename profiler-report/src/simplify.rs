//! The frames that reports leave out unless they are asked for all.

use std::borrow::Cow;

use profiler_model::Profile;

use crate::library::without_inlined_library;
use crate::plumbing::without_plumbing;

/// As [`simplified`], for a profile that is given away.
pub fn simplify(profile: Profile) -> Profile {
    match simplified(&profile) {
        Cow::Borrowed(_) => profile,
        Cow::Owned(shorter) => shorter,
    }
}

/// `profile` without the standard library's inlined frames, and without the plumbing of runtimes.
pub fn simplified(profile: &Profile) -> Cow<'_, Profile> {
    match without_plumbing(profile) {
        Cow::Borrowed(same) => without_inlined_library(same),
        Cow::Owned(shorter) => match without_inlined_library(&shorter) {
            Cow::Borrowed(_) => Cow::Owned(shorter),
            Cow::Owned(shortest) => Cow::Owned(shortest),
        },
    }
}
