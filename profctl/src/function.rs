//! `profctl callers` and `profctl annotate`, which look at one function.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Result, bail};

use crate::flags::{PrintFlags, SharedFlags, SourceFlags};
use crate::outcome::Outcome;
use crate::output;

// clap's own way to leave out a first word allows no flag between the two.
#[derive(clap::Args)]
struct Target {
    /// A file, folder, recording or time range [default: the newest recording]
    source: Option<OsString>,
    /// Its name, or a part of it
    function: Option<String>,
}

impl Target {
    /// A single word is the function.
    fn into_source_and_function(self) -> Result<(OsString, String)> {
        match (self.source, self.function) {
            (source, Some(function)) => Ok((source.unwrap_or_default(), function)),
            (Some(only), None) => Ok((OsString::new(), only.to_string_lossy().into_owned())),
            (None, None) => bail!("name a function; `profctl top` lists them"),
        }
    }
}

/// Show who calls a function, and whom it calls
#[derive(clap::Args)]
#[command(override_usage = "profctl callers [OPTIONS] [SOURCE] <FUNCTION>")]
pub(crate) struct CallersArgs {
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    shared: SharedFlags,
}

impl CallersArgs {
    pub(crate) fn run(self) -> Result<Outcome> {
        let (source, function) = self.target.into_source_and_function()?;
        let table = &self.shared.table;
        let answer = self.shared.query().callers(&source, &function, table.limit(None))?;
        output::print(&answer.report, &answer.notes, &table.print)?;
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
    #[command(flatten)]
    filters: SourceFlags,
    #[command(flatten)]
    print: PrintFlags,
}

impl AnnotateArgs {
    pub(crate) fn run(self) -> Result<Outcome> {
        let (source, function) = self.target.into_source_and_function()?;
        let query = self.filters.query(&self.print.names);
        let answer = query.annotate(&source, &function, &self.source_dir)?;
        output::print(&answer.report, &answer.notes, &self.print)?;
        Ok(Outcome::Fine)
    }
}
