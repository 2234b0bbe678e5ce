//! Turns causes into the rows of a report: with their deploys, their commands and their ends.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use profiler_model::{Deploy, DeployKind, Service, label};

use super::calendar::{Calendar, Hold, timestamp};
use super::candidate::{self, Candidate};
use super::cause::{Cause, Explained};
use super::evidence::NewBuild;
use super::report::{Change, LoadRise};
use super::shares::Followed;
use super::shifts::Shift;
use crate::diff::Verdict;

/// What is left of a rise in CPU time beside its regressions must be this factor, to be told.
const LEAST_LOAD: f64 = 1.3;
/// In standard errors.
const CERTAIN_SCORE: f64 = 30.0;

type Filters = [(String, String)];

pub struct ChangeOptions<'a> {
    /// The slices before it only show what is usual.
    pub since: i64,
    pub deploys: &'a [Deploy],
    pub zone: TimeZone,
    /// Whether every candidate is explained, however long that takes.
    pub all: bool,
    /// The source for a stretch of the history, and the label filters that narrow every source.
    pub source: &'a (dyn Fn(&Range<i64>) -> String + Sync),
    pub filters: &'a Filters,
    /// What a command needs beside its sources.
    pub flags: &'a [String],
}

impl ChangeOptions<'_> {
    pub(super) fn asks_for(&self, shift: &Shift) -> bool {
        self.since <= if shift.is_drift() { shift.sides[1].start } else { shift.time }
    }

    pub(super) fn deploys_of(&self, service: &Service) -> impl Iterator<Item = &Deploy> {
        self.deploys.iter().filter(move |deploy| deploy.service().is_none_or(|it| it == *service))
    }

    /// Those that may be the cause of a step.
    fn deploys_at(&self, service: &Service, shift: &Shift) -> Vec<Deploy> {
        let distance =
            |deploy: &Deploy| (deploy.time.as_nanosecond() - i128::from(shift.time)).abs();
        self.deploys_of(service)
            .filter(|it| !shift.is_drift() && distance(it) <= shift.slack.into())
            .cloned()
            .collect()
    }

    fn command(&self, sides: &[Range<i64>; 2], service: &Filters, compares_shares: bool) -> String {
        // In a source, `@KEY=` within a name would begin another filter.
        let (apart, joined): (Vec<_>, Vec<_>) =
            self.filters_for(service).partition(|(_, value)| value.contains('='));
        let mut words = vec!["profctl".to_owned(), "diff".to_owned()];
        let joined = label::as_filters(joined);
        words.extend(sides.iter().map(|side| (self.source)(side) + &joined));
        for (key, value) in apart {
            words.extend(["--where".to_owned(), format!("{key}={value}")]);
        }
        words.push("--interleave".to_owned());
        words.extend(compares_shares.then(|| "--share".to_owned()));
        shell_words::join(words.iter().chain(self.flags))
    }

    fn source_of(&self, side: &Range<i64>, service: &Filters) -> String {
        (self.source)(side) + &label::as_filters(self.filters_for(service))
    }

    fn filters_for<'s>(&'s self, service: &'s Filters) -> impl Iterator<Item = (&'s str, &'s str)> {
        let further = service.iter().filter(|it| !self.filters.contains(it));
        self.filters.iter().chain(further).map(|(key, value)| (key.as_str(), value.as_str()))
    }
}

pub(super) struct Finding {
    pub(super) change: Change,
    pub(super) is_lasting: bool,
    service: usize,
    /// The function whose series shows it, and its shift.
    function: usize,
    shift: Shift,
}

pub(super) fn of_candidate(
    candidate: &Candidate,
    Explained { causes, needs_shares, builds }: Explained,
    followed: &Followed,
    calendar: &Calendar,
    options: &ChangeOptions,
) -> Vec<Finding> {
    let (service, lead) = (&followed.services[candidate.service], candidate.lead());
    let labels = labels_of(&service.service);
    let mut deploys = options.deploys_at(&service.service, lead);
    let hold = if deploys.iter().any(|it| it.kind != DeployKind::Restart) {
        Hold::SinceRelease
    } else {
        Hold::GoingOn
    };
    // A deploy knows the time better than the samples do.
    let guess = to_the_second(lead.time);
    let time = deploys
        .iter()
        .map(|it| it.time)
        .min_by_key(|it| it.duration_since(guess).abs())
        .unwrap_or(guess);
    // History from before deploys were recorded still has its build IDs.
    if deploys.is_empty() && !lead.is_drift() {
        let deploy = |NewBuild { name, from, to }| Deploy {
            time,
            kind: DeployKind::Build,
            name,
            from,
            to,
            labels: labels.clone(),
        };
        deploys.extend(builds.into_iter().map(deploy));
    }
    // The rest of the service is taken to cost what it did.
    let rest =
        [0, 1].map(|side| (1.0 - causes.iter().map(|it| it.shares[side]).sum::<f64>()).max(0.01));
    let growth = rest[0] / rest[1];
    let cores_without = candidate::cores(service, &candidate.sides[1], calendar) / growth;
    let finding = |Cause { row, function, shift, shares: [before, after], .. }| {
        let shares = &service.functions[function];
        let ran = (0..service.counts.len()).filter(|&slice| service.counts[slice] > 0.0);
        let point =
            |slice: usize| (timestamp(calendar.slices[slice].span.start), 100.0 * shares.at(slice));
        let relative = after * growth - before;
        let change = Change {
            name: row.name,
            calling: row.calling,
            verdict: row.verdict,
            shape: lead.shape,
            time,
            labels: labels.clone(),
            before: 100.0 * before,
            after: 100.0 * after,
            cores: cores_without * relative,
            relative,
            mended: None,
            deploys: deploys.clone(),
            at_that_time: Deploy::describe(&deploys),
            sources: candidate
                .sides
                .each_ref()
                .map(|side| options.source_of(side, &service.filters)),
            compares_shares: needs_shares,
            command: options.command(&candidate.sides, &service.filters, needs_shares),
            sides: candidate.sides.clone(),
            series: (
                followed.names.values()[shares.name as usize].clone(),
                ran.map(point).collect(),
            ),
        };
        let is_lasting = calendar.is_enough(shift.held, hold);
        Finding { change, is_lasting, service: candidate.service, function, shift }
    };
    causes.into_iter().map(finding).collect()
}

/// Those that go on, and that neither a finding nor a candidate that was `left_out` explains.
pub(super) fn load_rises(
    found: &[Finding],
    left_out: &[Candidate],
    followed: &Followed,
    calendar: &Calendar,
    options: &ChangeOptions,
) -> Vec<LoadRise> {
    let mut rises = Vec::new();
    for (number, service) in followed.services.iter().enumerate() {
        let shifts = candidate::load_shifts(service, calendar);
        for shift in shifts
            .iter()
            .filter(|it| options.asks_for(it) && calendar.is_enough(it.held, Hold::Ended))
        {
            let is_meanwhile =
                |other: &Shift| (other.time - shift.time).abs() <= other.slack + shift.slack;
            let own = found.iter().filter(|it| it.service == number && is_meanwhile(&it.shift));
            let [before, after] = shift.levels;
            let after = after / (1.0 + own.map(|it| it.change.relative).sum::<f64>().max(0.0));
            let is_undone = shifts
                .iter()
                .any(|it| it.time > shift.time && it.levels[1] < before.midpoint(after));
            let may_be_code =
                left_out.iter().any(|it| it.service == number && is_meanwhile(it.lead()));
            if after >= LEAST_LOAD * before && !is_undone && !may_be_code {
                rises.push(LoadRise {
                    labels: labels_of(&service.service),
                    shape: shift.shape,
                    time: to_the_second(shift.time),
                    before,
                    after,
                    at_that_time: Deploy::describe(&options.deploys_at(&service.service, shift)),
                    sides: shift.sides.clone(),
                });
            }
        }
    }
    rises.sort_by(|a, b| (b.after - b.before).total_cmp(&(a.after - a.before)));
    rises
}

fn to_the_second(time: i64) -> Timestamp {
    timestamp(time - time % 1_000_000_000)
}

fn labels_of(service: &Service) -> BTreeMap<String, String> {
    service.labels().map(|(key, value)| (key.to_owned(), value.to_owned())).collect()
}

impl Finding {
    fn is_of_same_code(&self, other: &Self) -> bool {
        self.service == other.service
            && (self.change.name == other.change.name || self.function == other.function)
    }
}

/// A weak series may put a change at another time than a plain one does, and so make a second candidate of it.
pub(super) fn drop_repeats(found: &mut Vec<Finding>) {
    // Of two that are beyond doubt, the later one has taken its first hours for a spike.
    found.sort_by_key(|it| Reverse((it.shift.score.min(CERTAIN_SCORE) as u32, it.shift.held)));
    let mut kept: Vec<Finding> = Vec::new();
    for finding in found.drain(..) {
        let [before, after] = &finding.change.sides;
        let repeats = |it: &Finding| {
            it.is_of_same_code(&finding)
                && it.change.verdict == finding.change.verdict
                && (before.start.midpoint(before.end)..after.start.midpoint(after.end))
                    .contains(&it.shift.time)
        };
        if !kept.iter().any(repeats) {
            kept.push(finding);
        }
    }
    *found = kept;
}

/// An improvement that undoes a regression is told as its end, and has no row.
pub(super) fn mark_mended(found: &mut Vec<Finding>) {
    found.sort_by_key(|finding| finding.change.time);
    let cures = Vec::from_iter(found.extract_if(.., |it| it.change.verdict == Verdict::Faster));
    // A dip of the last hours is no cure, unless a deploy brought it.
    for cure in cures.into_iter().filter(|it| it.is_lasting || !it.change.deploys.is_empty()) {
        let mut is_told = false;
        for Finding { change, .. } in
            found.iter_mut().filter(|it| it.change.is_open() && it.is_of_same_code(&cure))
        {
            if change.time < cure.change.time
                && cure.change.after < change.before.midpoint(change.after)
            {
                change.mended = Some(cure.change.time);
                is_told = true;
            }
        }
        if !is_told {
            found.push(cure);
        }
    }
}
