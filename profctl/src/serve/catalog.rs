//! The routes that say what is served, and read no sample.

use profiler_query::LabelFilter;
use serde::Deserialize;
use serde_json::json;

use super::failure::{Failure, Result};
use super::params::{Parsed, Rows, or_default};
use super::reply::Reply;
use super::viewer::Viewer;
use crate::recordings;

#[derive(Deserialize)]
pub(super) struct SessionParams {}

pub(super) fn session(viewer: &Viewer, _: SessionParams) -> Result<Reply> {
    let query = &viewer.query;
    let labels: Vec<_> = query.labels.iter().map(LabelFilter::to_string).collect();
    let stacks = &query.stacks;
    let [focus, ignore, hide] = [&stacks.focus, &stacks.ignore, &stacks.hide]
        .map(|pattern| pattern.as_ref().map(ToString::to_string));
    Reply::json(&json!({
        "version": env!("CARGO_PKG_VERSION"),
        "sources": viewer.sources,
        "store": query.has_store(),
        "flags": {
            "where": labels,
            "focus": focus,
            "ignore": ignore,
            "hide": hide,
            "no_inline": stacks.no_inline,
            "verbatim": query.verbatim,
            "kind": query.kind.unwrap_or_default(),
        },
    }))
}

#[derive(Deserialize)]
pub(super) struct RecordingsParams {
    limit: Option<Parsed<Rows>>,
}

pub(super) fn recordings(viewer: &Viewer, params: RecordingsParams) -> Result<Reply> {
    if !viewer.query.has_store() {
        return Err(Failure::bad("only files are served; run `profctl serve` without them"));
    }
    let limit = or_default(&params.limit).0;
    let (list, notes) = recordings::list(&viewer.query, viewer.lists_services, limit)?;
    Reply::report(&list, json!({ "notes": notes }))
}
