//! `profctl callers` and `profctl annotate`, which look at one function.

use std::ffi::OsString;
use std::fs;
use std::path::{Component, Path, PathBuf};

use anyhow::{Result, bail};
use jiff::Timestamp;
use profiler_report::By;

use crate::source::{self, Needs, Summed};
use crate::{Outcome, Shared, output};

const LARGEST_SOURCE: u64 = 32 << 20;

// clap's own way to leave out a first word allows no flag between the two.
#[derive(clap::Args)]
struct Target {
    /// A file, folder, recording or time range [default: the newest recording]
    source: Option<OsString>,
    /// Its name, or a part of it
    function: Option<String>,
}

impl Target {
    fn load(&self, shared: &Shared) -> Result<(Summed, String)> {
        let (word, wanted) = match (self.source.as_deref(), &self.function) {
            (word, Some(function)) => (word, function.into()),
            (Some(only), None) => (None, only.to_string_lossy()),
            (None, None) => bail!("name a function; `profctl top` lists them"),
        };
        let mut source = source::sum(word, &Needs::rows(&By::Function), shared)?;
        let (function, others) = profiler_report::find_function(&source.profile, &wanted)?;
        if !others.is_empty() {
            let next = others[..others.len().min(3)].join(", ");
            source.notes.insert(
                0,
                format!("This is the dearest of {} that match; next: {next}.", others.len() + 1),
            );
        }
        Ok((source, function))
    }
}

/// Show who calls a function, and whom it calls
#[derive(clap::Args)]
#[command(override_usage = "profctl callers [OPTIONS] [SOURCE] <FUNCTION>")]
pub(crate) struct CallersArgs {
    #[command(flatten)]
    target: Target,
}

impl CallersArgs {
    pub(crate) fn run(self, shared: &Shared) -> Result<Outcome> {
        let (source, function) = self.target.load(shared)?;
        let callers = profiler_report::callers(&source.profile, &function, shared.limit(None))?;
        output::print(&callers, &source.notes, shared)?;
        Ok(Outcome::Fine)
    }
}

/// Show a function's source lines with their cost
#[derive(clap::Args)]
#[command(override_usage = "profctl annotate [OPTIONS] [SOURCE] <FUNCTION>")]
pub(crate) struct AnnotateArgs {
    #[command(flatten)]
    target: Target,
    /// Where the sources are now; repeatable [default: where they were built, then here]
    #[arg(short = 'I', long, value_name = "DIR")]
    source_dir: Vec<PathBuf>,
}

impl AnnotateArgs {
    pub(crate) fn run(self, shared: &Shared) -> Result<Outcome> {
        let (Summed { profile, notes, .. }, function) = self.target.load(shared)?;
        let mut caveats = Vec::new();
        let annotated = profiler_report::annotate(&profile, &function, |file| {
            let Some((path, text)) = self.find(Path::new(file)) else {
                caveats.push(format!("{file} was not found; give its folder with --source-dir."));
                return None;
            };
            if path != Path::new(file) {
                caveats.push(format!("{file} is read from {}.", path.display()));
            }
            let changed = fs::metadata(&path).and_then(|found| found.modified()).ok();
            if changed.zip(profile.meta.start).is_some_and(|(changed, start)| {
                Timestamp::try_from(changed).is_ok_and(|at| at > start)
            }) {
                caveats.push(format!(
                    "{} is newer than the profile, so its lines may have moved.",
                    path.display()
                ));
            }
            Some(text)
        })?;
        output::print(&annotated, &[caveats, notes].concat(), shared)?;
        Ok(Outcome::Fine)
    }

    /// In each folder, the longest end of the recorded path that exists there.
    fn find(&self, recorded: &Path) -> Option<(PathBuf, String)> {
        let parts: Vec<_> =
            recorded.components().filter(|part| matches!(part, Component::Normal(_))).collect();
        let within = |dir: &Path| {
            let ends = (0..parts.len()).map(|start| dir.join(PathBuf::from_iter(&parts[start..])));
            ends.collect::<Vec<_>>()
        };
        let chosen = self.source_dir.iter().flat_map(|dir| within(dir));
        chosen.chain([recorded.to_owned()]).chain(within(Path::new("."))).find_map(|path| {
            // The path comes from the profile, and may name a device or one of /proc's endless files.
            fs::metadata(&path)
                .ok()
                .filter(|found| found.is_file() && (1..=LARGEST_SOURCE).contains(&found.len()))?;
            let text = String::from_utf8_lossy(&fs::read(&path).ok()?).into_owned();
            Some((path, text))
        })
    }
}
