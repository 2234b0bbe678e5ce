//! Addresses that are spread evenly over a binary's code, to stand for a recording's samples.

use std::fs::File;

use profiler_binary::Elf;
use profiler_binary::unwind::Tables;

const ADDRESSES: u64 = 64;

/// Each in order.
#[derive(Default)]
pub(super) struct Sample {
    with_tables: Vec<u64>,
    others: Vec<u64>,
}

impl Sample {
    pub(super) fn of(elf: &Elf, file: &File) -> Self {
        let Some(text) = elf.section(".text") else { return Self::default() };
        let tables = Tables::load(elf, file);
        let place = |at| text.address.wrapping_add(text.size.wrapping_mul(at) / ADDRESSES);
        let has_table = |&address: &u64| {
            tables.function_start(elf, file, address).is_some_and(|start| start != elf.entry)
        };
        let (with_tables, others) = (0..ADDRESSES).map(place).partition(has_table);
        Self { with_tables, others }
    }

    /// A few tables come with the compiler's own routines, whatever the flags.
    pub(super) fn has_tables(&self) -> bool {
        self.with_tables.len() as u64 >= ADDRESSES / 16
    }

    /// What no table covers is mostly padding and start-up code, unless that is all of it.
    pub(super) fn of_own_code(self) -> Vec<u64> {
        if self.has_tables() { self.with_tables } else { self.others }
    }
}
