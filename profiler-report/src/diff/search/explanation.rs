//! What explains the change from one side to the other: findings, and load.

use std::collections::BTreeMap;

use super::entry::Cause;
use super::extent::Change;
use super::finding::{self, Finding};
use super::judge::{Judge, is_beyond_load};
use super::pool::{BULK, Levels, Pool};
use super::rounds::NO_REST;
use super::scene::{Part, Scene, base, size};
use crate::By;
use crate::diff::pair::{AFTER, BEFORE, Costs, Pair};
use crate::diff::stacks::{Stack, Stacks, delta};
use crate::diff::stats::{Estimate, Noise, SIGNIFICANCE};
use crate::diff::{Basis, KnownLoad};
use crate::owner::Owner;
use crate::tree::Name;

/// The chance of falsely blaming all that is left.
const REST_LEVEL: f64 = 0.002;
/// The chance of falsely telling of load, where that is not the total's own verdict.
const LOAD_LEVEL: f64 = 0.01;
/// So many programs get a load of their own, if each side has so many samples of them.
const MOST_PROGRAMS: usize = 16;
const FEWEST_SAMPLES: f64 = 30.0;
/// Beside a known load, a change must exceed it by so many standard errors.
const PLAINLY: f64 = 3.0;
const MOST_MOVERS: usize = 3;

/// All of some code changed alike.
pub(crate) struct LoadChange {
    /// A program, or the function under which the work lies; none for everything.
    pub(crate) of: Option<Name>,
    pub(crate) estimate: Estimate,
}

pub(crate) struct Explanation {
    /// Largest change first.
    pub(crate) findings: Vec<Finding>,
    /// Where there is no finding, the largest changes.
    pub(crate) movers: Vec<Finding>,
    pub(crate) loads: Vec<LoadChange>,
    /// The total, tested by its own noise alone, so that it does not depend on the rows.
    pub(crate) whole: Estimate,
    pub(in crate::diff) judge: Judge,
    pub(in crate::diff) levels: Levels,
}

impl Explanation {
    /// `costs` are those of `pair`.
    pub(in crate::diff) fn find(
        pair: &Pair,
        stacks: &Stacks,
        costs: &Costs,
        by: &By,
        basis: Basis,
        known: Option<KnownLoad>,
    ) -> Self {
        let has_callers = matches!(by, By::Function | By::FileFunction | By::Line);
        let scene =
            &Scene::new(pair, stacks, costs, has_callers, basis.has_load() && known.is_none());
        let everything = Pool::new(scene, stacks.all().collect());
        let (judge, levels) = (everything.judge, everything.levels());
        let total = pair.design.observe(&everything.costs);
        let whole = Noise::of_costs(&pair.design, &[total]).estimate(&total);

        let (mut causes, mut movers, mut loads) = (Vec::new(), Vec::new(), Vec::new());
        let mut factors = vec![1.0; stacks.all().len()];
        let mut pools = divided(everything);
        let is_undivided = pools.len() == 1;
        for (of, pool) in &mut pools {
            let all = pool.rates();
            let found = pool.find_causes();
            let left = pool.left();
            let is_all = is_undivided && found.is_empty();
            let rest = if is_all { whole } else { pool.estimate(&left) };
            let level = match (scene.has_load, is_all) {
                (false, _) => REST_LEVEL,
                (true, true) => SIGNIFICANCE,
                (true, false) => LOAD_LEVEL,
            };
            if rest.passes(level) && rest.delta().abs() >= scene.floor(rest.rates[BEFORE]) {
                if !scene.has_load {
                    causes.push(Cause::new(None, true, left));
                } else if basis != Basis::Share && base(rest.rates) > NO_REST * base(all) {
                    let factor = rest.rates[AFTER] / rest.rates[BEFORE];
                    let blamed = found.iter().flat_map(|cause| &cause.stacks);
                    blamed.for_each(|&stack| factors[stack as usize] = factor);
                    loads.push(LoadChange { of: *of, estimate: rest });
                }
            }
            causes.extend(found);
        }
        if let Some(KnownLoad(Some(load))) = known {
            let factor = load.rates[AFTER] / load.rates[BEFORE];
            factors.fill(factor);
            loads.push(LoadChange { of: None, estimate: load });
            causes.retain(|cause| {
                let own = judge.cost(&pair.design, &stacks.costs(&pair.design, &cause.stacks));
                let excess = own.rates[AFTER] - factor * own.rates[BEFORE];
                is_beyond_load(own.rates, load.rates) && excess.abs() >= PLAINLY * own.error()
            });
        }
        if causes.is_empty() {
            movers = pools.iter_mut().flat_map(|(_, pool)| pool.find_movers(MOST_MOVERS)).collect();
        }
        drop(pools);

        let is_bulk = |name: Name| costs.total[BEFORE][name] > BULK * scene.whole[BEFORE];
        let [findings, mut movers] = [causes, movers].map(|causes| {
            let each = finding::merged(scene, causes, is_bulk).into_iter();
            let load = |stack: Stack| factors[stack as usize];
            let mut found: Vec<_> = each.map(|it| Finding::new(it, scene, &judge, load)).collect();
            finding::sort(scene, &mut found);
            found
        });
        movers.truncate(MOST_MOVERS);
        loads.sort_by(|a, b| b.estimate.delta().abs().total_cmp(&a.estimate.delta().abs()));
        Self { findings, movers, loads, whole, judge, levels }
    }

    /// The load of all that no finding has, for a search that sees less of the call tree.
    pub(in crate::diff) fn known_load(&self, pair: &Pair, stacks: &Stacks) -> KnownLoad {
        let mut costs = stacks.costs(&pair.design, &Vec::from_iter(stacks.all()));
        for &stack in self.findings.iter().flat_map(|finding| &finding.stacks) {
            stacks.remove_costs(stack, &mut costs);
        }
        let rest = self.judge.cost(&pair.design, &costs);
        KnownLoad((!self.loads.is_empty()).then_some(rest))
    }
}

/// Code whose load changed is compared with its own rest, and gets a pool to itself.
fn divided<'a>(everything: Pool<'a>) -> Vec<(Option<Name>, Pool<'a>)> {
    let scene = everything.scene;
    if !scene.has_load || !scene.has_callers {
        return vec![(None, everything)];
    }
    let mut pools = Vec::new();
    for (program, pool) in by_program(everything) {
        let Some(part) = pool.loaded_part() else {
            pools.push((program, pool));
            continue;
        };
        let (name, _) = Change::of(&pool, part).as_it_is(part);
        let (inside, outside) = pool.left().into_iter().partition(|&it| scene.holds(part, it));
        pools.push((program.or(Some(name)), Pool::new(scene, inside)));
        pools.push((program, Pool::new(scene, outside)));
    }
    pools
}

fn by_program<'a>(everything: Pool<'a>) -> Vec<(Option<Name>, Pool<'a>)> {
    let (scene, pair) = (everything.scene, everything.scene.pair);
    let processes =
        (0..pair.tree.name_count()).filter(|&it| pair.origins.of(it).owner == Owner::Process);
    let has_changed = |&program: &Name| {
        let rates = everything.rates_of(Part::Total(program));
        let samples = [BEFORE, AFTER].map(|side| pair.design.samples(side, rates[side]));
        base(samples) >= FEWEST_SAMPLES
            && size(rates) < size(scene.whole)
            && everything.read(Part::Total(program)).is_some_and(|it| it.cost.passes(SIGNIFICANCE))
    };
    let mut programs: Vec<_> = processes.filter(has_changed).collect();
    if programs.is_empty() {
        return vec![(None, everything)];
    }
    let change = |&program: &Name| delta(everything.rates_of(Part::Total(program))).abs();
    programs.sort_by(|a, b| change(b).total_cmp(&change(a)));
    programs.truncate(MOST_PROGRAMS);

    let mut members = BTreeMap::<Option<Name>, Vec<Stack>>::new();
    for stack in scene.stacks.all() {
        let root = scene.stacks.names(&pair.tree, stack).last();
        members.entry(root.filter(|root| programs.contains(root))).or_default().push(stack);
    }
    drop(everything);
    members.into_iter().map(|(program, stacks)| (program, Pool::new(scene, stacks))).collect()
}
