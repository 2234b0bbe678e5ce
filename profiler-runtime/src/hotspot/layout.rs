//! What is needed of a JVM's tables. It goes by which fields exist, and not by the version.

use std::ops::Range;

use super::code_cache::{BlobFields, CodeCache};
use super::methods::MethodFields;
use super::scopes::ScopeFields;
use super::stream::Encoding;
use super::unloading;
use super::vm_structs::VmStructs;
use crate::memory::Memory;

pub(super) struct Layout {
    /// Such as `21.0.4+7`.
    pub(super) release: String,
    /// JDK 8's interpreted frames are shorter.
    pub(super) is_jdk_8: bool,
    pub(super) code_cache: CodeCache,
    pub(super) blob: BlobFields,
    pub(super) scopes: ScopeFields,
    pub(super) methods: MethodFields,
    pub(super) interpreter: Range<u64>,
    /// The address of the interpreter's length, while that may still shrink.
    interpreter_len: Option<u64>,
    /// Where a Java method that native code has called returns to.
    pub(super) call_stub_return: u64,
    /// The address of a count that rises before any method is freed.
    pub(super) unloadings: u64,
    pub(super) keeps_frame_pointers: bool,
    /// Whether every instruction has a scope, and not only calls and safepoints.
    pub(super) has_all_scopes: bool,
}

impl Layout {
    /// The address of a word that is 0 until the JVM has got far enough in starting to be read.
    pub(super) fn start_mark(tables: &VmStructs) -> Option<u64> {
        tables.address("AbstractInterpreter", "_code")
    }

    pub(super) fn read(tables: &VmStructs, memory: &dyn Memory) -> Option<Self> {
        const VERSION: &str = "Abstract_VM_Version";
        let value = |types, field| memory.word(tables.address(types, field)?, 0);
        // It gives HotSpot's own version, 25, and not Java's.
        let is_jdk_8 = tables.address(VERSION, "_vm_security_version").is_none();
        let major = memory.u32(tables.address(VERSION, "_vm_major_version")?, 0)?;
        let encoding =
            if is_jdk_8 || major < 20 { Encoding::Plain } else { Encoding::WithoutZeros };
        let release = memory.c_string(value(VERSION, "_s_vm_release")?, 64)?;

        let codelets = memory.word(Self::start_mark(tables)?, 0)?;
        let start = memory.word(codelets, tables.offset("StubQueue", "_stub_buffer")?)?;
        let interpreter_len = codelets.checked_add(tables.offset("StubQueue", "_buffer_limit")?)?;
        let len = memory.u32(interpreter_len, 0)?;
        Some(Self {
            release: if is_jdk_8 { format!("8 ({release})") } else { release },
            is_jdk_8,
            code_cache: CodeCache::read(tables, memory)?,
            blob: BlobFields::of(tables)?,
            scopes: ScopeFields::of(tables, encoding)?,
            methods: MethodFields::of(tables, encoding)?,
            interpreter: start..start.checked_add(len.into())?,
            interpreter_len: Some(interpreter_len),
            call_stub_return: value("StubRoutines", "_call_stub_return_address")?,
            unloadings: unloading::counter(tables, memory)?,
            keeps_frame_pointers: tables.is_on(memory, "PreserveFramePointer") == Some(true),
            has_all_scopes: tables.is_on(memory, "DebugNonSafepoints") == Some(true),
        })
    }

    /// A JVM gives back the room that its interpreter has not needed, before any code runs there.
    pub(super) fn settle(&mut self, memory: &dyn Memory, pc: u64) {
        let address = self.interpreter_len.take_if(|_| self.interpreter.contains(&pc));
        if let Some(len) = address.and_then(|address| memory.u32(address, 0)) {
            self.interpreter.end = self.interpreter.start.saturating_add(len.into());
        }
    }
}
