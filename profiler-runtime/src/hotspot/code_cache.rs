//! Finds the piece of generated code, the blob, that holds an address.

use std::ops::Range;

use super::vm_structs::VmStructs;
use crate::memory::{Block, Memory};

/// A segmented cache has three.
const MOST_HEAPS: u32 = 8;
const FREE_SEGMENT: u8 = 0xff;
const MAP_CHUNK: u64 = 512;
/// With these, a blob may have 16 MB or more.
const MOST_CHUNKS: usize = 512;

pub(super) struct CodeCache {
    heaps: Vec<Heap>,
    block_header: u64,
    is_used: u64,
}

struct Heap {
    addresses: Range<u64>,
    /// A byte for each segment, which says how far to step back toward its block's first.
    segment_map: u64,
    segment_bits: u32,
}

/// A field that gives an address, in the way of its JDK.
#[derive(Clone, Copy)]
pub(super) enum Pointer {
    Absolute(u64),
    /// 32 bits, from the start of the blob.
    Relative(u64),
}

pub(super) struct BlobFields {
    /// Of the largest kind, a compiled method.
    bytes: u64,
    name: u64,
    size: u64,
    frame_words: u64,
    frame_complete: u64,
    frame_complete_is_short: bool,
    code: Pointer,
    /// The rest are of compiled methods.
    verified_entry: u64,
    verified_entry_is_short: bool,
    deopt_handlers: [Option<Pointer>; 2],
    original_pc: u64,
    pub(super) method: u64,
    pub(super) compile_id: u64,
}

pub(super) struct Blob {
    pub(super) address: u64,
    pub(super) fields: Block,
    pub(super) name: String,
    /// Of its first instruction.
    pub(super) code: u64,
    /// With the return address. 0 for code that has no fixed frame.
    pub(super) frame_bytes: i32,
}

impl CodeCache {
    pub(super) fn read(tables: &VmStructs, memory: &dyn Memory) -> Option<Self> {
        let heaps: Vec<u64> = match tables.address("CodeCache", "_heaps") {
            None => vec![memory.word(tables.address("CodeCache", "_heap")?, 0)?],
            Some(heaps) => {
                let array = memory.word(heaps, 0)?;
                let len = tables.offset("GrowableArrayBase|GenericGrowableArray", "_len")?;
                let data = memory.word(array, tables.offset("GrowableArray<int>", "_data")?)?;
                let places = 0..memory.u32(array, len)?.min(MOST_HEAPS);
                places.map(|at| memory.word(data, 8 * u64::from(at))).collect::<Option<_>>()?
            }
        };
        let heap = |heap| {
            let bound = |space, side| {
                let offset =
                    tables.offset("CodeHeap", space)? + tables.offset("VirtualSpace", side)?;
                memory.word(heap, offset)
            };
            let bits = memory.u32(heap, tables.offset("CodeHeap", "_log2_segment_size")?)?;
            Some(Heap {
                addresses: bound("_memory", "_low_boundary")?..bound("_memory", "_high_boundary")?,
                segment_map: bound("_segmap", "_low_boundary")?,
                segment_bits: Some(bits).filter(|&bits| bits < 16)?,
            })
        };
        Some(Self {
            heaps: heaps.into_iter().map(heap).collect::<Option<_>>()?,
            block_header: tables.size("HeapBlock")?,
            is_used: tables.offset("HeapBlock::Header", "_used")?,
        })
    }

    pub(super) fn contains(&self, address: u64) -> bool {
        self.heaps.iter().any(|heap| heap.addresses.contains(&address))
    }

    pub(super) fn find(&self, memory: &dyn Memory, fields: &BlobFields, pc: u64) -> Option<Blob> {
        let block =
            self.heaps.iter().find(|heap| heap.addresses.contains(&pc))?.block(memory, pc)?;
        // A short blob may lie at the very end of what is committed.
        let lens = [fields.bytes, fields.name.max(fields.frame_words).max(fields.size) + 8];
        let mut bytes = lens.iter().find_map(|len| memory.bytes(block, self.block_header + len))?;
        let is_used = *bytes.get(self.is_used as usize)? != 0;
        let (address, own) =
            (block + self.block_header, Block(bytes.split_off(self.block_header as usize)));
        if !is_used || pc.checked_sub(address)? >= own.u32(fields.size).into() {
            return None;
        }
        Some(Blob {
            address,
            name: memory.c_string(own.word(fields.name), 128)?,
            code: fields.code.of(address, &own),
            frame_bytes: (own.u32(fields.frame_words) as i32).clamp(0, 1 << 20) * 8,
            fields: own,
        })
    }
}

impl Heap {
    fn block(&self, memory: &dyn Memory, pc: u64) -> Option<u64> {
        let mut segment = (pc - self.addresses.start) >> self.segment_bits;
        for _ in 0..MOST_CHUNKS {
            let first = segment.saturating_sub(MAP_CHUNK - 1);
            let map = memory.bytes(self.segment_map.checked_add(first)?, segment + 1 - first)?;
            while let Some(at) = segment.checked_sub(first) {
                match map[at as usize] {
                    0 => return Some(self.addresses.start + (segment << self.segment_bits)),
                    FREE_SEGMENT => return None,
                    back => segment = segment.checked_sub(back.into())?,
                }
            }
        }
        None
    }
}

impl Pointer {
    /// The first of these fields that exists.
    pub(super) fn find(tables: &VmStructs, absolute: &str, relative: &[&str]) -> Option<Self> {
        let offset = |field: &str| tables.offset("CodeBlob|CompiledMethod|nmethod", field);
        let relative = || relative.iter().find_map(|field| offset(field)).map(Self::Relative);
        offset(absolute).map(Self::Absolute).or_else(relative)
    }

    pub(super) fn of(self, blob: u64, fields: &Block) -> u64 {
        match self {
            Self::Absolute(offset) => fields.word(offset),
            Self::Relative(offset) => blob.wrapping_add(fields.u32(offset).into()),
        }
    }
}

impl BlobFields {
    pub(super) fn of(tables: &VmStructs) -> Option<Self> {
        let offset = |field| tables.offset("CodeBlob|CompiledMethod|nmethod", field);
        let short_entry = offset("_verified_entry_offset");
        let handlers = [
            ("_deopt_handler_begin", ["_deoptimize_offset", "_deopt_handler_offset"]),
            ("_deopt_mh_handler_begin", ["_deoptimize_mh_offset", "_deopt_mh_handler_offset"]),
        ];
        Some(Self {
            bytes: tables.size("nmethod")?,
            name: offset("_name")?,
            size: offset("_size")?,
            frame_words: offset("_frame_size")?,
            frame_complete: offset("_frame_complete_offset")?,
            // Both were shortened in JDK 23.
            frame_complete_is_short: short_entry.is_some(),
            code: Pointer::find(tables, "_code_begin", &["_code_offset"])?,
            verified_entry: short_entry.or(offset("_verified_entry_point"))?,
            verified_entry_is_short: short_entry.is_some(),
            deopt_handlers: handlers.map(|(old, new)| Pointer::find(tables, old, &new)),
            original_pc: offset("_orig_pc_offset")?,
            method: offset("_method")?,
            compile_id: offset("_compile_id")?,
        })
    }

    /// The instructions of a compiled method that build its frame.
    pub(super) fn prologue(&self, Blob { fields, code, .. }: &Blob) -> Range<u64> {
        let start = if self.verified_entry_is_short {
            code.wrapping_add(fields.u16(self.verified_entry).into())
        } else {
            fields.word(self.verified_entry)
        };
        let complete = if self.frame_complete_is_short {
            (fields.u16(self.frame_complete) as i16).into()
        } else {
            fields.u32(self.frame_complete) as i32
        };
        start..code.wrapping_add_signed(complete.into()).max(start)
    }

    /// A frame that has been deoptimized returns to a handler. Gives where in the frame its real
    /// return address lies then.
    pub(super) fn original_pc(&self, blob: &Blob, pc: u64) -> Option<u64> {
        let mut handlers = self.deopt_handlers.iter().flatten();
        let is_handler = handlers.any(|handler| handler.of(blob.address, &blob.fields) == pc);
        is_handler.then(|| blob.fields.u32(self.original_pc).into())
    }
}

impl Blob {
    pub(super) fn is_method(&self) -> bool {
        self.name == "nmethod" || self.is_native_wrapper()
    }

    pub(super) fn is_native_wrapper(&self) -> bool {
        self.name == "native nmethod"
    }
}
