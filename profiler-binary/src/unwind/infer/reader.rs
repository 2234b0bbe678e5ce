//! Reads the instructions of a binary, and only so many of them.

use foldhash::HashMap;
use iced_x86::InstructionInfoFactory;

use super::instruction::{Flow, Instruction};
use super::{aarch64, x86};
use crate::source::u32_at;
use crate::{Arch, Elf, Source};

const BLOCK: u64 = 2048;
const LONGEST_INSTRUCTION: u64 = 15;
/// For one question.
const MOST_INSTRUCTIONS: u32 = 30_000;

pub(super) struct Reader<'a, S> {
    pub(super) arch: Arch,
    /// By the addresses of functions, whether they were seen to return.
    pub(super) returning: HashMap<u64, bool>,
    elf: &'a Elf,
    source: &'a S,
    /// By number, each with the address of its first byte.
    blocks: HashMap<u64, (u64, Vec<u8>)>,
    factory: InstructionInfoFactory,
    left: u32,
}

impl<'a, S: Source> Reader<'a, S> {
    pub(super) fn new(elf: &'a Elf, source: &'a S) -> Option<Self> {
        let (blocks, factory) = (HashMap::default(), InstructionInfoFactory::new());
        Some(Self {
            arch: elf.arch?,
            returning: HashMap::default(),
            elf,
            source,
            blocks,
            factory,
            left: MOST_INSTRUCTIONS,
        })
    }

    pub(super) fn limited_to(self, instructions: u32) -> Self {
        Self { left: instructions, ..self }
    }

    pub(super) fn is_exhausted(&self) -> bool {
        self.left == 0
    }

    pub(super) fn is_stub(&self, address: u64) -> bool {
        self.elf.stub_table(address).is_some()
    }

    pub(super) fn at(&mut self, address: u64) -> Instruction {
        self.decode(address).unwrap_or(Instruction::new(4, Flow::Stop))
    }

    /// The calls that may end at `address`. On x86-64, bytes can be read in several ways.
    pub(super) fn calls_before(&mut self, address: u64) -> Vec<Option<u64>> {
        let lengths = if self.arch == Arch::X86_64 { 2..=7 } else { 4..=4 };
        let call = |len| match self.at(address.wrapping_sub(len)) {
            Instruction { len: own, flow: Flow::Call(target), .. } if own == len => Some(target),
            _ => None,
        };
        let mut calls: Vec<_> = lengths.filter_map(call).collect();
        calls.retain(|target| target.is_none_or(|target| self.elf.has_bytes_at(target)));
        calls
    }

    fn decode(&mut self, address: u64) -> Option<Instruction> {
        self.left = self.left.checked_sub(1)?;
        let segment = self.elf.segment_start(address)?;
        let (start, bytes) = self.blocks.entry(address / BLOCK).or_insert_with(|| {
            let start = (address - address % BLOCK).max(segment);
            let bytes = self.elf.bytes_at(self.source, start, BLOCK + LONGEST_INSTRUCTION);
            (start, bytes.unwrap_or_default())
        });
        let bytes = bytes.get(address.checked_sub(*start)? as usize..)?;
        Some(match self.arch {
            Arch::X86_64 => x86::decode(bytes, address, &mut self.factory),
            Arch::Aarch64 => aarch64::decode(u32_at(bytes, 0)?, address),
        })
    }
}
