//! The call paths behind a loss.

use std::collections::BTreeMap;

use profiler_model::{FrameId, Language, Profile, StackId, TRUNCATED, UNKNOWN};
use serde::Serialize;

use super::SpeedupLoss;
use crate::library::has_library_name;

/// How many of the program's own frames make a path.
const CALLERS: usize = 3;
const RUNTIME_BINARIES: [&str; 8] =
    ["libc.so", "libc-2.", "libpthread", "ld-", "libstdc++", "libgomp", "libomp", "[vdso]"];
const RUNTIME_NAMES: [&str; 6] =
    ["runtime.", "sync.", "syscall.", "parking_lot", "lock_api::", "rayon_core::"];

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Cause {
    pub loss: SpeedupLoss,
    pub part: CauseKind,
    /// The program's last few functions, and the one of its libraries that they called.
    pub path: Vec<String>,
    /// How much of the loss it makes, in threads.
    pub threads: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum CauseKind {
    Waits,
    /// It ran while the slots stood idle.
    RunsMeanwhile,
    /// It used more CPU time than with one thread.
    UsesMoreCpu,
}

/// Nanoseconds a run, by call path.
pub(super) type TimeByPath = BTreeMap<Vec<String>, f64>;

pub(super) fn call_path(profile: &Profile, stack: StackId) -> Vec<String> {
    let is_user = |&id: &FrameId| {
        profile.function(id).language != Language::Kernel && profile.function_name(id) != TRUNCATED
    };
    let from_leaf: Vec<FrameId> = profile.frames_from_leaf(stack).filter(is_user).collect();
    let (library, own) =
        from_leaf.split_at(from_leaf.iter().take_while(|&&id| is_runtime(profile, id)).count());
    let own = own.iter().filter(|&&id| !is_runtime(profile, id)).take(CALLERS);
    let is_named = |id: &&FrameId| !profile.function_name(**id).starts_with('[');
    let entry = library.iter().rfind(is_named).or(library.last());
    let mut path: Vec<_> =
        entry.into_iter().chain(own).map(|&id| profile.function_name(id).to_owned()).collect();
    path.reverse();
    if path.is_empty() {
        let leaf = profile.frames_from_leaf(stack).next();
        path.push(leaf.map_or(UNKNOWN, |id| profile.function_name(id)).to_owned());
    }
    path
}

fn is_runtime(profile: &Profile, id: FrameId) -> bool {
    let (binary, name) =
        (profile.module_name(profile.function(id).module), profile.function_name(id));
    RUNTIME_BINARIES.iter().any(|start| binary.starts_with(start))
        || RUNTIME_NAMES.iter().any(|start| name.trim_start_matches('<').starts_with(start))
        || has_library_name(name)
        || name == "_start"
}

/// `times` less `baseline`.
pub(super) fn growth(times: &TimeByPath, baseline: Option<&TimeByPath>) -> TimeByPath {
    let before = |path| baseline.and_then(|baseline| baseline.get(path)).unwrap_or(&0.0);
    times.iter().map(|(path, time)| (path.clone(), time - before(path))).collect()
}

/// `times`, scaled so that they add up to `total`.
pub(super) fn sharing(times: &TimeByPath, total: f64) -> TimeByPath {
    let sum: f64 = times.values().sum();
    times.iter().map(|(path, time)| (path.clone(), time / sum * total)).collect()
}
