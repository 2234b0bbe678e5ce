//! Charges the standard library's inlined frames to the code that they were inlined into.

use std::borrow::Cow;

use profiler_model::{FrameId, Profile};

const FOLDERS: [&str; 8] = [
    "/rustc/",
    "/rust/deps/",
    "/rustlib/src/rust/",
    "library/core/src/",
    "library/alloc/src/",
    "library/std/src/",
    "/usr/include/",
    "/include/c++/",
];
const NAMESPACES: [&str; 6] = ["core", "alloc", "std", "hashbrown", "__gnu_cxx", "__rustc"];

/// `profile` without frames such as `core::intrinsics::likely`, which no stack really had.
pub(crate) fn without_inlined_library(profile: &Profile) -> Cow<'_, Profile> {
    let dropped: Vec<bool> =
        profile.frame_ids().map(|id| is_inlined_library(profile, id)).collect();
    if dropped.contains(&true) {
        Cow::Owned(profile.retain(|_| true, |frame| !dropped[frame.index()]))
    } else {
        Cow::Borrowed(profile)
    }
}

fn is_inlined_library(profile: &Profile, id: FrameId) -> bool {
    let file = profile.string(profile.function(id).file);
    profile.frame(id).is_inlined
        && !profile.function(id).language.is_managed()
        && (FOLDERS.iter().any(|folder| file.contains(folder))
            || has_library_name(profile.function_name(id)))
}

/// The first path in a name says whose it is: `<app::Row as core::fmt::Debug>::fmt` is the app's.
pub(crate) fn has_library_name(name: &str) -> bool {
    let Some((head, _)) = name.split_once("::") else { return false };
    let root = head.rsplit(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap_or(head);
    let is_template_argument = !name.starts_with('<') && head.contains(['<', '(']);
    // `<u32 as app::Score>::score` has the app's trait first; `<u32>::pow` has no path at all.
    let is_primitive = name.starts_with('<') && head.ends_with('>');
    is_primitive || !is_template_argument && NAMESPACES.contains(&root)
}

#[cfg(test)]
mod tests {
    use super::has_library_name;

    #[test]
    fn the_first_path_says_whose_code_it_is() {
        for name in ["core::intrinsics::likely", "<&core::str::Chars as app::T>::f", "<u32>::pow"] {
            assert!(has_library_name(name), "{name}");
        }
        for name in ["<app::Row as core::fmt::Debug>::fmt", "sum<std::string>", "mystd::f", "main"]
        {
            assert!(!has_library_name(name), "{name}");
        }
    }
}
