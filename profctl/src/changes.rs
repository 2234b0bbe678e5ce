//! `profctl changes`, and its gate.

use std::ffi::OsString;

use anyhow::Result;
use profiler_query::USUAL_HISTORY;
use profiler_report::changes::Changes;
use profiler_report::render::Style;

use crate::flags::{Format, LabelFlags, TableFlags, fraction};
use crate::outcome::Outcome;
use crate::output;

/// Find what got lastingly slower or faster in each service, and when
#[derive(clap::Args)]
pub(crate) struct Args {
    /// A time range or a recording
    #[arg(default_value = USUAL_HISTORY)]
    source: OsString,
    /// Exit with 1 when regressions that are not mended add this much to a service's CPU time
    #[arg(long, value_name = "PERCENT", value_parser = fraction)]
    fail_over: Option<f64>,
    #[command(flatten)]
    labels: LabelFlags,
    #[command(flatten)]
    table: TableFlags,
}

impl Args {
    pub(crate) fn run(self) -> Result<Outcome> {
        let query = self.labels.query();
        let store = match query.store.server()? {
            Some(address) => Some(address.to_string()),
            None => query.store.0.as_ref().map(|dir| dir.to_string_lossy().into_owned()),
        };
        // The environment that named the store will name it again.
        let store =
            store.filter(|_| std::env::var_os("PROFILERD_STORE").map(Into::into) != query.store.0);
        let flags: Vec<_> =
            store.into_iter().flat_map(|store| ["--store".to_owned(), store]).collect();
        // A gate must not pass for lack of time.
        let all = self.table.rows.all || self.fail_over.is_some();
        let (changes, notes) = query.changes(&self.source, all, &flags)?;
        output::print(&changes, &notes, &self.table.print)?;
        if self.table.print.format == Format::Csv {
            output::tell((!changes.searched).then(|| changes.headline()));
            output::tell(changes.remarks(&Style::default()).into_iter().chain(changes.caveats()));
        }
        Ok(self.fail_over.map_or(Outcome::Fine, |limit| gate(&changes, limit)))
    }
}

fn gate(changes: &Changes, limit: f64) -> Outcome {
    if !changes.searched {
        output::tell(["Warning: there is too little history for the gate to see any regression."]);
    }
    let Some((service, added)) = changes.worst().filter(|&(_, added)| added >= limit) else {
        return Outcome::Fine;
    };
    let (added, percent) = (100.0 * added, (1e6 * limit).round() / 1e4);
    output::tell([format!(
        "Failed: lasting regressions add {added:.1}% to {service}, and --fail-over is {percent}%."
    )]);
    Outcome::Failed
}
