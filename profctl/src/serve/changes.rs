//! The routes that search history: for lasting changes, and for deploys.

use std::collections::BTreeMap;

use jiff::Timestamp;
use profiler_model::Deploy;
use serde::Deserialize;
use serde_json::json;

use super::failure::Result;
use super::params::{LabelParams, Limit, Parsed, or_default};
use super::reply::{Reply, short_names};
use super::viewer::Viewer;

#[derive(Deserialize)]
pub(super) struct ChangesParams {
    labels: LabelParams,
    all: bool,
}

pub(super) fn changes(
    viewer: &Viewer,
    ChangesParams { labels, all }: ChangesParams,
) -> Result<Reply> {
    let (changes, notes) = viewer.query(&labels).changes(viewer.source(&labels), all, &[])?;
    let rows = || changes.rows.iter().chain(&changes.recent);
    let series = rows().map(|row| {
        let (times, shares): (Vec<_>, Vec<_>) = row.series.1.iter().copied().unzip();
        json!({ "name": row.series.0, "times": times, "shares": shares })
    });
    let caveats = changes.caveats().into_iter().chain(notes.iter().map(ToString::to_string));
    let more = json!({
        "headline": changes.headline(),
        "series": Vec::from_iter(series),
        "remarks": changes.service_sentences(),
        "short_names": short_names(rows().map(|row| &row.name)),
        "notes": Vec::from_iter(caveats),
    });
    Reply::report(&changes, more)
}

#[derive(Deserialize)]
pub(super) struct DeploysParams {
    labels: LabelParams,
    limit: Option<Parsed<Limit<100, 5000>>>,
}

/// The deploys of one service that follow each other closely are one row, as a rollout is.
pub(super) fn deploys(
    viewer: &Viewer,
    DeploysParams { labels, limit }: DeploysParams,
) -> Result<Reply> {
    let (query, source) = (viewer.query(&labels), viewer.source(&labels));
    let deploys = query.deploys(source)?;
    let range = query.resolve(source)?.range;
    let closely = range.map_or(0.0, |it| it.length().as_secs_f64() / 100.0).clamp(2.0, 600.0);
    let mut by_service = BTreeMap::<_, Vec<Deploy>>::new();
    deploys.into_iter().for_each(|it| by_service.entry(it.service()).or_default().push(it));
    let mut rows = Vec::<(Timestamp, _)>::new();
    for (service, deploys) in &by_service {
        for rollout in
            deploys.chunk_by(|a, b| b.time.duration_since(a.time).as_secs_f64() <= closely)
        {
            let (start, end) = (rollout[0].time, rollout[rollout.len() - 1].time);
            let (filter, name) = service.as_ref().map(|it| (it.to_string(), &it.name)).unzip();
            let what = Deploy::describe(rollout);
            rows.push((start, json!({ "start": start, "end": end, "service": name, "filter": filter, "what": what, "kill": rollout.iter().any(Deploy::is_kill) })));
        }
    }
    rows.sort_by_key(|&(start, _)| start);
    let left_out = rows.len().saturating_sub(or_default(&limit).0);
    let rows: Vec<_> = rows.into_iter().skip(left_out).map(|(_, row)| row).collect();
    Reply::json(&json!({ "rows": rows, "left_out": left_out }))
}
