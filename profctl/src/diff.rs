//! `profctl diff`, and its gate.

use std::ffi::OsString;

use anyhow::{Result, bail, ensure};
use profiler_model::SampleKind;
use profiler_query::Query;
use profiler_report::By;
use profiler_report::diff::{Diff, Listing, Verdict};

use crate::flags::{DiffFlags, Format, SharedFlags, fraction};
use crate::outcome::Outcome;
use crate::output;

/// The share of all change under which `cg_annotate` leaves a row out.
const CG_ANNOTATE_THRESHOLD: f64 = 0.001;

/// Say what got slower or faster, and what is only noise
#[derive(clap::Args)]
pub(crate) struct Args {
    /// Before and after; or one recording of two --vary values, or one folded file of two counts
    #[arg(value_name = "SOURCE", num_args = 0..=2)]
    sources: Vec<OsString>,
    /// function, line, file, module, file:function, or a label such as unit
    #[arg(long, default_value = "function", value_name = "KEY")]
    by: By,
    /// Exit with 1 when significant regressions add up to this much of the total before, or a
    /// command's elapsed time rises by as much (unless --kind cpu); with 2 when one side's runs fail
    #[arg(long, value_name = "PERCENT", value_parser = fraction)]
    fail_over: Option<f64>,
    /// With --all, leave out rows under this much of all change [default: 0.1% in the text of
    /// --by file:function, else 0]
    #[arg(long, value_name = "PERCENT", value_parser = fraction)]
    threshold: Option<f64>,
    #[command(flatten)]
    terms: DiffFlags,
    #[command(flatten)]
    shared: SharedFlags,
}

impl Args {
    pub(crate) fn run(self) -> Result<Outcome> {
        let (query, table) = (self.shared.query(), &self.shared.table);
        let all = table.rows.all;
        ensure!(
            all || self.threshold.is_none(),
            "--threshold shortens the list of --all; give both"
        );
        if query.is_of_resident() {
            return self.compare_resident(&query);
        }
        let threshold = match self.threshold {
            Some(threshold) => threshold,
            None if self.by == By::FileFunction && table.is_for_people() => CG_ANNOTATE_THRESHOLD,
            None => 0.0,
        };
        let compared = query.compare(&self.sources, &self.terms.options(self.by))?;
        let diff = compared.comparison.report(Listing { all, threshold });
        let unnamed = compared.unnamed.note(diff.shown_names());
        output::print(&diff, unnamed.iter().chain(&compared.notes), &table.print)?;
        if table.print.format == Format::Csv {
            output::tell(&diff.caveats);
        }
        self.fail_over.map_or(Ok(Outcome::Fine), |limit| gate(&diff, limit, query.chosen_kind()))
    }

    fn compare_resident(&self, query: &Query) -> Result<Outcome> {
        self.terms.check_for_resident()?;
        let table = &self.shared.table;
        let (diff, notes) = query.resident_diff(&self.sources, &self.by, table.rows.all)?;
        output::print(&diff, &notes, &table.print)?;
        let rise = diff.after as f64 / diff.before as f64 - 1.0;
        let Some(limit) = self.fail_over.filter(|&limit| rise > 0.0 && rise >= limit) else {
            return Ok(Outcome::Fine);
        };
        let (rise, percent) = (100.0 * rise, (1e6 * limit).round() / 1e4);
        output::tell([format!(
            "Failed: resident memory rose by {rise:.2}%, and --fail-over is {percent}%."
        )]);
        Ok(Outcome::Failed)
    }
}

fn gate(diff: &Diff, limit: f64, kind: Option<SampleKind>) -> Result<Outcome> {
    if let Some(mismatch) = diff.exit_statuses.mismatch() {
        bail!("{mismatch} The gate cannot compare them; fix the failure, and record again.");
    }
    if diff.within_one_run {
        output::tell([
            "Warning: with one run a side, the gate cannot tell a regression from a slow run. Record with --repeat.",
        ]);
    }
    if diff.needed.is_some() {
        output::tell(["Warning: there is too little data for the gate to see most regressions."]);
    }
    if diff.load.iter().any(|load| load.after > load.before) {
        output::tell([
            "Warning: the gate passes a rise in load. If both sides did the same work, say so with --per 1,1.",
        ]);
    }
    let percent = (1e6 * limit).round() / 1e4;
    let mut outcome = Outcome::Fine;
    if diff.regressed > 0.0 && diff.regressed >= limit * diff.before {
        let regressed = 100.0 * diff.regressed / diff.before;
        output::tell([format!(
            "Failed: significant regressions add {regressed:.2}% to the total, and --fail-over is {percent}%."
        )]);
        outcome = Outcome::Failed;
    }
    if kind != Some(SampleKind::CPU)
        && let Some(elapsed) = &diff.elapsed
        && elapsed.verdict == Verdict::Slower
        && elapsed.delta >= limit * elapsed.before
    {
        let rise = 100.0 * elapsed.delta / elapsed.before;
        output::tell([format!(
            "Failed: elapsed time rose by {rise:.2}%, and --fail-over is {percent}%."
        )]);
        if kind.is_none() && matches!(outcome, Outcome::Fine) {
            output::tell([
                "To see the waits, record with `profilerd --off-cpu` and compare with --kind off-cpu. To check CPU time alone, add --kind cpu.",
            ]);
        }
        outcome = Outcome::Failed;
    }
    let hidden = diff.detectable / diff.before;
    if matches!(outcome, Outcome::Fine) && diff.needed.is_none() && limit > 0.0 && hidden > limit {
        output::tell([format!(
            "Warning: --fail-over is {percent}%, but these samples would not show a new function under {:.1}%. Record with a higher -F, or for longer.",
            100.0 * hidden
        )]);
    }
    Ok(outcome)
}
