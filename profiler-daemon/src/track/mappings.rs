//! The executable mappings of one process.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use profiler_runtime::Runtime;

use super::binary::Binary;

#[derive(Clone)]
pub(crate) struct Mapping {
    pub(crate) addresses: Range<u64>,
    /// Of the first address, in the file.
    pub(crate) offset: u64,
    pub(super) inode: u64,
    pub(super) device: u64,
    pub(crate) backing: Backing,
}

#[derive(Clone)]
pub(crate) enum Backing {
    Binary(Arc<Binary>),
    /// By a just-in-time compiler.
    Generated,
    /// The kernel's page for the probes of a process, to which probed functions return.
    Probes,
}

#[derive(Clone, Default)]
pub(crate) struct Mappings {
    /// Sorted and disjoint.
    list: Vec<Mapping>,
    /// Equal versions have equal lists. That of the empty one is 0.
    pub(crate) version: u64,
}

/// The kernel's default `vm.max_map_count`. It reports no unmapping, so stale ones could pile up.
const MOST_MAPPINGS: usize = 65_530;

impl Mapping {
    /// Where one of its addresses lies in the file.
    pub(crate) fn offset_of(&self, address: u64) -> u64 {
        address.wrapping_sub(self.addresses.start).wrapping_add(self.offset)
    }

    /// Whether it is generated code in memory that other processes can map too.
    pub(crate) fn is_shared_code(&self) -> bool {
        matches!(self.backing, Backing::Generated) && self.inode != 0
    }

    /// The runtime that its binary holds, with what the loader has added to the binary's addresses.
    pub(crate) fn runtime(&self) -> Option<(&Arc<dyn Runtime>, u64)> {
        Some((self.binary()?.runtime.as_ref()?, self.bias()?))
    }

    pub(crate) fn binary(&self) -> Option<&Arc<Binary>> {
        match &self.backing {
            Backing::Binary(binary) => Some(binary),
            Backing::Generated | Backing::Probes => None,
        }
    }

    /// What the loader has added to the addresses of its binary.
    pub(super) fn bias(&self) -> Option<u64> {
        let address = self.binary()?.elf.as_ref().ok()?.address_of(self.offset)?;
        Some(self.addresses.start.wrapping_sub(address))
    }
}

impl Mappings {
    pub(crate) fn find(&self, address: u64) -> Option<&Mapping> {
        let at = self.list.partition_point(|mapping| mapping.addresses.end <= address);
        self.list.get(at).filter(|mapping| mapping.addresses.start <= address)
    }

    /// In order of address.
    pub(crate) fn iter(&self) -> impl Iterator<Item = &Mapping> {
        self.list.iter()
    }

    /// Like `mmap`, it replaces whatever lay at its addresses.
    pub(crate) fn insert(&mut self, new: Mapping) {
        static NEXT_VERSION: AtomicU64 = AtomicU64::new(1);
        self.version = NEXT_VERSION.fetch_add(1, Ordering::Relaxed);
        let Range { start, end } = new.addresses;
        let first = self.list.partition_point(|old| old.addresses.end <= start);
        let after = self.list.partition_point(|old| old.addresses.start < end).max(first);
        let overlapped = &self.list[first..after];
        let before = overlapped.first().filter(|old| old.addresses.start < start);
        let before =
            before.map(|old| Mapping { addresses: old.addresses.start..start, ..old.clone() });
        let behind = overlapped.last().filter(|old| old.addresses.end > end).map(|old| Mapping {
            addresses: end..old.addresses.end,
            offset: old.offset.wrapping_add(end - old.addresses.start),
            ..old.clone()
        });
        self.list.splice(first..after, before.into_iter().chain([new]).chain(behind));
    }

    pub(crate) fn is_overgrown(&self) -> bool {
        self.list.len() > MOST_MAPPINGS
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded_proptest())]

        #[test]
        fn an_address_belongs_to_the_last_mapping_that_covered_it(
            maps in prop::collection::vec((0..60_u64, 1..20_u64, 0..1000_u64), 0..20)
        ) {
            let (mut mappings, mut offset_at) = (Mappings::default(), [None; 80]);
            for (start, len, offset) in maps {
                mappings.insert(Mapping { addresses: start..start + len, offset, inode: 0, device: 0, backing: Backing::Generated });
                (0..len).for_each(|at| offset_at[(start + at) as usize] = Some(offset + at));
            }
            for address in 0..80 {
                let found = mappings.find(address).map(|it| it.offset + address - it.addresses.start);
                prop_assert_eq!(found, offset_at[address as usize]);
            }
        }
    }
}
