//! `profctl folded` and `profctl export`, which write a source for other tools and for people.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use profiler_query::{Needs, Note, Query};
use profiler_report::{By, FileFormat};

use crate::flags::{AllFlag, DiffFlags, NameFlag, SourceFlags};
use crate::outcome::Outcome;
use crate::output;
use crate::serve::{OfflineReport, Viewer};

/// Print folded stacks
#[derive(clap::Args)]
pub(crate) struct FoldedArgs {
    /// A file, folder, recording or time range [default: the newest recording]
    source: Option<OsString>,
    #[command(flatten)]
    filters: SourceFlags,
    /// Tell unnamed functions apart by their addresses
    #[arg(long)]
    verbatim: bool,
}

impl FoldedArgs {
    pub(crate) fn run(self) -> Result<Outcome> {
        let query = self.filters.query(&NameFlag { verbatim: true });
        let query = Query { shows_addresses: self.verbatim, ..query };
        let summed = query.sum(&self.source.unwrap_or_default(), &Needs::rows(&By::Function))?;
        output::to_stdout(|out| FileFormat::Folded.write(&summed.profile, &summed.name, out))?;
        output::tell(summed.note_on_folded_counts().iter().chain(&summed.notes));
        Ok(Outcome::Fine)
    }
}

/// Save a source as a web page, for another profiler, or for a compiler
///
/// It writes an offline web page, pprof, folded stacks, speedscope, Firefox Profiler, cachegrind,
/// CSV, or a profile for a compiler.
#[derive(clap::Args)]
pub(crate) struct ExportArgs {
    /// A file, folder, recording or time range; or two, for a diff [default: the newest recording]
    #[arg(value_name = "SOURCE", num_args = 0..=2)]
    sources: Vec<OsString>,
    /// By its ending: .html, .pb.gz, .folded, .speedscope.json, .firefox.json.gz, .cachegrind,
    /// .csv, .svg, .pgo (for Go) or .llvm.prof (for clang); repeatable
    #[arg(short, long, value_name = "FILE", required = true)]
    output: Vec<PathBuf>,
    /// Save what changed, as .html; needed only where one source holds both sides
    #[arg(long)]
    diff: bool,
    #[command(flatten)]
    terms: DiffFlags,
    #[command(flatten)]
    filters: SourceFlags,
    #[command(flatten)]
    names: NameFlag,
    #[command(flatten)]
    rows: AllFlag,
}

impl ExportArgs {
    pub(crate) fn run(self) -> Result<Outcome> {
        let mut pages = Vec::new();
        // pprof holds more of a source than the other formats do, so it has a reading of its own.
        let (mut pprof, mut others) = (Vec::new(), Vec::new());
        for path in self.output.iter().map(PathBuf::as_path) {
            if is_page(path) {
                pages.push(path);
                continue;
            }
            match FileFormat::from_path(path).map_err(|unknown| anyhow!("{unknown}, .html"))? {
                FileFormat::Pprof => pprof.push((path, FileFormat::Pprof)),
                format => others.push((path, format)),
            }
        }
        let is_diff = self.diff || self.sources.len() > 1;
        ensure!(is_diff || !self.terms.are_given(), "to compare two sources, give both or --diff");
        ensure!(
            !is_diff || pages.len() == self.output.len(),
            "a diff is saved as .html; for other forms, see `profctl diff` and `profctl flamegraph --diff`"
        );

        let mut query = self.filters.query(&self.names);
        if query.is_of_resident() {
            self.terms.check_for_resident()?;
        }
        // A page asks many questions, and standard input can be read only once.
        if !pages.is_empty() || !pprof.is_empty() && !others.is_empty() {
            query.preload(&self.sources)?;
        }
        if !pages.is_empty() {
            let options = self.terms.options(By::Function);
            let viewer = Viewer::open(&self.sources, query.clone(), options, self.rows.all)?;
            let report = OfflineReport::make(&viewer, is_diff)?;
            pages.iter().try_for_each(|path| output::to_file(path, |out| report.write(out)))?;
        }
        let mut notes = self.save(&pprof, &query)?;
        let more = self.save(&others, &query)?;
        notes.retain(|note| !more.contains(note));
        output::tell(notes.iter().chain(&more));
        Ok(Outcome::Fine)
    }

    /// Writes files that need the same of the source, and gives the notes on it.
    fn save(&self, files: &[(&Path, FileFormat)], query: &Query) -> Result<Vec<Note>> {
        let formats = files.iter().map(|&(_, format)| format);
        // The format that needs the most: a compiler needs no labels.
        let rank = |it: &FileFormat| (it.is_in_time_order(), !matches!(it, FileFormat::Pgo(_)));
        let Some(first) = formats.max_by_key(rank) else {
            return Ok(Vec::new());
        };
        let source = self.sources.first().cloned().unwrap_or_default();
        let summed = query.sum(&source, &Needs::file(first))?;
        for &(path, format) in files {
            let caveats = (format.check(&summed.profile))
                .with_context(|| format!("cannot write {}", path.display()))?;
            output::to_file(path, |out| {
                format.write_with(
                    &summed.profile,
                    &summed.heading(&summed.name),
                    query.verbatim,
                    out,
                )
            })?;
            output::tell(caveats);
            if format == FileFormat::Folded {
                output::tell(summed.note_on_folded_counts());
            }
        }
        output::tell(summed.note_on_order().filter(|_| first.is_in_time_order()));
        Ok(summed.notes)
    }
}

fn is_page(path: &Path) -> bool {
    let ending = path.extension().unwrap_or_default();
    ending.eq_ignore_ascii_case("html") || ending.eq_ignore_ascii_case("htm")
}
