//! The routes that say what is served, and read no sample.

use std::collections::BTreeMap;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use profiler_model::SampleKind;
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
    let patterns = [&stacks.focus, &stacks.ignore, &stacks.hide]
        .map(|patterns| Vec::from_iter(patterns.iter().map(ToString::to_string)));
    let [focus, ignore, hide] = patterns.each_ref().map(|patterns| patterns.first());
    let titles: BTreeMap<_, _> = viewer.sources.iter().map(|it| (it, query.title(it))).collect();
    let zone = TimeZone::system();
    Reply::json(&json!({
        "version": env!("CARGO_PKG_VERSION"),
        "sources": viewer.sources,
        "titles": titles,
        "view": viewer.first_view,
        "zone": { "name": zone.iana_name(), "offset": zone.to_offset(Timestamp::now()).seconds() },
        "store": query.has_store(),
        "flags": {
            "where": labels,
            "focus": focus,
            "ignore": ignore,
            "hide": hide,
            "patterns": { "focus": patterns[0], "ignore": patterns[1], "hide": patterns[2] },
            "frames": if stacks.only_language { "language" } else { "all" },
            "no_inline": stacks.no_inline,
            "verbatim": query.verbatim,
            "kind": query.chosen_kind().unwrap_or(SampleKind::CPU).name(),
            "event": query.event.as_ref().filter(|it| SampleKind::named(it).is_none()),
        },
    }))
}

#[derive(Deserialize)]
pub(super) struct ResolveParams {
    source: String,
}

pub(super) fn resolve(viewer: &Viewer, params: ResolveParams) -> Result<Reply> {
    Reply::json(&viewer.query.resolve(params.source.as_ref())?)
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
