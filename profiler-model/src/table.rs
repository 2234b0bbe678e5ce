//! Interned tables and the typed handles into them.

use std::borrow::Borrow;
use std::hash::{BuildHasher, Hash};

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use hashbrown::hash_table::Entry;

macro_rules! handle {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub(crate) u32);

        impl $name {
            /// The handle's index in its table, for side tables.
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }
    };
}

handle!(
    /// A string of one profile. The default is the empty string.
    StringId
);
handle!(
    /// A binary of one profile. The default stands for none.
    ModuleId
);
handle!(
    /// A function of one profile. The default has no name.
    FunctionId
);
handle!(
    /// A series of one profile. The default is the one that reports show.
    SeriesId
);
handle!(
    /// A frame of one profile.
    FrameId
);
handle!(
    /// A stack of one profile. The default is the empty stack; a stack comes after its parent.
    StackId
);
handle!(
    /// A set of labels of one profile. The default is the empty set.
    LabelSetId
);

/// Values stored once each and numbered in order of arrival.
///
/// It spends 5 bytes a slot where `IndexSet` spends 17, which counts with millions of stacks.
#[derive(Clone, Debug)]
pub struct Table<T> {
    values: Vec<T>,
    index: HashTable<u32>,
    hasher: RandomState,
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self { values: Vec::new(), index: HashTable::new(), hasher: RandomState::default() }
    }
}

impl<T: Hash + Eq> Table<T> {
    /// The number of `key`, which `own` turns into a value if it is new.
    pub fn intern<K>(&mut self, key: &K, own: impl FnOnce(&K) -> T) -> u32
    where
        K: Hash + Eq + ?Sized,
        T: Borrow<K>,
    {
        let Self { values, index, hasher } = self;
        let same = |&at: &u32| values[at as usize].borrow() == key;
        let rehash = |&at: &u32| hasher.hash_one(&values[at as usize]);
        match index.entry(hasher.hash_one(key), same, rehash) {
            Entry::Occupied(found) => *found.get(),
            Entry::Vacant(slot) => {
                let at = values.len() as u32;
                slot.insert(at);
                values.push(own(key));
                at
            }
        }
    }

    /// As [`Self::intern`], for the nodes of a tree, of which `node` must name its `parent`.
    ///
    /// Most nodes come right after their parent and are found there, so only branches are hashed.
    /// [`Self::find`] does not see the others.
    #[inline]
    pub fn intern_child(&mut self, parent: u32, node: T) -> u32
    where
        T: Copy,
    {
        let next = parent as usize + 1;
        if next == self.values.len() {
            self.values.push(node);
        } else if self.values.get(next) != Some(&node) {
            return self.intern(&node, |&node| node);
        }
        next as u32
    }

    /// Makes room for so many more values, which saves hashing all again as they come.
    pub fn reserve(&mut self, more: usize) {
        let Self { values, index, hasher } = self;
        index.reserve(more, |&at| hasher.hash_one(&values[at as usize]));
        values.reserve(more);
    }

    pub fn find<K>(&self, key: &K) -> Option<u32>
    where
        K: Hash + Eq + ?Sized,
        T: Borrow<K>,
    {
        let same = |&at: &u32| self.values[at as usize].borrow() == key;
        self.index.find(self.hasher.hash_one(key), same).copied()
    }

    /// Every value, at the index of its number.
    pub fn values(&self) -> &[T] {
        &self.values
    }
}
