//! Go's own table of functions, `.gopclntab` (Go 1.18 and later), which stripping leaves in place.

use gimli::{EndianSlice, LittleEndian, Reader};

use crate::source::{text_at, u32_at, u64_at};
use crate::{Elf, Error, Result, Source};

const MAGIC_1_18: u32 = 0xffff_fff0;
const MAGIC_1_20: u32 = 0xffff_fff1;
const HEADER_BYTES: u64 = 72;
/// Where the address of the first Go function is kept.
const TEXT_IN_HEADER: u64 = 24;
const TEXT_IN_MODULE: u64 = 176;
/// Far above the longest table of one function's sizes or lines.
const MAX_VALUE_TABLE: u64 = 1 << 18;
/// Names are read in these lengths. Those of generic functions spell out their types.
const TEXT_BYTES: [u64; 2] = [512, 1 << 16];
/// Which of a function's further tables of values, and which of its data, describe inlined calls.
const INLINE_INDEXES: u64 = 2;
const INLINE_TREE: u64 = 3;

/// Holds the index of functions; the rest is read when asked for.
pub struct Table {
    /// (start from `text`, offset of the description), and one more entry for the end.
    index: Vec<(u32, u32)>,
    text: u64,
    instruction_bytes: u64,
    /// Since Go 1.20.
    pub has_start_lines: bool,
    /// These are offsets in the file.
    pub(super) header: u64,
    pub(super) names: u64,
    units: u64,
    files: u64,
    values: u64,
    descriptions: u64,
    end: u64,
}

pub struct Function {
    pub(super) start: u64,
    pub(super) size: u32,
    pub(super) name: u32,
    pub(super) start_line: u32,
    /// Where the offsets of its further tables of values lie, which those of its data follow.
    extras: u64,
    value_tables: u32,
    data_count: u8,
    stack_sizes: u32,
    files: u32,
    lines: u32,
    unit: u32,
    /// The first function of a goroutine or thread.
    pub is_outermost: bool,
    /// It moves to another stack, so its stack sizes cannot be trusted.
    pub switches_stack: bool,
}

impl Table {
    /// None when the binary has no Go code, or is of a version that is not known.
    pub fn find(elf: &Elf, source: &impl Source) -> Result<Option<Self>> {
        let Some((start, end)) = locate(elf, source)? else { return Ok(None) };
        let header = source.bytes(start, HEADER_BYTES)?;
        if !is_header(&header) {
            return Ok(None);
        }
        let word = |number: usize| u64_at(&header, 8 * number).unwrap_or(0);
        let part = |number| start.saturating_add(word(number));
        let index = source.bytes(part(8), word(1).saturating_add(1).saturating_mul(8))?;
        let index =
            index.chunks_exact(8).filter_map(|entry| Some((u32_at(entry, 0)?, u32_at(entry, 4)?)));
        // With cgo, it is not where `.text` starts. Go 1.26 moved it from the header to the module.
        let text = match elf.section(".go.module") {
            Some(module) => module.address.checked_add(TEXT_IN_MODULE),
            None => elf.address_of(start.saturating_add(TEXT_IN_HEADER)),
        };
        let Some(text) = text.and_then(|at| elf.pointer_at(source, at)) else { return Ok(None) };
        Ok(Some(Self {
            index: index.collect(),
            text,
            instruction_bytes: header[6].into(),
            has_start_lines: u32_at(&header, 0) == Some(MAGIC_1_20),
            header: start,
            names: part(4),
            units: part(5),
            files: part(6),
            values: part(7),
            descriptions: part(8),
            end,
        }))
    }

    pub(crate) fn function_count(&self) -> usize {
        self.index.len().saturating_sub(1)
    }

    pub fn function(&self, source: &impl Source, address: u64) -> Option<Function> {
        let from_text = u32::try_from(address.checked_sub(self.text)?).ok()?;
        let next = self.index.partition_point(|&(start, _)| start <= from_text);
        self.function_by_number(source, next.checked_sub(1)?)
    }

    pub(super) fn function_by_number(
        &self,
        source: &impl Source,
        number: usize,
    ) -> Option<Function> {
        let (&(start, description), &(end, _)) =
            self.index.get(number).zip(self.index.get(number + 1))?;
        let length = if self.has_start_lines { 44 } else { 40 };
        let fields = self.read(source, self.descriptions, description.into(), length)?;
        let &[_, flags, _, data_count] = fields.get(length as usize - 4..)? else { return None };
        Some(Function {
            start: self.text.checked_add(start.into())?,
            size: end.saturating_sub(start),
            name: u32_at(&fields, 4)?,
            start_line: if self.has_start_lines { u32_at(&fields, 36)? } else { 0 },
            extras: u64::from(description) + length,
            value_tables: u32_at(&fields, 28)?,
            data_count,
            stack_sizes: u32_at(&fields, 16)?,
            files: u32_at(&fields, 20)?,
            lines: u32_at(&fields, 24)?,
            unit: u32_at(&fields, 32)?,
            is_outermost: flags & 1 != 0,
            switches_stack: flags & 2 != 0,
        })
    }

    /// Where each of the functions with these names starts. It reads all names and descriptions.
    pub(crate) fn starts_of<const N: usize>(
        &self,
        source: &impl Source,
        names: [&str; N],
    ) -> Option<[Option<u64>; N]> {
        let all_names = self.read(source, self.names, 0, self.units.checked_sub(self.names)?)?;
        let last = self.index.iter().rev().nth(1)?.1;
        let descriptions = self.read(source, self.descriptions, 0, u64::from(last) + 8)?;
        Some(names.map(|name| {
            let at = memchr::memmem::find(&all_names, format!("\0{name}\0").as_bytes())? + 1;
            let has_name = |&&(_, description): &&(u32, u32)| {
                u32_at(&descriptions, description as usize + 4) == Some(at as u32)
            };
            self.text.checked_add(self.index.iter().find(has_name)?.0.into())
        }))
    }

    /// How far the stack pointer lies below its value at the function's entry.
    pub fn stack_size(
        &self,
        source: &impl Source,
        function: &Function,
        address: u64,
    ) -> Option<u32> {
        self.value(source, function, function.stack_sizes, address)
    }

    pub fn name(&self, source: &impl Source, function: &Function) -> Option<String> {
        self.name_at(source, function.name)
    }

    pub(super) fn name_at(&self, source: &impl Source, offset: u32) -> Option<String> {
        self.text_in(source, self.names, offset)
    }

    /// Whether a name starts at this offset.
    pub(super) fn is_name_at(&self, source: &impl Source, offset: u32) -> bool {
        let Some(before) = offset.checked_sub(1) else { return true };
        let around = self.read(source, self.names, before.into(), 2);
        matches!(around.as_deref(), Some([0, 1..=u8::MAX]))
    }

    /// The table of values that gives each address its entry in the function's tree of inlined
    /// calls, and that tree's offset in the data of all functions. None if nothing is inlined.
    pub(super) fn inlining(&self, source: &impl Source, function: &Function) -> Option<(u32, u32)> {
        let extra = |number: u64| {
            u32_at(&self.read(source, self.descriptions, function.extras + 4 * number, 4)?, 0)
        };
        let tables = u64::from(function.value_tables);
        if tables <= INLINE_INDEXES || u64::from(function.data_count) <= INLINE_TREE {
            return None;
        }
        extra(INLINE_INDEXES).zip(extra(tables + INLINE_TREE).filter(|&tree| tree != u32::MAX))
    }

    pub fn file_and_line(
        &self,
        source: &impl Source,
        function: &Function,
        address: u64,
    ) -> Option<(String, u32)> {
        let file_in_unit = self.value(source, function, function.files, address)?;
        let file = self.read(
            source,
            self.units,
            4 * (u64::from(function.unit) + u64::from(file_in_unit)),
            4,
        )?;
        Some((
            self.text_in(source, self.files, u32_at(&file, 0)?)?,
            self.value(source, function, function.lines, address)?,
        ))
    }

    /// A table of values is a run of (change of value, length of code) pairs that starts from -1.
    pub(super) fn value(
        &self,
        source: &impl Source,
        function: &Function,
        table: u32,
        address: u64,
    ) -> Option<u32> {
        let from_start = address.checked_sub(function.start).filter(|_| table != 0)?;
        // A pair takes at most ten bytes, and covers at least one byte of code.
        let bytes = self.read(
            source,
            self.values,
            table.into(),
            (10 * from_start + 10).min(MAX_VALUE_TABLE),
        )?;
        let mut pairs = EndianSlice::new(&bytes, LittleEndian);
        let (mut value, mut covered) = (-1_i64, 0_u64);
        while covered <= from_start {
            let zigzag = pairs.read_uleb128().ok().filter(|&change| change != 0 || covered == 0)?;
            value = value.wrapping_add((zigzag >> 1) as i64 ^ -((zigzag & 1) as i64));
            covered = covered
                .saturating_add(pairs.read_uleb128().ok()?.saturating_mul(self.instruction_bytes));
        }
        value.try_into().ok()
    }

    fn text_in(&self, source: &impl Source, part: u64, offset: u32) -> Option<String> {
        let mut reads = TEXT_BYTES.iter().map(|&most| self.read(source, part, offset.into(), most));
        let bytes = reads.find_map(|bytes| bytes.filter(|bytes| bytes.contains(&0)))?;
        Some(String::from_utf8_lossy(text_at(&bytes, 0)).into_owned())
    }

    fn read(&self, source: &impl Source, part: u64, offset: u64, most: u64) -> Option<Vec<u8>> {
        let start = part.checked_add(offset)?;
        source.bytes(start, most.min(self.end.checked_sub(start)?)).ok()
    }
}

/// The file offsets of the table's start, and of the end of its section.
fn locate(elf: &Elf, source: &impl Source) -> Result<Option<(u64, u64)>> {
    let end_of = |offset: u64, size| {
        offset.checked_add(size).ok_or(Error::Damaged("a section lies outside it"))
    };
    if let Some(own) = elf.section(".gopclntab").or(elf.section(".data.rel.ro.gopclntab")) {
        return Ok(Some((own.offset, end_of(own.offset, own.size)?)));
    }
    // An external linker merges it into other data.
    let Some(merged) = elf.section(".go.buildinfo").and(elf.section(".data.rel.ro")) else {
        return Ok(None);
    };
    let end = end_of(merged.offset, merged.size)?;
    let contents = source.bytes(merged.offset, merged.size)?;
    let start = (0..contents.len()).step_by(8).find(|&at| is_header(&contents[at..]));
    Ok(start.map(|at| (merged.offset + at as u64, end)))
}

fn is_header(bytes: &[u8]) -> bool {
    matches!(u32_at(bytes, 0), Some(MAGIC_1_18 | MAGIC_1_20))
        && matches!(bytes.get(4..8), Some([0, 0, 1 | 4, 8]))
}
