//! Reads a source from wherever it is.

use std::ffi::OsStr;

use profiler_model::label;

use crate::error::{Error, Result};
use crate::needs::Needs;
use crate::query::Query;
use crate::selected::{Selected, has_samples};
use crate::spec::{Origin, Spec};
use crate::{files, stored, symbols};

/// Fails with the fix if CPU time is shown and the source has only waits.
pub(crate) fn select(query: &Query, source: &OsStr, needs: &Needs) -> Result<Selected> {
    let mut selected = match select_even_idle(query, source, needs) {
        Err(error) if error.is_unmatched_label() && query.is_of_allocations() => {
            without_samples(query, source, needs).ok_or(error)?
        }
        selected => selected?,
    };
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

/// A process that has no sampled block is no mistake. Its growth is read next, which does fail if
/// there is no such process.
fn without_samples(query: &Query, source: &OsStr, needs: &Needs) -> Option<Selected> {
    let mut spec = query.spec(source);
    spec.labels.retain(|filter| {
        ![label::PID, label::COMM, label::UNIT, label::CGROUP, label::CONTAINER]
            .contains(&filter.key.as_str())
    });
    let mut selected = select_spec(query, &spec, needs).ok()?;
    selected.side.profiles.iter_mut().for_each(|it| *it = it.with_labels(|_| false));
    Some(Selected { uncut_quality: None, ..selected })
}
