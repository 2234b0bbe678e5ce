//! Selects the samples of a source that is a recording or a time range in the store.

use std::ffi::{OsStr, OsString};
use std::time::Duration;

use jiff::ZonedDateTime;
use profiler_model::{Extent, Profile, Run, SampleType, TimeKind, label};
use profiler_report::changes::{INTERLEAVED_BLOCKS, INTERLEAVED_TURNS};
use profiler_report::diff::Side;
use profiler_store::{Kind, Outline, Recording, Selection, Source, Store, TimeRange};

use crate::error::{Error, Result};
use crate::needs::{Needs, WantedSeries};
use crate::note::Note;
use crate::query::Query;
use crate::selected::{Selected, Whole, has_samples};
use crate::series::{SeriesChoice, Stored};
use crate::spec::{self, Origin, Spec};
use crate::syntax::LabelFilter;

/// Into how many blocks of windows a recording is cut, to see how much its costs vary.
const BLOCKS: usize = 10;

const USUAL_LABELS: [&str; 6] =
    [label::HOST, label::PID, label::COMM, label::THREAD, label::UID, label::CGROUP];

/// A little finer than the narrowest frame that a flame graph draws.
const OUTLINE: Outline =
    Outline { min_share: 1.0 / 6500.0, drawn_name: profiler_report::without_generics };

/// `word` is the part of `spec` before its labels.
pub(crate) fn select(query: &Query, word: &str, spec: &Spec, needs: &Needs) -> Result<Selected> {
    let choice = SeriesChoice::new(query, spec, needs);
    let (store, mut selection, stored) = resolve_series(query, word, spec, &choice)?;
    selection.labels.clone_from(&needs.labels);
    if let Some(labels) = &mut selection.labels {
        match &stored {
            Stored::Time(TimeKind::OffCpu) => labels.push(label::WAIT.to_owned()),
            Stored::Type(it) if *it == SampleType::ALLOCATED => labels.push(label::HEAP.to_owned()),
            _ => {}
        }
    }
    selection.events = needs.events;
    selection.whole_windows = needs.series == WantedSeries::All;
    // These filters change what is wide, so they need whole stacks.
    if needs.outline && !query.selects_stacks() && query.stacks.hide.is_empty() {
        selection.outline = Some(OUTLINE);
    }

    let mut selected = Selected { added_labels: spec.added_labels.clone(), ..Selected::default() };
    let (mut profiles, are_blocks, runs, mut store_notes) = if needs.replicates {
        let blocks = if needs.interleaves { INTERLEAVED_TURNS } else { BLOCKS };
        let mut found = store.replicates(&selection, blocks)?;
        if needs.interleaves && found.are_blocks {
            let later = found.profiles.split_off(INTERLEAVED_BLOCKS.min(found.profiles.len()));
            for (turn, block) in later.into_iter().enumerate() {
                found.profiles[turn % INTERLEAVED_BLOCKS].merge(&block);
            }
        }
        (found.profiles, found.are_blocks, found.runs, found.notes)
    } else {
        let found = store.load(&selection)?;
        selected.uncut_quality = found.quality;
        (vec![found.profile], found.runs.len() < 2, found.runs, found.notes)
    };
    profiles = profiles.into_iter().map(|profile| stored.narrow(profile)).collect();
    if has_samples(&profiles) {
        check_row_label(&store, &selection, &profiles, needs)?;
    } else if matches!(&stored, Stored::Type(it) if it.is_of_heap()) {
        if !store.sample_types(&selection)?.contains(&SampleType::ALLOCATED) {
            let name = if word.is_empty() { "the newest recording" } else { word };
            return Err(Error::NoAllocations(name.to_owned()));
        }
    } else if stored == Stored::Time(TimeKind::Cpu) {
        let types = TimeKind::OffCpu.recorded_types();
        let waits = store.load(&Selection { types, ..selection.clone() });
        selected.has_waits = waits.is_ok_and(|found| has_samples(&[found.profile]));
    }

    let recording = match &selection.source {
        Source::Recording(recording) => Some(&**recording),
        Source::Range(_) => None,
    };
    let command = recording.filter(|recording| recording.kind == Kind::Command);
    // A part of a command's recording is an interval like any other.
    match command
        .filter(|it| selection.within.is_none_or(|part| is_so_far(part, it, &runs, &profiles)))
    {
        Some(command) => {
            store_notes.retain(|it| {
                !matches!(it, profiler_store::Note::Gaps(_) | profiler_store::Note::Snapped { .. })
            });
            describe_runs(&mut profiles, command, &runs, &store_notes);
        }
        None => profiles.iter_mut().for_each(|profile| profile.meta.extent = Extent::Interval),
    }

    let name = recording.map_or_else(|| spec.name.clone(), |it| full_name(word, spec, it));
    let name =
        recording.filter(|_| query.prefers_names).map(|it| with_name(&name, it)).unwrap_or(name);
    if word.is_empty() {
        selected.notes.push(Note::NewestRecording(name.clone()));
    }
    if query.preloaded.is_none() && std::path::Path::new(word).is_dir() {
        selected.notes.push(Note::NotTheFolder(word.to_owned()));
    }
    if choice.ignores_event(&stored) {
        selected.notes.push(Note::EventIgnored(name.clone()));
    }
    selected.notes.extend(store_notes.into_iter().map(Note::Store));
    selected.side = Side { name, profiles, are_blocks, ..Side::default() };
    let (whole_word, _) = split_range(word)?;
    selected.whole = Whole {
        word: recording.map(|it| match whole_word {
            "" => it.name.as_ref().unwrap_or(&it.id).clone(),
            word => word.to_owned(),
        }),
        labels: selection.spelled_filters(),
        origin: recording.map(|it| it.start),
        range: selection.range(),
    };
    selected.command = command.map(|recording| recording.target.clone());
    selected.runs = runs.len();
    Ok(selected)
}

/// Only the label of the rows was loaded, so the report itself could not list the others.
fn check_row_label(
    store: &Store,
    selection: &Selection,
    profiles: &[Profile],
    needs: &Needs,
) -> Result<()> {
    let Some(key) = &needs.row_label else { return Ok(()) };
    if profiles.iter().any(|one| one.label_set_ids().any(|set| one.label(set, key).is_some())) {
        return Ok(());
    }
    let own = store.label_keys(&selection.source)?;
    let known = USUAL_LABELS.into_iter().chain(own.iter().map(String::as_str));
    Err(profiler_report::Error::no_such_label(key, known.collect()).into())
}

/// Whether `part` is the runs that had ended when a running recording was resolved.
fn is_so_far(part: TimeRange, command: &Recording, runs: &[Run], profiles: &[Profile]) -> bool {
    let covered: Duration = profiles.iter().map(|profile| profile.meta.duration).sum();
    let elapsed: Option<Duration> = runs.iter().map(|run| run.wall).sum();
    part.start == command.start && elapsed.is_some_and(|elapsed| covered >= elapsed.mul_f64(0.99))
}

/// Marks profiles as whole runs of `command`. The first lists all outcomes, failed ones included.
fn describe_runs(
    profiles: &mut [Profile],
    command: &Recording,
    runs: &[Run],
    notes: &[profiler_store::Note],
) {
    let cut_short = command.runs.iter().any(|run| run.exit_status.is_none() && !run.failed);
    for profile in profiles.iter_mut() {
        profile.meta.extent = Extent::Runs;
        profile.meta.cut_short = cut_short;
    }
    let left_out = notes.iter().flat_map(|note| match note {
        profiler_store::Note::FailedRuns { runs, left_out: true } => runs.as_slice(),
        _ => &[],
    });
    if let Some(first) = profiles.first_mut() {
        first.meta.runs = runs.iter().chain(left_out).filter_map(Run::outcome).collect();
    }
}

/// The source as it was typed, with the name of the newest recording where `word` left that out.
fn full_name(word: &str, spec: &Spec, recording: &Recording) -> String {
    let newest =
        if word.is_empty() { recording.name.as_ref().unwrap_or(&recording.id) } else { "" };
    format!("{newest}{}", spec.name)
}

pub(crate) fn with_name(source: &str, recording: &Recording) -> String {
    match (source.strip_prefix(&recording.id), &recording.name) {
        (Some(rest), Some(name)) => format!("{name}{rest}"),
        _ => source.to_owned(),
    }
}

/// What a source selects in the store; none for files.
pub(crate) fn selection(query: &Query, source: &OsStr) -> Result<Option<(Store, Selection)>> {
    let spec = query.spec(source);
    let Origin::Store(word) = &spec.origin else { return Ok(None) };
    let choice = SeriesChoice::new(query, &spec, &Needs::default());
    resolve_series(query, word, &spec, &choice)
        .map(|(store, selection, _)| Some((store, selection)))
}

fn resolve_series(
    query: &Query,
    word: &str,
    spec: &Spec,
    choice: &SeriesChoice,
) -> Result<(Store, Selection, Stored)> {
    let (store, selection) = resolve(query, word, spec)?;
    let stored = choice.stored(|| Ok(store.sample_types(&selection)?))?;
    let (types, types_are_optional) = (stored.recorded_types(), matches!(stored, Stored::Types(_)));
    Ok((store, Selection { types, types_are_optional, ..selection }, stored))
}

fn resolve(query: &Query, word: &str, spec: &Spec) -> Result<(Store, Selection)> {
    if !query.has_store() {
        return Err(Error::NotPreloaded(word.to_owned()));
    }
    let (word, part) = split_range(word)?;
    let (store, source) = find(query, word)?;
    let within = match (&source, part) {
        (_, None) => None,
        (Source::Range(_), Some(_)) => return Err(Error::RangeOfRange(word.to_owned())),
        (Source::Recording(recording), Some(part)) => {
            TimeRange::parse_part(part, recording.start, &ZonedDateTime::now())?
        }
    };
    let pair = |filter: &LabelFilter| (filter.key.clone(), filter.value.clone());
    let selection = Selection {
        within,
        filters: spec.labels.iter().map(pair).collect(),
        ..Selection::all_of(source)
    };
    Ok((store, selection))
}

/// `before[14:00..14:05]` is a part of the recording `before`.
fn split_range(word: &str) -> Result<(&str, Option<&str>)> {
    let Some((name, part)) = spec::split_part(word) else { return Ok((word, None)) };
    let now = ZonedDateTime::now();
    let is_range = TimeRange::parse_part(part, now.timestamp(), &now)?.is_some();
    Ok(if is_range { (name, Some(part)) } else { (word, None) })
}

fn find(query: &Query, word: &str) -> Result<(Store, Source)> {
    if word.is_empty() {
        let store = query.store.open()?;
        let newest = store.newest()?;
        return Ok((store, Source::Recording(Box::new(newest))));
    }
    let no_store = |cause| Error::NoFileOrStore { word: word.to_owned(), cause: Box::new(cause) };
    let store = query.store.open().map_err(no_store)?;
    match store.resolve(word, &ZonedDateTime::now()) {
        Ok(source) => Ok((store, source)),
        Err(profiler_store::Error::NoSuchRecording(_)) => {
            let unread = store.unavailable().collect();
            Err(Error::NoSuchSource { word: word.to_owned(), unread })
        }
        Err(error) => Err(error.into()),
    }
}

impl Query {
    /// Fails if `source` is neither a file nor in the store. It reads no sample.
    pub fn check(&self, source: &OsStr) -> Result<()> {
        selection(self, source).map(drop)
    }

    /// The two sources within a recording that `--vary` gave two variants.
    pub fn variants(&self, source: &OsStr) -> Result<Option<[OsString; 2]>> {
        let spec = self.spec(source);
        let Origin::Store(word) = &spec.origin else { return Ok(None) };
        let (_, selection) = resolve(self, word, &spec)?;
        let Source::Recording(recording) = selection.source else { return Ok(None) };
        let name = full_name(word, &spec, &recording);
        let both = <[String; 2]>::try_from(variant_labels(&recording, &spec.labels)).ok();
        Ok(both.map(|both| both.map(|labels| format!("{name}{labels}").into())))
    }
}

/// `@bin=./old` and so on, in the order in which they first ran, apart from the `fixed` labels.
pub fn variant_labels(recording: &Recording, fixed: &[LabelFilter]) -> Vec<String> {
    let mut variants = Vec::new();
    for run in &recording.runs {
        let passes = |it: &LabelFilter| run.labels.get(&it.key).is_none_or(|own| *own == it.value);
        let is_free = |key: &str| key != label::RUN && fixed.iter().all(|it| it.key != key);
        let free = run.labels.iter().filter(|(key, _)| is_free(key));
        let labels = label::as_filters(free);
        if fixed.iter().all(passes) && !labels.is_empty() && !variants.contains(&labels) {
            variants.push(labels);
        }
    }
    variants
}
