//! A comparison as rows with verdicts: the form that JSON has.

use profiler_model::SampleType;
use serde::Serialize;

use super::stats::Estimate;
use super::{
    Caveat, Comparison, Elapsed, ExitStatuses, Listing, MoveKind, Needed, Row, Setup, Verdict,
};
use crate::{By, amount};

/// Code that all changed alike, as it does under more or less load.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Load {
    /// A program, or the function under which the work lies; none for all that no row has.
    pub name: Option<String>,
    #[serde(serialize_with = "amount::json")]
    pub before: f64,
    #[serde(serialize_with = "amount::json")]
    pub after: f64,
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Moved {
    pub from: String,
    pub to: String,
    pub how: MoveKind,
    #[serde(serialize_with = "amount::json")]
    pub before: f64,
    #[serde(serialize_with = "amount::json")]
    pub after: f64,
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Diff {
    #[serde(flatten, serialize_with = "amount::json_type")]
    pub sample_type: SampleType,
    /// What each cost is the cost of: `run`, `second`, `operation` or `share`.
    pub per: &'static str,
    #[serde(serialize_with = "amount::json")]
    pub before: f64,
    #[serde(serialize_with = "amount::json")]
    pub after: f64,
    /// The verdict on the change from `before` to `after`.
    pub verdict: Verdict,
    /// None unless both sides are runs of a command, and say how long they took.
    pub elapsed: Option<Elapsed>,
    pub exit_statuses: ExitStatuses,
    /// False if the sides failed in different ways, or only one did.
    pub ended_alike: bool,
    /// What the significant regressions add up to, beyond what load explains.
    #[serde(serialize_with = "amount::json")]
    pub regressed: f64,
    /// The cost from which a new function would have shown.
    pub detectable: f64,
    pub replicates: [usize; 2],
    /// Whether the verdicts know nothing of how one run differs from the next.
    pub within_one_run: bool,
    pub rows: Vec<Row>,
    pub load: Vec<Load>,
    /// Set if there is too little data to say that nothing changed.
    pub needed: Option<Needed>,
    /// With `needed`, the largest changes.
    pub unconfirmed: Vec<Row>,
    pub moves: Vec<Moved>,
    pub left_out: usize,
    /// What a reader must know to trust the verdicts.
    pub caveats: Vec<Caveat>,
    #[serde(skip)]
    pub(super) context: Context,
}

/// What the text says beyond the rows.
#[derive(Clone, Debug)]
pub(super) struct Context {
    pub(super) setup: Setup,
    pub(super) by: By,
    pub(super) listing: Listing,
    pub(super) whole: Estimate,
    pub(super) regressions: usize,
    pub(super) improvements: usize,
    pub(super) samples: [f64; 2],
    /// The function in which most could go unseen, and the least change in it that would show.
    pub(super) largest_unchanged: Option<(String, f64)>,
}

impl Context {
    /// `cg_diff`'s table: the plain self cost of every name, largest change first.
    pub(super) fn is_plain_table(&self) -> bool {
        self.by == By::FileFunction && self.listing.all
    }
}

impl Comparison {
    pub fn report(&self, listing: Listing) -> Diff {
        let explanation = &self.explanation;
        let (findings, whole) = (&explanation.findings, explanation.whole);
        let slower = || findings.iter().filter(|finding| finding.is_regression());
        let (detectable, largest_unchanged) = self.limits();
        let context = Context {
            setup: self.setup.clone(),
            by: self.by.clone(),
            listing,
            whole,
            regressions: slower().count(),
            improvements: findings.len() - slower().count(),
            samples: [0, 1].map(|side| self.pair.design.samples(side, whole.rates[side])),
            largest_unchanged,
        };
        let (rows, left_out) = self.rows(listing, context.is_plain_table());
        let is_blamed = |name| findings.iter().any(|finding| finding.name == Some(name));
        let moves = self.moves.iter().filter(|one| !is_blamed(one.holder())).map(|one| {
            let [before, after] = one.costs;
            Moved { from: self.name(one.from), to: self.name(one.to), how: one.how, before, after }
        });
        let needed = self.needed(detectable);
        // With too little data, what looks like load may well be one function.
        let load = explanation.loads.iter().filter(|_| needed.is_none()).map(|load| {
            let [before, after] = load.estimate.rates;
            Load { name: load.of.map(|name| self.name(name)), before, after }
        });
        let movers = explanation.movers.iter().filter(|_| needed.is_some());
        let [before, after] = whole.rates;
        Diff {
            sample_type: self.setup.sample_type.clone(),
            per: self.setup.basis.name(),
            before,
            after,
            verdict: Verdict::of_total(&whole),
            elapsed: self.runs.elapsed.clone(),
            exit_statuses: self.runs.statuses.clone(),
            ended_alike: self.runs.statuses.mismatch().is_none(),
            regressed: slower().fold(0.0, |sum, finding| sum + finding.beyond_load),
            detectable,
            replicates: self.pair.replicates,
            within_one_run: self.setup.within_one_run(),
            rows,
            load: load.collect(),
            needed,
            unconfirmed: movers.map(|mover| self.row_of(mover, Verdict::Noise)).collect(),
            moves: moves.collect(),
            left_out,
            caveats: self.caveats(),
            context,
        }
    }
}
