//! One cause, with its evidence.

use std::collections::{BTreeMap, BTreeSet};

use super::entry::Cause;
use super::judge::Judge;
use super::scene::Scene;
use crate::diff::path;
use crate::diff::stacks::{Stack, delta, plus};
use crate::diff::stats::Estimate;
use crate::owner::Owner;
use crate::tree::Name;

/// A callee with less of the change is no evidence.
const TELLING: f64 = 0.1;
const MOST_CALLEES: usize = 3;
/// A runtime's own work ranks as if it were this part of its size, beside findings in its language.
const FOLLOWER: f64 = 1.0 / 3.0;

pub(crate) struct Finding {
    /// None for a change that is spread over all that no function was blamed for.
    pub(crate) name: Option<Name>,
    /// Whether it is blamed for its callees too.
    pub(crate) with_callees: bool,
    /// Set if it is blamed for its calls to this function alone.
    pub(crate) callee: Option<Name>,
    /// The function, deep in a library that it calls, in which most of the change lies.
    pub(crate) inner: Option<Name>,
    pub(crate) estimate: Estimate,
    /// The part of the change that load does not explain.
    pub(crate) beyond_load: f64,
    /// Its place among the findings; the highest is first.
    pub(crate) rank: f64,
    /// Its callers from the root; none stands for some that vary.
    pub(crate) path: Vec<Option<Name>>,
    /// Where most of the change went, largest first. None is the function itself.
    pub(crate) callees: Vec<(Option<Name>, [f64; 2])>,
    pub(crate) stacks: Vec<Stack>,
}

impl Finding {
    /// `load` gives the factor by which load moved a stack.
    pub(super) fn new(
        cause: Cause,
        scene: &Scene,
        judge: &Judge,
        load: impl Fn(Stack) -> f64,
    ) -> Self {
        let Cause { name, with_callees, callee, inner, stacks, .. } = cause;
        let design = &scene.pair.design;
        let estimate = judge.cost(design, &scene.stacks.costs(design, &stacks));
        let changes: Vec<_> = (stacks.iter())
            .map(|&stack| {
                let [before, after] = scene.stacks.rates(stack);
                (scene.stacks.node(stack), after - load(stack) * before)
            })
            .collect();
        let excess: f64 = changes.iter().map(|(_, change)| change).sum();
        let beyond_load = estimate.delta() * (excess / estimate.delta()).clamp(0.0, 1.0);
        let path = name.map(|name| path::to(name, &scene.pair.tree, changes)).unwrap_or_default();
        let callees = name.filter(|_| with_callees).map(|name| callees(scene, name, &stacks));
        let callees = callees.unwrap_or_default();
        let rank = beyond_load.abs();
        Self {
            name,
            with_callees,
            callee,
            inner,
            estimate,
            beyond_load,
            rank,
            path,
            callees,
            stacks,
        }
    }

    pub(crate) fn is_regression(&self) -> bool {
        self.estimate.delta() > 0.0
    }
}

/// Largest change first. A runtime's compiler and collector only follow the code that it runs.
pub(super) fn sort(scene: &Scene, findings: &mut [Finding]) {
    let origins = &scene.pair.origins;
    let is_managed = |finding: &Finding| {
        let mut names = finding.path.iter().flatten().chain(&finding.name);
        names.any(|&name| origins.of(name).language.is_managed())
    };
    let process = |finding: &Finding| {
        finding.path.first().copied().flatten().filter(|&it| origins.of(it).owner == Owner::Process)
    };
    let runtimes: BTreeSet<_> = findings.iter().filter(|it| is_managed(it)).map(process).collect();
    for finding in findings.iter_mut() {
        if !is_managed(finding) && runtimes.contains(&process(finding)) {
            finding.rank *= FOLLOWER;
        }
    }
    findings.sort_by(|a, b| b.rank.total_cmp(&a.rank));
}

fn callees(scene: &Scene, name: Name, stacks: &[Stack]) -> Vec<(Option<Name>, [f64; 2])> {
    let mut callees = BTreeMap::<Option<Name>, [f64; 2]>::new();
    for &stack in stacks {
        let below = scene.stacks.names(&scene.pair.tree, stack).take_while(|&it| it != name);
        let rates = callees.entry(below.last()).or_default();
        *rates = plus(*rates, scene.stacks.rates(stack));
    }
    let whole = delta(scene.stacks.sum(stacks.iter().copied()));
    let mut callees = Vec::from_iter(callees);
    callees.retain(|&(_, rates)| delta(rates) / whole >= TELLING);
    callees.sort_by(|a, b| delta(b.1).abs().total_cmp(&delta(a.1).abs()));
    callees.truncate(MOST_CALLEES);
    callees
}

/// Makes one cause of those that have one place and one direction.
pub(super) fn merged(
    scene: &Scene,
    mut causes: Vec<Cause>,
    is_bulk: impl Fn(Name) -> bool,
) -> Vec<Cause> {
    let is_rise = |cause: &Cause| delta(scene.stacks.sum(cause.stacks.iter().copied())) > 0.0;
    // Several changes in a library under one of the user's functions come from how that uses it.
    let mut at_site = BTreeMap::<_, usize>::new();
    for cause in &causes {
        *at_site.entry((cause.call_site.or(cause.name), is_rise(cause))).or_default() += 1;
    }
    for cause in &mut causes {
        if cause
            .call_site
            .is_some_and(|site| !is_bulk(site) && at_site[&(Some(site), is_rise(cause))] > 1)
        {
            *cause = Cause::new(cause.call_site, true, std::mem::take(&mut cause.stacks));
        }
    }
    let mut merged = BTreeMap::<_, Cause>::new();
    for mut cause in causes {
        match merged.get_mut(&(cause.name, is_rise(&cause))) {
            Some(earlier) => {
                earlier.with_callees |= cause.with_callees;
                earlier.callee = earlier.callee.filter(|&callee| cause.callee == Some(callee));
                earlier.inner = earlier.inner.filter(|&inner| cause.inner == Some(inner));
                earlier.stacks.append(&mut cause.stacks);
            }
            None => drop(merged.insert((cause.name, is_rise(&cause)), cause)),
        }
    }
    merged.into_values().collect()
}
