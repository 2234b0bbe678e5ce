//! The routes that read single samples: stalls, and the tracks of threads.

use jiff::Timestamp;
use profiler_report::render::Style;
use profiler_report::tracks::{self, Grid};
use profiler_store::TimeRange;
use serde::Deserialize;
use serde_json::json;

use super::failure::{Failure, Result};
use super::params::{Limit, Parsed, Rows, StackParams, or_default};
use super::reply::{Reply, short_names};
use super::viewer::Viewer;
use crate::stalls::Shortest;

#[derive(Deserialize)]
pub(super) struct StallsParams {
    stacks: StackParams,
    over: Option<Parsed<Shortest>>,
    all: bool,
    limit: Option<Parsed<Rows>>,
}

pub(super) fn stalls(viewer: &Viewer, params: StallsParams) -> Result<Reply> {
    let timed = viewer.timed(&params.stacks)?;
    let stalls = timed.stalls(or_default(&params.over).0, or_default(&params.limit).0, params.all);
    let style = Style { verbatim: viewer.query.verbatim, ..Style::default() };
    let notes = [stalls.holders(&style), stalls.caveats()]
        .concat()
        .into_iter()
        .chain(timed.notes.iter().map(ToString::to_string));
    let more = json!({
        "headline": stalls.headline(&style),
        "short_names": short_names(stalls.rows.iter().map(|row| &row.name)),
        "notes": Vec::from_iter(notes),
    });
    Reply::report(&stalls, more)
}

#[derive(Deserialize)]
pub(super) struct TracksParams {
    stacks: StackParams,
    from: Option<Parsed<Timestamp>>,
    to: Option<Parsed<Timestamp>>,
    columns: Option<Parsed<Limit<1000, 4000>>>,
    limit: Option<Parsed<Limit<40, 400>>>,
    /// The threads that lead the list.
    first: Vec<Parsed<u32>>,
    /// The thread of the flame chart.
    tid: Option<Parsed<u32>>,
}

pub(super) fn tracks(viewer: &Viewer, params: TracksParams) -> Result<Reply> {
    let timed = viewer.timed(&params.stacks)?;
    let start = params.from.as_ref().map_or(timed.range.start, |from| from.value);
    let drawn = TimeRange { start, end: params.to.as_ref().map_or(timed.range.end, |to| to.value) };
    let grid = Grid { range: drawn.nanoseconds(), columns: or_default(&params.columns).0 };
    if grid.range.is_empty() {
        return Err(Failure::bad("give a time for to that is after that for from"));
    }
    let first: Vec<_> = params.first.iter().map(|tid| tid.value).collect();
    let tracks = tracks::tracks(&timed.profile, &grid, &first, or_default(&params.limit).0);
    let tid = params.tid.map(|tid| tid.value).or(tracks.threads.first().map(|it| it.tid));
    let (recording, labels) = timed.whole();
    let more = json!({
        "start": drawn.start,
        "end": drawn.end,
        "whole": timed.range,
        "recording": recording,
        "labels": labels,
        "columns": grid.columns,
        "tid": tid,
        "chart": tid.map(|tid| tracks::chart(&timed.profile, &grid, tid)),
        "heat": tracks::heat_map(&timed.profile, &timed.range.nanoseconds()),
    });
    Reply::report(&tracks, more)
}
