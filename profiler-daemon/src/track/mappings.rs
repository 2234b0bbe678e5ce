//! The executable mappings of one process.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use profiler_runtime::Runtime;
use profiler_runtime::address_map::{AddressMap, Covering};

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
    /// Disjoint. A list would be shifted for each new one, since the kernel maps from the top down.
    all: AddressMap<Mapping>,
    /// Equal versions have equal mappings. That of none is 0.
    pub(crate) version: u64,
    /// The version at which a binary with a runtime or a publisher of requests last came or went.
    /// Only then is it worth a search for those.
    pub(crate) runtimes_version: u64,
    /// How many there were when they were read from `/proc`.
    listed: usize,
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

    fn has_runtime_or_publisher(&self) -> bool {
        self.binary().is_some_and(|binary| binary.runtime.is_some() || binary.is_publisher())
    }

    /// What the loader has added to the addresses of its binary.
    pub(super) fn bias(&self) -> Option<u64> {
        let address = self.binary()?.elf.as_ref().ok()?.address_of(self.offset)?;
        Some(self.addresses.start.wrapping_sub(address))
    }
}

impl Covering for Mapping {
    fn addresses(&self) -> &Range<u64> {
        &self.addresses
    }

    fn part(&self, addresses: Range<u64>) -> Self {
        Self { offset: self.offset_of(addresses.start), addresses, ..self.clone() }
    }
}

impl Mappings {
    /// From all that `/proc` lists.
    pub(super) fn listed(all: impl Iterator<Item = Mapping>) -> Self {
        let mut mappings = Self::default();
        all.for_each(|mapping| mappings.insert(mapping));
        let listed = mappings.all.values().len();
        Self { listed, ..mappings }
    }

    pub(crate) fn find(&self, address: u64) -> Option<&Mapping> {
        self.all.find(address)
    }

    /// In order of address.
    pub(crate) fn iter(&self) -> impl Iterator<Item = &Mapping> {
        self.all.values()
    }

    /// Like `mmap`, it replaces whatever lay at its addresses.
    pub(crate) fn insert(&mut self, new: Mapping) {
        static NEXT_VERSION: AtomicU64 = AtomicU64::new(1);
        if new.addresses.is_empty() {
            return;
        }
        self.version = NEXT_VERSION.fetch_add(1, Ordering::Relaxed);
        let mut concerns_runtimes = new.has_runtime_or_publisher();
        self.all.insert(new, |old| concerns_runtimes |= old.has_runtime_or_publisher());
        if concerns_runtimes {
            self.runtimes_version = self.version;
        }
    }

    /// Where the kernel's limit is raised, a process can really have more. It is then not read from
    /// `/proc` again for each new one.
    pub(crate) fn is_overgrown(&self) -> bool {
        self.all.values().len() > MOST_MAPPINGS.max(2 * self.listed)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_process_that_really_has_too_many_mappings_is_read_again_only_when_they_have_doubled() {
        let page = |at: u64| {
            let addresses = at << 12..(at + 1) << 12;
            Mapping { addresses, offset: 0, inode: 0, device: 0, backing: Backing::Generated }
        };
        let mut mappings = Mappings::listed((0..70_000).map(page));
        (70_000..140_000).for_each(|at| mappings.insert(page(at)));
        assert!(!mappings.is_overgrown());
        assert_eq!(mappings.runtimes_version, 0, "generated code must not cause a search");
        mappings.insert(page(140_000));
        assert!(mappings.is_overgrown());
    }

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
