//! The routes that compare two profiles.

use profiler_report::diff::{Listing, Row};
use profiler_report::flame;
use profiler_report::render::Style;
use serde::Deserialize;
use serde_json::json;

use super::failure::Result;
use super::params::{Parsed, Rows, Sides, or_default};
use super::reply::{Reply, short_names};
use super::viewer::Viewer;

#[derive(Deserialize)]
pub(super) struct DiffParams {
    sides: Sides,
    limit: Option<Parsed<Rows>>,
}

pub(super) fn table(viewer: &Viewer, params: DiffParams) -> Result<Reply> {
    let limit = or_default(&params.limit).0;
    let compared = viewer.comparison(&params.sides)?;
    let mut diff = compared.comparison.report(Listing { all: true, threshold: 0.0 });
    diff.left_out += diff.rows.len().saturating_sub(limit);
    diff.rows.truncate(limit);
    let rows = diff.rows.iter().chain(&diff.unconfirmed);
    let rows = rows.flat_map(|row| [&row.name].into_iter().chain(&row.path).chain(&row.calling));
    let moves = diff.moves.iter().flat_map(|moved| [&moved.from, &moved.to]);
    let more = json!({
        "sources": both_sides(viewer, &params.sides)?,
        "headline": diff.headline(),
        "reach": diff.reach_sentence(&Style::default()),
        "evidence": diff.evidence_sentences(&Style::default()),
        "changes": diff.rows.iter().map(Row::change).collect::<Vec<_>>(),
        "unconfirmed_changes": diff.unconfirmed.iter().map(Row::change).collect::<Vec<_>>(),
        "short_names": short_names(rows.chain(moves)),
        "lead": Vec::from_iter(compared.notes.iter().filter(|note| note.leads())),
        "notes": Vec::from_iter(compared.notes.iter().filter(|note| !note.leads())),
    });
    Reply::report(&diff, more)
}

#[derive(Deserialize)]
pub(super) struct FlameParams {
    sides: Sides,
    inverted: bool,
}

pub(super) fn flame(viewer: &Viewer, params: FlameParams) -> Result<Reply> {
    Reply::json(&flame::diff_graph(&viewer.comparison(&params.sides)?.comparison, params.inverted))
}

/// The sources that give each side alone. A file with two counts has none.
pub(super) fn both_sides(viewer: &Viewer, params: &Sides) -> Result<Option<Vec<String>>> {
    let sides = match viewer.sides(params)?.as_slice() {
        [one] => viewer.query(&params.stacks).variants(one)?.map(Vec::from),
        both => Some(both.to_vec()),
    };
    Ok(sides.map(|sides| sides.iter().map(|side| side.to_string_lossy().into_owned()).collect()))
}
