//! Made-up memory for tests.

use std::cell::Cell;
use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::context::Stack;
use crate::memory::Memory;

pub(crate) fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(97), failure_persistence: None, ..Config::default() }
}

/// Small numbers, pointers with and without tags, and anything.
pub(crate) fn words() -> impl Strategy<Value = Vec<u64>> {
    let word = prop_oneof![any::<u64>(), 0..64_u64, 0x10_0000..0x10_0200_u64, Just(u64::MAX)];
    prop::collection::vec(word, 1..40)
}

/// These words over and over. It counts its reads.
pub(crate) struct Garbage {
    words: Vec<u64>,
    pub(crate) reads: Cell<u64>,
}

/// Bytes at chosen addresses, and nothing elsewhere.
#[derive(Default)]
pub(crate) struct Sparse(BTreeMap<u64, u8>);

impl Garbage {
    pub(crate) fn new(words: Vec<u64>) -> Self {
        Self { words, reads: Cell::new(0) }
    }
}

impl Memory for Garbage {
    fn read(&self, address: u64, bytes: &mut [u8]) -> Option<()> {
        self.reads.set(self.reads.get() + 1);
        address.checked_add(bytes.len() as u64).filter(|&end| end < 1 << 52)?;
        for (byte, at) in bytes.iter_mut().zip(address..) {
            *byte = self.words[(at / 8) as usize % self.words.len()].to_ne_bytes()[at as usize % 8];
        }
        Some(())
    }

    fn is_forbidden(&self) -> bool {
        false
    }

    fn now(&self) -> u64 {
        0
    }
}

impl Sparse {
    pub(crate) fn put(&mut self, address: u64, bytes: &[u8]) {
        self.0.extend((address..).zip(bytes.iter().copied()));
    }

    pub(crate) fn put_word(&mut self, address: u64, word: u64) {
        self.put(address, &word.to_ne_bytes());
    }
}

impl Memory for Sparse {
    fn read(&self, address: u64, bytes: &mut [u8]) -> Option<()> {
        for (byte, offset) in bytes.iter_mut().zip(0..) {
            *byte = *self.0.get(&address.checked_add(offset)?)?;
        }
        Some(())
    }

    fn is_forbidden(&self) -> bool {
        false
    }

    fn now(&self) -> u64 {
        0
    }
}

impl<T: Memory> Stack for T {
    fn word(&self, address: u64) -> Option<u64> {
        (self as &dyn Memory).word(address, 0)
    }

    fn peek(&self, address: u64) -> Option<u64> {
        Stack::word(self, address)
    }

    fn is_generated(&self, address: u64) -> Option<bool> {
        Some(address.is_multiple_of(2))
    }
}
