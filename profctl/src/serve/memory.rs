//! The routes about resident memory, and about the types that a source has.

use profiler_model::{SampleKind, SampleType};
use profiler_report::memory::{Resident, kill_sentences};
use serde::Deserialize;
use serde_json::json;

use super::failure::Result;
use super::params::{LabelParams, Parsed, Rows, Sides, StackParams, or_default};
use super::reply::Reply;
use super::viewer::Viewer;

/// Those that `kind` chooses, and the others, which `event` does.
pub(super) fn types(viewer: &Viewer, labels: LabelParams) -> Result<Reply> {
    let types = viewer.query(&labels).sample_types(viewer.source(&labels))?;
    let is_event = |it: &&SampleType| {
        SampleKind::of(it).is_none() && !it.is_memory() && **it != SampleType::SCHEDULER
    };
    Reply::json(&json!({
        "kinds": Vec::from_iter(types.iter().filter_map(SampleKind::of).map(SampleKind::name)),
        "events": Vec::from_iter(types.iter().filter(is_event).map(|it| &it.name)),
    }))
}

#[derive(Deserialize)]
pub(super) struct ResidentParams {
    stacks: StackParams,
    by: Option<Parsed<profiler_report::By>>,
    limit: Option<Parsed<Rows>>,
}

pub(super) fn resident(
    viewer: &Viewer,
    ResidentParams { stacks, by, limit }: ResidentParams,
) -> Result<Reply> {
    let answer = viewer.query(&stacks).resident(
        viewer.source(&stacks),
        &or_default(&by),
        or_default(&limit).0,
    )?;
    let notes = [Resident::LEGEND.to_owned()]
        .into_iter()
        .chain(answer.notes.iter().map(ToString::to_string));
    let more =
        json!({ "lead": kill_sentences(&answer.report.kills), "notes": Vec::from_iter(notes) });
    Reply::report(&answer.report, more)
}

pub(super) fn resident_diff(viewer: &Viewer, sides: Sides) -> Result<Reply> {
    let query = viewer.query(&sides.stacks);
    let (diff, notes) =
        query.resident_diff(&viewer.sides(&sides)?, &or_default(&sides.by), true)?;
    let sources = super::diff::both_sides(viewer, &sides)?;
    Reply::report(
        &diff,
        json!({ "sources": sources, "lead": kill_sentences(&diff.kills), "notes": notes }),
    )
}
