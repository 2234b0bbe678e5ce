//! The question: where sources are found, and which of their samples and frames are wanted.

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::sync::Arc;

use jiff::ZonedDateTime;
use profiler_model::SampleKind;
use profiler_model::filter::Filter;
use profiler_store::{Source, Store};
use profiler_symbols::Library;

use crate::error::Result;
use crate::import;
use crate::location::StoreLocation;
use crate::preloaded::Preloaded;
use crate::spec::{self, Origin, Spec};
use crate::syntax::LabelFilter;

#[derive(Clone, Default)]
pub struct Query {
    pub store: StoreLocation,
    /// If set, these are the only files that a source can name.
    pub preloaded: Option<Arc<Preloaded>>,
    /// Label filters that narrow every source, beside its own `@KEY=VALUE`.
    pub labels: Vec<LabelFilter>,
    pub stacks: Filter,
    pub kind: Option<SampleKind>,
    /// The name of a sample type, or of another tool's event.
    pub event: Option<String>,
    /// Whether the standard library's inlined frames stay, and names keep their hashes.
    pub verbatim: bool,
    /// With which code that was recorded without names gets them.
    pub symbols: Option<Arc<Library>>,
    /// Whether code that still has none is told apart by its addresses.
    pub shows_addresses: bool,
    /// Whether a diff of a file with two counts takes the second for the first.
    pub swaps_counts: bool,
    /// Whether answers call a recording by its name, even if it was asked for by its ID.
    pub prefers_names: bool,
}

impl Query {
    /// Reads the files among `sources` now, unless that was done. No other file is opened later.
    pub fn preload(&mut self, sources: &[OsString]) -> Result<()> {
        if self.preloaded.is_none() {
            self.preloaded = Some(Arc::new(Preloaded::read(
                sources.iter().map(|source| self.spec(source).origin),
                self.event.as_deref(),
            )?));
        }
        Ok(())
    }

    /// A report on allocations reads its source twice, and standard input can be read only once.
    pub(crate) fn with_input_kept(&self, sources: &[OsString]) -> Result<Option<Self>> {
        let is_input = |source: &OsString| self.spec(source).origin == Origin::Path("-".into());
        if self.preloaded.is_some() || !self.is_of_allocations() || !sources.iter().any(is_input) {
            return Ok(None);
        }
        let mut query = self.clone();
        query.preload(sources).map(|()| Some(query))
    }

    /// Whether sources may name recordings and time ranges.
    pub fn has_store(&self) -> bool {
        self.preloaded.as_ref().is_none_or(|preloaded| preloaded.allows_store)
    }

    /// The kind that it chooses, also by `--event`.
    pub fn chosen_kind(&self) -> Option<SampleKind> {
        self.kind.or_else(|| SampleKind::named(self.event.as_deref()?))
    }

    /// Whether it is about resident memory, which has reports of its own.
    pub fn is_of_resident(&self) -> bool {
        self.chosen_kind() == Some(SampleKind::Resident)
    }

    pub(crate) fn is_of_allocations(&self) -> bool {
        matches!(self.chosen_kind(), Some(SampleKind::Allocated | SampleKind::Retained))
    }

    /// Whether stacks are kept or dropped by what they hold.
    pub(crate) fn selects_stacks(&self) -> bool {
        !self.stacks.focus.is_empty() || !self.stacks.ignore.is_empty()
    }

    /// People name a recording `build` or `api`, beside a folder of that name which holds no profile.
    fn hides_recording(&self, path: &OsStr) -> bool {
        let Some(name) = path.to_str().filter(|_| Path::new(path).is_dir()) else { return false };
        let is_recording = |store: Store| {
            matches!(store.resolve(name, &ZonedDateTime::now()), Ok(Source::Recording(_)))
        };
        !name.contains('/')
            && self.store.open().is_ok_and(is_recording)
            && !import::holds_profile(path.as_ref())
    }

    /// Parses a source, and adds the question's label filters to its own.
    pub(crate) fn spec(&self, source: &OsStr) -> Spec {
        let mut spec = match &self.preloaded {
            Some(preloaded) => Spec::parse(source, |word| preloaded.has(word)),
            None => Spec::parse(source, |word| spec::is_path(word) && !self.hides_recording(word)),
        };
        spec.narrow(&self.labels);
        spec
    }
}
