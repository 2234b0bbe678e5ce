//! The daemon's side of the kernel's list of targets, and of what the kernel tells of processes.

use std::os::fd::{AsFd, BorrowedFd};

use aya::maps::{Array, HashMap, MapData, RingBuf};
use profiler_common::Target;
use profiler_common::process::{ProcessEvent, kind};
use profiler_common::recipe::Recipe;

use crate::capture::record::Record;
use crate::capture::sampler::TargetFilter;
use crate::system::perf::Scope;

/// The ring puts a header before each event.
const BYTES_AN_EVENT: usize = size_of::<ProcessEvent>() + 8;
const TARGET_WORDS: usize = size_of::<Target>() / 8;
const RECIPE_WORDS: usize = size_of::<Recipe>() / 8;
const NEW_TARGET: [u64; TARGET_WORDS] = [0; _];

pub(super) struct KernelFilter {
    pub(super) targets: HashMap<MapData, u32, [u64; TARGET_WORDS]>,
    pub(super) recipes: Array<MapData, [u64; RECIPE_WORDS]>,
    /// Those in `recipes`, from number 1 on.
    pub(super) installed: Vec<Recipe>,
    pub(super) threads: HashMap<MapData, u64, [u64; 5]>,
    pub(super) events: RingBuf<MapData>,
    pub(super) event_bytes: usize,
    pub(super) samples_all: bool,
}

impl TargetFilter for KernelFilter {
    fn scope(&self) -> Scope {
        Scope::Host
    }

    fn add(&mut self, pid: u32, _: u64) -> bool {
        self.targets.insert(pid, NEW_TARGET, 0).is_ok()
    }

    fn add_child(&mut self, pid: u32, _: u64) {
        const ONLY_IF_ABSENT: u64 = 1;
        // If the map is full, the kernel has counted that.
        let _ = self.targets.insert(pid, NEW_TARGET, ONLY_IF_ABSENT);
    }

    fn update(&mut self, pid: u32, change: &dyn Fn(&mut Target)) {
        // The ID may have passed to a process that is no target.
        const ONLY_IF_PRESENT: u64 = 2;
        let mut entry = self.targets.get(&pid, 0).unwrap_or(NEW_TARGET);
        change(bytemuck::cast_mut(&mut entry));
        let _ = self.targets.insert(pid, entry, if self.samples_all { 0 } else { ONLY_IF_PRESENT });
    }

    fn install(&mut self, recipe: &Recipe) -> u32 {
        let at = self.installed.iter().position(|known| known == recipe);
        let number = at.unwrap_or(self.installed.len()) as u32 + 1;
        if at.is_none() {
            if self
                .recipes
                .set(number, bytemuck::cast::<_, [u64; RECIPE_WORDS]>(*recipe), 0)
                .is_err()
            {
                return 0;
            }
            self.installed.push(*recipe);
        }
        number
    }

    fn remove(&mut self, pid: u32) {
        let _ = self.targets.remove(&pid);
    }

    fn pids(&self) -> Vec<u32> {
        self.targets.keys().flatten().collect()
    }

    fn clear(&mut self) {
        self.pids().into_iter().for_each(|pid| self.remove(pid));
        for task in self.threads.keys().flatten().collect::<Vec<_>>() {
            let _ = self.threads.remove(&task);
        }
    }

    fn selections(&self) -> Option<BorrowedFd<'_>> {
        Some(self.events.as_fd())
    }

    fn take_records(&mut self, records: &mut Vec<(u64, Record)>) {
        let mut room = self.event_bytes;
        while let Some(bytes) = self.events.next() {
            let Ok(event) = bytemuck::try_from_bytes::<ProcessEvent>(&bytes) else { continue };
            records.extend(records_of(event).map(|record| (event.time, record)));
            room -= BYTES_AN_EVENT;
            if room < BYTES_AN_EVENT {
                // The ring was full, and what came next is missing.
                records.push((event.time, Record::Lost(1)));
                return;
            }
        }
    }
}

fn records_of(event: &ProcessEvent) -> impl Iterator<Item = Record> {
    let &ProcessEvent { pid, hierarchy, start, end, .. } = event;
    let selected = (event.is_selected != 0)
        .then_some(Record::Selected { pid, is_in_execve: event.is_in_execve != 0 });
    let told = event.text.get(start as usize..end as usize).map(|text| match event.kind {
        kind::COMMAND_LINE => Record::CommandLine { pid, bytes: text.to_vec() },
        _ if text.is_empty() => Record::Cgroup { pid, hierarchy, path: "/".to_owned() },
        _ => Record::Cgroup { pid, hierarchy, path: String::from_utf8_lossy(text).into_owned() },
    });
    selected.into_iter().chain(told)
}
