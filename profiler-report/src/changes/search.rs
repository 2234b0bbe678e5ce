//! The search of a history, from its slices to its report.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use jiff::tz::TimeZone;
use profiler_model::{Deploy, DeployKind, Service, SliceCosts, Slices};

use super::calendar::{Calendar, timestamp};
use super::candidate::{self, Candidate};
use super::cause::{Cause, Evidence, Explained};
use super::parallel;
use super::report::{Change, Changes, LoadRise};
use super::shares::{Followed, ServiceShares};
use super::shifts::Shift;
use crate::diff::Verdict;

pub(super) const FEWEST_SLICES: usize = 12;
/// The candidates that are explained together have so many distinct samples, or are so few.
const SAMPLES_AT_ONCE: usize = 120_000;
const FEWEST_AT_ONCE: usize = 8;
/// A new function is found from about so many samples.
const SAMPLES_TO_SHOW: f64 = 25.0;
/// What is left of a rise in CPU time beside its regressions must be this factor, to be told.
const LEAST_LOAD: f64 = 1.3;

pub struct ChangeOptions<'a> {
    /// The slices before it only show what is usual.
    pub since: i64,
    pub deploys: &'a [Deploy],
    pub zone: TimeZone,
    /// Whether every candidate is explained, however long that takes.
    pub all: bool,
    /// The source for a stretch of the history.
    pub source: &'a (dyn Fn(&Range<i64>) -> String + Sync),
    /// What a command needs beside its sources.
    pub flags: &'a [String],
}

type Read<'a, E> = &'a mut dyn FnMut(usize, &mut SliceCosts) -> Result<(), E>;

/// `read` adds the costs of a slice to a list.
pub fn changes<E>(slices: &Slices, read: Read<E>, options: &ChangeOptions) -> Result<Changes, E> {
    let calendar = &Calendar::new(&slices.list, &options.zone);
    let mut changes = Changes {
        start: timestamp(slices.list.first().map_or(0, |it| it.span.start).max(options.since)),
        end: timestamp(slices.list.last().map_or(0, |it| it.span.end)),
        searched: slices.list.len() >= FEWEST_SLICES,
        slices: slices.list.len(),
        step: calendar.step,
        recorded: calendar.recorded,
        lasting: calendar.lasting / 2,
        ..Changes::default()
    };
    if !changes.searched {
        return Ok(changes);
    }
    let search = Search { slices, calendar, followed: Followed::read(slices, read)?, options };
    let candidates = search.candidates();
    let explained = search.explain(&candidates, read)?;
    let (examined, left_out) = candidates.split_at(explained.len());

    let mut found = Vec::new();
    for (candidate, Explained { causes, builds }) in examined.iter().zip(explained) {
        found.extend(causes.into_iter().map(|cause| search.finding(candidate, cause, &builds)));
    }
    drop_repeats(&mut found);
    changes.load = search.load_rises(&found, left_out);
    mark_mended(&mut found);
    for Finding { change, is_lasting, .. } in found {
        match change.verdict {
            _ if is_lasting => changes.rows.push(change),
            Verdict::Slower => changes.recent.push(change),
            _ => {}
        }
    }
    for rows in [&mut changes.rows, &mut changes.recent] {
        let class = |it: &Change| (it.verdict, it.mended.is_some());
        rows.sort_by(|a, b| class(a).cmp(&class(b)).then(b.cores.abs().total_cmp(&a.cores.abs())));
    }

    let Followed { services, too_quiet, smallest, .. } = &search.followed;
    let part = calendar.lasting as f64 / calendar.recorded as f64;
    let is_quiet =
        |it: &&ServiceShares| 0.1 * part * it.counts.iter().sum::<f64>() < SAMPLES_TO_SHOW;
    changes.services = services.len() + too_quiet;
    changes.too_quiet = too_quiet + services.iter().filter(is_quiet).count();
    changes.smallest = 100.0 * smallest;
    changes.left_out = left_out.len();
    Ok(changes)
}

struct Search<'a> {
    slices: &'a Slices,
    calendar: &'a Calendar<'a>,
    followed: Followed,
    options: &'a ChangeOptions<'a>,
}

struct Finding {
    change: Change,
    service: usize,
    /// The function whose series shows it, and its shift.
    function: usize,
    shift: Shift,
    is_lasting: bool,
}

impl Search<'_> {
    fn is_wanted(&self, shift: &Shift) -> bool {
        self.options.since <= if shift.is_drift() { shift.sides[1].start } else { shift.time }
    }

    /// The largest first.
    fn candidates(&self) -> Vec<Candidate> {
        let services = Vec::from_iter(self.followed.services.iter().enumerate());
        let each =
            parallel::map(&services, |&(at, it)| candidate::of_service(at, it, self.calendar));
        let mut all: Vec<_> =
            each.into_iter().flatten().filter(|it| self.is_wanted(it.lead())).collect();
        all.sort_by(|a, b| b.weight.total_cmp(&a.weight));
        all
    }

    /// Explains the first candidates, or all.
    fn explain<E>(&self, candidates: &[Candidate], read: Read<E>) -> Result<Vec<Explained>, E> {
        let Followed { services, places, .. } = &self.followed;
        let (mut explained, mut costs) = (Vec::new(), Vec::new());
        while explained.is_empty() || self.options.all {
            let (mut batch, mut samples) = (Vec::new(), 0);
            for candidate in &candidates[explained.len()..] {
                if samples >= SAMPLES_AT_ONCE && batch.len() >= FEWEST_AT_ONCE {
                    break;
                }
                samples += services[candidate.service].samples.len();
                batch.push(Evidence::new(candidate, &services[candidate.service], self.calendar));
            }
            if batch.is_empty() {
                break;
            }
            for slice in BTreeSet::from_iter(batch.iter().flat_map(|it| it.slices.keys().copied()))
            {
                let mut takers = vec![Vec::new(); services.len()];
                for (at, evidence) in batch.iter().enumerate() {
                    takers[evidence.candidate.service]
                        .extend(evidence.slices.get(&slice).map(|&it| (at, it)));
                }
                costs.clear();
                read(slice, &mut costs)?;
                for &(sample, cost) in &costs {
                    let (service, index) = places[sample as usize];
                    for &(at, replicate) in takers.get(service as usize).into_iter().flatten() {
                        batch[at].costs[index as usize][replicate] += cost;
                    }
                }
            }
            explained.extend(parallel::map(&batch, |it| {
                it.explain(self.slices, &self.followed, self.calendar)
            }));
        }
        Ok(explained)
    }

    /// The deploys of a service that may be the cause of a step.
    fn deploys_at(&self, service: &Service, shift: &Shift) -> Vec<Deploy> {
        let near = self.options.deploys.iter().filter(|deploy| {
            let distance = (deploy.time.as_nanosecond() - i128::from(shift.time)).abs();
            !shift.is_drift()
                && distance <= shift.slack.into()
                && deploy.service().is_none_or(|it| it == *service)
        });
        near.cloned().collect()
    }

    fn finding(&self, candidate: &Candidate, cause: Cause, builds: &[[String; 3]]) -> Finding {
        let Cause { row, function, shift, shares: [before, after], needs_shares, .. } = cause;
        let (service, lead) = (&self.followed.services[candidate.service], candidate.lead());
        let labels = labels_of(&service.service);
        let mut deploys = self.deploys_at(&service.service, lead);
        // A deploy knows the time better than the samples do.
        let guess = timestamp(lead.time - lead.time % 1_000_000_000);
        let nearest =
            deploys.iter().map(|it| it.time).min_by_key(|it| it.duration_since(guess).abs());
        let time = nearest.unwrap_or(guess);
        // History from before deploys were recorded still has its build IDs.
        if deploys.is_empty() && !lead.is_drift() {
            deploys.extend(builds.iter().cloned().map(|[name, from, to]| Deploy {
                time,
                kind: DeployKind::Build,
                name,
                from,
                to,
                labels: labels.clone(),
            }));
        }
        let is_new_code =
            nearest.is_some() && deploys.iter().any(|it| it.kind != DeployKind::Restart);
        let is_lasting =
            shift.held >= self.calendar.lasting / if is_new_code { 8 } else { 2 } * 49 / 50;

        let sources =
            candidate.sides.each_ref().map(|it| (self.options.source)(it) + &service.filter);
        let words = ["profctl", "diff", &sources[0], &sources[1], "--interleave"].into_iter();
        let words = words
            .chain(needs_shares.then_some("--share"))
            .chain(self.options.flags.iter().map(String::as_str));
        let shares = &service.functions[function];
        let ran = (0..service.counts.len()).filter(|&slice| service.counts[slice] > 0.0);
        let point = |slice: usize| {
            (timestamp(self.slices.list[slice].span.start), 100.0 * shares.at(slice))
        };
        // The rest of the service is taken to cost what it did.
        let relative = (after - before) / (1.0 - after).max(0.01);
        let cores = candidate::cores(service, &candidate.sides[1], self.calendar);
        let change = Change {
            name: row.name,
            calling: row.calling,
            verdict: row.verdict,
            shape: lead.shape,
            time,
            labels,
            before: 100.0 * before,
            after: 100.0 * after,
            cores: cores * (after - before) / (1.0 - before).max(0.01),
            relative,
            mended: None,
            at_that_time: Deploy::describe(&deploys),
            deploys,
            command: shell_words::join(words),
            sources,
            compares_shares: needs_shares,
            sides: candidate.sides.clone(),
            series: (
                self.followed.names.values()[shares.name as usize].clone(),
                ran.map(point).collect(),
            ),
        };
        Finding { change, service: candidate.service, function, shift, is_lasting }
    }

    /// Those that go on, and that neither a finding nor a candidate that was `left_out` explains.
    fn load_rises(&self, found: &[Finding], left_out: &[Candidate]) -> Vec<LoadRise> {
        let mut rises = Vec::new();
        for (number, service) in self.followed.services.iter().enumerate() {
            let shifts = candidate::load_shifts(service, self.calendar);
            for shift in shifts
                .iter()
                .filter(|it| self.is_wanted(it) && it.held >= self.calendar.lasting * 49 / 50)
            {
                let is_meanwhile =
                    |other: &Shift| (other.time - shift.time).abs() <= other.slack + shift.slack;
                let own = found.iter().filter(|it| it.service == number && is_meanwhile(&it.shift));
                let [before, mut after] = shift.levels;
                after /= own.map(|it| 1.0 + it.change.relative.max(0.0)).product::<f64>();
                let is_undone = shifts
                    .iter()
                    .any(|it| it.time > shift.time && it.levels[1] < before.midpoint(after));
                let may_be_code =
                    left_out.iter().any(|it| it.service == number && is_meanwhile(it.lead()));
                if after >= LEAST_LOAD * before && !is_undone && !may_be_code {
                    rises.push(LoadRise {
                        labels: labels_of(&service.service),
                        shape: shift.shape,
                        time: timestamp(shift.time - shift.time % 1_000_000_000),
                        before,
                        after,
                        at_that_time: Deploy::describe(&self.deploys_at(&service.service, shift)),
                    });
                }
            }
        }
        rises.sort_by(|a, b| (b.after - b.before).total_cmp(&(a.after - a.before)));
        rises
    }
}

fn labels_of(service: &Service) -> BTreeMap<String, String> {
    BTreeMap::from([(service.key.to_owned(), service.name.clone())])
}

impl Finding {
    fn is_of_same_code(&self, other: &Self) -> bool {
        self.service == other.service
            && (self.change.name == other.change.name || self.function == other.function)
    }
}

/// A weak series may put a change at another time than a plain one does, and so make a second candidate of it.
fn drop_repeats(found: &mut Vec<Finding>) {
    found.sort_by(|a, b| b.shift.score.total_cmp(&a.shift.score));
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
fn mark_mended(found: &mut Vec<Finding>) {
    found.sort_by_key(|finding| finding.change.time);
    for cure in found.extract_if(.., |it| it.change.verdict == Verdict::Faster).collect::<Vec<_>>()
    {
        let mut is_told = false;
        for regression in
            found.iter_mut().filter(|it| it.change.is_open() && it.is_of_same_code(&cure))
        {
            let Change { time, before, after, mended, .. } = &mut regression.change;
            let is_undone = cure.change.before - cure.change.after >= (*after - *before) / 2.0;
            if *time < cure.change.time
                && is_undone
                && cure.change.after
                    < before.midpoint(*after).max(cure.change.before - (*after - *before) * 0.75)
            {
                *mended = Some(cure.change.time);
                is_told = true;
            }
        }
        if !is_told {
            found.push(cure);
        }
    }
}
