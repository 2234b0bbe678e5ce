//! The way of summed windows into a profile: from stored IDs to slots, and from those to handles.

use std::collections::BTreeMap;

use profiler_model::{Cost, Event, LabelSetId, Profile, SeriesId, StackId, Table, WaitCount};

use crate::dictionary::WantedStacks;
use crate::error::Result;
use crate::samples::{Relabel, StoredEvent, Sum};

/// The windows of one folder, with stacks and label sets still as IDs.
#[derive(Default)]
pub(super) struct FolderSums {
    pub(super) samples: BTreeMap<SeriesId, Sum>,
    pub(super) wait_counts: Option<Sum>,
    pub(super) events: Vec<(SeriesId, StoredEvent)>,
}

/// What is to be read from a folder's dictionaries.
#[derive(Default)]
pub(super) struct Wanted {
    pub(super) stacks: WantedStacks,
    pub(super) label_sets: Table<u64>,
}

/// The numbers that [`Wanted`] has for a stack and a label set.
type Slots = (u32, u32);

/// [`FolderSums`], added up.
pub(super) struct Entries {
    samples: Vec<(SeriesId, Vec<(Slots, Cost)>)>,
    wait_counts: Vec<(Slots, Cost)>,
    events: Vec<(SeriesId, StoredEvent)>,
    event_slots: Vec<Slots>,
}

impl Wanted {
    pub(super) fn entries_of(
        &mut self,
        FolderSums { samples, wait_counts, events }: FolderSums,
        relabel: &mut impl Relabel,
    ) -> Result<Entries> {
        let mut add_up = |sum: Sum| -> Result<_> {
            let mut entries = Vec::new();
            sum.for_each(relabel, |entry| {
                entries.push((self.want(entry.stack, entry.labels), entry.cost));
                Ok(())
            })?;
            Ok(entries)
        };
        let samples = samples.into_iter().map(|(series, sum)| Ok((series, add_up(sum)?)));
        Ok(Entries {
            samples: samples.collect::<Result<_>>()?,
            wait_counts: wait_counts.map(add_up).transpose()?.unwrap_or_default(),
            event_slots: events.iter().map(|(_, it)| self.want(it.stack, it.labels)).collect(),
            events,
        })
    }

    #[inline]
    fn want(&mut self, stack: u64, labels: u64) -> Slots {
        (self.stacks.want(stack), self.label_sets.intern(&labels, Clone::clone))
    }
}

impl Entries {
    /// Of the samples, each with the slot of its stack.
    pub(super) fn costs(&self) -> impl Iterator<Item = (usize, Cost)> + Clone {
        let all = self.samples.iter().flat_map(|(_, entries)| entries);
        all.map(|&((stack, _), cost)| (stack as usize, cost))
    }

    /// `stacks` and `label_sets` are by slot.
    pub(super) fn add_to(
        self,
        profile: &mut Profile,
        stacks: &[StackId],
        label_sets: &[LabelSetId],
    ) {
        let handles =
            |(stack, labels): Slots| (stacks[stack as usize], label_sets[labels as usize]);
        for (series, entries) in self.samples {
            profile.all_series_mut()[series.index()].reserve(entries.len());
            for (slots, cost) in entries {
                let (stack, labels) = handles(slots);
                profile.add_to(series, stack, labels, cost);
            }
        }
        for (slots, Cost { count, value }) in self.wait_counts {
            let sum = profile.wait_counts.entry(handles(slots)).or_default();
            sum.merge(WaitCount { count, longest: value });
        }
        for ((series, event), slots) in self.events.into_iter().zip(self.event_slots) {
            let (stack, labels) = handles(slots);
            let StoredEvent { time, tid, kind, weight, span, .. } = event;
            profile.events.push(Event { time, tid, kind, series, stack, labels, weight, span });
        }
    }
}
