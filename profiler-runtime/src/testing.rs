//! Made-up memory for tests.

use std::cell::Cell;
use std::collections::BTreeMap;

use profiler_binary::Arch;
use profiler_binary::unwind::FrameAddress;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed};

use crate::cache::Cache;
use crate::context::{Context, MachineFrame, Stack};
use crate::memory::Memory;
use crate::runtime::Reader;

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

/// Structures that lie one after the other, and zeroes after them.
#[derive(Clone, Default)]
pub(crate) struct Arena(Vec<u64>);

/// Which word changes, and how.
pub(crate) type Damage = (Index, Change);

#[derive(Clone, Debug)]
pub(crate) enum Change {
    To(u64),
    ToOther(Index),
    Byte(usize, u8),
}

pub(crate) fn damage() -> impl Strategy<Value = Vec<Damage>> {
    let extremes = prop::sample::select(&[0, 1, u64::MAX, u64::MAX << 32, u64::MAX >> 1][..]);
    let change = prop_oneof![
        prop_oneof![any::<u64>(), extremes].prop_map(Change::To),
        any::<Index>().prop_map(Change::ToOther),
        (0..8_usize, any::<u8>()).prop_map(|(at, byte)| Change::Byte(at, byte)),
    ];
    prop::collection::vec((any::<Index>(), change), 1..6)
}

/// The words of some bytes, with at least one zero after them.
pub(crate) fn packed(bytes: &[u8]) -> Vec<u64> {
    let mut words = vec![0; bytes.len() / 8 + 1];
    bytemuck::cast_slice_mut(&mut words)[..bytes.len()].copy_from_slice(bytes);
    words
}

impl Arena {
    const START: u64 = 0x10_0000;
    const BYTES: u64 = 1 << 20;

    /// The address of the next structure.
    pub(crate) fn end(&self) -> u64 {
        Self::START + 8 * self.0.len() as u64
    }

    /// Returns their address.
    pub(crate) fn add(&mut self, words: &[u64]) -> u64 {
        let address = self.end();
        self.0.extend(words);
        address
    }

    pub(crate) fn damaged(&self, damage: &[Damage]) -> Self {
        let mut words = self.0.clone();
        for (at, change) in damage {
            let word = at.get_mut(&mut words);
            match *change {
                Change::To(value) => *word = value,
                Change::ToOther(other) => *word = *other.get(&self.0),
                Change::Byte(at, byte) => bytemuck::bytes_of_mut(word)[at] = byte,
            }
        }
        Self(words)
    }

    /// What a reader finds in a frame, as `name:line` or as the reason why there is no name.
    pub(crate) fn names(
        &self,
        reader: &mut dyn Reader,
        arch: Arch,
        address: FrameAddress,
        fp: u64,
        is_builtin: bool,
    ) -> Vec<String> {
        let mut cache = Cache::default();
        let mut context = context(arch, self, &mut cache);
        let (sp, is_leaf) = (fp - 80, matches!(address, FrameAddress::Interrupted(_)));
        let registers = [sp; 32];
        let registers = is_leaf.then_some(&registers);
        let frame = MachineFrame {
            address,
            sp,
            fp: Some(fp),
            registers,
            is_builtin,
            calls_function: false,
        };
        let mut found = Vec::new();
        reader.visit(&mut context, &frame, &mut found);
        let shown = found.iter().map(|frame| match &frame.function {
            Ok(function) => format!("{}:{}", function.name, frame.line),
            Err(reason) => format!("{reason:?}"),
        });
        shown.collect()
    }
}

impl Memory for Arena {
    fn read(&self, address: u64, bytes: &mut [u8]) -> Option<()> {
        let start = address.checked_sub(Self::START)?;
        start.checked_add(bytes.len() as u64).filter(|&end| end <= Self::BYTES)?;
        let own: &[u8] = bytemuck::cast_slice(&self.0).get(start as usize..).unwrap_or_default();
        let len = own.len().min(bytes.len());
        bytes[..len].copy_from_slice(&own[..len]);
        bytes[len..].fill(0);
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

/// That of a first sample, with a whole native stack and no captured frames.
pub(crate) fn context<'a, M: Memory + Stack>(
    arch: Arch,
    memory: &'a M,
    cache: &'a mut Cache,
) -> Context<'a> {
    Context {
        arch,
        memory,
        stack: memory,
        captured: None,
        cache,
        process: 1,
        time: 1,
        horizon: 1,
        is_native_whole: true,
        was_late: false,
        wanted_root: None,
    }
}
