//! The routes that show one profile.

use std::str::FromStr;
use std::sync::Arc;

use profiler_model::Profile;
use profiler_query::{Needs, Note, Pattern, Summed};
use profiler_report::flame::{self, View};
use profiler_report::{By, Callers, Error, SortBy, Top};
use serde::Deserialize;
use serde_json::json;

use super::failure::Result;
use super::params::{Limit, MOST_FRAMES, Parsed, Rows, StackParams, or_default};
use super::reply::{Reply, short_names};
use super::viewer::Viewer;

/// The profile that all routes about functions share.
pub(super) fn by_function(viewer: &Viewer, stacks: &StackParams) -> Result<Arc<Summed>> {
    viewer.profile(stacks, &Needs::rows(&By::Function))
}

pub(super) fn summary(viewer: &Viewer, stacks: StackParams) -> Result<Reply> {
    let summed = by_function(viewer, &stacks)?;
    let (meta, measure) = (&summed.profile.meta, summed.profile.measure());
    let quality = summed.quality.as_ref().and_then(|counts| {
        Some(json!({ "summary": counts.summary()?, "hints": counts.hints(), "counts": counts }))
    });
    let is_in_quality = |note: &Note| matches!(note, Note::Quality(_) | Note::QualityHint(_));
    let (lead, notes): (Vec<_>, Vec<_>) =
        summed.notes.iter().filter(|note| !is_in_quality(note)).partition(|note| note.leads());
    Reply::json(&json!({
        "name": summed.name,
        "kind": summed.kind().map_or(&*measure.sample_type.name, |kind| kind.name()),
        "sample_type": measure.sample_type.name,
        "unit": measure.sample_type.unit_word(),
        "total": summed.total(),
        "samples": (!measure.exact).then_some(summed.profile.total().count),
        "start": meta.start,
        "seconds": meta.duration.as_secs_f64(),
        "quality": quality,
        "memory": summed.account,
        "lead": lead,
        "notes": notes,
    }))
}

#[derive(Deserialize)]
pub(super) struct FlameParams {
    stacks: StackParams,
    inverted: bool,
    zoom: Option<String>,
    limit: Option<Parsed<Limit<20_000, MOST_FRAMES>>>,
}

pub(super) fn flame(viewer: &Viewer, params: FlameParams) -> Result<Reply> {
    let zoom: Vec<_> = params.zoom.as_deref().unwrap_or_default().split_terminator('.').collect();
    let most_frames = or_default(&params.limit).0;
    let view = View { inverted: params.inverted, zoom: &zoom, most_frames };
    Reply::json(&flame::graph(&by_function(viewer, &params.stacks)?.profile, view))
}

#[derive(Deserialize)]
pub(super) struct SearchParams {
    stacks: StackParams,
    /// Taken as it stands if any name holds it.
    text: Option<String>,
    pattern: Parsed<Pattern>,
}

pub(super) fn search(viewer: &Viewer, params: SearchParams) -> Result<Reply> {
    let summed = by_function(viewer, &params.stacks)?;
    let matched = |Pattern(pattern): &Pattern| flame::matched(&summed.profile, pattern);
    let literal = params.text.as_deref().and_then(Pattern::literal).map(|it| matched(&it));
    let literal = literal.filter(|&cost| cost > 0.0);
    Reply::json(&json!({
        "literal": literal.is_some(),
        "unit": summed.profile.series().sample_type().unit_word(),
        "total": summed.total(),
        "matched": literal.unwrap_or_else(|| matched(&params.pattern.value)),
    }))
}

#[derive(Deserialize)]
pub(super) struct TopParams {
    stacks: StackParams,
    by: Option<Parsed<By>>,
    sort: Option<Parsed<Sort>>,
    limit: Option<Parsed<Rows>>,
}

#[derive(Clone, Copy, Default)]
struct Sort(SortBy);

impl FromStr for Sort {
    type Err = &'static str;

    fn from_str(word: &str) -> Result<Self, Self::Err> {
        match word {
            "self" => Ok(Self(SortBy::SelfCost)),
            "total" => Ok(Self(SortBy::TotalCost)),
            _ => Err("write self or total"),
        }
    }
}

/// As `profctl top` ranks.
pub(super) fn ranking(viewer: &Viewer) -> fn(&Profile, &By, SortBy, usize) -> Result<Top, Error> {
    if viewer.query.verbatim { profiler_report::top } else { profiler_report::top_or_blockers }
}

pub(super) fn top(viewer: &Viewer, params: TopParams) -> Result<Reply> {
    let by = or_default(&params.by);
    let summed = viewer.profile(&params.stacks, &Needs::rows(&by))?;
    let (order, limit) = (or_default(&params.sort).0, or_default(&params.limit).0);
    let top = ranking(viewer)(&summed.profile, &by, order, limit)?;
    let short_names = short_names(top.rows.iter().map(|row| &row.name));
    Reply::report(&top, json!({ "short_names": short_names, "notes": summed.notes }))
}

#[derive(Deserialize)]
pub(super) struct CallersParams {
    stacks: StackParams,
    limit: Option<Parsed<Rows>>,
    function: String,
}

pub(super) fn callers(viewer: &Viewer, params: CallersParams) -> Result<Reply> {
    let summed = by_function(viewer, &params.stacks)?;
    let limit = or_default(&params.limit).0;
    let callers = profiler_report::callers(&summed.profile, &params.function, limit)?;
    callers_reply(&callers, &summed.notes)
}

#[derive(Deserialize)]
pub(super) struct LinesParams {
    stacks: StackParams,
    function: String,
}

pub(super) fn lines(viewer: &Viewer, params: LinesParams) -> Result<Reply> {
    let summed = by_function(viewer, &params.stacks)?;
    let answer = summed.annotate(&params.function, &viewer.source_dirs, true)?;
    Reply::report(&answer.report, json!({ "notes": answer.notes }))
}

pub(super) fn callers_reply(callers: &Callers, notes: &[Note]) -> Result<Reply> {
    let neighbours = callers.callers.iter().chain(&callers.callees).map(|one| &one.name);
    let short_names = short_names(neighbours.chain([&callers.function]));
    Reply::report(callers, json!({ "short_names": short_names, "notes": notes }))
}
