//! A comparison as rows with verdicts: the form that JSON has.

use foldhash::{HashMap, HashSet};
use profiler_model::SampleType;
use serde::Serialize;

use super::blame::Culprit;
use super::pair::{AFTER, BEFORE};
use super::stats::Estimate;
use super::{Caveat, Comparison, Elapsed, ExitStatuses, MoveKind, Setup, Verdict};
use crate::tree::Name;
use crate::{By, amount};

/// The name of the row for a change that is spread over everything else.
const THE_REST: &str = "[all other code]";

/// Which cost a row gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Scope {
    #[serde(rename = "self")]
    Own,
    /// The cost with its callees, less those that are blamed themselves.
    Total,
}

/// Which rows are listed.
#[derive(Clone, Copy, Debug, Default)]
pub struct Listing {
    /// Whether rows within noise are listed too.
    pub all: bool,
    /// With `all`, leaves out a row whose change is under this part of all changes together.
    pub threshold: f64,
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Row {
    pub name: String,
    #[serde(serialize_with = "amount::json")]
    pub before: f64,
    #[serde(serialize_with = "amount::json")]
    pub after: f64,
    #[serde(serialize_with = "amount::json")]
    pub delta: f64,
    pub verdict: Verdict,
    pub scope: Scope,
    /// The 95% interval of `delta`.
    pub low: f64,
    pub high: f64,
    pub p_value: f64,
    /// The cost with all that it calls.
    #[serde(serialize_with = "amount::json")]
    pub total_before: f64,
    #[serde(serialize_with = "amount::json")]
    pub total_after: f64,
    /// The callers, from the root, under which most of the change lies. `…` stands for any.
    pub path: Vec<String>,
    /// Names whose cost moved into this row, and counts in it.
    pub includes: Vec<String>,
    #[serde(skip)]
    pub(super) relative_interval: Option<[f64; 2]>,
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
    /// What the significant regressions add up to.
    #[serde(serialize_with = "amount::json")]
    pub regressed: f64,
    /// The smallest change that could have shown, in a function that cost nothing before.
    pub detectable: f64,
    pub replicates: [usize; 2],
    /// Whether the verdicts know nothing of how one run differs from the next.
    pub within_one_run: bool,
    pub rows: Vec<Row>,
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
    /// The most expensive function that did not change, and the least change in it that would show.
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
        let culprits = &self.blame.culprits;
        let slower =
            || culprits.iter().map(|one| one.estimate.delta()).filter(|&delta| delta > 0.0);
        let blamed: HashMap<_, _> =
            culprits.iter().filter_map(|one| Some((one.name?, one))).collect();
        let unblamed =
            self.blame.own.iter().enumerate().filter(|(name, _)| !blamed.contains_key(name));
        let largest_unchanged =
            unblamed.max_by(|a, b| a.1.rates[BEFORE].total_cmp(&b.1.rates[BEFORE]));
        let context = Context {
            setup: self.setup.clone(),
            by: self.by.clone(),
            listing,
            whole: self.blame.whole,
            regressions: slower().count(),
            improvements: culprits.len() - slower().count(),
            largest_unchanged: largest_unchanged
                .map(|(name, own)| (self.name(name), self.detectable_in(own))),
        };
        let (rows, left_out) = self.rows(&context, &blamed);
        let moves = self.moves.iter().filter(|one| !blamed.contains_key(&one.holder()));
        let moves = moves.map(|one| {
            let [before, after] = one.costs;
            Moved { from: self.name(one.from), to: self.name(one.to), how: one.how, before, after }
        });
        let [before, after] = self.blame.whole.rates;
        Diff {
            sample_type: self.setup.sample_type.clone(),
            per: self.setup.basis.name(),
            before,
            after,
            verdict: Verdict::of_total(&self.blame.whole),
            elapsed: self.runs.elapsed.clone(),
            exit_statuses: self.runs.statuses.clone(),
            ended_alike: self.runs.statuses.mismatch().is_none(),
            regressed: slower().fold(0.0, |sum, delta| sum + delta),
            detectable: self.detectable_from_nothing(),
            replicates: self.pair.replicates.each_ref().map(Vec::len),
            within_one_run: self.setup.within_one_run(),
            rows,
            moves: moves.collect(),
            left_out,
            caveats: self.caveats(),
            context,
        }
    }

    fn name(&self, name: Name) -> String {
        self.pair.tree.name(name).to_owned()
    }

    /// Most important first, and how many are left out.
    fn rows(&self, context: &Context, blamed: &HashMap<Name, &Culprit>) -> (Vec<Row>, usize) {
        let is_plain_table = context.is_plain_table();
        let moved: HashSet<Name> = self.moves.iter().flat_map(|one| [one.from, one.to]).collect();
        let counted: HashSet<Name> = self
            .moves
            .iter()
            .filter(|one| blamed.contains_key(&one.holder()))
            .map(|one| one.absorbed())
            .collect();
        let mut rows: Vec<Row> = self
            .blame
            .culprits
            .iter()
            .filter(|_| !is_plain_table)
            .map(|one| self.culprit_row(one))
            .collect();
        let mut left_out = 0;
        for name in 0..self.pair.tree.name_count() {
            let [before, after] = [BEFORE, AFTER].map(|side| self.raw.total[side][name]);
            let has_row =
                blamed.contains_key(&name) || counted.contains(&name) && before.min(after) == 0.0;
            let verdict = match blamed.get(&name) {
                _ if before + after == 0.0 || has_row && !is_plain_table => continue,
                Some(culprit) => Verdict::of_change(&culprit.estimate),
                None if moved.contains(&name) => Verdict::Moved,
                None if context.listing.all => Verdict::Noise,
                None => {
                    left_out += 1;
                    continue;
                }
            };
            let own = [BEFORE, AFTER].map(|side| self.raw.own[side][name]);
            let estimate = if moved.contains(&name) {
                self.blame.noise.typical(own)
            } else {
                self.blame.own[name]
            };
            rows.push(row(self.name(name), verdict, &estimate, [before, after]));
        }
        let least = context.listing.threshold * rows.iter().map(|row| row.delta.abs()).sum::<f64>();
        left_out += rows
            .extract_if(.., |row| {
                row.delta.abs() < least && (is_plain_table || row.verdict == Verdict::Noise)
            })
            .count();
        rows.sort_by(|a, b| {
            let by_verdict =
                if is_plain_table { std::cmp::Ordering::Equal } else { a.verdict.cmp(&b.verdict) };
            by_verdict
                .then(b.delta.abs().total_cmp(&a.delta.abs()))
                .then_with(|| a.name.cmp(&b.name))
        });
        (rows, left_out)
    }

    fn culprit_row(&self, culprit: &Culprit) -> Row {
        let estimate = &culprit.estimate;
        let moves = || self.moves.iter().filter(|one| Some(one.holder()) == culprit.name);
        let old_name = moves()
            .find(|one| matches!(one.how, MoveKind::Renamed | MoveKind::NewLine))
            .map(|one| one.from);
        let totals = culprit.name.map_or(estimate.rates, |name| {
            [self.raw.total[BEFORE][old_name.unwrap_or(name)], self.raw.total[AFTER][name]]
        });
        let name_or =
            |name: Option<Name>, other: &str| name.map_or(other.to_owned(), |name| self.name(name));
        Row {
            scope: if culprit.with_callees { Scope::Total } else { Scope::Own },
            path: culprit.path.iter().map(|&caller| name_or(caller, "…")).collect(),
            includes: moves().map(|one| self.name(one.absorbed())).collect(),
            ..row(name_or(culprit.name, THE_REST), Verdict::of_change(estimate), estimate, totals)
        }
    }
}

fn row(
    name: String,
    verdict: Verdict,
    estimate: &Estimate,
    [total_before, total_after]: [f64; 2],
) -> Row {
    let ([before, after], [low, high]) = (estimate.rates, estimate.interval());
    Row {
        name,
        before,
        after,
        delta: estimate.delta(),
        verdict,
        scope: Scope::Own,
        low,
        high,
        p_value: estimate.p_value(),
        total_before,
        total_after,
        path: Vec::new(),
        includes: Vec::new(),
        relative_interval: estimate.relative_interval(),
    }
}
