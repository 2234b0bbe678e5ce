//! Applies `--focus` and the other stack filters, and says what they did.

use profiler_model::{Profile, SampleKind, SampleType, Series, TimeKind, Unit};
use profiler_report::diff::Side;
use profiler_report::simplify;
use regex::Regex;

use crate::error::{Error, Result};
use crate::needs::Needs;
use crate::note::Note;
use crate::query::Query;
use crate::selected::{Selected, has_samples};

/// Filters one source, or both sides of a diff. Fails if nothing is left of either.
pub(crate) fn apply(query: &Query, sides: &mut [Selected], needs: &Needs) -> Result<Vec<Note>> {
    let matches = |pattern: &Regex| {
        let mut profiles = sides.iter().flat_map(|selected| &selected.side.profiles);
        profiles.any(|profile| profile.frame_ids().any(|id| profile.matches(id, pattern)))
    };
    if let Some(focus) = query.stacks.focus.iter().find(|focus| !matches(focus)) {
        return Err(Error::FocusMatchesNothing(focus.to_string()));
    }
    let mut notes = Vec::new();
    for (flag, patterns) in [("ignore", &query.stacks.ignore), ("hide", &query.stacks.hide)] {
        for pattern in patterns.iter().filter(|pattern| !matches(pattern)) {
            notes.push(Note::NoMatch { flag, pattern: pattern.to_string() });
        }
    }
    for selected in sides {
        notes.extend(apply_to_side(query, selected, needs)?);
    }
    Ok(notes)
}

fn apply_to_side(query: &Query, selected: &mut Selected, needs: &Needs) -> Result<Option<Note>> {
    let name = selected.full_name();
    let Side { profiles, neighbours, .. } = &mut selected.side;
    let mut all_series = profiles.iter().flat_map(Profile::all_series);
    let Some(measured) = all_series.find(|series| series.total().value > 0) else {
        let shown = profiles.first().map(|it| it.series().sample_type());
        // That nothing was kept, or seen, is an answer, and the notes explain it.
        if shown.is_some_and(|it| it.is_memory() && !it.is_resident()) {
            return Ok(None);
        }
        return Err(no_samples(query, shown, name));
    };
    let measured = measured.sample_type().clone();
    let whole = total(profiles, &measured);

    let edit = |profile| {
        let kept = match needs.outline {
            true => query.stacks.apply_to_samples(profile),
            false => query.stacks.apply(profile),
        };
        if needs.every_frame || query.verbatim { kept } else { simplify(kept) }
    };
    Profile::edit_each(profiles, edit);
    Profile::edit_each(neighbours, edit);
    if !has_samples(profiles) {
        return Err(Error::NothingKept(name));
    }
    let share = total(profiles, &measured) / whole;
    let has_several_types = profiles.iter().any(|profile| profile.all_series().len() > 1);
    let sample_type = has_several_types.then(|| measured.name.into_owned());
    Ok((share < 1.0).then_some(Note::FiltersKeep { share, name, sample_type }))
}

/// Suggests a look at the waits only to a user who has not asked for them.
fn no_samples(query: &Query, shown: Option<&SampleType>, name: String) -> Error {
    match (query.chosen_kind(), shown) {
        (Some(SampleKind::Time(TimeKind::OffCpu | TimeKind::Wall)), _) => Error::NoWaits(name),
        (_, Some(shown)) if shown.is_resident() => Error::NoResident(name),
        (_, Some(shown)) if query.event.is_some() && shown.unit == Unit::Count => {
            Error::NoEventSamples { name, event: shown.name.to_string() }
        }
        _ => Error::NoSamples(name),
    }
}

/// In the type's unit, since the files of a folder may differ in their decimals.
fn total(profiles: &[Profile], sample_type: &SampleType) -> f64 {
    let cost = |series: &Series| series.total().value as f64 * series.measure.scale();
    profiles.iter().filter_map(|profile| profile.series_of(sample_type)).map(cost).sum()
}
