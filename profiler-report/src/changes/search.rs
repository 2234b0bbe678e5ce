//! The search of a history, from its slices to its report.

use std::collections::BTreeSet;

use profiler_model::{DeployKind, SliceCosts, Slices};

use super::calendar::{Calendar, Hold, timestamp};
use super::candidate::{self, Candidate};
use super::cause::{self, Explained};
use super::evidence::Evidence;
use super::finding::{self, ChangeOptions, Finding};
use super::parallel;
use super::report::{Change, Changes, Limits};
use super::series::Floor;
use super::shares::{Followed, ServiceShares};
use crate::diff::Verdict;

pub(super) const FEWEST_SLICES: usize = 12;
/// The candidates that are explained together have so many distinct samples, or are so few.
const SAMPLES_AT_ONCE: usize = 120_000;
const FEWEST_AT_ONCE: usize = 8;
/// A new function is found from about so many samples.
const SAMPLES_TO_SHOW: f64 = 25.0;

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
        held: calendar.lasting / Hold::GoingOn as i64,
        ..Changes::default()
    };
    if !changes.searched {
        return Ok(changes);
    }
    let followed = &Followed::read(slices, read)?;
    let series: usize = followed.services.iter().map(|it| it.functions.len()).sum();
    let floor = candidate::floor_for(series * slices.list.len());
    let search = Search { slices, calendar, followed, floor, options };
    let candidates = search.candidates();
    let explained = search.explain(&candidates, read)?;
    let (examined, left_out) = candidates.split_at(explained.len());

    let mut found = Vec::new();
    for (candidate, explained) in examined.iter().zip(explained) {
        found.extend(finding::of_candidate(candidate, explained, followed, calendar, options));
    }
    finding::drop_repeats(&mut found);
    changes.load = finding::load_rises(&found, left_out, followed, calendar, options);
    finding::mark_mended(&mut found);
    for Finding { change, is_lasting, .. } in found {
        match change.verdict {
            // The profiler gets cheaper after each start, as it learns the host's addresses.
            Verdict::Faster if change.service().starts_with("profilerd") => {}
            _ if is_lasting => changes.rows.push(change),
            Verdict::Slower => changes.recent.push(change),
            _ => {}
        }
    }
    for rows in [&mut changes.rows, &mut changes.recent] {
        let class = |it: &Change| (it.verdict, it.mended.is_some());
        rows.sort_by(|a, b| class(a).cmp(&class(b)).then(b.cores.abs().total_cmp(&a.cores.abs())));
    }

    let quiet = followed.services.iter().filter(|it| search.limits(it).new > 10.0);
    changes.services = followed.services.len() + followed.too_quiet;
    changes.too_quiet = quiet.count() + followed.too_quiet;
    let samples = |service: &&ServiceShares| service.counts.iter().sum::<f64>() as u64;
    changes.limits = followed.services.iter().max_by_key(samples).map(|it| search.limits(it));
    changes.left_out = left_out.len();
    Ok(changes)
}

struct Search<'a> {
    slices: &'a Slices,
    calendar: &'a Calendar<'a>,
    followed: &'a Followed,
    floor: Floor,
    options: &'a ChangeOptions<'a>,
}

impl Search<'_> {
    fn calendar_of(&self, service: &ServiceShares) -> Calendar<'_> {
        let releases =
            self.options.deploys_of(&service.service).filter(|it| it.kind != DeployKind::Restart);
        Calendar {
            releases: releases.map(|it| it.time.as_nanosecond() as i64).collect(),
            ..self.calendar.clone()
        }
    }

    /// What sampling alone hides in a service, of a change that has held for `lasting`.
    fn limits(&self, service: &ServiceShares) -> Limits {
        let part = self.calendar.lasting as f64 / self.calendar.recorded as f64;
        let samples = part * service.counts.iter().sum::<f64>();
        // A quarter has the variance 3/16 in each sample of either side, and its share rises by 3/16 of its growth.
        let growth = (self.floor.score + 1.0) * (2.0 / samples / (3.0 / 16.0)).sqrt();
        Limits {
            service: service.service.title(),
            new: 100.0 * (SAMPLES_TO_SHOW / samples).clamp(self.followed.smallest.min(1.0), 1.0),
            growth: 100.0 * growth.max(2.0 * self.floor.relative),
        }
    }

    /// The largest first.
    fn candidates(&self) -> Vec<Candidate> {
        let services = Vec::from_iter(self.followed.services.iter().enumerate());
        let each = parallel::map(&services, |&(at, it)| {
            candidate::of_service(at, it, self.floor, &self.calendar_of(it))
        });
        let mut all = Vec::from_iter(
            each.into_iter().flatten().filter(|it| self.options.asks_for(it.lead())),
        );
        all.sort_by(|a, b| b.weight.total_cmp(&a.weight));
        all
    }

    /// Explains the first candidates, or all.
    fn explain<E>(&self, candidates: &[Candidate], read: Read<E>) -> Result<Vec<Explained>, E> {
        let Followed { services, places, .. } = self.followed;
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
                let calendar = self.calendar_of(&services[it.candidate.service]);
                cause::explain(it, self.slices, self.followed, &calendar)
            }));
        }
        Ok(explained)
    }
}
