//! How the BPF program finds the request on which a thread works: Go's pprof labels, or
//! OpenTelemetry's thread context (OTEP 4947).

use bytemuck::{Pod, Zeroable};

pub const MAX_GO_LABELS: u64 = 32;
pub const MAX_KEY_BYTES: usize = 63;
pub const MAX_VALUE_BYTES: usize = 255;
/// A thread context starts with its IDs, two bytes of flags, and the size of its attributes.
pub const CONTEXT_HEAD_BYTES: usize = 28;
/// Writers are asked to stay under 640.
pub const MAX_ATTRIBUTE_BYTES: usize = 2047;

/// Values of [`RequestPlan::kind`], which say what its `address` is.
pub mod kind {
    pub const NONE: u32 = 0;
    /// Go from 1.24 on keeps a list. It is the offset of the goroutine from the thread pointer, or 0.
    pub const GO_LIST: u32 = 1;
    /// Earlier versions keep a map.
    pub const GO_MAP: u32 = 2;
    /// It is the variable's offset from the thread pointer.
    pub const LOCAL_EXEC: u32 = 3;
    /// The loader puts that offset there.
    pub const INITIAL_EXEC: u32 = 4;
    /// The loader puts a TLS descriptor there.
    pub const DESCRIPTOR: u32 = 5;
    /// The loader puts the number of the variable's module there.
    pub const GENERAL_DYNAMIC: u32 = 6;
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct RequestPlan {
    /// One of [`kind`].
    pub kind: u32,
    /// Of the labels in a goroutine, or of the variable in its module's thread-local storage.
    pub offset: u32,
    pub address: u64,
    /// Where the C library keeps the pointer to its table of modules, from the thread pointer.
    pub modules: i32,
    /// The size of an entry of that table: 16 in glibc, and 8 in musl.
    pub module_bytes: u32,
}

impl RequestPlan {
    pub const NONE: Self =
        Self { kind: kind::NONE, offset: 0, address: 0, modules: 0, module_bytes: 0 };
}

/// Go's header of a string.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct GoString {
    pub address: u64,
    pub len: u64,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct GoLabel {
    pub key: GoString,
    pub value: GoString,
    /// 0 for a text that is too long, or whose page is not in memory. A constant's may never be.
    pub has_key: u32,
    pub has_value: u32,
    pub key_bytes: [u8; MAX_KEY_BYTES + 1],
    pub value_bytes: [u8; MAX_VALUE_BYTES + 1],
}
