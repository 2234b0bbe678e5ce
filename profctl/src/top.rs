//! `profctl top`.

use std::ffi::OsString;

use anyhow::Result;
use clap::ValueEnum;
use profiler_report::{By, Order};

use crate::source::{self, Needs, Unnamed};
use crate::{Outcome, Shared, output};

/// List what costs most
#[derive(clap::Args)]
pub(crate) struct Args {
    /// A file, folder, recording or time range [default: the newest recording]
    source: Option<OsString>,
    /// function, line, file, module, file:function, or a label such as comm or thread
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
}

#[derive(Clone, Copy, ValueEnum)]
enum Sort {
    #[value(name = "self")]
    Own,
    Total,
}

impl Args {
    pub(crate) fn run(self, shared: &Shared) -> Result<Outcome> {
        let source = source::sum(self.source.as_deref(), &Needs::rows(&self.by), shared)?;
        let limit = shared.limit(self.limit);
        let order = match self.sort {
            Sort::Own => Order::SelfCost,
            Sort::Total => Order::TotalCost,
        };
        if self.closures {
            output::print(
                &profiler_report::closures(&source.profile, order, limit),
                &source.notes,
                shared,
            )?;
        } else {
            let top = profiler_report::top(&source.profile, &self.by, order, limit)?;
            let unnamed = Unnamed::among([&source.profile], &self.by);
            let note = unnamed.note(top.rows.iter().map(|row| &row.name));
            output::print(&top, &Vec::from_iter(note.into_iter().chain(source.notes)), shared)?;
        }
        Ok(Outcome::Fine)
    }
}
