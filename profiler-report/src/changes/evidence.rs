//! The samples on both sides of a candidate, as the replicates of a diff.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::time::Duration;

use profiler_model::{Cost, Extent, Importer, Meta, Profile, Sample, SampleType, Slices};

use super::calendar::{Calendar, timestamp};
use super::candidate::Candidate;
use super::shares::ServiceShares;
use crate::diff::Side;
use crate::simplified;

/// Each side is cut into so many stretches, which go to so many replicates in turn. Every replicate
/// then has its part of a swing in load or in the mix of requests, and the swing is no noise.
pub const INTERLEAVED_TURNS: usize = 24;
pub const INTERLEAVED_BLOCKS: usize = 6;

/// The samples of both sides of a candidate.
pub(super) struct Evidence<'a> {
    pub(super) candidate: &'a Candidate,
    /// By the index of a sample in its service, its cost in each replicate.
    pub(super) costs: Vec<[Cost; 2 * INTERLEAVED_BLOCKS]>,
    /// Each slice that counts, with its replicate.
    pub(super) slices: BTreeMap<usize, usize>,
}

/// A binary whose build ID is another afterwards.
pub(super) struct NewBuild {
    pub(super) name: String,
    pub(super) from: String,
    pub(super) to: String,
}

impl<'a> Evidence<'a> {
    pub(super) fn new(
        candidate: &'a Candidate,
        service: &ServiceShares,
        calendar: &Calendar,
    ) -> Self {
        let mut slices = BTreeMap::new();
        for (side, span) in candidate.sides.iter().enumerate() {
            let own = calendar.within(span);
            let turns = own.len().min(INTERLEAVED_TURNS);
            for (at, slice) in own.clone().enumerate() {
                slices.insert(
                    slice,
                    side * INTERLEAVED_BLOCKS + at * turns / own.len() % INTERLEAVED_BLOCKS,
                );
            }
        }
        Self { candidate, costs: vec![Default::default(); service.samples.len()], slices }
    }

    pub(super) fn sides(
        &self,
        Slices { tables, samples, list }: &Slices,
        service: &ServiceShares,
    ) -> [Side; 2] {
        // The tables of the whole history are too large to import from a dozen times.
        let (mut small, mut importer) = (Profile::default(), Importer::new(tables));
        let used = service
            .samples
            .iter()
            .zip(&self.costs)
            .filter(|(_, costs)| costs.iter().any(|it| it.count > 0));
        let import = |(&at, costs): (&u32, _)| {
            let Sample { stack, labels, .. } = samples[at as usize];
            (importer.stack(&mut small, stack), importer.labels(&mut small, labels), costs)
        };
        let used: Vec<(_, _, &[Cost; _])> = used.map(import).collect();
        let replicate = |number: usize| {
            let own =
                self.slices.iter().filter(|it| *it.1 == number).map(|(&slice, _)| &list[slice]);
            let meta = Meta {
                start: Some(timestamp(own.clone().next()?.span.start)),
                duration: Duration::from_nanos(own.map(|slice| slice.recorded).sum::<i64>() as u64),
                extent: Extent::Interval,
                ..Meta::default()
            };
            let (mut profile, mut importer) =
                (Profile::new(meta, SampleType::CPU), Importer::new(&small));
            for &(stack, labels, costs) in used.iter().filter(|it| it.2[number].count > 0) {
                importer.add(&mut profile, Sample { stack, labels, cost: costs[number] });
            }
            Some(match simplified(&profile) {
                Cow::Owned(shorter) => shorter,
                Cow::Borrowed(_) => profile,
            })
        };
        [0, INTERLEAVED_BLOCKS].map(|first| Side {
            profiles: (first..first + INTERLEAVED_BLOCKS).filter_map(replicate).collect(),
            are_blocks: true,
            ..Side::default()
        })
    }
}

pub(super) fn new_builds(sides: &[Side; 2]) -> Vec<NewBuild> {
    let [before, after] = sides.each_ref().map(|side| {
        let mut builds = BTreeMap::<&str, Vec<&str>>::new();
        for profile in &side.profiles {
            for id in profile.module_ids() {
                let build = profile.string(profile.module(id).build_id);
                builds
                    .entry(profile.module_name(id))
                    .or_default()
                    .extend(Some(build).filter(|it| !it.is_empty()));
            }
        }
        builds
    });
    let changed = after.iter().filter_map(|(name, new)| {
        let old = before.get(name).filter(|old| old.iter().all(|id| !new.contains(id)))?;
        let [name, from, to] = [*name, old.first()?, new.first()?].map(str::to_owned);
        Some(NewBuild { name, from, to })
    });
    changed.collect()
}
