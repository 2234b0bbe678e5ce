//! `profctl stalls`.

use std::ffi::OsString;
use std::str::FromStr;
use std::time::Duration;

use anyhow::Result;
use profiler_model::{SampleKind, TimeKind};

use crate::flags::SharedFlags;
use crate::outcome::Outcome;
use crate::output;

/// Find the longest stretches in which one thread ran, or waited, in one place
#[derive(clap::Args)]
pub(crate) struct Args {
    /// A recording, a time range, or the text of `perf script` [default: the newest recording]
    source: Option<OsString>,
    /// The shortest stretch to report
    #[arg(long, value_name = "LENGTH", default_value = "100ms")]
    over: Shortest,
    /// Only waits, as with --kind off-cpu [default: running too]
    #[arg(long, conflicts_with = "kind")]
    off_cpu: bool,
    /// How many rows [default: 25, or all in CSV and JSON]
    #[arg(short = 'n', long, value_name = "ROWS")]
    limit: Option<usize>,
    #[command(flatten)]
    shared: SharedFlags,
}

#[derive(Clone, Copy)]
pub(crate) struct Shortest(pub(crate) Duration);

impl Default for Shortest {
    fn default() -> Self {
        Self(Duration::from_millis(100))
    }
}

impl FromStr for Shortest {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let length = profiler_store::parse_length(text);
        let length = length.filter(|it| it.as_millis() >= 1 && it.as_hours() < 24 * 365);
        length.map(|it| Self(it.unsigned_abs())).ok_or("write 1ms or more, as in 50ms or 1.5s")
    }
}

impl Args {
    pub(crate) fn run(self) -> Result<Outcome> {
        let mut query = self.shared.query();
        query.kind = query.kind.or(self.off_cpu.then_some(SampleKind::Time(TimeKind::OffCpu)));
        let timed = query.timed(&self.source.unwrap_or_default())?;
        let table = &self.shared.table;
        let stalls = timed.stalls(self.over.0, table.limit(self.limit), table.rows.all);
        output::print(&stalls, &timed.notes, &table.print)?;
        Ok(Outcome::Fine)
    }
}
