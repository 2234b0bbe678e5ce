//! `profctl folded` and `profctl export`, which write a source for other tools and for people.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, ensure};
use profiler_model::{Meta, Unit};
use profiler_report::{By, FileFormat};

use crate::compare::Terms;
use crate::serve::{Report, Viewer};
use crate::source::{self, Needs, Summed};
use crate::{Outcome, Shared, output};

/// Print folded stacks
#[derive(clap::Args)]
pub(crate) struct FoldedArgs {
    /// A file, folder, recording or time range [default: the newest recording]
    source: Option<OsString>,
}

impl FoldedArgs {
    pub(crate) fn run(self, shared: &Shared) -> Result<Outcome> {
        let needs = Needs { every_frame: true, ..Needs::rows(&By::Function) };
        let source = source::sum(self.source.as_deref(), &needs, shared)?;
        output::to_stdout(|out| FileFormat::Folded.write(&source.profile, &source.name, out))?;
        output::tell(count_note(&source.profile.meta));
        output::tell(&source.notes);
        Ok(Outcome::Fine)
    }
}

/// Save a source as an offline web page, pprof, folded stacks, speedscope, cachegrind or CSV
#[derive(clap::Args)]
pub(crate) struct ExportArgs {
    /// A file, folder, recording or time range; or two, for a diff [default: the newest recording]
    #[arg(value_name = "SOURCE", num_args = 0..=2)]
    sources: Vec<OsString>,
    /// By its ending: .html, .pb.gz, .folded, .speedscope.json, .cachegrind, .csv or .svg;
    /// repeatable
    #[arg(short, long, value_name = "FILE", required = true)]
    output: Vec<PathBuf>,
    /// Save what changed, as .html; needed only where one source holds both sides
    #[arg(long)]
    diff: bool,
    #[command(flatten)]
    terms: Terms,
}

impl ExportArgs {
    pub(crate) fn run(self, shared: &Shared) -> Result<Outcome> {
        let (pages, others): (Vec<_>, Vec<_>) =
            self.output.iter().map(PathBuf::as_path).partition(|path| is_page(path));
        let with_format = |path| match FileFormat::from_path(path) {
            Ok(format) => Ok((path, format)),
            Err(unknown) => Err(anyhow!("{unknown}, .html")),
        };
        let others = others.into_iter().map(with_format).collect::<Result<Vec<_>>>()?;
        let is_diff = self.diff || self.sources.len() > 1;
        ensure!(is_diff || !self.terms.are_given(), "to compare two sources, give both or --diff");
        ensure!(
            !is_diff || others.is_empty(),
            "a diff is saved as .html; for other forms, see `profctl diff` and `profctl flamegraph --diff`"
        );
        // pprof holds more of a source than the others do.
        let (pprof, rest): (Vec<_>, Vec<_>) =
            others.into_iter().partition(|&(_, format)| format == FileFormat::Pprof);
        // Standard input can be read only once.
        let readings =
            [pages.len(), pprof.len(), rest.len()].iter().filter(|&&files| files > 0).count();
        let held = (readings > 1).then(|| shared.holding(&self.sources)).transpose()?;
        let shared = held.as_ref().unwrap_or(shared);
        if !pages.is_empty() {
            let report = Report::make(&Viewer::open(&self.sources, &self.terms, shared)?, is_diff)?;
            pages.iter().try_for_each(|path| output::to_file(path, |out| report.write(out)))?;
        }
        let [mut notes, more] = [self.save(&pprof, shared)?, self.save(&rest, shared)?];
        notes.retain(|note| !more.contains(note));
        output::tell(notes.iter().chain(&more));
        Ok(Outcome::Fine)
    }

    /// Writes files that need the same of the source, and gives the notes on it.
    fn save(&self, files: &[(&Path, FileFormat)], shared: &Shared) -> Result<Vec<String>> {
        let Some(&(_, first)) = files.first() else { return Ok(Vec::new()) };
        let word = self.sources.first().map(AsRef::as_ref);
        let Summed { name, profile, notes } =
            source::sum(word, &Needs::file(first, shared), shared)?;
        for &(path, format) in files {
            output::to_file(path, |out| format.write_with(&profile, &name, shared.verbatim, out))?;
            output::tell(count_note(&profile.meta).filter(|_| format == FileFormat::Folded));
        }
        Ok(notes)
    }
}

fn is_page(path: &Path) -> bool {
    let ending = path.extension().unwrap_or_default();
    ending.eq_ignore_ascii_case("html") || ending.eq_ignore_ascii_case("htm")
}

fn count_note(meta: &Meta) -> Option<&'static str> {
    (meta.unit == Unit::Nanoseconds && meta.period.is_none())
        .then_some("The counts are microseconds, since the samples differ in length.")
}
