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
            let Some((found, text)) = read_source_file(Path::new(file), dirs, only_dirs) else {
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

/// In each folder, it takes the longest end of the recorded path that exists there.
fn read_source_file(
    recorded: &Path,
    dirs: &[PathBuf],
    only_dirs: bool,
) -> Option<(PathBuf, String)> {
    let parts: Vec<_> =
        recorded.components().filter(|part| matches!(part, Component::Normal(_))).collect();
    let within = |dir: &Path| {
        let ends = (0..parts.len()).map(|start| dir.join(PathBuf::from_iter(&parts[start..])));
        ends.collect::<Vec<_>>()
    };
    let chosen = dirs.iter().flat_map(|dir| within(dir));
    let is_inside = |path: &PathBuf| {
        let real = path.canonicalize();
        real.is_ok_and(|real| {
            dirs.iter().flat_map(fs::canonicalize).any(|dir| real.starts_with(dir))
        })
    };
    let all = chosen.chain([recorded.to_owned()]).chain(within(Path::new(".")));
    all.filter(|path| !only_dirs || is_inside(path)).find_map(|path| {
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
