//! Finds the unwind rule of a site in a binary, and says how far a step by it can be trusted.

use std::sync::Arc;

use foldhash::fast::RandomState;
use lru::LruCache;
use profiler_binary::unwind::{Callee, Rule};
use profiler_model::Step;
use profiler_model::reasons::{Guess, Unnamed};

use super::window::{CodeAddress, Unwinding};
use crate::capture::HOST_ARCH;
use crate::system::mailbox::Client;
use crate::track::{Binary, Mapping, OpenBinary, Watcher};

/// Some 4 MB. A rule that has been dropped costs four short reads.
const MOST_CACHED: usize = 32_000;
const MOST_CALLS: usize = 4096;

pub(super) struct UnwindRules {
    cache: LruCache<CodeAddress, Rule, RandomState>,
    /// Where the calls lead that were made to code without tables.
    calls: LruCache<CodeAddress, Callee, RandomState>,
    /// False with `--unwind fp`, where the rules only tell which frames were skipped.
    pub(super) are_followed: bool,
}

impl UnwindRules {
    pub(super) fn new(are_followed: bool) -> Self {
        let cache = LruCache::unbounded_with_hasher(RandomState::default());
        Self { cache, calls: LruCache::unbounded_with_hasher(RandomState::default()), are_followed }
    }

    /// `file` is the binary's, or the reason why it could not be opened.
    pub(super) fn of(
        &mut self,
        site: CodeAddress,
        binary: &Binary,
        file: &Result<Arc<OpenBinary>, Unnamed>,
    ) -> Unwinding {
        let rule = match (self.cache.get(&site), file) {
            (Some(&rule), _) => Some(rule),
            (None, Ok(open)) => {
                binary.rule(&open.file, site.address).inspect(|&rule| self.remember(site, rule))
            }
            (None, Err(Unnamed::BinaryStalled)) => None,
            (None, Err(_)) => Some(Rule::Missing),
        };
        let is_stalled = rule.is_none();
        let rule = rule.unwrap_or(Rule::Missing);
        let has_builtins = binary.runtime.as_ref().is_some_and(|runtime| runtime.has_builtins());
        if has_builtins && !is_stalled && matches!(rule, Rule::FrameRecord | Rule::Missing) {
            return Unwinding {
                is_builtin: true,
                ..Unwinding::new(Rule::FrameRecord, Step::Direct)
            };
        }
        Unwinding { is_stalled, ..Unwinding::new(rule, self.step_by(rule)) }
    }

    /// Whether the call before `site` can lead to that offset in its binary, or else to another.
    pub(super) fn can_call(
        &mut self,
        site: CodeAddress,
        binary: &Binary,
        open: impl FnOnce() -> Result<Arc<OpenBinary>, Unnamed>,
        offset: Option<u64>,
    ) -> bool {
        let address = offset.and_then(|offset| binary.elf.as_ref().ok()?.address_of(offset));
        if let Some(known) = self.calls.get(&site) {
            return known.can_be_at(address);
        }
        let Some(callee) = open().ok().and_then(|open| binary.callee(&open.file, site.address))
        else {
            return false;
        };
        if self.calls.len() == MOST_CALLS {
            self.calls.pop_lru();
        }
        self.calls.get_or_insert(site, || callee).can_be_at(address)
    }

    fn remember(&mut self, site: CodeAddress, rule: Rule) {
        if self.cache.len() == MOST_CACHED {
            self.cache.pop_lru();
        }
        self.cache.put(site, rule);
    }

    fn step_by(&self, rule: Rule) -> Step {
        match rule {
            Rule::FrameRecord | Rule::Missing => Step::Guessed(Guess::NoUnwindTables),
            Rule::Outermost | Rule::FiberEntry | Rule::GoGrowth | Rule::Unsupported => Step::Direct,
            _ if rule.has_frame_record(HOST_ARCH) => Step::Direct,
            _ if self.are_followed => Step::Bridged,
            _ => Step::Guessed(Guess::FramePointersOnly),
        }
    }
}

/// The file of a mapping's binary. The watcher opens it again if it has been closed.
pub(super) fn open(
    watcher: &Client<Watcher>,
    tid: u32,
    mapping: &Mapping,
    binary: &Binary,
) -> Result<Arc<OpenBinary>, Unnamed> {
    binary.elf.as_ref().map_err(|&reason| reason)?;
    binary.open_file().map(Ok).unwrap_or_else(|| {
        let mapping = mapping.clone();
        watcher.ask(move |watcher| watcher.reopen(tid, &mapping))
    })
}
