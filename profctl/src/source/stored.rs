//! Sources that are a recording or a time range in the store.

use std::ffi::{OsStr, OsString};

use anyhow::{Result, anyhow, bail, ensure};
use jiff::ZonedDateTime;
use profiler_model::{Extent, Profile, TimeKind, label};
use profiler_report::diff::Side;
use profiler_store::{
    Error, Kind, Note, Outline, Recording, Run, Selection, Source, Store, TimeRange,
};

use super::spec::{Origin, Spec};
use super::{Kinds, Loaded, Needs, has_samples};
use crate::shared::Shared;

/// Into how many blocks of windows a recording is cut, to see how much its costs vary.
const BLOCKS: usize = 10;

const USUAL_LABELS: [&str; 6] =
    [label::HOST, label::PID, label::COMM, label::THREAD, label::UID, label::CGROUP];

/// A little finer than the narrowest frame that a flame graph draws.
const OUTLINE: Outline =
    Outline { min_share: 1.0 / 6500.0, drawn_name: profiler_report::without_generics };

pub(super) fn read(word: &str, spec: &Spec, needs: &Needs, shared: &Shared) -> Result<Loaded> {
    let (store, selection) = select(word, spec, shared)?;
    // These filters change what is wide, so they need whole stacks.
    let is_filtered = shared.picks_stacks() || shared.hide.is_some();
    let selection = Selection {
        kind: Kinds::new(spec, needs, shared).chosen,
        labels: needs.labels.clone(),
        outline: (needs.outline && !is_filtered).then_some(OUTLINE),
        ..selection
    };
    let (mut profiles, are_blocks, runs, told) = if needs.replicates {
        let found = store.replicates(&selection, BLOCKS)?;
        (found.profiles, found.are_blocks, found.runs, found.notes)
    } else {
        let found = store.load(&selection)?;
        (vec![found.profile], found.runs.len() < 2, found.runs, found.notes)
    };
    let has_label = |key| {
        profiles.iter().any(|one| one.label_set_ids().any(|set| one.label(set, key).is_some()))
    };
    let is_idle = !has_samples(&profiles);
    if let Some(key) = needs.row_label.as_deref().filter(|key| !is_idle && !has_label(key)) {
        // Only that label was loaded, so the report could not list the others.
        let own = store.label_keys(&selection.source)?;
        let known = USUAL_LABELS.into_iter().chain(own.iter().map(String::as_str));
        bail!(profiler_report::Error::no_such_label(key, known.collect()));
    }
    let has_waits = is_idle && selection.kind == TimeKind::Cpu && {
        let waits = store.load(&Selection { kind: TimeKind::OffCpu, ..selection.clone() });
        waits.is_ok_and(|found| has_samples(&[found.profile]))
    };
    let recording = match &selection.source {
        Source::Recording(recording) => Some(&**recording),
        Source::Range(_) => None,
    };
    let command = recording.filter(|recording| recording.kind == Kind::Command);
    for profile in &mut profiles {
        describe(profile, command.filter(|_| selection.within.is_none()));
    }
    if let Some(first) = profiles.first_mut().filter(|first| first.meta.extent == Extent::Runs) {
        let left_out = told.iter().flat_map(|note| match note {
            Note::FailedRuns { runs, left_out: true } => runs.as_slice(),
            _ => &[],
        });
        first.meta.runs = runs.iter().chain(left_out).filter_map(Run::outcome).collect();
    }
    let name = recording.map_or_else(|| spec.name.clone(), |it| spelled_out(word, spec, it));
    let newest = word.is_empty().then(|| format!("This is the newest recording, {name}."));
    let event =
        shared.event.as_ref().map(|_| format!("--event is for files; {name} has only its timer."));
    Ok(Loaded {
        notes: newest
            .into_iter()
            .chain(event)
            .chain(told.iter().map(ToString::to_string))
            .collect(),
        side: Side { name, profiles, are_blocks },
        after: None,
        command: command.map(|recording| recording.target.clone()),
        parts: (runs.len(), "runs"),
        has_waits,
    })
}

/// Sets what the store leaves open: whether it has waits, and whether it is of the runs of `command`.
fn describe(profile: &mut Profile, command: Option<&Recording>) {
    let is_cpu = |set| TimeKind::Cpu.includes(|key| profile.label(set, key).is_some());
    if profile.meta.kind == TimeKind::Everything && profile.label_set_ids().all(is_cpu) {
        profile.meta.kind = TimeKind::Cpu;
    }
    let is_cut_short = |run: &Run| run.exit_status.is_none() && !run.failed;
    profile.meta.cut_short = command.is_some_and(|command| command.runs.iter().any(is_cut_short));
    profile.meta.extent = if command.is_some() { Extent::Runs } else { Extent::Interval };
}

/// The source as it was typed, with the name of the newest recording where `word` left that out.
fn spelled_out(word: &str, spec: &Spec, recording: &Recording) -> String {
    let newest =
        if word.is_empty() { recording.name.as_ref().unwrap_or(&recording.id) } else { "" };
    format!("{newest}{}", spec.name)
}

/// What a source selects in the store; none for files.
pub(crate) fn selection(word: &OsStr, shared: &Shared) -> Result<Option<(Store, Selection)>> {
    let spec = super::narrowed_spec(Some(word), shared);
    let Origin::Store(word) = &spec.origin else { return Ok(None) };
    select(word, &spec, shared).map(Some)
}

fn select(word: &str, spec: &Spec, shared: &Shared) -> Result<(Store, Selection)> {
    shared.held.as_ref().map_or(Ok(()), |held| held.allow_store(word))?;
    let (word, within) = split_part(word)?;
    let (store, source) = resolve(word, shared)?;
    ensure!(
        within.is_none() || matches!(source, Source::Recording(_)),
        "{word} is a time range already; only a recording takes one in brackets"
    );
    let kind = Kinds::new(spec, &Needs::default(), shared).chosen;
    Ok((
        store,
        Selection { within, kind, filters: spec.labels.clone(), ..Selection::all_of(source) },
    ))
}

/// `before[14:00..14:05]` is a part of the recording `before`.
fn split_part(word: &str) -> Result<(&str, Option<TimeRange>)> {
    let parts = word.strip_suffix(']').and_then(|word| word.rsplit_once('['));
    let Some((name, range)) = parts.filter(|(_, range)| range.contains("..")) else {
        return Ok((word, None));
    };
    let range = TimeRange::parse(range, &ZonedDateTime::now())?;
    Ok((if range.is_some() { name } else { word }, range))
}

fn resolve(word: &str, shared: &Shared) -> Result<(Store, Source)> {
    let store = shared.open_store();
    if word.is_empty() {
        let store = store?;
        let newest = store.newest()?;
        return Ok((store, Source::Recording(Box::new(newest))));
    }
    let store = store.map_err(|error| anyhow!("there is no file {word:?}, and {error}"))?;
    match store.resolve(word, &ZonedDateTime::now()) {
        Ok(source) => Ok((store, source)),
        Err(Error::NoSuchRecording(_)) => {
            let unread: String = store.unavailable().map(|why| format!(" ({why})")).collect();
            Err(anyhow!(
                "{word:?} is no file, recording or time range; check the path, or see `profctl list`{unread}"
            ))
        }
        Err(error) => Err(error.into()),
    }
}

/// The two sources within a recording that `--vary` gave two variants.
pub(crate) fn variants(word: Option<&OsStr>, shared: &Shared) -> Result<Option<[OsString; 2]>> {
    let spec = Spec::parse(word.unwrap_or_default(), shared.held.as_deref());
    let Origin::Store(base) = &spec.origin else { return Ok(None) };
    let Source::Recording(recording) = select(base, &spec, shared)?.1.source else {
        return Ok(None);
    };
    let name = spelled_out(base, &spec, &recording);
    let fixed = [spec.labels.as_slice(), &shared.labels].concat();
    let both = <[String; 2]>::try_from(variant_labels(&recording, &fixed)).ok();
    Ok(both.map(|both| both.map(|labels| format!("{name}{labels}").into())))
}

/// `@bin=./old` and so on, in the order in which they first ran, apart from the `fixed` labels.
pub(crate) fn variant_labels(recording: &Recording, fixed: &[(String, String)]) -> Vec<String> {
    let mut variants = Vec::new();
    for run in &recording.runs {
        let is_selected =
            fixed.iter().all(|(key, value)| run.labels.get(key).is_none_or(|own| own == value));
        let free = run
            .labels
            .iter()
            .filter(|(key, _)| *key != label::RUN && fixed.iter().all(|(other, _)| other != *key));
        let labels: String = free.map(|(key, value)| format!("@{key}={value}")).collect();
        if is_selected && !labels.is_empty() && !variants.contains(&labels) {
            variants.push(labels);
        }
    }
    variants
}
