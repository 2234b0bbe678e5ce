//! Which processes are recorded.

use foldhash::{HashMap, HashSet};

use crate::capture::{Selectors, TargetFilter};
use crate::system::host::Host;
use crate::system::perf::Scope;

/// The daemon's copy of the kernel's filter. Both add the children of a target by themselves.
pub(super) struct Targets {
    pub(super) filter: Box<dyn TargetFilter>,
    pub(super) selectors: Selectors,
    /// None when every process is one.
    pub(super) pids: Option<HashSet<u32>>,
}

impl Targets {
    pub(super) fn new(filter: Box<dyn TargetFilter>, selectors: Selectors, all: bool) -> Self {
        Self { filter, selectors, pids: (!all).then(HashSet::default) }
    }

    pub(super) fn contains(&self, pid: u32) -> bool {
        self.pids.as_ref().is_none_or(|pids| pids.contains(&pid))
    }

    /// Whether the process is a target, or could be selected as one. 0 is outside our namespace.
    pub(super) fn may_concern(&self, pid: u32) -> bool {
        pid != 0 && (self.contains(pid) || !self.selectors.is_empty())
    }

    /// False if the kernel's filter is full.
    pub(super) fn add(&mut self, pid: u32, since: u64) -> bool {
        self.pids.as_mut().is_none_or(|pids| !pids.insert(pid) || self.filter.add(pid, since))
    }

    /// Returns whether the child is a target.
    pub(super) fn note_fork(&mut self, pid: u32, parent: u32, time: u64) -> bool {
        let inherits = self.contains(parent);
        if let Some(pids) = &mut self.pids {
            if inherits {
                self.filter.add_child(pid, time);
                pids.insert(pid);
            } else {
                pids.remove(&pid);
            }
        }
        inherits
    }

    /// After records were lost, the kernel knows better.
    pub(super) fn copy_from_kernel(&mut self) {
        if let Some(pids) = &mut self.pids {
            pids.extend(self.filter.pids());
        }
    }

    /// The processes that meet a selector and are not targets yet.
    pub(super) fn newly_selected(&self, host: &'static dyn Host) -> Vec<u32> {
        if self.selectors.is_empty() {
            return Vec::new();
        }
        let is_selected = |&pid: &u32| {
            let name = if self.selectors.has_names() { host.name(pid) } else { None };
            name.is_some_and(|name| self.selectors.matches_name(host, pid, &name))
                || self.selectors.matches_cgroup(host, pid)
        };
        host.pids()
            .into_iter()
            .filter(|&pid| !self.contains(pid))
            .filter(|&pid| self.filter.scope() == Scope::Host || host.may_inspect(pid))
            .filter(is_selected)
            .collect()
    }

    pub(super) fn remove(&mut self, pid: u32) {
        self.filter.remove(pid);
        if let Some(pids) = &mut self.pids {
            pids.remove(&pid);
        }
    }

    pub(super) fn clear(&mut self) {
        self.filter.clear();
        self.pids.iter_mut().for_each(HashSet::clear);
    }
}

/// The descendants of `ancestors` that exist now.
pub(super) fn descendants(host: &'static dyn Host, ancestors: &[u32]) -> Vec<u32> {
    let mut children: HashMap<u32, Vec<u32>> = HashMap::default();
    for pid in host.pids() {
        children.entry(host.parent(pid).unwrap_or(0)).or_default().push(pid);
    }
    let (mut found, mut unvisited) = (Vec::new(), ancestors.to_vec());
    while let Some(pid) = unvisited.pop() {
        let next = children.remove(&pid).unwrap_or_default();
        unvisited.extend(&next);
        found.extend(next);
    }
    found
}
