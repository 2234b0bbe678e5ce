//! Why samples are lost, stacks cut and frames left unnamed, and what to do about each.

use serde::{Deserialize, Serialize};

const NEWER_VERSION: &str = "a newer profctl knows the reason";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Loss {
    /// The daemon did not empty the kernel's buffer in time.
    BufferFull,
    /// The kernel stopped the timer because sampling took too long. An estimate.
    Throttled,
    /// A window could not be written, and there was no room to keep it.
    NotStored,
    #[serde(other)]
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Cut {
    /// More frames than are walked.
    TooDeep,
    /// A frame without a frame pointer lay beyond the copy of the stack.
    StackCopyShort,
    /// Code that has neither unwind rules nor a frame pointer.
    NoUnwindRule,
    /// An unwind rule that needs more than the sample holds.
    UnsupportedRule,
    /// A return address that points at no code, or a frame below its callee.
    BrokenChain,
    /// A 32-bit process, whose frames are not walked.
    Compat32,
    /// Nothing is known to be mapped where the thread was running.
    Unmapped,
    #[serde(other)]
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Unnamed {
    /// No symbol covers the address.
    NoSymbol,
    /// The binary was gone before it could be opened.
    BinaryGone,
    /// The binary is not a sound ELF file, or the symbolizer died on it.
    BinaryDamaged,
    BinaryTooLarge,
    /// The symbolizer was killed from outside, or could not be started, each time that it was tried.
    SymbolizerKilled,
    /// Generated code that no perf map lists.
    NoPerfMap,
    /// A perf map that is not a regular file of the process's user or root, or is too large.
    PerfMapRefused,
    /// The kernel does not show its addresses.
    KernelHidden,
    /// The address lies in no known mapping.
    Unmapped,
    #[serde(other)]
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum ChainEnd {
    /// A zero frame pointer, which marks the outermost frame.
    Zero,
    /// A value that cannot be the address of a frame further up the stack.
    NotAFrame,
    Unreadable,
    TooDeep,
    #[serde(other)]
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Limit {
    /// The plain perf sampler was used.
    ShortStacks,
    NoKernelTime,
    /// Each thread had a timer of its own.
    NoShortProcesses,
    NoWaitReasons,
    /// The daemon, not the kernel, found the processes that met a selector.
    LateTargets,
    #[serde(other)]
    Other,
}

impl Limit {
    pub(super) fn effect(self) -> &'static str {
        match self {
            Self::ShortStacks => "stacks beyond 127 frames and 32 KiB are cut",
            Self::NoKernelTime => "time in the kernel is not sampled",
            Self::NoShortProcesses => "threads that run for less than a period are missed",
            Self::LateTargets => "a process that becomes a target and soon ends may be missed",
            Self::NoWaitReasons => "waits have no reason and no stack",
            Self::Other => NEWER_VERSION,
        }
    }
}

impl Loss {
    pub fn advice(self) -> &'static str {
        match self {
            Self::BufferFull => "profilerd could not keep up; lower --frequency or use --unwind fp",
            Self::Throttled => "the kernel throttled the timer; lower --frequency",
            Self::NotStored => "the store could not be written; check its disk",
            Self::Other => NEWER_VERSION,
        }
    }
}

impl Cut {
    pub(super) fn advice(self) -> &'static str {
        match self {
            Self::TooDeep => "they are deeper than 1,024 frames",
            Self::StackCopyShort => {
                "code without frame pointers lay beyond the copied stack, or --unwind fp copied none; see `profctl doctor BINARY` for how to build with them"
            }
            Self::NoUnwindRule | Self::UnsupportedRule | Self::BrokenChain => {
                "code has neither frame pointers nor usable unwind tables; `profctl doctor --pid PID` gives the fix"
            }
            Self::Unmapped => {
                "their process had ended, and the records of what it mapped were lost"
            }
            Self::Compat32 => "32-bit processes are not walked",
            Self::Other => NEWER_VERSION,
        }
    }
}

impl Unnamed {
    pub(super) fn advice(self) -> &'static str {
        match self {
            Self::NoSymbol => {
                "it is stripped; install its debug package or set DEBUGINFOD_URLS, and record again"
            }
            Self::BinaryGone => "the file was gone before it could be opened",
            Self::BinaryDamaged => "the file is damaged, or was changed while in use",
            Self::BinaryTooLarge => {
                "the file is over the size limit; move its debug information to a separate file"
            }
            Self::SymbolizerKilled => {
                "the symbolizer was killed again and again; see whether memory or processes are short"
            }
            Self::NoPerfMap => {
                "generated code needs a perf map; `profctl doctor --pid PID` gives the flag"
            }
            Self::PerfMapRefused => {
                "the perf map must be a regular file of the process's user or root, up to 256 MiB"
            }
            Self::KernelHidden => {
                "the kernel hides its symbols; set kernel.kptr_restrict to 1 or less"
            }
            Self::Unmapped => "the code lay in no known mapping",
            Self::Other => NEWER_VERSION,
        }
    }
}
