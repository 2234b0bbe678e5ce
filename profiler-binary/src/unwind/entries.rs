//! Finds the entry for an address in `.eh_frame` or `.debug_frame`.

use std::ops::Range;

use gimli::{
    BaseAddresses, CieOrFde, DebugFrame, EhFrame, EhFrameHdr, LittleEndian, UnwindOffset,
    UnwindSection,
};

use super::Rule;
use super::dwarf::{self, Bytes, Entry};
use crate::source::u32_at;
use crate::{Arch, Elf, Error, Result, Source};

/// Far above the entry of the largest real function.
const MAX_ENTRY_BYTES: u32 = 4 << 20;

pub(crate) struct Entries {
    /// (function's address from `base`, entry's offset in the table), sorted.
    index: Vec<(u32, u32)>,
    base: u64,
    table: Table,
}

pub(crate) struct Row {
    pub(crate) rule: Rule,
    /// The function's addresses, if its entry says nothing and so claims that it has no frame.
    pub(crate) without_frame: Option<Range<u64>>,
}

enum Table {
    EhFrame {
        offset: u64,
        address: u64,
    },
    /// In memory, since it is often compressed.
    DebugFrame(Vec<u8>),
}

impl Entries {
    pub(crate) fn of_eh_frame(elf: &Elf, source: &impl Source) -> Result<Option<Self>> {
        if let Some(header) = elf.eh_frame_index {
            let bytes = source.bytes(header.offset, header.size)?;
            let bases = BaseAddresses::default().set_eh_frame_hdr(header.address);
            let header = EhFrameHdr::new(&bytes, LittleEndian).parse(&bases, 8)?;
            let address = header.eh_frame_ptr().direct()?;
            if let (Some(table), Some(offsets)) = (header.table(), elf.offsets_from(address)) {
                let (mut rows, mut found) = (table.iter(&bases), Vec::new());
                while let Some((function, entry)) = rows.next()? {
                    found.push((function.direct()?, entry.direct()?.wrapping_sub(address)));
                }
                return Ok(Some(Self::new(
                    found,
                    Table::EhFrame { offset: offsets.start, address },
                )));
            }
        }
        // Static programs have no index.
        let Some(section) = elf.section(".eh_frame") else { return Ok(None) };
        let bases = BaseAddresses::default().set_eh_frame(section.address);
        let found = scan(&EhFrame::new(&section.read(source)?, LittleEndian), &bases)?;
        Ok(Some(Self::new(
            found,
            Table::EhFrame { offset: section.offset, address: section.address },
        )))
    }

    pub(crate) fn of_debug_frame(elf: &Elf, source: &impl Source) -> Result<Option<Self>> {
        let Some(section) = elf.section(".debug_frame") else { return Ok(None) };
        let contents = section.read(source)?;
        let found = scan(&DebugFrame::new(&contents, LittleEndian), &BaseAddresses::default())?;
        Ok(Some(Self::new(found, Table::DebugFrame(contents))))
    }

    fn new(mut found: Vec<(u64, u64)>, table: Table) -> Self {
        // Linkers leave the entries of discarded functions behind, at address 0.
        found.retain(|&(function, _)| function != 0);
        found.sort_unstable();
        let base = found.first().map_or(0, |&(function, _)| function);
        let narrow = |&(function, entry): &(u64, u64)| {
            Some(((function - base).try_into().ok()?, entry.try_into().ok()?))
        };
        Self { index: found.iter().filter_map(narrow).collect(), base, table }
    }

    pub(crate) fn functions(&self) -> impl Iterator<Item = u64> {
        self.index.iter().map(|&(function, _)| self.base + u64::from(function))
    }

    /// The rule, or else where the last entry before `address` ends.
    pub(crate) fn rule(
        &self,
        source: &impl Source,
        arch: Arch,
        address: u64,
    ) -> Result<Result<Row, u64>> {
        let found = self.with_entry(source, arch, address, |entry| match address < entry.end() {
            true => Ok(Ok(Row {
                rule: entry.rule_at(address)?,
                without_frame: entry.is_empty().then(|| entry.start()..entry.end()),
            })),
            false => Ok(Err(entry.end())),
        });
        Ok(found?.unwrap_or(Err(0)))
    }

    pub(crate) fn starts_at(&self, address: u64) -> bool {
        let last = self.last_at_or_before(address);
        last.is_some_and(|(function, _)| self.base + u64::from(function) == address)
    }

    /// Where the entry that covers `address` starts.
    pub(crate) fn start_of(&self, source: &impl Source, arch: Arch, address: u64) -> Option<u64> {
        let covers = self.with_entry(source, arch, address, |entry| Ok(address < entry.end()));
        let (function, _) =
            self.last_at_or_before(address).filter(|_| matches!(covers, Ok(Some(true))))?;
        Some(self.base + u64::from(function))
    }

    fn last_at_or_before(&self, address: u64) -> Option<(u32, u32)> {
        let after =
            self.index.partition_point(|&(function, _)| self.base + u64::from(function) <= address);
        self.index[..after].last().copied()
    }

    /// Calls `inspect` with the last entry that starts at or before `address`.
    pub(crate) fn with_entry<T>(
        &self,
        source: &impl Source,
        arch: Arch,
        address: u64,
        inspect: impl FnOnce(&dyn Entry) -> Result<T>,
    ) -> Result<Option<T>> {
        let Some((_, at)) = self.last_at_or_before(address) else { return Ok(None) };
        let vendor =
            if arch == Arch::Aarch64 { gimli::Vendor::AArch64 } else { gimli::Vendor::Default };
        match &self.table {
            Table::DebugFrame(contents) => {
                let mut section = DebugFrame::new(contents, LittleEndian);
                section.set_vendor(vendor);
                inspect(&dwarf::Parsed::new(section, BaseAddresses::default(), at as usize, arch)?)
            }
            &Table::EhFrame { offset, address } => {
                let (excerpt, entry_at) = excerpt(source, offset.saturating_add(at.into()))?;
                let mut section = EhFrame::new(&excerpt, LittleEndian);
                section.set_vendor(vendor);
                let as_if_at = address.wrapping_add(at.into()).wrapping_sub(entry_at as u64);
                inspect(&dwarf::Parsed::new(
                    section,
                    BaseAddresses::default().set_eh_frame(as_if_at),
                    entry_at,
                    arch,
                )?)
            }
        }
        .map(Some)
    }
}

fn scan<'a, S: UnwindSection<Bytes<'a>>>(
    section: &S,
    bases: &BaseAddresses,
) -> Result<Vec<(u64, u64)>>
where
    S::Offset: UnwindOffset<usize>,
{
    let (mut entries, mut found) = (section.entries(bases), Vec::new());
    while let Some(entry) = entries.next()? {
        if let CieOrFde::Fde(partial) = entry {
            let entry = partial.parse(S::cie_from_offset)?;
            found.push((entry.initial_address(), entry.offset() as u64));
        }
    }
    Ok(found)
}

/// A table of two records: the common one that the entry at `offset` refers to, then the entry.
/// Returns it with the entry's place in it.
fn excerpt(source: &impl Source, offset: u64) -> Result<(Vec<u8>, usize)> {
    let damaged = || Error::Damaged("an unwind entry is misshapen");
    let record = |offset| {
        let len =
            u32_at(&source.bytes(offset, 4)?, 0).filter(|len| (4..=MAX_ENTRY_BYTES).contains(len));
        source.bytes(offset, 4 + u64::from(len.ok_or_else(damaged)?))
    };
    let mut entry = record(offset)?;
    let back = u32_at(&entry, 4).ok_or_else(damaged)?;
    let mut table = record(offset.saturating_add(4).checked_sub(back.into()).ok_or_else(damaged)?)?;
    let entry_at = table.len();
    entry[4..8].copy_from_slice(&(entry_at as u32 + 4).to_le_bytes());
    table.append(&mut entry);
    Ok((table, entry_at))
}
