//! `profctl diff`, and its gate.

use std::ffi::OsString;

use anyhow::{Result, ensure};
use profiler_report::By;
use profiler_report::diff::{Diff, Listing};

use crate::compare::Terms;
use crate::shared::Format;
use crate::{Outcome, Shared, output};

/// As in `cg_annotate`.
const LEDGER_THRESHOLD: f64 = 0.001;

/// Say what got slower or faster, and what is only noise
#[derive(clap::Args)]
pub(crate) struct Args {
    /// Before and after; or one recording of two --vary values, or one folded file of two counts
    #[arg(value_name = "SOURCE", num_args = 0..=2)]
    sources: Vec<OsString>,
    /// function, line, file, module, file:function, or a label such as unit
    #[arg(long, default_value = "function", value_name = "KEY")]
    by: By,
    /// Exit with 1 when significant regressions add up to this much of the total before
    #[arg(long, value_name = "PERCENT", value_parser = fraction)]
    fail_over: Option<f64>,
    /// With --all, leave out rows under this much of all change [default: 0.1% in the text of
    /// --by file:function, else 0]
    #[arg(long, value_name = "PERCENT", value_parser = fraction)]
    threshold: Option<f64>,
    #[command(flatten)]
    terms: Terms,
}

impl Args {
    pub(crate) fn run(self, shared: &Shared) -> Result<Outcome> {
        ensure!(
            shared.all || self.threshold.is_none(),
            "--threshold shortens the list of --all; give both"
        );
        let usual = if self.by == By::FileFunction && shared.is_for_people() {
            LEDGER_THRESHOLD
        } else {
            0.0
        };
        let compared = self.terms.compare(&self.sources, self.by, shared)?;
        let diff = compared
            .comparison
            .report(Listing { all: shared.all, threshold: self.threshold.unwrap_or(usual) });
        let note = compared.unnamed.note(diff.shown_names());
        output::print(&diff, &Vec::from_iter(note.into_iter().chain(compared.notes)), shared)?;
        if shared.format == Format::Csv {
            output::tell(&diff.caveats);
        }
        Ok(self.fail_over.map_or(Outcome::Fine, |limit| gate(&diff, limit)))
    }
}

fn gate(diff: &Diff, limit: f64) -> Outcome {
    if diff.within_one_run {
        output::tell([
            "Warning: with one run a side, the gate cannot tell a regression from a slow run. Record with --repeat.",
        ]);
    }
    if diff.regressed == 0.0 || diff.regressed < limit * diff.before {
        return Outcome::Fine;
    }
    let (regressed, limit) = (100.0 * diff.regressed / diff.before, (1e6 * limit).round() / 1e4);
    output::tell([format!(
        "Failed: significant regressions add {regressed:.2}% to the total, and --fail-over is {limit}%."
    )]);
    Outcome::Failed
}

fn fraction(text: &str) -> Result<f64, &'static str> {
    match text.trim().trim_end_matches('%').trim_end().parse::<f64>() {
        Ok(part) if part > 0.0 && part < 1.0 && !text.contains('%') => {
            Err("it could be a fraction or a percentage; end it in %")
        }
        Ok(percent) if percent >= 0.0 && percent.is_finite() => Ok(percent / 100.0),
        _ => Err("write it as 2% or 0.5%"),
    }
}
