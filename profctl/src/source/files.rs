//! Sources that are a file, standard input, or a folder with a file for each run.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use profiler_model::format::{self, Imported, MOST_BYTES};
use profiler_model::{Extent, Profile, TimeKind, label};

use super::spec::Spec;
use super::{Kinds, Loaded, Needs, Time};
use crate::Shared;

const MOST_FILES: usize = 10_000;

/// A profile for each file.
pub(super) fn import_all(path: &Path, event: Option<&str>) -> Result<Loaded> {
    let mut loaded = Loaded::default();
    let profiles = &mut loaded.side.profiles;
    let paths = if path.is_dir() { files_in(path)? } else { vec![path.to_owned()] };
    for file in &paths {
        let Imported { profile, after, notes, .. } = import(file, event)?;
        if paths.len() > 1 {
            ensure!(
                after.is_none(),
                "{} has two counts a line, so it is not one run; move it out of the folder",
                file.display()
            );
            ensure!(
                profile.total().value > 0,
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
        if profiles.is_empty() {
            (loaded.after, loaded.notes) = (after, notes);
            loaded.notes.dedup();
        }
        profiles.push(profile);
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
        *profiles = profiles.drain(..).flat_map(split_runs).collect();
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
    let picks_runs = key == label::RUN || !label::BUILT_IN.contains(&key);
    let narrowed = profiles.iter().map(|one| {
        let mut part = one.with_labels(|set| one.label(set, key).unwrap_or("") == wanted);
        // A file says only how long all of its runs took together.
        if picks_runs
            && one.meta.extent == Extent::Runs
            && part.samples().len() < one.samples().len()
        {
            part.meta.duration = Duration::ZERO;
        }
        part
    });
    let narrowed: Vec<_> = narrowed.filter(|one| one.samples().len() > 0).collect();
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

/// A file that `profilerd --repeat` wrote holds several.
pub(super) fn runs_in(profile: &Profile) -> BTreeSet<&str> {
    profile.label_set_ids().filter_map(|set| profile.label(set, label::RUN)).collect()
}

fn split_runs(profile: Profile) -> Vec<Profile> {
    let runs = runs_in(&profile);
    if runs.len() < 2 || runs.len() > MOST_FILES || profile.meta.extent == Extent::Interval {
        return vec![profile];
    }
    let one_run = |(at, &run): (usize, &&str)| {
        let mut one = profile.with_labels(|set| profile.label(set, label::RUN) == Some(run));
        one.meta.duration /= runs.len() as u32;
        // The quality counts are those of the whole file, and must count once.
        if at > 0 {
            one.quality = Default::default();
        }
        one
    };
    runs.iter().enumerate().map(one_run).collect()
}
