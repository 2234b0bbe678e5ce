//! Has the diff name the causes of a candidate, and keeps those that the series bear out.

use profiler_model::Slices;

use super::calendar::Calendar;
use super::candidate::{Candidate, SHARE_FLOOR, points_of};
use super::evidence::{Evidence, NewBuild, new_builds};
use super::moved::{Calls, has_come_or_gone};
use super::series::Series;
use super::shares::{Followed, ServiceShares};
use super::shifts::{self, Shift};
use crate::diff::{self, Basis, Diff, Listing, Options, Row, Scope, Verdict};

/// Where the series cannot confirm its size, as after a rename, a change must be this part of the function.
const LEAST_UNCONFIRMED: f64 = 0.25;
/// Costs that differ by less than this factor are the same cost, in another place.
const SAME_COST: f64 = 1.35;

pub(super) struct Cause {
    pub(super) row: Row,
    /// The function whose series shows it, and its shift.
    pub(super) function: usize,
    pub(super) shift: Shift,
    /// The row's share of the service.
    pub(super) shares: [f64; 2],
    has_moved: bool,
}

#[derive(Default)]
pub(super) struct Explained {
    pub(super) causes: Vec<Cause>,
    /// Whether only a diff of shares showed them.
    pub(super) needs_shares: bool,
    pub(super) builds: Vec<NewBuild>,
}

pub(super) fn explain(
    evidence: &Evidence,
    slices: &Slices,
    followed: &Followed,
    calendar: &Calendar,
) -> Explained {
    let (candidate, service) = (evidence.candidate, &followed.services[evidence.candidate.service]);
    let (sides, check) = (evidence.sides(slices, service), Check { candidate, service, followed });
    // A cost a second tells which of two functions changed. Shares hold where load changed a lot too.
    for basis in [Basis::Second, Basis::Share] {
        let options = Options { basis: Some(basis), ..Options::default() };
        let Ok(comparison) = diff::compare(sides.clone(), &options) else { break };
        let diff = comparison.report(Listing::default());
        let mut causes = check.borne_out(&diff, &Calls::of(&comparison), calendar);
        let lead = check.name_of(candidate.shifts[0].0);
        if !causes.is_empty() || diff.moves.iter().any(|it| [&it.from, &it.to].contains(&lead)) {
            drop_moved(&mut causes);
            causes.retain(|cause| cause.shift.is_drift() || !check.is_seasonal(cause, calendar));
            return Explained {
                causes,
                needs_shares: basis == Basis::Share,
                builds: new_builds(&sides),
            };
        }
    }
    Explained::default()
}

/// Holds the rows of a diff against the series of their service.
struct Check<'a> {
    candidate: &'a Candidate,
    service: &'a ServiceShares,
    followed: &'a Followed,
}

/// One row of a diff, in shares of the service.
struct Claim<'a> {
    row: &'a Row,
    shares: [f64; 2],
    /// By what factor the larger causes have changed the shares of all other code.
    dilution: f64,
}

impl Claim<'_> {
    fn undiluted(&self, [before, after]: [f64; 2]) -> [f64; 2] {
        [before, after / self.dilution]
    }

    fn change(&self, levels: [f64; 2]) -> f64 {
        self.undiluted(levels)[1] - levels[0]
    }

    /// How far these levels go the way of the row.
    fn size(&self, levels: [f64; 2]) -> f64 {
        self.change(levels) * if self.row.verdict == Verdict::Slower { 1.0 } else { -1.0 }
    }
}

/// By what factor a change of one share changes all others.
fn dilution_by([before, after]: [f64; 2]) -> f64 {
    (1.0 - after).max(0.01) / (1.0 - before).max(0.01)
}

impl Check<'_> {
    fn name_of(&self, function: usize) -> &String {
        &self.followed.names.values()[self.service.functions[function].name as usize]
    }

    /// The index of the series of the row's own function.
    fn series_of(&self, row: &Row) -> Option<usize> {
        let name = self.followed.names.find(&row.name).filter(|_| row.calling.is_none())?;
        self.service.functions.iter().position(|it| it.name == name && it.scope == row.scope)
    }

    /// The two sides may also differ by a spike, or by another change. Neither has a shift here.
    fn borne_out(&self, diff: &Diff, calls: &Calls, calendar: &Calendar) -> Vec<Cause> {
        let mut rows = Vec::from_iter(
            diff.rows.iter().filter(|it| matches!(it.verdict, Verdict::Slower | Verdict::Faster)),
        );
        rows.sort_by(|a, b| b.beyond_load.abs().total_cmp(&a.beyond_load.abs()));
        let (mut causes, mut dilution) = (Vec::new(), 1.0);
        for row in rows {
            let claim =
                Claim { row, shares: [row.before / diff.before, row.after / diff.after], dilution };
            let Some((function, shift)) =
                self.own_shift(&claim, diff).or_else(|| self.mirrored_shift(&claim))
            else {
                continue;
            };
            if self.name_of(function) != &row.name && !self.is_steady(&claim, calendar) {
                continue;
            }
            let (size, [before, after]) = (claim.size(claim.shares), claim.shares);
            let is_confirmed = claim.size(shift.levels) <= 2.0 * size;
            if !is_confirmed
                && size < (LEAST_UNCONFIRMED * before.min(after)).max(SHARE_FLOOR.absolute)
            {
                continue;
            }
            let scope = self.service.functions[function].scope;
            // The sides are those of another shift, and have only a part of this one.
            let is_torn = shift.levels[1] < shift.levels[0] / 10.0 && after > before / 5.0;
            let has_moved = is_torn
                || self.has_counterpart(function, &shift)
                || calls.has_moved(&row.name, row.scope, claim.change(claim.shares), dilution)
                || calls.has_moved(
                    self.name_of(function),
                    scope,
                    claim.change(shift.levels),
                    dilution,
                );
            // The series knows the levels without spikes and seasons.
            let shares = if is_confirmed && self.series_of(row) == Some(function) {
                shift.levels
            } else {
                claim.shares
            };
            if !has_moved {
                dilution *= dilution_by(shares);
            }
            causes.push(Cause { row: row.clone(), function, shift, shares, has_moved });
        }
        causes
    }

    /// The shift of the row's function, or of one of its callees, that fits it best.
    fn own_shift(&self, claim: &Claim, diff: &Diff) -> Option<(usize, Shift)> {
        let Claim { row, shares, .. } = *claim;
        let callees = row.callees.iter().map(|callee| &callee.name);
        let names = Vec::from_iter(row.calling.iter().chain(&row.mostly_in).chain(callees));
        // What other rows claim within a function's total cost is not this row's.
        let claimed_within = |function: usize| -> f64 {
            let is_total = self.service.functions[function].scope == Scope::Total;
            let others = diff
                .rows
                .iter()
                .filter(|it| is_total && it.verdict == row.verdict && it.name != row.name);
            let inner = others.filter(|it| it.path.contains(self.name_of(function)));
            inner.map(|it| (it.after / diff.after - it.before / diff.before).abs()).sum()
        };
        let agreeing = self.candidate.shifts.iter().filter(|&&(function, ref shift)| {
            let name = self.name_of(function);
            (*name == row.name || names.contains(&name))
                && (shift.size() > 0.0) == (row.verdict == Verdict::Slower)
                && claim.size(shift.levels) - claimed_within(function) >= claim.size(shares) / 2.0
                && SHARE_FLOOR.is_passed(claim.undiluted(shift.levels))
        });
        let misfit = |shift: &Shift| {
            (shift.levels[0] - shares[0]).abs() + (shift.levels[1] - shares[1]).abs()
        };
        agreeing.min_by(|a, b| misfit(&a.1).total_cmp(&misfit(&b.1))).cloned()
    }

    /// Whether another function lost at that time what this one gained, or the reverse, and one
    /// of them came or went.
    fn has_counterpart(&self, function: usize, shift: &Shift) -> bool {
        self.candidate.shifts.iter().any(|(other_function, other)| {
            let beyond_dilution = other.levels[1] / dilution_by(shift.levels) - other.levels[0];
            self.name_of(*other_function) != self.name_of(function)
                && (has_come_or_gone(shift.levels) && shift.size() < 0.0
                    || has_come_or_gone(other.levels))
                && (SAME_COST.recip()..SAME_COST).contains(&(other.size() / -shift.size()))
                && beyond_dilution / -shift.size() > 0.5
        })
    }

    /// Whether the row's function has changed in most of the time, and not only in a spike.
    fn is_steady(&self, claim: &Claim, calendar: &Calendar) -> bool {
        let Some(function) = self.series_of(claim.row) else { return true };
        let series =
            Series::new(points_of(self.service, &self.service.functions[function]), calendar);
        let levels = self
            .candidate
            .sides
            .each_ref()
            .map(|side| series.usual_rate(series.within(calendar.within(side))));
        claim.size(levels) >= claim.size(claim.shares) / 3.0
    }

    /// The share of what is most of a service hardly moves. Its change shows in the shares of the rest.
    fn mirrored_shift(&self, claim: &Claim) -> Option<(usize, Shift)> {
        let lead = self.candidate.lead();
        let part = (lead.levels[1] / lead.levels[0]).ln() / dilution_by(claim.shares).ln();
        let function = self
            .series_of(claim.row)
            .filter(|_| claim.shares[0] > 0.5 && (0.6..1.6).contains(&part))?;
        Some((function, Shift { levels: claim.shares, ..lead.clone() }))
    }

    /// A function may be too new to show a weekly pattern that the caller which is blamed has long had.
    fn is_seasonal(&self, cause: &Cause, calendar: &Calendar) -> bool {
        self.series_of(&cause.row).is_some_and(|blamed| {
            let series =
                Series::new(points_of(self.service, &self.service.functions[blamed]), calendar);
            let shift = Shift { levels: cause.shares, ..cause.shift.clone() };
            shifts::recurs(&shift, &self.candidate.sides, &series, calendar)
        })
    }
}

/// Takes out the causes that have moved, and each two of which one gained what the other lost, next to it in the code.
fn drop_moved(causes: &mut Vec<Cause>) {
    let is_pair = |gainer: &Row, loser: &Row| {
        let ratio = gainer.beyond_load / -loser.beyond_load;
        let is_replaced = gainer.before < gainer.after / 10.0 && loser.after < loser.before / 10.0;
        let is_near = gainer.path.last() == loser.path.last()
            || gainer.path.contains(&loser.name)
            || loser.path.contains(&gainer.name);
        gainer.beyond_load > 0.0
            && (SAME_COST.recip()..SAME_COST).contains(&ratio)
            && (is_replaced || is_near)
    };
    let find = |causes: &[Cause]| {
        let mut pairs = (0..causes.len()).flat_map(|a| (0..causes.len()).map(move |b| (a, b)));
        pairs.find(|&(a, b)| is_pair(&causes[a].row, &causes[b].row))
    };
    while let Some((a, b)) = find(causes) {
        causes.remove(a.max(b));
        causes.remove(a.min(b));
    }
    causes.retain(|cause| !cause.has_moved);
}
