//! Reads a file, standard input, or a folder with a file for each run.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use profiler_model::Profile;
use profiler_model::format::{self, ImportNote, Imported, MOST_BYTES};

use crate::error::{Error, Result};
use crate::note::Note;
use crate::runs::{self, MOST_RUNS};

/// How many different notes on the files of a folder are shown.
const MOST_NOTES: usize = 6;
const EXTENSIONS: [&str; 6] = ["folded", "gz", "pb", "perf", "pprof", "prof"];

#[derive(Clone)]
pub(crate) struct ImportedFile {
    pub(crate) path: PathBuf,
    pub(crate) profile: Profile,
    /// The second column of folded stacks with two counts.
    pub(crate) second_count: Option<Profile>,
    pub(crate) notes: Vec<ImportNote>,
}

/// The file at `path`, or those in it, in order of name. Their first series is `event`.
pub(crate) fn all(path: &Path, event: Option<&str>) -> Result<Vec<ImportedFile>> {
    let paths = if path.is_dir() { files_in(path)? } else { vec![path.to_owned()] };
    let are_runs = paths.len() > 1;
    let mut files = Vec::new();
    for path in paths {
        let Imported { mut profile, after, notes, .. } = read(&path, event)?;
        runs::infer_from_duration(&mut profile);
        if are_runs && after.is_some() {
            return Err(Error::TwoCountsInFolder(path.display().to_string()));
        }
        let is_empty = profile.all_series().iter().all(|series| series.total().value == 0);
        if are_runs && is_empty && profile.meta.runs.is_empty() {
            return Err(Error::EmptyFileInFolder(path.display().to_string()));
        }
        files.push(ImportedFile { path, profile, second_count: after, notes });
    }
    Ok(files)
}

/// A damaged profile counts too, if its name tells what it is.
pub(crate) fn holds_profile(folder: &Path) -> bool {
    let is_profile = |file: &PathBuf| {
        let extension = file.extension().unwrap_or_default();
        EXTENSIONS.iter().any(|it| extension.eq_ignore_ascii_case(it)) || read(file, None).is_ok()
    };
    files_in(folder).is_ok_and(|files| files.iter().any(is_profile))
}

/// Each note once, with the files that it is about unless it holds for all.
pub(crate) fn notes(files: &[ImportedFile]) -> Vec<Note> {
    let mut paths_by_note = BTreeMap::<&ImportNote, Vec<&Path>>::new();
    for file in files {
        for note in &file.notes {
            let paths = paths_by_note.entry(note).or_default();
            if paths.last() != Some(&file.path.as_path()) {
                paths.push(&file.path);
            }
        }
    }
    let left_out = paths_by_note.len().saturating_sub(MOST_NOTES);
    let mut notes = Vec::new();
    for (note, paths) in paths_by_note.into_iter().take(MOST_NOTES) {
        let note = note.clone();
        notes.push(if paths.len() == files.len() {
            Note::Import(note)
        } else {
            Note::OfFiles { first: paths[0].to_owned(), more: paths.len() - 1, note }
        });
    }
    if left_out > 0 {
        notes.push(Note::MoreOnFiles(left_out));
    }
    notes
}

fn files_in(path: &Path) -> Result<Vec<PathBuf>> {
    let folder = path.display().to_string();
    let entries = fs::read_dir(path)
        .and_then(|entries| entries.take(MOST_RUNS + 1).collect::<io::Result<Vec<_>>>())
        .map_err(|cause| Error::CannotRead { file: format!("the folder {folder}"), cause })?;
    if entries.len() > MOST_RUNS {
        return Err(Error::TooManyFiles { folder, most: MOST_RUNS });
    }
    if entries.iter().any(|entry| entry.file_name() == profiler_store::DATABASE) {
        return Err(Error::FolderIsStore(folder));
    }
    let visible =
        entries.iter().filter(|entry| !entry.file_name().to_string_lossy().starts_with('.'));
    let mut files: Vec<_> = visible.map(fs::DirEntry::path).filter(|path| path.is_file()).collect();
    if files.is_empty() {
        return Err(Error::EmptyFolder(folder));
    }
    files.sort();
    Ok(files)
}

fn read(path: &Path, event: Option<&str>) -> Result<Imported> {
    if path == Path::new("-") {
        if io::stdin().is_terminal() {
            return Err(Error::InputIsTerminal);
        }
        return format::read(io::stdin().lock(), event)
            .map_err(|cause| Error::Malformed { file: "standard input".to_owned(), cause });
    }
    let name = path.display().to_string();
    let cannot_read = |cause| Error::CannotRead { file: name.clone(), cause };
    let file = File::open(path).map_err(cannot_read)?;
    if file.metadata().map_err(cannot_read)?.len() > MOST_BYTES {
        return Err(Error::FileTooLarge(name));
    }
    format::read(file, event).map_err(|cause| Error::Malformed { file: name, cause })
}
