//! Tells the BPF walker which recipe each process has, as soon as it maps a runtime.

use foldhash::HashMap;
use profiler_common::recipe::start;

use super::mappings::Mapping;
use crate::capture::TargetFilter;
use crate::system::clock::SECOND;

/// A process of this age or less may be about to end, and take its compiled code along.
const YOUNG: u64 = 2 * SECOND;

#[derive(Clone, Copy, Default, PartialEq)]
struct Given {
    number: u32,
    root: u64,
    /// One of [`start`].
    start: u32,
}

/// By process. Each is a target, so their number is bounded.
#[derive(Default)]
pub(super) struct Recipes(HashMap<u32, Given>);

impl Recipes {
    pub(super) fn note_mapping(
        &mut self,
        filter: &mut dyn TargetFilter,
        pid: u32,
        mapping: &Mapping,
        now: u64,
    ) {
        let Some((runtime, bias)) = mapping.runtime() else { return };
        let Some((recipe, root)) = runtime.recipe() else { return };
        let (number, root) = (filter.install(recipe), root.map_or(0, |it| it.wrapping_add(bias)));
        // A process has one recipe. An interpreter cannot do without its own, and the others can.
        // Python comes first, since a program that links to several interpreters most often runs it.
        let is_python = |start| start == start::THREAD_STATE;
        let gives_way = |old: &Given| {
            old.number == number
                || start::is_needed(old.start) && (is_python(old.start) || !is_python(recipe.start))
        };
        if !self.0.get(&pid).is_some_and(gives_way) {
            // The walker wakes the daemon for each new function that it captures.
            let urgent_until = if start::is_needed(recipe.start) { 0 } else { now + YOUNG };
            self.give(filter, pid, Given { number, root, start: recipe.start }, urgent_until);
        }
    }

    /// The kernel has done the same, unless the fork came before the parent had its recipe.
    pub(super) fn note_fork(&mut self, filter: &mut dyn TargetFilter, pid: u32, parent: u32) {
        match self.0.get(&parent) {
            Some(&given) => self.give(filter, pid, given, 0),
            None => self.forget(pid),
        }
    }

    pub(super) fn note_exec(&mut self, filter: &mut dyn TargetFilter, pid: u32) {
        if self.0.contains_key(&pid) {
            self.give(filter, pid, Given::default(), 0);
            self.forget(pid);
        }
    }

    /// For a recipe that walks no frames, and whose root only the running process tells.
    pub(super) fn set_root(&mut self, filter: &mut dyn TargetFilter, pid: u32, root: u64) {
        if self.0.get(&pid).is_some_and(|given| given.start == start::NONE) {
            filter.update(pid, &|target| target.root = root);
        }
    }

    pub(super) fn forget(&mut self, pid: u32) {
        self.0.remove(&pid);
    }

    fn give(&mut self, filter: &mut dyn TargetFilter, pid: u32, given: Given, urgent_until: u64) {
        self.0.insert(pid, given);
        filter.update(pid, &|target| {
            target.recipe = given.number;
            target.root = given.root;
            target.urgent_until = urgent_until;
        });
    }
}
