//! From the word that names a source to its filtered profiles, and what must be said about them.

mod files;
mod held;
mod runs;
mod spec;
mod stored;
mod unnamed;

use std::borrow::Cow;
use std::ffi::OsStr;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
pub(crate) use held::HeldFiles;
use profiler_model::{Profile, Quality, TimeKind, label};
use profiler_report::diff::Side;
use profiler_report::{By, FileFormat, without_inlined_library};
use spec::{Origin, Spec};
pub(crate) use stored::{selection, variant_labels, variants};
pub(crate) use unnamed::Unnamed;

use crate::shared::Shared;

/// What a command needs of a source.
#[derive(Clone, Default)]
pub(crate) struct Needs {
    /// Runs, or blocks of windows, kept apart.
    pub(crate) replicates: bool,
    /// The only labels that it reads; none for all. Long ranges load faster with few.
    pub(crate) labels: Option<Vec<String>>,
    /// The label whose values are its rows.
    pub(crate) row_label: Option<String>,
    /// The standard library's inlined frames too, which reports leave out unless `--verbatim`.
    pub(crate) every_frame: bool,
    /// Only the frames that are wide enough to draw.
    pub(crate) outline: bool,
    pub(crate) time: Time,
}

/// Which time a command needs.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Time {
    /// CPU time, unless the call names another kind.
    #[default]
    OneKind,
    /// Waits and scheduler totals too, unless the call names a kind.
    AsRecorded,
    /// Those too, whatever the call says.
    EveryKind,
}

impl Needs {
    /// For a report whose rows are `by`.
    pub(crate) fn rows(by: &By) -> Self {
        let row_label = if let By::Label(key) = by { Some(key.clone()) } else { None };
        let needs_name = row_label.as_ref().is_none_or(|key| key == label::PID);
        let labels = row_label.iter().cloned().chain(needs_name.then(|| label::COMM.to_owned()));
        Self { labels: Some(labels.collect()), row_label, ..Self::default() }
    }

    /// For saving the source as a file.
    pub(crate) fn file(format: FileFormat, shared: &Shared) -> Self {
        // The scheduler's totals add up only with every stack.
        let is_lossless = format == FileFormat::Pprof && !shared.picks_stacks();
        let time = if is_lossless { Time::AsRecorded } else { Time::OneKind };
        Self { every_frame: true, time, ..Self::default() }
    }
}

#[derive(Clone, Default)]
pub(crate) struct Loaded {
    pub(crate) side: Side,
    /// The second column of folded stacks with two counts.
    pub(crate) after: Option<Profile>,
    /// What was run, if it is a recording of a command.
    pub(crate) command: Option<String>,
    /// How many runs or files it holds.
    parts: (usize, &'static str),
    /// Whether it has waits; known at least where it gives no samples.
    has_waits: bool,
    pub(crate) notes: Vec<String>,
}

/// Which time is wanted.
#[derive(Clone, Copy)]
struct Kinds {
    asked: Option<TimeKind>,
    /// For a source that has several.
    chosen: TimeKind,
}

impl Kinds {
    fn new(spec: &Spec, needs: &Needs, shared: &Shared) -> Self {
        let asked = (needs.time == Time::EveryKind).then_some(TimeKind::Everything).or(shared.kind);
        // Only waits have this label, so naming it asks for them.
        let mut keys = spec.labels.iter().map(|(key, _)| key).chain(needs.labels.iter().flatten());
        let implied = keys.any(|key| key == label::WAIT).then_some(TimeKind::OffCpu);
        let usual =
            if needs.time == Time::AsRecorded { TimeKind::Everything } else { TimeKind::Cpu };
        Self { asked, chosen: asked.or(implied).unwrap_or(usual) }
    }
}

/// A source as one profile.
pub(crate) struct Summed {
    pub(crate) name: String,
    pub(crate) profile: Profile,
    /// They end with how far the stacks can be trusted.
    pub(crate) notes: Vec<String>,
}

/// Reads a source, narrowed by label and not yet filtered. Without a word, the newest recording.
pub(crate) fn read(word: Option<&OsStr>, needs: &Needs, shared: &Shared) -> Result<Loaded> {
    let loaded = read_even_idle(word, needs, shared)?;
    ensure!(
        !loaded.has_waits || has_samples(&loaded.side.profiles),
        "{} has no CPU samples, only waits; add --kind off-cpu",
        loaded.side.name
    );
    Ok(loaded)
}

pub(crate) fn read_even_idle(
    word: Option<&OsStr>,
    needs: &Needs,
    shared: &Shared,
) -> Result<Loaded> {
    let spec = narrowed_spec(word, shared);
    match &spec.origin {
        Origin::Path(path) => files::read(path, &spec, needs, shared),
        Origin::Store(word) => stored::read(word, &spec, needs, shared),
    }
}

pub(crate) fn has_samples(profiles: &[Profile]) -> bool {
    profiles.iter().flat_map(Profile::samples).any(|sample| sample.cost.value > 0)
}

fn narrowed_spec(word: Option<&OsStr>, shared: &Shared) -> Spec {
    let mut spec = Spec::parse(word.unwrap_or_default(), shared.held.as_deref());
    spec.labels.extend(shared.labels.iter().cloned());
    spec
}

pub(crate) fn sum(word: Option<&OsStr>, needs: &Needs, shared: &Shared) -> Result<Summed> {
    let Loaded { mut side, after, mut notes, parts: (count, parts), .. } =
        read(word, needs, shared)?;
    notes.extend((count > 1).then(|| format!("This is the sum of {count} {parts}.")));
    if let Some(after) = after {
        side.profiles = vec![after];
        notes.push("The file has two counts a line, and this is the second; `profctl diff FILE` compares them.".to_owned());
    }
    let decimals = side.profiles.iter().map(|profile| profile.meta.decimals).max().unwrap_or(0);
    side.profiles.iter_mut().for_each(|profile| profile.widen_decimals(decimals));
    let covered = time_covered(&side.profiles);
    let mut merged = side.profiles.drain(..).reduce(|mut sum, more| {
        sum.merge(&more);
        sum
    });
    if let Some((sum, covered)) = merged.as_mut().zip(covered) {
        sum.meta.duration = covered;
    }
    side.profiles.extend(merged);
    notes.extend(filter(&mut [&mut side], needs, shared)?);
    notes.extend(quality_notes(&side.profiles));
    Ok(Summed { name: side.name, profile: side.profiles.pop().unwrap_or_default(), notes })
}

/// Time that several share, as the ranks of a parallel job do, counts once. None if a start is unknown.
fn time_covered(profiles: &[Profile]) -> Option<Duration> {
    let spans = profiles.iter().map(|one| Some((one.meta.start?, one.meta.duration)));
    let mut spans = spans.collect::<Option<Vec<_>>>()?;
    spans.sort();
    let first = spans.first()?.0;
    let (mut covered, mut reached) = (Duration::ZERO, Duration::ZERO);
    for (start, length) in spans {
        let start = start.duration_since(first).unsigned_abs();
        let end = start.saturating_add(length).max(reached);
        covered += end.saturating_sub(start.max(reached));
        reached = end;
    }
    // Runs have gaps between them, so files of several may have run together or in turns.
    let overlap = covered
        < profiles.iter().fold(Duration::ZERO, |sum, one| sum.saturating_add(one.meta.duration));
    let is_unknown = overlap && profiles.iter().any(|one| runs::runs_in(one).len() > 1);
    Some(if is_unknown { Duration::ZERO } else { covered })
}

/// Applies `--focus` and its kin. Gives notes on what they did, and fails if nothing is left.
pub(crate) fn filter(
    sides: &mut [&mut Side],
    needs: &Needs,
    shared: &Shared,
) -> Result<Vec<String>> {
    let filter = shared.filter();
    let mut notes = Vec::new();
    for (flag, pattern) in
        [("focus", &filter.focus), ("ignore", &filter.ignore), ("hide", &filter.hide)]
    {
        let Some(pattern) = pattern else { continue };
        let mut profiles = sides.iter().flat_map(|side| &side.profiles);
        if !profiles.any(|profile| profile.frame_ids().any(|id| profile.matches(id, pattern))) {
            let complaint = format!("--{flag} '{pattern}' matches no function, file or binary");
            ensure!(flag != "focus", "{complaint}; `profctl top --all` lists the functions");
            notes.push(format!("{complaint}."));
        }
    }
    for side in sides {
        let total =
            |side: &Side| side.profiles.iter().map(|one| one.total().value as f64).sum::<f64>();
        let whole = total(side);
        ensure!(
            whole > 0.0,
            "{} has no samples: it is empty, or its program was idle; waits show with `profilerd --off-cpu` and --kind off-cpu",
            side.name
        );
        let filtered = side.profiles.drain(..).map(|profile| filter.apply(profile));
        side.profiles = filtered
            .map(
                |profile| {
                    if needs.every_frame || shared.verbatim { profile } else { readable(profile) }
                },
            )
            .collect();
        match total(side) / whole {
            0.0 => {
                bail!("--focus or --ignore leaves no sample of {}; loosen the pattern", side.name)
            }
            1.0 => {}
            kept => notes.push(format!("The filters keep {:.1}% of {}.", 100.0 * kept, side.name)),
        }
    }
    Ok(notes)
}

fn readable(profile: Profile) -> Profile {
    match without_inlined_library(&profile) {
        Cow::Owned(changed) => changed,
        Cow::Borrowed(_) => profile,
    }
}

/// The lines that end a report.
pub(crate) fn quality_notes<'a>(profiles: impl IntoIterator<Item = &'a Profile>) -> Vec<String> {
    let mut quality = Quality::default();
    profiles.into_iter().for_each(|profile| quality.merge(&profile.quality));
    quality.summary().into_iter().chain(quality.hints()).chain(quality.sampler_note()).collect()
}
