//! `profctl top`.

use std::ffi::OsString;

use anyhow::Result;
use clap::ValueEnum;
use profiler_query::{Needs, UnnamedRows};
use profiler_report::{By, SortBy, top, top_or_blockers};

use crate::flags::SharedFlags;
use crate::outcome::Outcome;
use crate::output;

/// List what costs most
#[derive(clap::Args)]
pub(crate) struct Args {
    /// A file, folder, recording or time range [default: the newest recording]
    source: Option<OsString>,
    /// function, line, file, module, file:function, language, or a label such as comm or thread
    #[arg(long, default_value = "function", value_name = "KEY")]
    by: By,
    /// List closures, with the file and line that declare them
    #[arg(long, conflicts_with = "by")]
    closures: bool,
    /// The cost to sort by
    #[arg(long, value_enum, ignore_case = true, default_value = "self")]
    sort: Sort,
    /// How many rows [default: 25, or all in CSV and JSON]
    #[arg(short = 'n', long, value_name = "ROWS")]
    limit: Option<usize>,
    #[command(flatten)]
    shared: SharedFlags,
}

#[derive(Clone, Copy, ValueEnum)]
enum Sort {
    #[value(name = "self")]
    Own,
    Total,
}

impl Args {
    pub(crate) fn run(self) -> Result<Outcome> {
        let source = self.source.unwrap_or_default();
        let (query, table) = (self.shared.query(), &self.shared.table);
        let limit = table.limit(self.limit);
        if query.is_of_resident() && !self.closures {
            let answer = query.resident(&source, &self.by, limit)?;
            output::print(&answer.report, &answer.notes, &table.print)?;
            return Ok(Outcome::Fine);
        }
        let summed = query.sum(&source, &Needs::rows(&self.by))?;
        let order = match self.sort {
            Sort::Own => SortBy::SelfCost,
            Sort::Total => SortBy::TotalCost,
        };
        if self.closures {
            let closures = profiler_report::closures(&summed.profile, order, limit);
            output::print(&closures, &summed.notes, &table.print)?;
        } else {
            let rank = if table.print.names.verbatim { top } else { top_or_blockers };
            let mut top = rank(&summed.profile, &self.by, order, limit)?;
            top.memory.clone_from(&summed.account);
            if table.is_for_people() && !table.rows.all && order == SortBy::SelfCost {
                top.keep_blockers();
            }
            let unnamed = UnnamedRows::among([&summed.profile], &self.by);
            let unnamed = unnamed.note(top.rows.iter().map(|row| &row.name));
            output::print(&top, unnamed.iter().chain(&summed.notes), &table.print)?;
        }
        Ok(Outcome::Fine)
    }
}
