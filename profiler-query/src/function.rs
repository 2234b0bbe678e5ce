//! Questions about one function: its callers, and its source lines.

use std::ffi::OsStr;
use std::fs;
use std::path::{Component, Path, PathBuf};

use jiff::Timestamp;
use profiler_report::{Annotated, By, Callers};

use crate::error::Result;
use crate::needs::Needs;
use crate::note::{Answer, Note};
use crate::query::Query;
use crate::sum::Summed;

const LARGEST_SOURCE_FILE: u64 = 32 << 20;

impl Query {
    /// `function` is a name, or a part of one.
    pub fn callers(&self, source: &OsStr, function: &str, limit: usize) -> Result<Answer<Callers>> {
        let (Summed { name, profile, notes, .. }, function) = find(self, source, function)?;
        Ok(Answer { report: profiler_report::callers(&profile, &function, limit)?, name, notes })
    }

    /// Source files are looked for in `dirs`, then where they were built, then in this folder.
    pub fn annotate(
        &self,
        source: &OsStr,
        function: &str,
        dirs: &[PathBuf],
    ) -> Result<Answer<Annotated>> {
        let (summed, function) = find(self, source, function)?;
        let mut answer = summed.annotate(&function, dirs, false)?;
        answer.notes.extend(summed.notes);
        Ok(answer)
    }
}

impl Summed {
    /// `function` is a whole name. If `only_dirs`, no file outside `dirs` is read, even by a link.
    pub fn annotate(
        &self,
        function: &str,
        dirs: &[PathBuf],
        only_dirs: bool,
    ) -> Result<Answer<Annotated>> {
        let mut notes = Vec::new();
        let report = profiler_report::annotate(&self.profile, function, |file| {
            let recorded = Path::new(file);
            let is_allowed = |path: &Path| {
                !only_dirs || is_inside(path, dirs) && !self.is_namesake(path, recorded)
            };
            let Some((found, text)) = read_source_file(recorded, dirs, is_allowed) else {
                notes.push(match dirs {
                    [] => Note::SourceFileMissing(file.to_owned()),
                    _ => Note::SourceFileNotInDirs(file.to_owned()),
                });
                return None;
            };
            if found != Path::new(file) {
                notes.push(Note::SourceFileMoved { recorded: file.into(), found: found.clone() });
            }
            if modified(&found).zip(self.profile.meta.start).is_some_and(|(at, start)| at > start) {
                notes.push(Note::SourceFileNewer(found));
            }
            Some(text)
        })?;
        Ok(Answer { report, name: self.name.clone(), notes })
    }

    /// Whether `path` shares only its name with the recorded file, as many an `__init__.py` does.
    fn is_namesake(&self, path: &Path, recorded: &Path) -> bool {
        let folder = |path: &Path| Some(path.parent()?.file_name()?.to_owned());
        if path.canonicalize().is_ok_and(|real| folder(&real) == folder(recorded)) {
            return false;
        }
        let size = |path| fs::metadata(path).ok().map(|found| found.len());
        let files = self.profile.function_ids().map(|id| self.profile.function_by_id(id).file);
        let mut files = files.map(|file| Path::new(self.profile.string(file)));
        recorded.is_absolute() && size(recorded).is_some_and(|own| Some(own) != size(path))
            || files.any(|other| other != recorded && other.file_name() == recorded.file_name())
    }
}

/// The source, and the whole name of its most expensive function that matches.
fn find(query: &Query, source: &OsStr, wanted: &str) -> Result<(Summed, String)> {
    let mut summed = query.sum(source, &Needs::rows(&By::Function))?;
    let (function, others) = profiler_report::find_function(&summed.profile, wanted)?;
    if !others.is_empty() {
        summed.notes.insert(0, Note::OtherMatches(others));
    }
    Ok((summed, function))
}

fn is_inside(path: &Path, dirs: &[PathBuf]) -> bool {
    let mut dirs = dirs.iter().flat_map(fs::canonicalize);
    path.canonicalize().is_ok_and(|real| dirs.any(|dir| real.starts_with(dir)))
}

/// It takes the longest end of the recorded path that exists in any folder.
fn read_source_file(
    recorded: &Path,
    dirs: &[PathBuf],
    is_allowed: impl Fn(&Path) -> bool,
) -> Option<(PathBuf, String)> {
    let parts: Vec<_> =
        recorded.components().filter(|part| matches!(part, Component::Normal(_))).collect();
    let ends = || (0..parts.len()).map(|start| PathBuf::from_iter(&parts[start..]));
    let chosen = ends().flat_map(|end| dirs.iter().map(move |dir| dir.join(&end)));
    let all = chosen.chain([recorded.to_owned()]).chain(ends().map(|end| Path::new(".").join(end)));
    all.filter(|path| is_allowed(path)).find_map(|path| {
        // The path comes from the profile, and may name a device or one of /proc's endless files.
        let found = fs::metadata(&path).ok()?;
        if !found.is_file() || !(1..=LARGEST_SOURCE_FILE).contains(&found.len()) {
            return None;
        }
        let text = String::from_utf8_lossy(&fs::read(&path).ok()?).into_owned();
        Some((path, text))
    })
}

fn modified(path: &Path) -> Option<Timestamp> {
    fs::metadata(path).ok()?.modified().ok()?.try_into().ok()
}
