//! What is being served, and the profiles that a request selects from it.

use std::ffi::{OsStr, OsString};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;

use profiler_query::{Compared, Needs, Query, Summed, Timed};
use profiler_report::diff::Options;

use super::cache::Cache;
use super::failure::{Failure, Result};
use super::params::{Selects, Sides, StackParams};

const CACHED_PROFILES: NonZeroUsize = NonZeroUsize::new(3).expect("not zero");
const CACHED_COMPARISONS: NonZeroUsize = NonZeroUsize::new(2).expect("not zero");

pub(crate) struct Viewer {
    /// The sources that the command line gave.
    pub(super) sources: Vec<String>,
    /// The command line's question, to which requests add.
    pub(super) query: Query,
    diff_options: Options,
    /// The only folders from which source files are shown.
    pub(super) source_dirs: Vec<PathBuf>,
    /// The fragment of the URL with which an offline report opens.
    pub(super) first_view: String,
    /// Whether the recordings of services are listed too.
    pub(super) lists_services: bool,
    profiles: Cache<(StackParams, Needs), Summed>,
    comparisons: Cache<Sides, Compared>,
    timed: Cache<StackParams, Timed>,
}

impl Viewer {
    /// Reads the files among `sources`. No other file is ever opened for a request.
    pub(crate) fn open(
        sources: &[OsString],
        mut query: Query,
        diff_options: Options,
        lists_services: bool,
    ) -> anyhow::Result<Self> {
        query.preload(sources)?;
        Ok(Self {
            sources: sources.iter().map(|word| word.to_string_lossy().into_owned()).collect(),
            query,
            diff_options,
            source_dirs: Vec::new(),
            first_view: String::new(),
            lists_services,
            profiles: Cache::new(CACHED_PROFILES),
            comparisons: Cache::new(CACHED_COMPARISONS),
            timed: Cache::new(NonZeroUsize::MIN),
        })
    }

    /// Refuses a misspelt source or store at the start, where the user is still looking.
    pub(super) fn check(&self) -> anyhow::Result<()> {
        if self.sources.is_empty() {
            self.query.store.open()?;
        }
        Ok(self.sources.iter().try_for_each(|source| self.query.check(source.as_ref()))?)
    }

    /// A viewer of the same sources, or without any, of the newest recording by its name.
    pub(super) fn with_named_sources(&self) -> anyhow::Result<Self> {
        let mut sources: Vec<_> = self.sources.iter().map(OsString::from).collect();
        if sources.is_empty() {
            let newest = self.query.store.open()?.newest()?;
            sources.push(newest.name.unwrap_or(newest.id).into());
        }
        let named = Self::open(
            &sources,
            self.query.clone(),
            self.diff_options.clone(),
            self.lists_services,
        )?;
        Ok(Self { first_view: self.first_view.clone(), ..named })
    }

    /// A viewer of only what a request selects.
    pub(super) fn narrowed(&self, params: &Sides) -> Result<Self> {
        let query = self.diff_query(params);
        Ok(Self::open(&self.sides(params)?, query, self.diff_options(params), self.lists_services)?)
    }

    pub(super) fn query(&self, params: &impl Selects) -> Query {
        let mut query = self.query.clone();
        params.add_to(&mut query);
        query
    }

    /// The request's source, or the first that was given, or else the newest recording.
    pub(super) fn source<'a>(&'a self, params: &'a impl Selects) -> &'a OsStr {
        let source = params.labels().source.as_ref().or(self.sources.first());
        source.map_or("", String::as_str).as_ref()
    }

    /// Both sides, or the one source that holds both.
    pub(super) fn sides(&self, params: &Sides) -> Result<Vec<OsString>> {
        match (&params.stacks.labels().source, &params.before, &params.after) {
            (None, Some(before), Some(after)) => Ok(vec![before.into(), after.into()]),
            (_, None, None) => Ok(vec![self.source(&params.stacks).to_owned()]),
            _ => {
                Err(Failure::bad("give before and after once each, or one source that holds both"))
            }
        }
    }

    fn diff_query(&self, params: &Sides) -> Query {
        Query { swaps_counts: self.query.swaps_counts != params.swap, ..self.query(&params.stacks) }
    }

    fn diff_options(&self, params: &Sides) -> Options {
        let basis = params.per.as_ref().map(|per| per.value.0).or(self.diff_options.basis);
        let by = params.by.as_ref().map_or(&self.diff_options.by, |by| &by.value).clone();
        let interleaves = params.interleave || self.diff_options.interleaves;
        Options { by, basis, interleaves, ..self.diff_options.clone() }
    }

    pub(super) fn profile(&self, params: &StackParams, needs: &Needs) -> Result<Arc<Summed>> {
        let key = params.snapshot.is_some().then(|| (params.clone(), needs.clone()));
        self.profiles.get(key, || Ok(self.query(params).sum(self.source(params), needs)?))
    }

    pub(super) fn timed(&self, params: &StackParams) -> Result<Arc<Timed>> {
        let key = params.snapshot.is_some().then(|| params.clone());
        self.timed.get(key, || Ok(self.query(params).timed(self.source(params))?))
    }

    pub(super) fn comparison(&self, params: &Sides) -> Result<Arc<Compared>> {
        let sides = self.sides(params)?;
        let key = params.stacks.snapshot.is_some().then(|| params.clone());
        self.comparisons
            .get(key, || Ok(self.diff_query(params).compare(&sides, &self.diff_options(params))?))
    }
}
