//! Tells whether a class may have been unloaded between a sample and the reading of its methods.
//!
//! The next class that is loaded gets the freed addresses, and its methods look just as sound.

use std::ops::RangeInclusive;

use super::vm_structs::VmStructs;
use crate::context::Context;
use crate::memory::Memory;
use profiler_model::Language;

const COUNTER: &str = "java.cls.unloadedClasses";
const MOST_COUNTERS: u32 = 4096;

/// The address of the JVM's count of unloaded classes. With `-XX:-UsePerfData` there is none, and
/// the count of collections serves, which rises far more often.
pub(super) fn counter(tables: &VmStructs, memory: &dyn Memory) -> Option<u64> {
    perf_counter(tables, memory).or_else(|| {
        let heap = memory.word(tables.address("Universe", "_collectedHeap")?, 0)?;
        heap.checked_add(tables.offset("CollectedHeap", "_total_collections")?)
    })
}

fn perf_counter(tables: &VmStructs, memory: &dyn Memory) -> Option<u64> {
    let prologue = memory.word(tables.address("PerfMemory", "_prologue")?, 0)?;
    let field = |of, name, at| Some(u64::from(memory.u32(at, tables.offset(of, name)?)?));
    let mut entry = prologue.checked_add(field("PerfDataPrologue", "entry_offset", prologue)?)?;
    let count = field("PerfDataPrologue", "num_entries", prologue)?;
    for _ in 0..count.min(MOST_COUNTERS.into()) {
        let at = |name| entry.checked_add(field("PerfDataEntry", name, entry)?);
        if memory.c_string(at("name_offset")?, 128)? == COUNTER {
            return at("data_offset");
        }
        entry = at("entry_length")?;
    }
    None
}

/// The readings of the count.
#[derive(Default)]
pub(super) struct Unloadings {
    /// The last two, each with the time just after it.
    earlier: Option<(u64, u32)>,
    last: Option<(u64, u32)>,
    /// The horizon for which it was last read.
    read_for: u64,
}

impl Unloadings {
    /// The count at the sample lies in this range.
    pub(super) fn around(&mut self, context: &Context, address: u64) -> RangeInclusive<u32> {
        if std::mem::replace(&mut self.read_for, context.horizon) != context.horizon
            && let Some(count) = context.memory.u32(address, 0)
        {
            // Nothing is known of the moment before the first reading, which is taken at once.
            self.earlier = self.last.or(Some((0, count)));
            self.last = Some((context.memory.now(), count));
        }
        let before = self.earlier.filter(|&(time, _)| time <= context.time);
        let captured = context.captured_for(Language::Jvm).map(|it| it.anchor as u32);
        let least = before.map(|(_, count)| count).max(captured).unwrap_or(0);
        least..=self.last.map_or(least, |(_, count)| count.max(least))
    }
}
