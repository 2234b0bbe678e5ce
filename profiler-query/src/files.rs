//! Selects the samples of a source that is a file or a folder.

use std::collections::BTreeSet;
use std::path::Path;

use jiff::ZonedDateTime;
use profiler_model::format::ImportNote;
use profiler_model::{Events, Profile, RunOutcome, SampleType};
use profiler_report::diff::Side;
use profiler_store::{TimeRange, time};

use crate::error::{Error, Result};
use crate::import::{self, ImportedFile};
use crate::needs::{Needs, WantedSeries};
use crate::query::Query;
use crate::runs;
use crate::selected::{Selected, Whole};
use crate::series::SeriesChoice;
use crate::spec::Spec;
use crate::syntax::LabelFilter;

/// How many keys or values an error lists.
const MOST_EXAMPLES: usize = 12;

pub(crate) fn select(query: &Query, path: &Path, spec: &Spec, needs: &Needs) -> Result<Selected> {
    let mut files = match &query.preloaded {
        Some(preloaded) => preloaded.copy_of(path)?,
        None => import::all(path, query.event.as_deref())?,
    };
    let has_waits = files.iter().any(|file| {
        file.profile.series_of(&SampleType::OFF_CPU).is_some_and(|waits| waits.total().value > 0)
    });
    let whole = cut(&mut files, path, spec, needs)?;
    choose_series(&mut files, SeriesChoice::new(query, spec, needs))?;
    if matches!(needs.series, WantedSeries::One | WantedSeries::AllUnlessChosen) {
        unify_types(&mut files)?;
    }
    let notes = import::notes(&files);
    let second_count = files.last_mut().and_then(|file| file.second_count.take());
    let mut profiles: Vec<_> = files.into_iter().map(|file| file.profile).collect();
    let shows_cpu = profiles.iter().all(|one| one.series().sample_type().is_cpu_time());
    for filter in &spec.labels {
        profiles = narrow(&profiles, filter, path)?;
    }
    if needs.replicates {
        profiles = profiles.into_iter().flat_map(runs::split).collect();
        runs::leave_out_failed(&mut profiles);
    }
    let name = if spec.name == "-" { "standard input".to_owned() } else { spec.name.clone() };
    Ok(Selected {
        side: Side { name, profiles, ..Side::default() },
        added_labels: spec.added_labels.clone(),
        second_count,
        has_waits: has_waits && shows_cpu,
        whole,
        notes,
        ..Selected::default()
    })
}

/// Narrows files to the part in brackets. Offsets count from the first sample of any.
fn cut(files: &mut [ImportedFile], path: &Path, spec: &Spec, needs: &Needs) -> Result<Whole> {
    let file = path.display().to_string();
    let extents = files.iter().filter_map(|it| it.profile.events.extent());
    let extent = extents.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end));
    let mut range = extent.map(|extent| time::span(extent.start, extent.end));
    let origin = range.map(|range| range.start);
    if let Some(part) = &spec.part {
        let is_timed = files.iter().all(|it| it.profile.is_timed());
        let own = range.filter(|_| is_timed).ok_or_else(|| Error::NoTimesInFile(file.clone()))?;
        // A file has no present for an open range to end at.
        let part =
            if part.trim_end().ends_with("..") { format!("{part}end") } else { part.clone() };
        let asked = TimeRange::parse_part(&part, own.start, &ZonedDateTime::now())?;
        let Some(asked) = asked.filter(|it| it.start < own.end && it.end > own.start) else {
            return Err(Error::OutsideFile { file, length: own.length().as_secs_f64() });
        };
        files.iter_mut().for_each(|it| it.profile = it.profile.between(&asked.nanoseconds()));
        range = Some(TimeRange { start: asked.start.max(own.start), end: asked.end.min(own.end) });
    }
    if !needs.events {
        files.iter_mut().for_each(|it| it.profile.events = Events::default());
    }
    let labels = spec.labels.iter().map(|filter| format!("@{filter}")).collect();
    Ok(Whole { word: Some(file), labels, origin, range })
}

/// Where files have different defaults, that of the first holds for all that have its type.
fn choose_series(files: &mut [ImportedFile], choice: SeriesChoice) -> Result<()> {
    let mut first_type = None;
    for file in files {
        let takes_default = choice.takes_default_of(&file.profile);
        let own_default = file.profile.series().sample_type().clone();
        let profile = std::mem::take(&mut file.profile);
        file.profile = choice.apply(profile, &file.path, first_type.as_ref())?;
        let shown = file.profile.series().sample_type();
        if !takes_default || *shown != own_default {
            file.notes.retain(|note| !matches!(note, ImportNote::DefaultEvent { .. }));
        }
        first_type.get_or_insert_with(|| shown.clone());
    }
    Ok(())
}

/// Makes sure that every file has the first one's type, under the same name.
fn unify_types(files: &mut [ImportedFile]) -> Result<()> {
    let [first, others @ ..] = files else { return Ok(()) };
    let wanted = first.profile.series().sample_type();
    for file in others.iter_mut().filter(|file| file.profile.series_of(wanted).is_none()) {
        let own = &mut file.profile.series_mut().measure.sample_type;
        if !own.is_comparable_with(wanted) {
            return Err(Error::MixedFolder {
                files: [&first.path, &file.path].map(|path| path.display().to_string()),
                types: Box::new([wanted.clone(), own.clone()]),
            });
        }
        own.clone_from(wanted);
    }
    Ok(())
}

/// Keeps the samples that pass `filter`, and the runs that have any.
fn narrow(profiles: &[Profile], filter: &LabelFilter, path: &Path) -> Result<Vec<Profile>> {
    let LabelFilter { key, value } = filter;
    let is_wanted = |run: &RunOutcome| run.labels.get(key) == Some(value);
    let mut narrowed = Vec::new();
    for whole in profiles {
        let mut part = whole.with_labels(|set| whole.label(set, key).unwrap_or("") == value);
        runs::narrow(whole, &mut part, filter);
        // A run that took no sample still counts, and so does its failure.
        if runs::sample_count(&part) > 0 || part.meta.runs.iter().any(is_wanted) {
            narrowed.push(part);
        }
    }
    let file = path.display().to_string();
    if narrowed.is_empty() {
        return Err(no_match(profiles, filter, file));
    }
    let selected: Vec<_> = narrowed.iter().flat_map(|one| &one.meta.runs).collect();
    if narrowed.iter().all(|one| runs::sample_count(one) == 0)
        && selected.iter().all(|run| run.failed())
        && let Some(status) = selected.first().and_then(|run| run.exit_status)
    {
        return Err(Error::SelectedRunsFailed { file, filter: filter.clone(), status });
    }
    Ok(narrowed)
}

fn no_match(profiles: &[Profile], filter: &LabelFilter, file: String) -> Error {
    let (mut keys, mut values) = (BTreeSet::new(), BTreeSet::new());
    for profile in profiles {
        for (key, value) in profile.label_set_ids().flat_map(|set| profile.labels(set)) {
            keys.insert(key);
            if key == filter.key {
                values.insert(value);
            }
        }
    }
    let examples =
        |words: BTreeSet<&str>| words.into_iter().take(MOST_EXAMPLES).map(str::to_owned).collect();
    let filter = filter.clone();
    if keys.is_empty() {
        Error::NoLabels { file, filter }
    } else if values.is_empty() {
        Error::NoSuchLabel { file, key: filter.key, keys: examples(keys) }
    } else {
        Error::NoSuchValue { file, filter, values: examples(values) }
    }
}
