//! `profctl flamegraph`.

use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::path::PathBuf;

use anyhow::{Result, ensure};
use profiler_query::{Needs, Query, Summed};
use profiler_report::{By, flame};

use crate::flags::{DiffFlags, NameFlag, SourceFlags};
use crate::outcome::Outcome;
use crate::output;

/// Draw a flame graph as SVG, of one source or of what changed between two
#[derive(clap::Args)]
pub(crate) struct Args {
    /// A file, folder, recording or time range; with --diff, before and after
    #[arg(value_name = "SOURCE", num_args = 0..=2)]
    sources: Vec<OsString>,
    /// Colour what got slower or faster, and leave noise grey
    #[arg(long)]
    diff: bool,
    /// Start each stack at the function that runs, and draw its callers above
    #[arg(long)]
    inverted: bool,
    /// Where to write [default: standard output when piped, else a new file here]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// The heading [default: the sources]
    #[arg(long)]
    title: Option<String>,
    #[command(flatten)]
    terms: DiffFlags,
    #[command(flatten)]
    filters: SourceFlags,
    #[command(flatten)]
    names: NameFlag,
}

impl Args {
    pub(crate) fn run(self) -> Result<Outcome> {
        let query = self.filters.query(&self.names);
        if self.diff {
            self.draw_diff(&query)?;
        } else {
            self.draw(&query)?;
        }
        Ok(Outcome::Fine)
    }

    fn draw(&self, query: &Query) -> Result<()> {
        ensure!(
            self.sources.len() < 2 && !self.terms.are_given(),
            "to compare two sources, add --diff"
        );
        let source = self.sources.first().cloned().unwrap_or_default();
        let summed = query.sum(&source, &Needs::flame_graph())?;
        let title = &summed.heading(self.title.as_ref().unwrap_or(&summed.name));
        let Summed { name, profile, quality, notes, .. } = summed;
        let drawing = flame::Drawing { title, verbatim: query.verbatim, inverted: self.inverted };
        output::to_file(&self.destination(&output::file_stem([&name])), |out| {
            flame::write_with_quality(&profile, quality.as_ref(), drawing, out)
        })?;
        output::tell(notes);
        Ok(())
    }

    fn draw_diff(&self, query: &Query) -> Result<()> {
        let title = self.title.as_deref().unwrap_or("What changed");
        let drawing = flame::Drawing { title, verbatim: query.verbatim, inverted: self.inverted };
        if query.is_of_resident() {
            self.terms.check_for_resident()?;
            let (diff, notes) = query.resident_diff(&self.sources, &By::Function, true)?;
            output::to_file(&self.destination(&output::file_stem(&diff.names)), |out| {
                flame::write_resident_diff(&diff, drawing, out)
            })?;
            output::tell(notes);
            return Ok(());
        }
        let compared = query.compare(&self.sources, &self.terms.options(By::Function))?;
        output::to_file(&self.destination(&output::file_stem(&compared.names)), |out| {
            flame::write_diff(&compared.comparison, drawing, out)
        })?;
        output::tell(compared.comparison.caveats());
        output::tell(compared.notes);
        Ok(())
    }

    /// A file that the user did not name never replaces another.
    fn destination(&self, stem: &str) -> PathBuf {
        match &self.output {
            Some(path) => path.clone(),
            None if !io::stdout().is_terminal() => "-".into(),
            None => {
                let numbered = (2..).map(|number| format!("{stem}-{number}.svg"));
                let mut paths =
                    [format!("{stem}.svg")].into_iter().chain(numbered).map(PathBuf::from);
                paths.find(|path| path.symlink_metadata().is_err()).unwrap_or_default()
            }
        }
    }
}
