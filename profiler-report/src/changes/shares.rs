//! Follows each function's share of its service, from one slice of time to the next.

use std::collections::BTreeMap;

use foldhash::HashMap;
use profiler_model::{FunctionKind, Profile, Service, SliceCosts, Slices, StackId, Table, label};

use crate::diff::{Scope, normalized};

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
    /// What selects just its samples, as `@KEY=VALUE`.
    pub(super) filter: String,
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

/// The call trees of all services, with callers before their callees.
#[derive(Default)]
struct Trees {
    /// The parent of each node, and the counter of its function's total cost.
    nodes: Vec<(u32, u32)>,
    /// By sample, its node and the counter of its self cost.
    leaves: Vec<(u32, u32)>,
    /// Number 0 takes what does not count.
    counters: Vec<Counter>,
}

#[derive(Clone, Copy)]
struct Counter {
    service: u32,
    name: u32,
    scope: Scope,
    /// Its index among the service's functions, once it is followed.
    followed: u32,
    /// Its samples until then.
    earlier: u64,
}

impl Followed {
    pub(super) fn read<E>(
        slices: &Slices,
        read: &mut dyn FnMut(usize, &mut SliceCosts) -> Result<(), E>,
    ) -> Result<Self, E> {
        let mut followed = Self::without_shares(slices);
        let mut trees = Trees::new(slices, &mut followed);
        let (mut costs, mut shares_kept) = (Vec::new(), 0);
        let (mut passing, mut counts) = (vec![0; trees.nodes.len()], vec![0; trees.counters.len()]);
        let mut touched = vec![0_u64; trees.nodes.len().div_ceil(64)];
        let mut earlier = vec![0.0; followed.services.len()];
        for slice in 0..slices.list.len() {
            costs.clear();
            read(slice, &mut costs)?;
            let mut totals = vec![(0, 0); followed.services.len()];
            for &(sample, cost) in &costs {
                let service = followed.places[sample as usize].0;
                let Some(total) = totals.get_mut(service as usize) else { continue };
                *total = (cost.count.saturating_add(total.0), cost.value.saturating_add(total.1));
                let ((node, counter), count) = (trees.leaves[sample as usize], cost.count as u32);
                add(&mut counts[counter as usize], count);
                add(&mut passing[node as usize], count);
                touched[node as usize / 64] |= 1 << (node % 64);
            }
            trees.add_to_callers(&mut touched, &mut passing, &mut counts);

            for (service, (count, time)) in followed.services.iter_mut().zip(totals) {
                service.counts.push(count as f64);
                service.times.push(time as f64);
            }
            followed.smallest = SMALLEST * 2f64.powi((shares_kept / SHARES_A_DOUBLING) as i32);
            for (counter, count) in trees.counters.iter_mut().zip(&mut counts).skip(1) {
                let count @ 1.. = std::mem::take(count) else { continue };
                let service = &mut followed.services[counter.service as usize];
                let share = f64::from(count) / service.counts[slice];
                if counter.followed == NONE {
                    if share < followed.smallest || counter.earlier + u64::from(count) < 3 {
                        counter.earlier += u64::from(count);
                        continue;
                    }
                    // So far it was small, and its mean stands for all that time.
                    let mean =
                        counter.earlier as f64 / f64::max(earlier[counter.service as usize], 1.0);
                    let mut shares = vec![0; slices.list.len()];
                    shares[..slice].fill((mean * WHOLE).round() as u16);
                    shares_kept += shares.len();
                    counter.followed = service.functions.len() as u32;
                    service.functions.push(FunctionShares {
                        name: counter.name,
                        scope: counter.scope,
                        shares,
                    });
                }
                service.functions[counter.followed as usize].shares[slice] =
                    (share * WHOLE).round() as u16;
            }
            for (earlier, service) in earlier.iter_mut().zip(&followed.services) {
                *earlier += service.counts[slice];
            }
        }
        Ok(followed)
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
                filter: filter_of(service, tables, &services),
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
fn filter_of(service: &Service, tables: &Profile, services: &[Option<Service>]) -> String {
    let named =
        tables.label_set_ids().filter(|&it| tables.label(it, service.key) == Some(&service.name));
    let (own, others): (Vec<_>, Vec<_>) =
        named.partition(|it| services[it.index()].as_ref() == Some(service));
    let mut units = own.iter().map(|&set| tables.label(set, label::UNIT).unwrap_or_default());
    match units.next().filter(|&first| !others.is_empty() && units.all(|unit| unit == first)) {
        Some(unit) => format!("@{service}@{}={unit}", label::UNIT),
        None => format!("@{service}"),
    }
}

#[inline]
fn add(sum: &mut u32, count: u32) {
    *sum = sum.saturating_add(count);
}

impl Trees {
    fn new(Slices { tables, samples, .. }: &Slices, followed: &mut Followed) -> Self {
        let names = names_of_frames(tables, &mut followed.names);
        let is_recursive = recursive_calls(tables, &names, followed.names.values().len());
        let unused = Counter { service: 0, name: 0, scope: Scope::Own, followed: NONE, earlier: 0 };
        let mut trees = Self {
            nodes: vec![(0, 0)],
            leaves: vec![(0, 0); samples.len()],
            counters: vec![unused],
        };
        // By stack, its node in the last tree that has it.
        let mut nodes = vec![0; tables.stack_ids().len()];
        for (service, ServiceShares { samples: own, .. }) in followed.services.iter().enumerate() {
            let (first_node, mut known) = (trees.nodes.len() as u32, HashMap::default());
            let mut counter = |stack: StackId, scope: Scope| {
                let name = tables.split_leaf(stack).map_or(NONE, |(_, frame)| names[frame.index()]);
                if name == NONE || scope == Scope::Total && is_recursive[stack.index()] {
                    return 0;
                }
                *known.entry((name, scope == Scope::Total)).or_insert_with(|| {
                    trees.counters.push(Counter { service: service as u32, name, scope, ..unused });
                    trees.counters.len() as u32 - 1
                })
            };
            let mut missing = Vec::new();
            for &sample in own {
                let leaf = samples[sample as usize].stack;
                missing.extend(
                    tables.stacks_from_leaf(leaf).take_while(|it| nodes[it.index()] < first_node),
                );
                for stack in missing.drain(..).rev() {
                    let parent = tables.split_leaf(stack).map_or(0, |(it, _)| nodes[it.index()]);
                    nodes[stack.index()] = trees.nodes.len() as u32;
                    trees.nodes.push((parent, counter(stack, Scope::Total)));
                }
                trees.leaves[sample as usize] = (nodes[leaf.index()], counter(leaf, Scope::Own));
            }
        }
        trees
    }

    /// Takes the samples of the `touched` nodes up to the roots, and leaves both lists empty.
    /// An hour has few of a month's stacks, so the others must cost nothing.
    fn add_to_callers(&self, touched: &mut [u64], passing: &mut [u32], counts: &mut [u32]) {
        for word in (0..touched.len()).rev() {
            while let Some(bit) = touched[word].checked_ilog2() {
                let mut node = word * 64 + bit as usize;
                let mut count = std::mem::take(&mut passing[node]);
                // Most nodes come right after their caller.
                let parent = loop {
                    let (parent, counter) = self.nodes[node];
                    add(&mut counts[counter as usize], count);
                    if parent as usize + 1 != node || node % 64 == 0 {
                        break parent as usize;
                    }
                    node -= 1;
                    add(&mut count, std::mem::take(&mut passing[node]));
                };
                touched[word] &= (1 << (node % 64)) - 1;
                if parent > 0 {
                    add(&mut passing[parent], count);
                    touched[parent / 64] |= 1 << (parent % 64);
                }
            }
        }
    }
}

/// `NONE` for a frame that is no code.
fn names_of_frames(tables: &Profile, names: &mut Table<String>) -> Vec<u32> {
    let mut known = vec![NONE; tables.string_ids().len()];
    let name_of = |frame| {
        let function = tables.function(frame);
        let name = &mut known[function.name.index()];
        if *name == NONE && !matches!(function.kind, FunctionKind::Truncated(_)) {
            *name = names.intern(&normalized(tables.string(function.name)), Clone::clone);
        }
        *name
    };
    tables.frame_ids().map(name_of).collect()
}

/// By stack, whether its last function is also among the callers.
fn recursive_calls(tables: &Profile, names: &[u32], name_count: usize) -> Vec<bool> {
    let stacks = tables.stack_ids().len();
    let (mut first_child, mut sibling) = (vec![None; stacks], vec![None; stacks]);
    for stack in tables.stack_ids() {
        if let Some((parent, _)) = tables.split_leaf(stack) {
            sibling[stack.index()] = first_child[parent.index()].replace(stack);
        }
    }
    let (mut is_recursive, mut open) = (vec![false; stacks], vec![0_u32; name_count + 1]);
    let name = |frame: profiler_model::FrameId| (names[frame.index()] as usize).min(name_count);
    let mut at = StackId::default();
    loop {
        if let Some(child) = first_child[at.index()] {
            first_child[at.index()] = sibling[child.index()];
            at = child;
            let Some((_, frame)) = tables.split_leaf(at) else { continue };
            is_recursive[at.index()] = open[name(frame)] > 0;
            open[name(frame)] += 1;
        } else if let Some((parent, frame)) = tables.split_leaf(at) {
            open[name(frame)] -= 1;
            at = parent;
        } else {
            return is_recursive;
        }
    }
}
