//! Bounded reads of a process's memory.

use profiler_common::recipe::{Buffer, Recipe, RuntimeFrame, WideFrame};

const PAGE: u64 = 4096;

/// The memory of a running process.
pub trait Memory {
    /// Fills all of `bytes`.
    fn read(&self, address: u64, bytes: &mut [u8]) -> Option<()>;

    /// Whether a read has failed for want of permission.
    fn is_forbidden(&self) -> bool;

    /// By the clock of the samples.
    fn now(&self) -> u64;
}

/// A copy of one structure. What lies outside it reads as 0.
pub(crate) struct Block(pub(crate) Vec<u8>);

impl dyn Memory + '_ {
    /// The caller bounds `len`.
    pub(crate) fn bytes(&self, address: u64, len: u64) -> Option<Vec<u8>> {
        let mut bytes = vec![0; len as usize];
        self.read(address, &mut bytes)?;
        Some(bytes)
    }

    pub(crate) fn block(&self, address: u64, len: u64) -> Option<Block> {
        self.bytes(address, len).map(Block)
    }

    pub(crate) fn array<const N: usize>(&self, address: u64, offset: u64) -> Option<[u8; N]> {
        let mut bytes = [0; N];
        self.read(address.checked_add(offset)?, &mut bytes)?;
        Some(bytes)
    }

    pub(crate) fn word(&self, address: u64, offset: u64) -> Option<u64> {
        self.array(address, offset).map(u64::from_ne_bytes)
    }

    pub(crate) fn u32(&self, address: u64, offset: u64) -> Option<u32> {
        self.array(address, offset).map(u32::from_ne_bytes)
    }

    pub(crate) fn u16(&self, address: u64, offset: u64) -> Option<u16> {
        self.array(address, offset).map(u16::from_ne_bytes)
    }

    pub(crate) fn c_string(&self, address: u64, limit: u64) -> Option<String> {
        Some(String::from_utf8_lossy(&self.c_bytes(address, limit)?).into_owned())
    }

    /// A C string of fewer than `limit` bytes. The page after its end may not be mapped.
    pub(crate) fn c_bytes(&self, address: u64, limit: u64) -> Option<Vec<u8>> {
        let mut bytes = self.bytes(address, limit.min(PAGE - address % PAGE))?;
        if !bytes.contains(&0) {
            let len = bytes.len() as u64;
            bytes.extend(self.bytes(address.checked_add(len)?, limit - len)?);
        }
        bytes.truncate(memchr::memchr(0, &bytes)?);
        Some(bytes)
    }

    /// The stamp that the walker would give `function` now. It makes the recipe's loads from the
    /// first that reads through the function.
    pub(crate) fn stamp(&self, recipe: &Recipe, function: u64) -> u64 {
        let mut buffer: Buffer = [0; _];
        buffer[recipe.function as usize] = function;
        self.repeat_loads(recipe, recipe.function, &mut buffer);
        recipe.stamp(&buffer)
    }

    /// The walker's buffer, if the function of `wide` still has its stamp. The loads from the first
    /// that reads through the word `from` are made again, and may use any word that was sent.
    pub(crate) fn confirm(&self, recipe: &Recipe, from: u32, wide: &WideFrame) -> Option<Buffer> {
        let (mut buffer, RuntimeFrame { function, code, mark, stamp, .. }) = ([0; _], wide.frame);
        let words = [recipe.function, recipe.code, recipe.mark].into_iter().chain(recipe.extra);
        for (word, sent) in words.zip([function, code, mark].into_iter().chain(wide.extra)) {
            buffer[word as usize] = sent;
        }
        self.repeat_loads(recipe, from, &mut buffer);
        (recipe.stamp(&buffer) == stamp).then_some(buffer)
    }

    pub(crate) fn repeat_loads(&self, recipe: &Recipe, from: u32, buffer: &mut Buffer) {
        let loads = recipe.loads.iter().skip_while(|load| load.pointer != from);
        for load in loads.take_while(|load| load.bytes != 0) {
            let source = load.address(buffer);
            let Some(block) = source.and_then(|at| self.block(at, load.bytes.into())) else {
                continue;
            };
            for word in 0..load.bytes / 8 {
                buffer[(load.to + word) as usize] = block.word(8 * u64::from(word));
            }
        }
        recipe.make_digests(buffer);
    }
}

impl Block {
    fn array<const N: usize>(&self, offset: u64) -> [u8; N] {
        self.0.get(offset as usize..).and_then(<[u8]>::first_chunk).copied().unwrap_or([0; N])
    }

    pub(crate) fn word(&self, offset: u64) -> u64 {
        u64::from_ne_bytes(self.array(offset))
    }

    pub(crate) fn u32(&self, offset: u64) -> u32 {
        u32::from_ne_bytes(self.array(offset))
    }

    pub(crate) fn u16(&self, offset: u64) -> u16 {
        u16::from_ne_bytes(self.array(offset))
    }
}
