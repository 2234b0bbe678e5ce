//! `profctl flamegraph`.

use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use profiler_report::diff::Listing;
use profiler_report::{By, flame};

use crate::compare::Terms;
use crate::source::{self, Needs};
use crate::{Outcome, Shared, output};

/// Draw a flame graph as SVG, of one source or of what changed between two
#[derive(clap::Args)]
pub(crate) struct Args {
    /// A file, folder, recording or time range; with --diff, before and after
    #[arg(value_name = "SOURCE", num_args = 0..=2)]
    sources: Vec<OsString>,
    /// Colour what got slower or faster, and leave noise grey
    #[arg(long)]
    diff: bool,
    /// Where to write [default: standard output when piped, else a new file here]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// The heading [default: the sources]
    #[arg(long)]
    title: Option<String>,
    #[command(flatten)]
    terms: Terms,
}

impl Args {
    pub(crate) fn run(self, shared: &Shared) -> Result<Outcome> {
        if self.diff {
            let compared = self.terms.compare(&self.sources, By::Function, shared)?;
            let [before, after] = &compared.names;
            let title = self.title.clone().unwrap_or_else(|| "What changed".to_owned());
            let path = self.destination(&format!("{}-vs-{}", stem(before), stem(after)));
            output::to_file(&path, |out| {
                flame::write_diff(&compared.comparison, &title, shared.verbatim, out)
            })?;
            output::tell(
                compared
                    .comparison
                    .report(Listing::default())
                    .caveats
                    .iter()
                    .chain(&compared.notes),
            );
        } else {
            ensure!(
                self.sources.len() < 2 && !self.terms.are_given(),
                "to compare two sources, add --diff"
            );
            let source = source::sum(
                self.sources.first().map(AsRef::as_ref),
                &Needs { outline: true, ..Needs::rows(&By::Function) },
                shared,
            )?;
            let title = self.title.as_ref().unwrap_or(&source.name);
            let path = self.destination(&stem(&source.name));
            output::to_file(&path, |out| {
                flame::write(&source.profile, title, shared.verbatim, out)
            })?;
            output::tell(&source.notes);
        }
        Ok(Outcome::Fine)
    }

    /// A file that the user did not name never replaces another.
    fn destination(&self, stem: &str) -> PathBuf {
        match &self.output {
            Some(path) => path.clone(),
            None if !io::stdout().is_terminal() => "-".into(),
            None => {
                let names = [format!("{stem}.svg")]
                    .into_iter()
                    .chain((2..).map(|number| format!("{stem}-{number}.svg")));
                names
                    .map(PathBuf::from)
                    .find(|path| path.symlink_metadata().is_err())
                    .unwrap_or_default()
            }
        }
    }
}

/// The part of a source that makes a plain file name.
pub(crate) fn stem(source: &str) -> String {
    let name = Path::new(source).file_name().unwrap_or_default().to_string_lossy();
    let words: Vec<_> =
        name.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    if words.is_empty() { "flame".to_owned() } else { words.join("-").chars().take(30).collect() }
}
