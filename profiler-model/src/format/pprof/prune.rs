//! `drop_frames` and `keep_frames`, by which a file has its own profiler's frames left out.

use foldhash::{HashMap, HashSet};
use regex::Regex;

use crate::{FrameId, Profile};

/// Parentheses that are part of a name, and start no list of parameters.
const NOT_PARAMETERS: [&str; 2] = ["(anonymous namespace)", "operator()"];

/// The locations at which stacks end.
#[derive(Default)]
pub(super) struct Pruning {
    /// Their own function is dropped.
    dropped: HashSet<u64>,
    /// A function that was inlined into them is.
    shortened: HashSet<u64>,
}

impl Pruning {
    /// Takes the dropped inlined frames out of `locations`. Fails on a pattern that is not valid.
    pub(super) fn new(
        [drop, keep]: [&str; 2],
        locations: &mut HashMap<u64, Vec<FrameId>>,
        profile: &Profile,
    ) -> Result<Self, regex::Error> {
        let mut pruning = Self::default();
        if drop.is_empty() {
            return Ok(pruning);
        }
        let whole_name = |pattern: &str| Regex::new(&format!("^(?:{pattern})$"));
        let (drop, keep) = (whole_name(drop)?, whole_name(keep)?);
        let is_dropped = |&frame: &FrameId| {
            let name = without_parameters(profile.function_name(frame));
            drop.is_match(name) && !keep.is_match(name)
        };
        for (&id, frames) in locations {
            match frames.iter().position(is_dropped) {
                Some(0) => _ = pruning.dropped.insert(id),
                Some(at) => {
                    frames.truncate(at);
                    pruning.shortened.insert(id);
                }
                None => {}
            }
        }
        Ok(pruning)
    }

    /// What is left of a stack, which is given from its leaf. As in pprof, matches at the root stay.
    pub(super) fn apply<'a>(&self, stack: &'a [u64]) -> &'a [u64] {
        let matches = |id: &u64| self.dropped.contains(id) || self.shortened.contains(id);
        let first_kept = stack.iter().rposition(|id| !matches(id)).unwrap_or(0);
        match stack[..first_kept].iter().rposition(matches) {
            Some(at) if self.dropped.contains(&stack[at]) => &stack[at + 1..],
            Some(at) => &stack[at..],
            None => stack,
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.dropped.is_empty() && self.shortened.is_empty()
    }
}

/// The name that pprof matches. On 64-bit PowerPC, a function's symbol starts with a dot.
fn without_parameters(name: &str) -> &str {
    let name = name.strip_prefix('.').unwrap_or(name);
    let is_in_name = |at: usize| {
        NOT_PARAMETERS.iter().filter_map(|word| word.split_once('(')).any(|(before, after)| {
            name[..at].ends_with(before) && name[at + 1..].starts_with(after)
        })
    };
    let open = name.match_indices('(').map(|(at, _)| at).find(|&at| !is_in_name(at));
    &name[..open.unwrap_or(name.len())]
}
