//! The routes that mostly need only the totals of windows: the timeline, and labels.

use profiler_model::label;
use serde::Deserialize;
use serde_json::json;

use super::failure::Result;
use super::params::{Limit, Parsed, Rows, Samples, StackParams, or_default};
use super::reply::Reply;
use super::viewer::Viewer;

#[derive(Deserialize)]
pub(super) struct TimelineParams {
    samples: StackParams,
    by: Option<String>,
    points: Option<Parsed<Limit<600, 5000>>>,
}

pub(super) fn timeline(viewer: &Viewer, params: TimelineParams) -> Result<Reply> {
    let TimelineParams { samples, by, points } = &params;
    let key = by.as_deref().unwrap_or(label::COMM);
    Reply::json(&viewer.query(samples).timeline(
        viewer.source(samples),
        key,
        or_default(points).0,
    )?)
}

pub(super) fn labels(viewer: &Viewer, samples: Samples) -> Result<Reply> {
    Reply::json(&json!({ "keys": viewer.query(&samples).label_keys(viewer.source(&samples))? }))
}

#[derive(Deserialize)]
pub(super) struct ValuesParams {
    samples: Samples,
    limit: Option<Parsed<Rows>>,
    key: String,
}

pub(super) fn values(viewer: &Viewer, params: ValuesParams) -> Result<Reply> {
    let ValuesParams { samples, limit, key } = &params;
    let found = viewer.query(samples).label_values(viewer.source(samples), key)?;
    let (rows, rest) = found.values.split_at(or_default(limit).0.min(found.values.len()));
    Reply::json(&json!({
        "unit": found.sample_type.unit_word(),
        "total": found.values.iter().fold(0.0, |total, value| total + value.cost),
        "rows": rows,
        "left_out": rest.len(),
    }))
}
