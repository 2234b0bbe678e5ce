//! What a reader is given with a sample.

use profiler_binary::Arch;
use profiler_binary::unwind::FrameAddress;
use profiler_common::recipe::RuntimeFrame;
use profiler_model::Language;
use profiler_model::reasons::Unnamed;

use crate::cache::Cache;
use crate::function::SourceFrame;
use crate::memory::Memory;

pub struct Context<'a> {
    pub arch: Arch,
    /// As it is now, which may be half a second after the sample.
    pub memory: &'a dyn Memory,
    /// As it was at the sample.
    pub stack: &'a dyn Stack,
    pub captured: Option<Captured<'a>>,
    pub cache: &'a mut Cache,
    /// Tells this process from all others in the cache.
    pub process: u64,
    /// Of the sample.
    pub time: u64,
    /// The same for samples that are read together. None of them is later than this time.
    pub horizon: u64,
    /// Whether the walk of the machine's stack has reached its root. It is known once that is over.
    pub is_native_whole: bool,
    /// Set by a reader that has found code gone, and wants the next samples sooner.
    pub was_late: bool,
    /// Set by a reader that wants the word at this address captured with each sample.
    pub wanted_root: Option<u64>,
}

/// What the BPF walker has captured by a recipe.
#[derive(Clone, Copy)]
pub struct Captured<'a> {
    /// The recipe's.
    pub runtime: u32,
    pub anchor: u64,
    pub frames: &'a [RuntimeFrame],
}

/// The copy of a thread's stack, and the code that its process had mapped.
pub trait Stack {
    /// Later samples copy enough to hold this word.
    fn word(&self, address: u64) -> Option<u64>;

    /// For a word that may not be needed.
    fn peek(&self, address: u64) -> Option<u64>;

    /// None if there is no code at the address.
    fn is_generated(&self, address: u64) -> Option<bool>;

    /// Whether generated code lies there, in memory that other processes can map too.
    fn is_shared_code(&self, _address: u64) -> bool {
        false
    }

    /// The file name of the binary that is mapped at the address.
    fn binary(&self, _address: u64) -> Option<&[u8]> {
        None
    }
}

/// A frame of the machine's stack, with the registers that the unwinder has for it.
pub struct MachineFrame<'a> {
    pub address: FrameAddress,
    pub sp: u64,
    pub fp: Option<u64>,
    /// By DWARF number. Only the leaf has them.
    pub registers: Option<&'a [u64; 32]>,
    /// Whether it lies in the runtime's binary, and not in generated code.
    pub is_builtin: bool,
    /// Whether the frame that it called runs a function of the language.
    pub calls_function: bool,
}

/// A native frame that has been walked.
#[derive(Clone, Copy)]
pub struct Walked {
    pub address: FrameAddress,
    pub sp: u64,
    pub is_generated: bool,
}

impl<'a> Context<'a> {
    /// A process may hold several runtimes, and has the recipe of one.
    pub(crate) fn captured_for(&self, language: Language) -> Option<Captured<'a>> {
        self.captured.filter(|captured| captured.runtime == language as u32)
    }

    /// Stands in for a function whose name could not be read.
    pub(crate) fn unknown(&mut self, language: Language) -> SourceFrame {
        if self.memory.is_forbidden() {
            return SourceFrame::unknown(language, Unnamed::MemoryForbidden);
        }
        self.was_late = true;
        SourceFrame::unknown(language, Unnamed::CodeGone)
    }
}
