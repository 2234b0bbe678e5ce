//! Why samples are lost, stacks cut, steps guessed and frames left unnamed.
//!
//! The serialized names of the variants are part of the formats, and label values of the metrics.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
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
    /// The file system of a binary did not answer, so its unwind rules could not be read.
    BinaryStalled,
    /// A runtime's list of frames loops, or leads to memory that cannot be read.
    BrokenFrameList,
    /// Compiled code was freed before the size of its frame could be read.
    CodeGone,
    /// The JVM keeps the outer frames of a resumed virtual thread in its heap.
    VirtualThread,
    /// Go grows or preempts a goroutine on another stack, which does not lead back to it.
    StackGrowth,
    /// The thread was in a probe of `--memory`, or of another tool, which hides its return address.
    Probed,
    /// The stack comes from a format that does not say why.
    NotRecorded,
    #[serde(other)]
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Unnamed {
    /// The binary is stripped, and no symbol that is left covers the address.
    NoSymbol,
    /// The binary has its symbols, and none covers the address.
    OutsideSymbols,
    /// The binary was gone before it could be opened.
    BinaryGone,
    /// The binary is not a sound ELF file, or the symbolizer died on it.
    BinaryDamaged,
    BinaryTooLarge,
    /// The file system of the binary or of the perf map did not answer.
    BinaryStalled,
    /// The symbolizer was killed from outside, or could not be started, each time that it was tried.
    SymbolizerKilled,
    /// Generated code of a process that has no perf map.
    NoPerfMap,
    /// Generated code that the process's perf map does not list.
    NotInPerfMap,
    /// A perf map that is not a regular file of the process's user or root, or is too large.
    PerfMapRefused,
    /// A runtime's function was freed or moved, or its process ended, before it could be read.
    CodeGone,
    /// The memory of a runtime's process may not be read.
    MemoryForbidden,
    /// A version or a build of a runtime whose structures are not known.
    UnknownVersion,
    /// An interpreter's frames were not captured with the sample.
    NotWalked,
    /// The interpreter had no frame for the thread that was running in it.
    NoThreadState,
    /// The kernel does not show its addresses.
    KernelHidden,
    /// The address lies in no known mapping.
    Unmapped,
    /// The frame comes from a format that does not say why.
    NotRecorded,
    #[serde(other)]
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Guess {
    /// Compiled code that no unwind rule covers.
    NoUnwindTables,
    /// Code of a JVM whose tables could not be read, and which may keep no frame pointers.
    JvmUnread,
    /// Compiled code whose runtime does not say which of its inlined functions runs at the address.
    InlinedCalls,
    /// A stub of a runtime, whose caller is the first return address that lay on the stack.
    StackSearched,
    /// Generated code of a runtime that is not known to keep frame pointers.
    UnknownRuntime,
    /// With `--unwind fp`, a function whose unwind rule says that it has no frame pointer here.
    FramePointersOnly,
    #[serde(other)]
    Other,
}

/// Why a sample is kept without a label that it should have.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Unlabeled {
    /// One of the kubelet's log folders cannot be listed.
    NoPodLogs,
    /// They have no entry for the pod or its container, or one that was cut too short to tell.
    PodNotListed,
    /// The entry has a name that Kubernetes does not allow.
    OddPodName,
    /// The runtime's file on the container is gone or unknown, or names no image.
    NoImage,
    /// A request's label has too many values, so this one is [`crate::label::OTHER_VALUES`].
    TooManyValues,
    /// A value is too long, or the request has too many labels.
    TooLong,
    /// The program's record of its request cannot be read, or makes no sense.
    Damaged,
    /// The program has not published the name of a key.
    UnknownKey,
    #[serde(other)]
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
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
