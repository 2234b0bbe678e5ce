//! Disjoint ranges of addresses, in which a new one replaces whatever lay there, as with `mmap`.

use std::collections::BTreeMap;
use std::ops::{Bound, Range};

/// What covers a range of addresses.
pub trait Covering {
    fn addresses(&self) -> &Range<u64>;

    /// What is left of it at some of those.
    fn part(&self, addresses: Range<u64>) -> Self;
}

#[derive(Clone)]
pub struct AddressMap<T> {
    by_end: BTreeMap<u64, T>,
}

impl<T> Default for AddressMap<T> {
    fn default() -> Self {
        Self { by_end: BTreeMap::new() }
    }
}

impl<T: Covering> AddressMap<T> {
    pub fn find(&self, address: u64) -> Option<&T> {
        self.first_beyond(address).filter(|it| it.addresses().start <= address)
    }

    /// In order of address.
    pub fn values(&self) -> impl ExactSizeIterator<Item = &T> {
        self.by_end.values()
    }

    /// `on_overlap` sees each that loses addresses to it. One without addresses is left out.
    pub fn insert(&mut self, new: T, mut on_overlap: impl FnMut(&T)) {
        let Range { start, end } = *new.addresses();
        if start >= end {
            return;
        }
        while let Some(old) = self.first_beyond(start).map(|it| it.addresses().clone())
            && old.start < end
            && let Some(whole) = self.by_end.remove(&old.end)
        {
            on_overlap(&whole);
            let rests = [old.start..start, end..old.end].into_iter().filter(|it| !it.is_empty());
            self.by_end.extend(rests.map(|rest| (rest.end, whole.part(rest))));
        }
        self.by_end.insert(end, new);
    }

    fn first_beyond(&self, address: u64) -> Option<&T> {
        let (_, first) = self.by_end.range((Bound::Excluded(address), Bound::Unbounded)).next()?;
        Some(first)
    }
}

/// Of ranges that are disjoint.
impl<T: Covering> FromIterator<T> for AddressMap<T> {
    fn from_iter<All: IntoIterator<Item = T>>(all: All) -> Self {
        Self { by_end: all.into_iter().map(|it| (it.addresses().end, it)).collect() }
    }
}
