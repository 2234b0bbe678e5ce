//! Finds the place where a change enters: the function that a reader should open.

use std::collections::BTreeMap;

use super::extent::Change;
use super::scene::{Part, base, size};
use crate::diff::origin::Origin;
use crate::diff::pair::BEFORE;
use crate::diff::stacks::{Stack, minus};
use crate::diff::stats::SIGNIFICANCE;
use crate::owner::Owner;
use crate::tree::Name;

/// A caller with this much of a library's change is the one that began to call more.
const MOST: f64 = 0.7;
/// A call is charged with a change in it unless its other work is more than this part of the change.
const UNMOVED: f64 = 0.5;
/// To blame the call that holds most of a program says little.
const UNMOVED_IN_BULK: f64 = 0.1;
/// What is no function of its own to a reader.
const ANONYMOUS: [&str; 6] =
    ["<listcomp>", "<genexpr>", "<lambda>", "<anonymous", "{closure", "$$Lambda"];

/// Some stacks, and whom they are charged to.
pub(super) struct Cause {
    /// None for all that is left.
    pub(super) name: Option<Name>,
    pub(super) with_callees: bool,
    /// Set if it is charged with its calls to this function alone.
    pub(super) callee: Option<Name>,
    /// For a library's function, the user's function through which most of its change came.
    pub(super) call_site: Option<Name>,
    /// The library's function in which the change lies, if its caller is charged with it.
    pub(super) inner: Option<Name>,
    pub(super) stacks: Vec<Stack>,
}

impl Cause {
    pub(super) fn new(name: Option<Name>, with_callees: bool, stacks: Vec<Stack>) -> Self {
        Self { name, with_callees, callee: None, call_site: None, inner: None, stacks }
    }
}

impl Change<'_> {
    /// `part` under the name that it has.
    pub(super) fn as_it_is(&self, part: Part) -> (Name, Cause) {
        let (name, callee) = match part {
            Part::Own(name) | Part::Total(name) => (name, None),
            Part::Call(caller, callee) if self.is_named(caller) => (caller, Some(callee)),
            Part::Call(_, callee) => (callee, None),
        };
        let with_callees = !matches!(part, Part::Own(_));
        (name, Cause { callee, ..Cause::new(Some(name), with_callees, self.pool.stacks_of(part)) })
    }

    pub(super) fn entry(&self, part: Part) -> Cause {
        let (first, mut cause) = self.as_it_is(part);
        let mut name = first;
        if matches!(self.origin(name).owner, Owner::Library | Owner::Nameless) {
            name = self.climb_out_of_library(name, &mut cause).unwrap_or(name);
        }
        let origin = self.origin(name);
        let is_unplaced = origin.lacks_path || origin.owner == Owner::Library;
        let caller = match cause.with_callees {
            true if origin.script.is_some() && is_unplaced => {
                self.first_in_outer_script(name, &cause)
            }
            true if name == first && cause.callee.is_none() => self.outermost_new(name, &cause),
            _ => None,
        };
        if let Some(caller) = caller.filter(|&caller| caller != name) {
            return self.as_it_is(Part::Total(caller)).1;
        }
        let whole = self.pool.rates_of(Part::Total(name));
        let others = minus(whole, self.rates(&cause.stacks));
        if cause.callee.is_some() && size(others) <= 0.1 * size(whole) {
            return Cause { inner: cause.inner, ..self.as_it_is(Part::Total(name)).1 };
        }
        cause
    }

    fn origin(&self, name: Name) -> &Origin {
        self.pool.scene.pair.origins.of(name)
    }

    fn is_named(&self, name: Name) -> bool {
        matches!(self.origin(name).owner, Owner::User | Owner::Library)
    }

    /// `fmt` of `fmt.Sprintf`. The names of scripts' functions start with their class.
    fn package(&self, name: Name) -> Option<&str> {
        let (package, _) = self.pool.scene.pair.tree.name(name).split_once(['.', ':'])?;
        self.origin(name).script.is_none().then_some(package)
    }

    fn rates(&self, stacks: &[Stack]) -> [f64; 2] {
        self.pool.scene.stacks.sum(stacks.iter().copied())
    }

    /// Charges a library's change to the user's function that calls it, and returns that.
    fn climb_out_of_library(&self, name: Name, cause: &mut Cause) -> Option<Name> {
        let (pool, scene) = (self.pool, self.pool.scene);
        let is_users = |caller| scene.pair.origins.is_users(caller);
        if let Some((caller, entry)) = self.main_call(name, &cause.stacks, is_users) {
            let whole_call = pool.stacks_of(Part::Call(caller, entry));
            let changed = scene.within(Part::Total(caller), &cause.stacks);
            let others = minus(self.rates(&whole_call), self.rates(&changed));
            // Had it been called more, the call's other work would have grown too.
            let is_bulk = pool.is_bulk(Part::Call(caller, entry));
            let allowed = if is_bulk { UNMOVED_IN_BULK } else { UNMOVED };
            let own =
                self.excess(pool.rates_of(Part::Own(name))) / self.excess(self.rates(&changed));
            if (own < MOST || !is_bulk || !self.is_named(name))
                && base(others) <= allowed * self.excess(self.rates(&changed)).abs()
            {
                self.charge_to(caller, entry, changed, whole_call, cause);
                cause.inner = Some(name).filter(|&name| name != entry);
                return Some(caller);
            }
            cause.call_site = Some(caller);
        }
        let (caller, entry) =
            self.main_call(name, &cause.stacks, |caller| self.is_named(caller))?;
        // Between two libraries, a call that is new is the caller's doing.
        let is_new = base(self.rates(&cause.stacks)) == 0.0 && cause.callee.is_none();
        let packages = self.package(caller).zip(self.package(name));
        if self.is_named(name) && !(is_new && packages.is_some_and(|(one, other)| one != other)) {
            return None;
        }
        let changed = scene.within(Part::Total(caller), &cause.stacks);
        self.charge_to(caller, entry, changed, Vec::new(), cause);
        Some(caller)
    }

    fn charge_to(
        &self,
        caller: Name,
        entry: Name,
        changed: Vec<Stack>,
        whole_call: Vec<Stack>,
        cause: &mut Cause,
    ) {
        let mut wider = [changed.as_slice(), &whole_call].concat();
        wider.sort_unstable();
        wider.dedup();
        let stacks = if self.pool.estimate(&wider).passes(SIGNIFICANCE) { wider } else { changed };
        let in_call = self.pool.scene.within(Part::Call(caller, entry), &stacks);
        cause.callee = (in_call.len() == stacks.len()).then_some(entry);
        (cause.name, cause.with_callees, cause.stacks) = (Some(caller), true, stacks);
    }

    /// The nearest caller of `name` that `is_wanted`, if one has most of the change; and its callee.
    fn main_call(
        &self,
        name: Name,
        stacks: &[Stack],
        is_wanted: impl Fn(Name) -> bool,
    ) -> Option<(Name, Name)> {
        let scene = self.pool.scene;
        let whole = self.excess(self.rates(stacks));
        let mut calls = BTreeMap::<Name, BTreeMap<Name, f64>>::new();
        for &stack in stacks {
            let names = || scene.stacks.names(&scene.pair.tree, stack).skip_while(|&it| it != name);
            if let Some((callee, caller)) = names().zip(names().skip(1)).find(|it| is_wanted(it.1))
            {
                let part = self.excess(scene.stacks.rates(stack)) / whole;
                *calls.entry(caller).or_default().entry(callee).or_default() += part;
            }
        }
        let sum = |callees: &BTreeMap<Name, f64>| callees.values().sum::<f64>();
        let (&caller, callees) = calls.iter().max_by(|a, b| sum(a.1).total_cmp(&sum(b.1)))?;
        let (&callee, _) = callees.iter().max_by(|a, b| a.1.total_cmp(b.1))?;
        (sum(callees) >= MOST).then_some((caller, callee))
    }

    /// The callers of `name`, nearest first, up to one that does more than `allowed` besides.
    fn wrappers(&self, name: Name, cause: &Cause, allowed: f64) -> Vec<Name> {
        let (pool, changed) = (self.pool, self.rates(&cause.stacks));
        let mut callers = self.callers(name, &cause.stacks);
        let does_more = |&caller: &Name| {
            let total = pool.rates_of(Part::Total(caller));
            base(total) - base(changed) > allowed
                || self.excess(total) / self.excess(changed) < MOST
                || pool.is_bulk(Part::Total(caller))
        };
        callers.truncate(callers.iter().position(does_more).unwrap_or(callers.len()));
        let is_anonymous =
            |name| ANONYMOUS.iter().any(|it| pool.scene.pair.tree.name(name).contains(it));
        callers.retain(|&caller| self.is_named(caller) && !is_anonymous(caller));
        callers
    }

    /// Where paths do not tell whose a script is, the change enters from the outermost script that
    /// does little else, at the function with which that one calls out.
    fn first_in_outer_script(&self, name: Name, cause: &Cause) -> Option<Name> {
        let change = self.excess(self.rates(&cause.stacks)).abs();
        let allowed = (0.2 * change).min(0.1 * self.pool.scene.whole[BEFORE]);
        let mut chain = self.wrappers(name, cause, allowed);
        chain.insert(0, name);
        let script = chain.iter().rev().find_map(|&it| self.origin(it).script)?;
        chain.into_iter().find(|&it| self.origin(it).script == Some(script))
    }

    /// Work that is all but new, and spread over many callees, enters with its outermost function.
    fn outermost_new(&self, name: Name, cause: &Cause) -> Option<Name> {
        let rates = self.rates(&cause.stacks);
        let own = self.excess(self.pool.rates_of(Part::Own(name))) / self.excess(rates);
        if own >= 0.25 || base(rates) > 0.2 * size(rates) {
            return None;
        }
        let wrappers = self.wrappers(name, cause, 0.02 * self.excess(rates).abs());
        let is_users = |&name: &Name| self.pool.scene.pair.origins.is_users(name);
        wrappers.into_iter().rfind(|caller| is_users(caller) || !is_users(&name))
    }
}
