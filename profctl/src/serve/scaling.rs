//! The routes of the speedup stack and the threads.

use profiler_query::Answer;
use profiler_report::{Speedup, SpeedupLoss, SpeedupRun};
use serde::Deserialize;
use serde_json::json;

use super::failure::Result;
use super::params::{LabelParams, Parsed, Rows, or_default};
use super::reply::{Reply, short_names};
use super::viewer::Viewer;

pub(super) fn speedup(viewer: &Viewer, labels: LabelParams) -> Result<Reply> {
    speedup_reply(&viewer.query(&labels).speedup(viewer.source(&labels))?)
}

pub(super) fn speedup_reply(Answer { report, notes, .. }: &Answer<Speedup>) -> Result<Reply> {
    let describe = |loss: SpeedupLoss| json!({ "name": loss, "title": loss.title(), "meaning": loss.meaning() });
    let causes = report.runs.iter().flat_map(|run| &run.causes);
    let more = json!({
        "headlines": report.runs.iter().map(SpeedupRun::headline).collect::<Vec<_>>(),
        "losses": SpeedupLoss::ALL.map(describe),
        "short_names": short_names(causes.flat_map(|cause| &cause.path)),
        "notes": notes,
    });
    Reply::report(report, more)
}

#[derive(Deserialize)]
pub(super) struct ThreadsParams {
    labels: LabelParams,
    limit: Option<Parsed<Rows>>,
}

pub(super) fn threads(viewer: &Viewer, params: ThreadsParams) -> Result<Reply> {
    let ThreadsParams { labels, limit } = &params;
    let Answer { report, notes, .. } =
        viewer.query(labels).threads(viewer.source(labels), or_default(limit).0)?;
    Reply::report(&report, json!({ "headline": report.headline(), "notes": notes }))
}
