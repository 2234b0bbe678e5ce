//! What is being shown, and the profiles that a request selects from it.

use std::ffi::{OsStr, OsString};
use std::sync::Arc;

use profiler_report::By;

use super::cache::Cache;
use super::failure::{Failure, Result};
use super::params::{Params, wrong};
use crate::compare::{Compared, Terms};
use crate::shared::{self, Shared};
use crate::source::{self, Needs, Summed};

/// The parameters that pick samples by their labels and kind.
pub(super) const LABELS: &[&str] = &["where", "kind"];
/// Those that look into stacks.
pub(super) const STACKS: &[&str] = &["focus", "ignore", "hide", "no_inline", "snapshot"];
/// Those that name the sides of a diff, and say how they compare.
pub(super) const SIDES: &[&str] = &["source", "before", "after", "by", "per"];

pub(crate) struct Viewer {
    /// As they were given.
    pub(super) sources: Vec<String>,
    pub(super) shared: Shared,
    terms: Terms,
    profiles: Cache<Summed>,
    comparisons: Cache<Compared>,
}

impl Viewer {
    /// Reads the files among `sources`. No other file is ever opened for a request.
    pub(crate) fn open(
        sources: &[OsString],
        terms: &Terms,
        shared: &Shared,
    ) -> anyhow::Result<Self> {
        let words = sources.iter().map(|word| word.to_string_lossy().into_owned());
        Ok(Self::new(words.collect(), terms.clone(), shared.holding(sources)?))
    }

    fn new(sources: Vec<String>, terms: Terms, shared: Shared) -> Self {
        Self { sources, shared, terms, profiles: Cache::new(3), comparisons: Cache::new(2) }
    }

    /// Refuses a misspelt source or store at the start, where the user is still looking.
    pub(super) fn check(&self) -> anyhow::Result<()> {
        if self.has_store() && self.sources.is_empty() {
            self.shared.open_store()?;
        }
        let check = |word: &String| source::selection(word.as_ref(), &self.shared).map(drop);
        self.sources.iter().try_for_each(check)
    }

    /// The sources; without any, the newest recording by its name.
    pub(super) fn named_sources(&self) -> anyhow::Result<Vec<String>> {
        if !self.sources.is_empty() {
            return Ok(self.sources.clone());
        }
        let newest = self.shared.open_store()?.newest()?;
        Ok(vec![newest.name.unwrap_or(newest.id)])
    }

    pub(super) fn has_store(&self) -> bool {
        self.shared.held.as_ref().is_some_and(|held| held.with_store)
    }

    /// A viewer of only what a request selects.
    pub(super) fn narrowed(&self, sources: Vec<String>, params: &Params) -> Result<Self> {
        Ok(Self::new(sources, self.terms(params)?, self.flags(params)?))
    }

    /// The flags of the command line, with those that a request adds or replaces.
    pub(super) fn flags(&self, params: &Params) -> Result<Shared> {
        let mut flags = self.shared.clone();
        for text in params.all("where") {
            flags.labels.push(shared::label(text).map_err(|why| wrong("where", text, why))?);
        }
        flags.focus = params.read("focus", shared::pattern)?.or(flags.focus);
        flags.ignore = params.read("ignore", shared::pattern)?.or(flags.ignore);
        flags.hide = params.read("hide", shared::pattern)?.or(flags.hide);
        flags.kind = params.read("kind", str::parse)?.or(flags.kind);
        flags.no_inline |= params.flag("no_inline")?;
        Ok(flags)
    }

    fn terms(&self, params: &Params) -> Result<Terms> {
        let asked = params.read("per", |text| self.terms.with_basis(text))?;
        Ok(asked.unwrap_or_else(|| self.terms.clone()))
    }

    /// Without one, the first that was given, or else the newest recording.
    pub(super) fn source<'a>(&'a self, params: &'a Params) -> Result<&'a OsStr> {
        let first = self.sources.first().map(String::as_str);
        Ok(params.text("source")?.or(first).unwrap_or_default().as_ref())
    }

    /// Both sides, or the one source that holds both.
    pub(super) fn sides(&self, params: &Params) -> Result<Vec<OsString>> {
        match ["source", "before", "after"].map(|name| params.text(name)) {
            [Ok(None), Ok(Some(before)), Ok(Some(after))] => Ok(vec![before.into(), after.into()]),
            [_, Ok(None), Ok(None)] => Ok(vec![self.source(params)?.to_owned()]),
            _ => {
                Err(Failure::bad("give before and after once each, or one source that holds both"))
            }
        }
    }

    pub(super) fn profile(&self, params: &Params, needs: &Needs) -> Result<Arc<Summed>> {
        let key = snapshot_key(params, &["source"])?.map(|key| format!("{key}{:?}", needs.labels));
        let flags = self.flags(params)?;
        self.profiles.get(key, || Ok(source::sum(Some(self.source(params)?), needs, &flags)?))
    }

    pub(super) fn comparison(&self, params: &Params) -> Result<Arc<Compared>> {
        let (terms, flags) = (self.terms(params)?, self.flags(params)?);
        let (sides, by) = (self.sides(params)?, by(params)?);
        let load = || Ok(terms.compare(&sides, by, &flags)?);
        self.comparisons.get(snapshot_key(params, SIDES)?, load)
    }
}

pub(super) fn by(params: &Params) -> Result<By> {
    Ok(params.read("by", str::parse)?.unwrap_or_default())
}

/// Only a request that names a snapshot may get what was read for an earlier one.
fn snapshot_key(params: &Params, more: &[&str]) -> Result<Option<String>> {
    Ok(params.text("snapshot")?.map(|_| params.key(&[LABELS, STACKS, more].concat())))
}
