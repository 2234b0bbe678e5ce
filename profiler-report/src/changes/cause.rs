//! Has the diff name the causes of a candidate, and keeps those that the series bear out.

use std::collections::BTreeMap;
use std::time::Duration;

use profiler_model::{Cost, Extent, Importer, Meta, Profile, Sample, SampleType, Slices};

use super::calendar::{Calendar, timestamp};
use super::candidate::{Candidate, SHARE_FLOOR, points_of};
use super::moved::Calls;
use super::series::Series;
use super::shares::{Followed, ServiceShares};
use super::shifts::{self, Shift};
use crate::diff::{self, Basis, Diff, Listing, Options, Row, Scope, Side, Verdict};
use crate::simplified;

/// Each side is cut into so many stretches, which go to so many replicates in turn. Every replicate
/// then has its part of a swing in load or in the mix of requests, and the swing is no noise.
pub const INTERLEAVED_TURNS: usize = 24;
pub const INTERLEAVED_BLOCKS: usize = 6;
/// Where the series cannot vouch for its size, as after a rename, a change must be this part of the function.
const UNVOUCHED: f64 = 0.25;
/// Costs that differ by less than this factor are the same cost, in another place.
const SAME_COST: f64 = 1.35;

/// The samples of both sides of a candidate.
pub(super) struct Evidence<'a> {
    pub(super) candidate: &'a Candidate,
    /// By the index of a sample in its service, its cost in each replicate.
    pub(super) costs: Vec<[Cost; 2 * INTERLEAVED_BLOCKS]>,
    /// Each slice that counts, with its replicate.
    pub(super) slices: BTreeMap<usize, usize>,
}

pub(super) struct Cause {
    pub(super) row: Row,
    /// The function whose series shows it, and its shift.
    pub(super) function: usize,
    pub(super) shift: Shift,
    /// The row's share of the service.
    pub(super) shares: [f64; 2],
    /// Whether only a diff of shares showed it.
    pub(super) needs_shares: bool,
    has_moved: bool,
}

#[derive(Default)]
pub(super) struct Explained {
    pub(super) causes: Vec<Cause>,
    /// The binaries that have another build ID afterwards: the name, and the ID on each side.
    pub(super) builds: Vec<[String; 3]>,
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

    pub(super) fn explain(
        &self,
        slices: &Slices,
        followed: &Followed,
        calendar: &Calendar,
    ) -> Explained {
        let service = &followed.services[self.candidate.service];
        let sides = self.sides(slices, service);
        let builds = new_builds(&sides);
        // A cost a second tells which of two functions changed. Shares hold where load changed a lot too.
        for basis in [Basis::Second, Basis::Share] {
            let options = Options { basis: Some(basis), ..Options::default() };
            let Ok(comparison) = diff::compare(sides.clone(), &options) else { break };
            let diff = comparison.report(Listing::default());
            let lead = &followed.names.values()
                [service.functions[self.candidate.shifts[0].0].name as usize];
            let mut causes = self.borne_out(&diff, &Calls::of(&comparison), followed);
            if !causes.is_empty() || diff.moves.iter().any(|it| [&it.from, &it.to].contains(&lead))
            {
                drop_moved(&mut causes);
                causes.retain(|cause| {
                    cause.shift.is_drift()
                        || !is_seasonal(cause, self.candidate, followed, calendar)
                });
                return Explained { causes, builds };
            }
        }
        Explained::default()
    }

    fn sides(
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
                std::borrow::Cow::Owned(shorter) => shorter,
                std::borrow::Cow::Borrowed(_) => profile,
            })
        };
        [0, INTERLEAVED_BLOCKS].map(|first| Side {
            profiles: (first..first + INTERLEAVED_BLOCKS).filter_map(replicate).collect(),
            are_blocks: true,
            ..Side::default()
        })
    }

    /// The two sides may also differ by a spike, or by another change. Neither has a shift here.
    fn borne_out(&self, diff: &Diff, calls: &Calls, followed: &Followed) -> Vec<Cause> {
        let service = &followed.services[self.candidate.service];
        let mut rows: Vec<_> = diff
            .rows
            .iter()
            .filter(|it| matches!(it.verdict, Verdict::Slower | Verdict::Faster))
            .collect();
        rows.sort_by(|a, b| b.beyond_load.abs().total_cmp(&a.beyond_load.abs()));
        // One function that grows makes the shares of all others smaller, by this factor.
        let (mut causes, mut dilution) = (Vec::new(), 1.0);
        for &row in &rows {
            let sign = if row.verdict == Verdict::Slower { 1.0 } else { -1.0 };
            let undiluted = |[before, after]: [f64; 2]| [before, after / dilution];
            let size = |levels: [f64; 2]| sign * (undiluted(levels)[1] - levels[0]);
            let own = [row.before / diff.before, row.after / diff.after];
            let callees = row.callees.iter().map(|callee| &callee.name);
            let names: Vec<_> = [&row.name]
                .into_iter()
                .chain(&row.calling)
                .chain(&row.mostly_in)
                .chain(callees)
                .collect();
            let name_of = |function: usize| {
                &followed.names.values()[service.functions[function].name as usize]
            };
            let agreeing = self.candidate.shifts.iter().filter(|(function, shift)| {
                let is_total = service.functions[*function].scope == Scope::Total;
                let inner = rows.iter().filter(|it| {
                    is_total
                        && it.verdict == row.verdict
                        && it.name != row.name
                        && it.path.contains(name_of(*function))
                });
                let inner: f64 =
                    inner.map(|it| sign * (it.after / diff.after - it.before / diff.before)).sum();
                names.contains(&name_of(*function))
                    && shift.size() * sign > 0.0
                    && size(shift.levels) - inner >= size(own) / 2.0
                    && SHARE_FLOOR.is_passed(undiluted(shift.levels))
            });
            let misfit =
                |shift: &Shift| (shift.levels[0] - own[0]).abs() + (shift.levels[1] - own[1]).abs();
            let Some((function, shift)) =
                agreeing.min_by(|a, b| misfit(&a.1).total_cmp(&misfit(&b.1)))
            else {
                continue;
            };
            let is_vouched = size(shift.levels) <= 2.0 * size(own);
            if !is_vouched && size(own) < (UNVOUCHED * own[0].min(own[1])).max(SHARE_FLOOR.absolute)
            {
                continue;
            }
            let has_moved = calls.has_moved(&row.name, row.scope, sign * size(own), dilution)
                || calls.has_moved(
                    name_of(*function),
                    service.functions[*function].scope,
                    sign * size(shift.levels),
                    dilution,
                );
            // The series knows the levels without spikes and seasons.
            let is_same = *name_of(*function) == row.name
                && row.calling.is_none()
                && service.functions[*function].scope == row.scope;
            let shares = if is_same && is_vouched { shift.levels } else { own };
            if !has_moved {
                dilution *= (1.0 - shares[1]).max(0.01) / (1.0 - shares[0]).max(0.01);
            }
            let (function, shift, needs_shares) =
                (*function, shift.clone(), diff.per == Basis::Share.name());
            causes.push(Cause {
                row: row.clone(),
                function,
                shift,
                shares,
                needs_shares,
                has_moved,
            });
        }
        causes
    }
}

/// A function may be too new to show a weekly pattern that the caller which is blamed has long had.
fn is_seasonal(
    cause: &Cause,
    candidate: &Candidate,
    followed: &Followed,
    calendar: &Calendar,
) -> bool {
    let (service, name) =
        (&followed.services[candidate.service], followed.names.find(&cause.row.name));
    let blamed =
        service.functions.iter().find(|it| Some(it.name) == name && it.scope == cause.row.scope);
    blamed.is_some_and(|blamed| {
        let series = Series::new(points_of(service, blamed), calendar);
        cause.row.calling.is_none()
            && shifts::recurs(
                &candidate.sides,
                cause.shares[1] - cause.shares[0],
                &series,
                calendar,
            )
    })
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

fn new_builds(sides: &[Side; 2]) -> Vec<[String; 3]> {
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
        Some([*name, old.first()?, new.first()?].map(str::to_owned))
    });
    changed.collect()
}
