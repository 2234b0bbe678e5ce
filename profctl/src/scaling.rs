//! `profctl speedup` and `profctl threads`.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::Result;

use crate::flags::{FrameFlags, LabelFlags, PrintFlags, TableFlags};
use crate::outcome::Outcome;
use crate::output;

/// How many threads a bottle graph draws by themselves.
const MOST_BOXES: usize = 1000;

/// Show what keeps more threads from being faster: a speedup stack
#[derive(clap::Args)]
pub(crate) struct SpeedupArgs {
    #[command(flatten)]
    common: Common,
    #[command(flatten)]
    frames: FrameFlags,
    #[command(flatten)]
    print: PrintFlags,
}

/// List each thread's running and waiting time, and how many ran beside it
#[derive(clap::Args)]
pub(crate) struct ThreadsArgs {
    /// How many rows [default: 25, or all in CSV and JSON]
    #[arg(short = 'n', long, value_name = "ROWS")]
    limit: Option<usize>,
    #[command(flatten)]
    common: Common,
    #[command(flatten)]
    table: TableFlags,
}

#[derive(clap::Args)]
struct Common {
    /// What `profilerd --off-cpu` recorded [default: the newest recording]
    source: Option<OsString>,
    /// Draw it too
    #[arg(short, long, value_name = "FILE.svg", value_parser = svg_path)]
    output: Option<PathBuf>,
    #[command(flatten)]
    labels: LabelFlags,
}

impl SpeedupArgs {
    pub(crate) fn run(self) -> Result<Outcome> {
        let mut query = self.common.labels.query();
        self.frames.add_to(&mut query);
        let answer = query.speedup(&self.common.source.unwrap_or_default())?;
        output::print(&answer.report, &answer.notes, &self.print)?;
        if let Some(path) = &self.common.output {
            output::to_file(path, |out| answer.report.write_svg(&answer.name, out))?;
        }
        Ok(Outcome::Fine)
    }
}

impl ThreadsArgs {
    pub(crate) fn run(self) -> Result<Outcome> {
        let query = self.common.labels.query();
        let source = self.common.source.unwrap_or_default();
        let rows = self.table.limit(self.limit);
        if let Some(path) = &self.common.output {
            let answer = query.threads_and_graph(&source, rows, MOST_BOXES)?;
            let (table, graph) = &answer.report;
            output::print(table, &answer.notes, &self.table.print)?;
            output::to_file(path, |out| graph.write_svg(&answer.name, out))?;
        } else {
            let answer = query.threads(&source, rows)?;
            output::print(&answer.report, &answer.notes, &self.table.print)?;
        }
        Ok(Outcome::Fine)
    }
}

fn svg_path(text: &str) -> Result<PathBuf, &'static str> {
    if text.to_ascii_lowercase().ends_with(".svg") {
        Ok(text.into())
    } else {
        Err("the chart is SVG, so end its name in .svg; --format prints CSV or JSON")
    }
}
