//! The quality of the samples that an answer shows, and the notes that end a report.

use profiler_model::{Profile, Quality, Sample, SampleType, Series};
use profiler_report::diff::Side;

use crate::note::{self, Note};

/// Two sides get one line if their shares of whole and named stacks differ by no more than this.
const ALIKE: f64 = 0.01;

/// The quality of all the samples in `profiles`. None if all are another tool's.
pub(crate) fn of(profiles: &[Profile]) -> Option<Quality> {
    let mut each = profiles.chunk_by(Profile::is_sibling_of).filter_map(|siblings| {
        let (first, others) = siblings.split_first()?;
        let samples = siblings.iter().flat_map(Profile::all_series).flat_map(weighed);
        let mut quality = first.quality_of(samples)?;
        others.iter().flat_map(|it| &it.losses).for_each(|losses| quality.losses.merge(losses));
        Some(quality)
    });
    let mut sum = each.next()?;
    each.for_each(|more| sum.merge(&more));
    Some(sum)
}

/// Wall time mixes ticks with waits of any length, so there each millisecond counts as one sample.
fn weighed(series: &Series) -> impl Iterator<Item = Sample> {
    let is_wall = *series.sample_type() == SampleType::WALL;
    series.samples().map(move |mut sample| {
        if is_wall && sample.cost.count > 0 {
            sample.cost.count = sample.cost.value.div_ceil(1_000_000);
        }
        sample
    })
}

pub(crate) fn notes(quality: Option<&Quality>) -> Vec<Note> {
    let Some(quality) = quality else { return Vec::new() };
    let mut notes = Vec::from_iter(quality.summary().map(Note::Quality));
    notes.extend(quality.hints().into_iter().map(Note::QualityHint));
    notes.extend(quality.sampler_note().map(Note::SamplerLimits));
    notes
}

/// Each side has its own line unless one is true of both, since a sum would hide a poor side.
pub(crate) fn notes_on_diff(sides: [&Side; 2]) -> Vec<Note> {
    match crate::both::map(sides, |side| of(&side.profiles)) {
        [Some(mut both), Some(after)] if are_alike(&both, &after) => {
            both.merge(&after);
            notes(Some(&both))
        }
        each => {
            let [before, after] = each.map(|quality| notes(quality.as_ref()));
            note::of_both_sides(sides.map(|side| side.name.as_str()), [&before, &after])
        }
    }
}

/// Losses are never added up: both sides may come from the same windows.
fn are_alike(before: &Quality, after: &Quality) -> bool {
    let is_close = |count: fn(&Quality) -> u64| {
        let share = |side: &Quality| count(side) as f64 / side.samples as f64;
        (share(before) - share(after)).abs() <= ALIKE
    };
    let is_clean = |side: &Quality| side.losses.lost_samples() == 0;
    is_close(Quality::whole)
        && is_close(Quality::named)
        && is_clean(before)
        && is_clean(after)
        && before.hints() == after.hints()
        && before.losses.limits == after.losses.limits
}
