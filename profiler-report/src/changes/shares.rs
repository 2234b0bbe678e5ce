//! Follows each function's share of its service, from one slice of time to the next.

use std::collections::BTreeMap;
use std::ops::Range;

use profiler_model::{Cost, Profile, Service, SliceCosts, Slices, Table, label};

use super::counters::{Counter, Counters, LANES};
use crate::diff::Scope;

/// No smaller change is looked for, as a part of the service.
pub(super) const SMALLEST: f64 = 0.005;
/// With each so many shares that are kept, a function must be twice as large to be followed.
const SHARES_A_DOUBLING: usize = 40_000_000;
/// A service with fewer samples in all can show no change.
const FEWEST_SAMPLES: u64 = 60;
const WHOLE: f64 = u16::MAX as f64;
const NONE: u32 = u32::MAX;

/// All services of a history.
pub(super) struct Followed {
    pub(super) services: Vec<ServiceShares>,
    /// Function names, as the diff spells them.
    pub(super) names: Table<String>,
    /// By sample, its service and its index among the samples of that.
    pub(super) places: Vec<(u32, u32)>,
    /// How many services have too few samples to be followed.
    pub(super) too_quiet: usize,
    /// The share from which every function was followed.
    pub(super) smallest: f64,
}

pub(super) struct ServiceShares {
    pub(super) service: Service,
    /// What selects just its samples.
    pub(super) filters: Vec<(String, String)>,
    /// Indexes of samples.
    pub(super) samples: Vec<u32>,
    /// By slice, how many samples it has, and their CPU time.
    pub(super) counts: Vec<f64>,
    pub(super) times: Vec<f64>,
    pub(super) functions: Vec<FunctionShares>,
}

pub(super) struct FunctionShares {
    pub(super) name: u32,
    pub(super) scope: Scope,
    /// By slice, in parts of `WHOLE`.
    pub(super) shares: Vec<u16>,
}

impl FunctionShares {
    pub(super) fn at(&self, slice: usize) -> f64 {
        f64::from(self.shares[slice]) / WHOLE
    }
}

/// How far a counter has got.
#[derive(Clone, Copy)]
enum Following {
    /// It has been small so far, with this many samples.
    NotYet(u64),
    /// Its index among the functions of its service.
    At(usize),
}

impl Followed {
    pub(super) fn read<E>(
        slices: &Slices,
        read: &mut dyn FnMut(usize, &mut SliceCosts) -> Result<(), E>,
    ) -> Result<Self, E> {
        let mut followed = Self::without_shares(slices);
        let members = followed.services.iter().map(|service| service.samples.as_slice());
        let mut counters =
            Counters::new(&slices.tables, &slices.samples, members, &mut followed.names);
        let (mut following, mut costs) =
            (vec![Following::NotYet(0); counters.all.len()], Vec::new());
        for first in (0..slices.list.len()).step_by(LANES) {
            let batch = first..slices.list.len().min(first + LANES);
            for (lane, slice) in batch.clone().enumerate() {
                costs.clear();
                read(slice, &mut costs)?;
                let mut totals = vec![Cost::default(); followed.services.len()];
                for &(sample, cost) in &costs {
                    if let Some(total) = totals.get_mut(followed.places[sample as usize].0 as usize)
                    {
                        *total += cost;
                        counters.add(sample, lane, cost.count as u32);
                    }
                }
                for (service, total) in followed.services.iter_mut().zip(totals) {
                    service.counts.push(total.count as f64);
                    service.times.push(total.value as f64);
                }
            }
            let kept = slices.list.len()
                * followed.services.iter().map(|it| it.functions.len()).sum::<usize>();
            followed.smallest = SMALLEST * 2f64.powi((kept / SHARES_A_DOUBLING) as i32);
            for (at, counts) in counters.take().into_iter().enumerate().skip(1) {
                for (slice, count) in batch.clone().zip(counts).filter(|&(_, count)| count > 0) {
                    followed.note(
                        counters.all[at],
                        &mut following[at],
                        slice..slices.list.len(),
                        count,
                    );
                }
            }
        }
        Ok(followed)
    }

    /// Takes the count of the first of the slices that are `left`.
    #[inline]
    fn note(
        &mut self,
        Counter { service, name, scope }: Counter,
        following: &mut Following,
        left: Range<usize>,
        count: u32,
    ) {
        let (service, slice) = (&mut self.services[service as usize], left.start);
        let share = f64::from(count) / service.counts[slice];
        let at = match *following {
            Following::At(at) => at,
            Following::NotYet(earlier)
                if share < self.smallest || earlier + u64::from(count) < 3 =>
            {
                *following = Following::NotYet(earlier + u64::from(count));
                return;
            }
            Following::NotYet(earlier) => {
                // Its mean stands for all the time in which it was small.
                let mean = earlier as f64 / service.counts[..slice].iter().sum::<f64>().max(1.0);
                let mut shares = vec![0; left.end];
                shares[..slice].fill((mean * WHOLE + 0.5) as u16);
                service.functions.push(FunctionShares { name, scope, shares });
                service.functions.len() - 1
            }
        };
        *following = Following::At(at);
        service.functions[at].shares[slice] = (share * WHOLE + 0.5) as u16;
    }

    fn without_shares(Slices { tables, samples, .. }: &Slices) -> Self {
        let service_of = |set| Service::of(|key| tables.label(set, key));
        let services: Vec<_> = tables.label_set_ids().map(service_of).collect();
        let mut members = BTreeMap::<&Service, (u64, Vec<u32>)>::new();
        let mut by_label_set = vec![(0_u64, Vec::new()); services.len()];
        for (at, sample) in samples.iter().enumerate() {
            let (count, indexes) = &mut by_label_set[sample.labels.index()];
            *count = count.saturating_add(sample.cost.count);
            indexes.push(at as u32);
        }
        for (service, (count, indexes)) in services.iter().zip(by_label_set) {
            let Some(service) = service else { continue };
            let all = members.entry(service).or_default();
            all.0 = all.0.saturating_add(count);
            all.1.extend(indexes);
        }
        let found = members.len();
        members.retain(|_, (count, _)| *count >= FEWEST_SAMPLES);

        let mut places = vec![(NONE, NONE); samples.len()];
        let follow = |(number, (service, (_, samples))): (usize, (&Service, (u64, Vec<u32>)))| {
            for (at, &sample) in samples.iter().enumerate() {
                places[sample as usize] = (number as u32, at as u32);
            }
            ServiceShares {
                filters: filters_of(service, tables, &services),
                service: service.clone(),
                samples,
                counts: Vec::new(),
                times: Vec::new(),
                functions: Vec::new(),
            }
        };
        let too_quiet = found - members.len();
        let services = members.into_iter().enumerate().map(follow).collect();
        Self { services, names: Table::default(), places, too_quiet, smallest: SMALLEST }
    }
}

/// A program that also runs in some unit is told from that by the unit that it has itself.
fn filters_of(
    service: &Service,
    tables: &Profile,
    services: &[Option<Service>],
) -> Vec<(String, String)> {
    let named = (tables.label_set_ids())
        .filter(|&it| service.labels().all(|(key, value)| tables.label(it, key) == Some(value)));
    let (own, others): (Vec<_>, Vec<_>) =
        named.partition(|it| services[it.index()].as_ref() == Some(service));
    let mut units = own.iter().map(|&set| tables.label(set, label::UNIT).unwrap_or_default());
    let unit = units.next().filter(|&first| !others.is_empty() && units.all(|unit| unit == first));
    let labels = service.labels().chain(unit.map(|unit| (label::UNIT, unit)));
    labels.map(|(key, value)| (key.to_owned(), value.to_owned())).collect()
}
