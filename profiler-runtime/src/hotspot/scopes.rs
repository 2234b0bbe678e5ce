//! Which methods, inlined ones too, an address of compiled code belongs to.

use super::code_cache::{Blob, Pointer};
use super::stream::{Encoding, Stream};
use super::vm_structs::VmStructs;
use crate::memory::{Block, Memory};

/// The compilers stop at a tenth of this.
const DEEPEST_INLINING: usize = 256;
const LARGEST_TABLE: u64 = 4 << 20;
/// Three numbers of up to five bytes each.
const SCOPE_HEAD: u64 = 15;

pub(super) struct ScopeFields {
    encoding: Encoding,
    /// From JDK 23 on, the tables lie apart from the blob, and the offsets are from there.
    immutable_data: Option<u64>,
    points: u64,
    points_end: u64,
    scopes: Pointer,
    metadata: Metadata,
    /// Of a `PcDesc`.
    point_bytes: u64,
    point_offset: u64,
    point_scope: u64,
}

enum Metadata {
    InBlob(u64),
    /// The fields with the offset of the blob's data, and that from there.
    InData(u64, u64),
    /// The fields with the address of the mutable data, and the size of what comes first there.
    AfterRelocations(u64, u64),
}

/// What a compiled method says of one address.
pub(super) struct Scopes {
    /// From the innermost: the address of a `Method`, and the index of a bytecode. Empty if the
    /// table has nothing after the address.
    pub(super) methods: Vec<(u64, u32)>,
    /// Whether the table has this very address, as it has every return from a Java method.
    pub(super) is_exact: bool,
    /// Whether the entry before is of other methods, so that the address may belong to those.
    pub(super) is_at_border: bool,
}

impl ScopeFields {
    pub(super) fn of(tables: &VmStructs, encoding: Encoding) -> Option<Self> {
        let offset = |field| tables.offset("CodeBlob|CompiledMethod|nmethod", field);
        let immutable_data = offset("_immutable_data");
        let end =
            if immutable_data.is_some() { "_scopes_data_offset" } else { "_dependencies_offset" };
        let metadata = match (offset("_mutable_data"), immutable_data) {
            (Some(data), _) => Metadata::AfterRelocations(data, offset("_relocation_size")?),
            (None, Some(_)) => {
                Metadata::InData(offset("_data_offset")?, offset("_metadata_offset")?)
            }
            (None, None) => Metadata::InBlob(offset("_metadata_offset")?),
        };
        Some(Self {
            encoding,
            immutable_data,
            points: offset("_scopes_pcs_offset")?,
            points_end: offset(end)?,
            scopes: Pointer::find(tables, "_scopes_data_begin", &["_scopes_data_offset"])?,
            metadata,
            point_bytes: tables.size("PcDesc")?,
            point_offset: tables.offset("PcDesc", "_pc_offset")?,
            point_scope: tables.offset("PcDesc", "_scope_decode_offset")?,
        })
    }

    /// An entry describes the instructions up to its address, so the first at or after `pc` holds.
    pub(super) fn at(&self, memory: &dyn Memory, blob: &Blob, pc: u64) -> Option<Scopes> {
        let fields = &blob.fields;
        let base = self.immutable_data.map_or(blob.address, |data| fields.word(data));
        let (start, end) = (fields.u32(self.points), fields.u32(self.points_end));
        let len = Some(u64::from(end.checked_sub(start)?)).filter(|&len| len <= LARGEST_TABLE)?;
        let table = memory.block(base.checked_add(start.into())?, len)?;
        // Those without a scope mark the table's ends.
        let points = (0..len / self.point_bytes).map(|number| {
            let field = |offset| table.u32(number * self.point_bytes + offset);
            (field(self.point_offset), field(self.point_scope))
        });
        let points: Vec<_> = points.filter(|&(_, scope)| scope != 0).collect();
        let offset = u32::try_from(pc.checked_sub(blob.code)?).ok()?;
        let at = points.partition_point(|&(point, _)| point < offset);
        let scopes = self.scopes.of(base, fields);
        let chain = |at: Option<usize>| match at.and_then(|at| points.get(at)) {
            Some(&(_, scope)) => self.chain(memory, scopes, scope),
            None => Some(Vec::new()),
        };
        let own = chain(Some(at))?;
        let is_exact = points.get(at).is_some_and(|&(point, _)| point == offset);
        // Before the first entry and after the last, only the compiled method itself is sure.
        let inlined = |chain: &[(u32, u32)]| {
            chain.iter().rev().skip(1).map(|&(method, _)| method).collect::<Vec<_>>()
        };
        let is_at_border = !is_exact && inlined(&chain(at.checked_sub(1))?) != inlined(&own);
        let metadata = self.metadata.address(blob.address, fields);
        let method = |&(index, bytecode): &(u32, u32)| {
            Some((memory.word(metadata, 8 * u64::from(index.checked_sub(1)?))?, bytecode))
        };
        Some(Scopes {
            methods: own.iter().map(method).collect::<Option<_>>()?,
            is_exact,
            is_at_border,
        })
    }

    /// From the innermost: the index of a method in the metadata, and that of a bytecode.
    fn chain(&self, memory: &dyn Memory, scopes: u64, mut scope: u32) -> Option<Vec<(u32, u32)>> {
        let mut chain = Vec::new();
        while scope != 0 {
            let bytes = memory.bytes(scopes.checked_add(scope.into())?, SCOPE_HEAD)?;
            let mut stream = Stream { bytes: &bytes, encoding: self.encoding };
            scope = stream.unsigned()?;
            // The entry of a method has the index -1.
            chain.push((stream.unsigned()?, stream.unsigned()?.saturating_sub(1)));
            if chain.len() > DEEPEST_INLINING {
                return None;
            }
        }
        Some(chain)
    }
}

impl Metadata {
    fn address(&self, blob: u64, fields: &Block) -> u64 {
        let int = |field| u64::from(fields.u32(field));
        match *self {
            Self::InBlob(offset) => blob + int(offset),
            Self::InData(data, offset) => blob + int(data) + u64::from(fields.u16(offset)),
            Self::AfterRelocations(data, size) => fields.word(data).wrapping_add(int(size)),
        }
    }
}
