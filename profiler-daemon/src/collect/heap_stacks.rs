//! Keeps the stacks of allocations until the heap watcher says what each stands for.

use foldhash::HashMap;
use profiler_model::Cost;

use super::stack_builder::StackBuilder;
use super::window::{HeapSamples, StackKey, Window};
use crate::heap::{self, CallId, Findings};

/// A window with more new ones than this closes early.
const MOST_NEW: usize = 500_000;

#[derive(Default)]
pub(super) struct HeapStacks {
    keys: HashMap<CallId, StackKey>,
    inherited: usize,
}

impl HeapStacks {
    pub(super) fn add(&mut self, id: CallId, key: StackKey) {
        self.keys.insert(id, key);
    }

    pub(super) fn is_full(&self) -> bool {
        self.keys.len() > self.inherited + MOST_NEW
    }

    /// The sampler has been drained since the findings were made.
    pub(super) fn close(
        &mut self,
        findings: Findings,
        window: &mut Window,
        builder: &mut StackBuilder,
    ) {
        let mut samples = HeapSamples::default();
        let add = |costs: &mut HashMap<StackKey, Cost>, key, bytes: f64| {
            if bytes >= 0.5 {
                *costs.entry(key).or_default() += Cost { count: 1, value: bytes.round() as u64 };
            }
        };
        for (id, bytes) in findings.allocated {
            self.keys.get(&id).into_iter().for_each(|&key| add(&mut samples.allocated, key, bytes));
        }
        for mut epoch in findings.epochs {
            epoch.blocks.retain(|block| self.keys.contains_key(&block.id));
            let keys: Vec<_> = epoch.blocks.iter().map(|block| self.keys[&block.id]).collect();
            let stacks: Vec<_> = keys.iter().map(|key| key.stack).collect();
            for (key, bytes) in keys.into_iter().zip(heap::judge(&epoch, &stacks)) {
                add(&mut samples.retained, key, bytes);
            }
        }
        let heaps = findings.heaps.into_values();
        samples.heaps = heaps.map(|(who, heap)| (builder.owner(who, window.end()), heap)).collect();
        window.heap = Some(samples);
        self.keys.retain(|id, _| id.time >= findings.wanted_from || findings.wanted.contains(id));
    }

    /// Into the next window.
    pub(super) fn move_stacks(&mut self, mut copy: impl FnMut(StackKey) -> StackKey) {
        let mut copies = HashMap::default();
        for key in self.keys.values_mut() {
            *key = *copies.entry(*key).or_insert_with(|| copy(*key));
        }
        self.inherited = self.keys.len();
    }
}
