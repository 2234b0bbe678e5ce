//! Sources that are a file, standard input, or a folder with a file for each run.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use profiler_model::format::{self, Imported, MOST_BYTES};
use profiler_model::{Profile, RunOutcome, TimeKind};

use super::spec::Spec;
use super::{Kinds, Loaded, Needs, Time, runs};
use crate::Shared;

pub(super) const MOST_FILES: usize = 10_000;
const MOST_NOTES: usize = 6;

/// A profile for each file.
pub(super) fn import_all(path: &Path, event: Option<&str>) -> Result<Loaded> {
    let mut loaded = Loaded::default();
    let profiles = &mut loaded.side.profiles;
    let paths = if path.is_dir() { files_in(path)? } else { vec![path.to_owned()] };
    let mut files_by_note = BTreeMap::<String, Vec<&PathBuf>>::new();
    for file in &paths {
        let Imported { mut profile, after, mut notes, .. } = import(file, event)?;
        runs::infer_from_duration(&mut profile);
        if paths.len() > 1 {
            ensure!(
                after.is_none(),
                "{} has two counts a line, so it is not one run; move it out of the folder",
                file.display()
            );
            ensure!(
                profile.total().value > 0 || !profile.meta.runs.is_empty(),
                "{} has no samples; move it out of the folder",
                file.display()
            );
        }
        if let Some(first) = profiles.first().filter(|first| first.meta.unit != profile.meta.unit) {
            let (one, other) = (first.meta.unit.name(), profile.meta.unit.name());
            bail!(
                "{} is in {one} and {} is in {other}; keep one kind in a folder",
                paths[0].display(),
                file.display()
            );
        }
        loaded.after = after;
        notes.dedup();
        for note in notes {
            files_by_note.entry(note).or_default().push(file);
        }
        profiles.push(profile);
    }
    let unshown = files_by_note.len().saturating_sub(MOST_NOTES);
    for (note, files) in files_by_note.into_iter().take(MOST_NOTES) {
        loaded.notes.push(match files.len() {
            count if count == paths.len() => note,
            1 => format!("{}: {note}", files[0].display()),
            count => format!("{} and {} more: {note}", files[0].display(), count - 1),
        });
    }
    if unshown > 0 {
        loaded.notes.push(format!("Notes on single files that are not shown: {unshown}."));
    }
    Ok(loaded)
}

pub(super) fn read(path: &Path, spec: &Spec, needs: &Needs, shared: &Shared) -> Result<Loaded> {
    let mut loaded = match &shared.held {
        Some(held) => held.copy_of(path)?,
        None => import_all(path, shared.event.as_deref())?,
    };
    loaded.side.name =
        if spec.name == "-" { "standard input".to_owned() } else { spec.name.clone() };
    let profiles = &mut loaded.side.profiles;
    loaded.has_waits = profiles
        .iter()
        .any(|one| one.meta.kind != TimeKind::Cpu && one.total_of(TimeKind::OffCpu).value > 0);
    // In a sum of files, the scheduler's totals of several runs would read as those of one.
    let is_sum = needs.time == Time::AsRecorded && profiles.len() > 1;
    let time = if is_sum { Time::OneKind } else { needs.time };
    let kinds = Kinds::new(spec, &Needs { time, ..needs.clone() }, shared);
    let of_kind = profiles.drain(..).map(|profile| of_kind(profile, kinds));
    *profiles = of_kind.collect::<Result<_>>().with_context(|| path.display().to_string())?;
    if let Some([one, other]) =
        profiles.array_windows().find(|[one, other]| one.meta.kind != other.meta.kind)
        && time != Time::EveryKind
    {
        let [one, other] = [one, other].map(|profile| profile.meta.kind.name());
        bail!(
            "{} has files of {one} and of {other} time; keep one kind in a folder",
            path.display()
        );
    }
    for (key, value) in &spec.labels {
        narrow(profiles, key, value).with_context(|| path.display().to_string())?;
    }
    if needs.replicates {
        *profiles = profiles.drain(..).flat_map(runs::split).collect();
        runs::leave_out_failed(profiles);
    }
    loaded.parts = (profiles.len(), "files");
    Ok(loaded)
}

fn files_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let name = folder.display();
    let entries = fs::read_dir(folder)
        .and_then(|entries| entries.take(MOST_FILES + 1).collect::<io::Result<Vec<_>>>());
    let entries = entries.with_context(|| format!("cannot read the folder {name}"))?;
    ensure!(entries.len() <= MOST_FILES, "{name} is over the limit of {MOST_FILES} files");
    ensure!(
        entries.iter().all(|entry| entry.file_name() != "profiles.db"),
        "{name} is a store; give it with --store"
    );
    let visible =
        entries.iter().filter(|entry| !entry.file_name().to_string_lossy().starts_with('.'));
    let mut files: Vec<_> = visible.map(fs::DirEntry::path).filter(|path| path.is_file()).collect();
    ensure!(!files.is_empty(), "the folder {name} has no files; it should have one for each run");
    files.sort();
    Ok(files)
}

fn import(path: &Path, event: Option<&str>) -> Result<Imported> {
    let (name, imported) = if path == Path::new("-") {
        ensure!(
            !io::stdin().is_terminal(),
            "`-` reads standard input, which is a terminal; pipe a profile in"
        );
        ("standard input".to_owned(), format::read(io::stdin().lock(), event))
    } else {
        let name = path.display().to_string();
        let file = File::open(path).with_context(|| format!("cannot read {name}"))?;
        ensure!(
            file.metadata()?.len() <= MOST_BYTES,
            "{name}: it is over the limit of 4 GiB; split it"
        );
        (name, format::read(file, event))
    };
    imported.map_err(|error| match error.line {
        Some(line) => anyhow!("{name}:{line}: {error}"),
        None => anyhow!("{name}: {}", error.to_string().replace("FILE", &name)),
    })
}

/// A file of one kind is read as that unless another is asked for.
fn of_kind(profile: Profile, Kinds { asked, chosen }: Kinds) -> Result<Profile> {
    let held = profile.meta.kind;
    match (held, asked) {
        (_, Some(asked)) if asked == held || asked == TimeKind::Everything => Ok(profile),
        (TimeKind::Everything, _) => Ok(profile.of_kind(chosen)),
        (_, None) => Ok(profile),
        (TimeKind::Wall, Some(asked)) => Ok(profile.of_kind(asked)),
        (TimeKind::Cpu, Some(_)) => {
            bail!(
                "it does not say which time is waiting; leave --kind out, or record with `profilerd --off-cpu -o FILE.pb.gz`"
            )
        }
        (TimeKind::OffCpu, Some(_)) => bail!("it holds waits alone; leave --kind out"),
    }
}

/// Keeps the samples with this label, and the runs that have any. An empty value means no label.
fn narrow(profiles: &mut Vec<Profile>, key: &str, wanted: &str) -> Result<()> {
    let is_wanted = |run: &RunOutcome| run.labels.get(key).is_some_and(|value| value == wanted);
    let mut narrowed = Vec::new();
    for one in profiles.iter() {
        let mut part = one.with_labels(|set| one.label(set, key).unwrap_or("") == wanted);
        runs::narrow(one, &mut part, key, wanted);
        // A run that took no sample still counts, and so does its failure.
        if part.samples().len() > 0 || part.meta.runs.iter().any(is_wanted) {
            narrowed.push(part);
        }
    }
    if narrowed.iter().all(|one| one.samples().len() == 0) {
        let selected: Vec<_> = narrowed.iter().flat_map(|one| &one.meta.runs).collect();
        if let Some(status) = selected.first().and_then(|run| run.exit_status)
            && selected.iter().all(|run| run.failed())
        {
            bail!(
                "every run with {key}={wanted} failed (status {status}) and has no samples here; fix the failure, and record again"
            );
        }
    }
    if narrowed.is_empty() {
        let pairs =
            || profiles.iter().flat_map(|one| one.label_set_ids().flat_map(|set| one.labels(set)));
        let list =
            |words: BTreeSet<&str>| words.into_iter().take(12).collect::<Vec<_>>().join(", ");
        let keys = list(pairs().map(|(key, _)| key).collect());
        let values = list(pairs().filter(|pair| pair.0 == key).map(|(_, value)| value).collect());
        match (keys.as_str(), values.as_str()) {
            ("", _) => bail!("no sample has {key}={wanted}: the format has no labels; try --focus"),
            (_, "") => bail!("no sample has the label {key}; there are {keys}"),
            _ => bail!("no sample has {key}={wanted}; {key} is one of {values}"),
        }
    }
    *profiles = narrowed;
    Ok(())
}
