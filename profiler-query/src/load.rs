//! Reads a source from wherever it is.

use std::ffi::OsStr;

use crate::error::{Error, Result};
use crate::needs::Needs;
use crate::query::Query;
use crate::selected::{Selected, has_samples};
use crate::spec::{Origin, Spec};
use crate::{files, stored, symbols};

/// Fails with the fix if CPU time is shown and the source has only waits.
pub(crate) fn select(query: &Query, source: &OsStr, needs: &Needs) -> Result<Selected> {
    let mut selected = select_even_idle(query, source, needs)?;
    if selected.has_waits && !has_samples(&selected.side.profiles) {
        return Err(Error::OnlyWaits(selected.side.name));
    }
    symbols::name_unnamed(query, &mut selected)?;
    Ok(selected)
}

pub(crate) fn select_even_idle(query: &Query, source: &OsStr, needs: &Needs) -> Result<Selected> {
    select_spec(query, &query.spec(source), needs)
}

pub(crate) fn select_spec(query: &Query, spec: &Spec, needs: &Needs) -> Result<Selected> {
    match &spec.origin {
        Origin::Path(path) => files::select(query, path, spec, needs),
        Origin::Store(word) => stored::select(query, word, spec, needs),
    }
}
