//! The layout of an ELF file: its segments, sections and build ID.

use std::io::{self, Read};
use std::ops::Range;

use object::elf::{self, FileHeader32, FileHeader64, Rela64};
use object::read::elf::{Dyn, FileHeader, NoteIterator, ProgramHeader, SectionHeader};
use object::{LittleEndian, Pod};

use crate::source::MAX_TABLE_BYTES;
use crate::source::{text_at, u32_at, u64_at};
use crate::{Error, MAX_FILE_BYTES, Result, Source};

/// Notes, section names and the dynamic table are a few kilobytes in real files.
const MAX_SMALL_TABLE: u64 = 1 << 20;
const COMPRESSION_HEADER: u64 = 24;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arch {
    X86_64,
    Aarch64,
}

#[derive(Clone, Debug)]
pub struct Elf {
    /// None for every other machine, 32-bit ones included.
    pub arch: Option<Arch>,
    /// In hexadecimal.
    pub build_id: Option<String>,
    /// A program, as opposed to a library.
    pub is_program: bool,
    pub entry: u64,
    pub(crate) eh_frame_index: Option<Segment>,
    pub(crate) sections: Vec<Section>,
    /// Executable ones first: lld lets two segments share a page of the file.
    segments: Vec<Segment>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Segment {
    pub(crate) offset: u64,
    pub(crate) address: u64,
    pub(crate) size: u64,
}

#[derive(Clone, Debug)]
pub struct Section {
    pub address: u64,
    pub offset: u64,
    /// 0 when the contents are in another file.
    pub size: u64,
    pub is_compressed: bool,
    is_code: bool,
    pub(crate) link: u32,
    name: Box<[u8]>,
}

impl Elf {
    pub fn parse(source: &impl Source) -> Result<Self> {
        if source.size()? > MAX_FILE_BYTES {
            return Err(Error::TooLarge);
        }
        match source.bytes(0, 6).map_err(|_| Error::NotElf)?[..] {
            [0x7f, b'E', b'L', b'F', elf::ELFCLASS64, elf::ELFDATA2LSB] => {
                parse::<FileHeader64<_>>(source)
            }
            [0x7f, b'E', b'L', b'F', elf::ELFCLASS32, elf::ELFDATA2LSB] => {
                parse::<FileHeader32<_>>(source)
            }
            _ => Err(Error::NotElf),
        }
    }

    /// For the memory of a process as a source, in which each byte lies at its address.
    pub(crate) fn of_memory(arch: Arch) -> Self {
        Self {
            arch: Some(arch),
            build_id: None,
            is_program: false,
            entry: 0,
            eh_frame_index: None,
            sections: Vec::new(),
            segments: vec![Segment { offset: 0, address: 0, size: 1 << 52 }],
        }
    }

    /// The address that the linker gave to the byte at `offset` in the file.
    pub fn address_of(&self, offset: u64) -> Option<u64> {
        let within =
            |segment: &Segment| offset.checked_sub(segment.offset).filter(|&at| at < segment.size);
        self.segments.iter().find_map(|segment| segment.address.checked_add(within(segment)?))
    }

    /// Where the byte with that address lies in the file.
    pub fn offset_of(&self, address: u64) -> Option<u64> {
        Some(self.offsets_from(address)?.start)
    }

    /// The file offsets from `address` to the end of its segment.
    pub(crate) fn offsets_from(&self, address: u64) -> Option<Range<u64>> {
        self.segments.iter().find_map(|segment| {
            let at = address.checked_sub(segment.address).filter(|&at| at < segment.size)?;
            Some(segment.offset.checked_add(at)?..segment.offset.checked_add(segment.size)?)
        })
    }

    /// The address at which the segment around `address` starts.
    pub(crate) fn segment_start(&self, address: u64) -> Option<u64> {
        let holds = |it: &&Segment| address.checked_sub(it.address).is_some_and(|at| at < it.size);
        Some(self.segments.iter().find(holds)?.address)
    }

    /// Whether what lies at `address` comes from the file.
    pub fn has_bytes_at(&self, address: u64) -> bool {
        self.offsets_from(address).is_some()
    }

    /// Up to `len` bytes at `address`; fewer at the end of a segment.
    pub fn bytes_at(&self, source: &impl Source, address: u64, len: u64) -> Result<Vec<u8>> {
        let offsets =
            self.offsets_from(address).ok_or(Error::Damaged("an address lies outside it"))?;
        source.bytes(offsets.start, len.min(offsets.end - offsets.start))
    }

    /// The pointer that the linker meant to lie at `address`. lld leaves it to a relocation.
    pub(crate) fn pointer_at(&self, source: &impl Source, address: u64) -> Option<u64> {
        let in_place = u64_at(&self.bytes_at(source, address, 8).ok()?, 0);
        in_place.filter(|&pointer| pointer != 0).or_else(|| {
            let relocations = self.section(".rela.dyn")?.relocations(source).ok()?;
            let own = relocations.iter().find(|it| it.r_offset.get(LittleEndian) == address)?;
            Some(own.r_addend.get(LittleEndian) as u64)
        })
    }

    /// A section that has contents.
    pub fn section(&self, name: &str) -> Option<&Section> {
        self.sections.iter().find(|section| *section.name == *name.as_bytes() && section.size > 0)
    }

    /// The section of code that holds `address`.
    pub fn code_around(&self, address: u64) -> Option<&Section> {
        self.sections.iter().find(|section| section.is_code && section.contains(address))
    }

    /// The lowest address at which code can lie.
    pub fn first_instruction(&self) -> u64 {
        let code = self.sections.iter().filter(|section| section.is_code);
        code.map(|section| section.address).min().unwrap_or(0).max(1)
    }

    pub fn has_dwarf(&self) -> bool {
        self.section(".debug_info").is_some()
    }
}

impl Section {
    pub fn contains(&self, address: u64) -> bool {
        address.checked_sub(self.address).is_some_and(|at| at < self.size)
    }

    pub(crate) fn relocations(&self, source: &impl Source) -> Result<Vec<Rela64<LittleEndian>>> {
        read_array(source, self.offset, self.size / size_of::<Rela64<LittleEndian>>() as u64)
    }

    /// The contents, decompressed.
    pub fn read(&self, source: &impl Source) -> Result<Vec<u8>> {
        if !self.is_compressed {
            return source.bytes(self.offset, self.size);
        }
        let size = self.inflated_size(source)?;
        if size > MAX_TABLE_BYTES {
            return Err(Error::TooLarge);
        }
        let mut contents = Vec::with_capacity(size as usize);
        self.inflater(source)?.take(size).read_to_end(&mut contents)?;
        Ok(contents)
    }

    /// What a compressed section claims of its contents.
    pub fn inflated_size(&self, source: &impl Source) -> Result<u64> {
        let header = source.bytes(self.offset, self.size.min(COMPRESSION_HEADER))?;
        u64_at(&header, 8).ok_or(Error::Damaged("a compressed section cannot be read"))
    }

    /// Streams the contents of a compressed section.
    pub fn inflater<'a>(&self, source: &'a impl Source) -> io::Result<Box<dyn Read + 'a>> {
        let mut stored = source.reader(self.offset..self.offset.saturating_add(self.size));
        let mut header = [0; COMPRESSION_HEADER as usize];
        stored.read_exact(&mut header)?;
        match u32_at(&header, 0) {
            Some(elf::ELFCOMPRESS_ZLIB) => Ok(Box::new(flate2::bufread::ZlibDecoder::new(stored))),
            Some(elf::ELFCOMPRESS_ZSTD) => Ok(Box::new(zstd::Decoder::with_buffer(stored)?)),
            _ => Err(io::Error::other("a section is compressed in an unknown way")),
        }
    }
}

pub(crate) fn read_array<T: Pod>(source: &impl Source, offset: u64, count: u64) -> Result<Vec<T>> {
    let bytes = source.bytes(offset, count.saturating_mul(size_of::<T>() as u64))?;
    let array = object::pod::slice_from_all_bytes(&bytes)
        .map_err(|()| Error::Damaged("a table is misshapen"))?;
    Ok(array.to_vec())
}

fn parse<H: FileHeader<Endian = LittleEndian>>(source: &impl Source) -> Result<Elf> {
    let header = read_array::<H>(source, 0, 1)?[0];
    let end = LittleEndian;
    let mut elf = Elf {
        arch: match header.e_machine(end) {
            elf::EM_X86_64 if header.is_type_64() => Some(Arch::X86_64),
            elf::EM_AARCH64 if header.is_type_64() => Some(Arch::Aarch64),
            _ => None,
        },
        build_id: None,
        is_program: header.e_type(end) == elf::ET_EXEC,
        entry: header.e_entry(end).into(),
        eh_frame_index: None,
        // A program runs without them, so its stacks can be walked without them too.
        sections: sections(source, &header).unwrap_or_default(),
        segments: Vec::new(),
    };
    let headers = read_array::<H::ProgramHeader>(
        source,
        header.e_phoff(end).into(),
        header.e_phnum(end).into(),
    )?;
    for program in headers.iter().take(256) {
        let (offset, size) = program.file_range(end);
        let segment = Segment { offset, address: program.p_vaddr(end).into(), size };
        let contents = || source.bytes(offset, size.min(MAX_SMALL_TABLE)).unwrap_or_default();
        match program.p_type(end) {
            elf::PT_LOAD if program.p_flags(end) & elf::PF_X != 0 => {
                elf.segments.insert(0, segment)
            }
            elf::PT_LOAD => elf.segments.push(segment),
            elf::PT_GNU_EH_FRAME => elf.eh_frame_index = Some(segment),
            elf::PT_NOTE if elf.build_id.is_none() => {
                elf.build_id = build_id::<H>(program.p_align(end), &contents())
            }
            elf::PT_DYNAMIC => elf.is_program |= is_position_independent_program::<H>(&contents()),
            _ => {}
        }
    }
    // Go's linker leaves the note out of the segments.
    if let (None, Some(note)) = (&elf.build_id, elf.section(".note.gnu.build-id")) {
        let notes = source.bytes(note.offset, note.size.min(MAX_SMALL_TABLE)).unwrap_or_default();
        elf.build_id = build_id::<H>(H::Word::default(), &notes);
    }
    Ok(elf)
}

fn sections<H: FileHeader<Endian = LittleEndian>>(
    source: &impl Source,
    header: &H,
) -> Result<Vec<Section>> {
    let end = LittleEndian;
    let headers = read_array::<H::SectionHeader>(
        source,
        header.e_shoff(end).into(),
        header.e_shnum(end).into(),
    )?;
    let names =
        headers.get(usize::from(header.e_shstrndx(end))).and_then(|names| names.file_range(end));
    let names = names
        .map_or(Ok(Vec::new()), |(offset, size)| source.bytes(offset, size.min(MAX_SMALL_TABLE)))?;
    let section = |header: &H::SectionHeader| {
        let (offset, size) = header.file_range(end).unwrap_or_default();
        let name = text_at(&names, header.sh_name(end) as usize);
        Section {
            address: header.sh_addr(end).into(),
            offset,
            size,
            is_compressed: header.sh_flags(end).into() & u64::from(elf::SHF_COMPRESSED) != 0,
            is_code: header.sh_flags(end).into() & u64::from(elf::SHF_EXECINSTR) != 0,
            link: header.sh_link(end),
            name: name[..name.len().min(32)].into(),
        }
    };
    Ok(headers.iter().take(1024).map(section).collect())
}

fn build_id<H: FileHeader<Endian = LittleEndian>>(align: H::Word, notes: &[u8]) -> Option<String> {
    let mut notes = NoteIterator::<H>::new(LittleEndian, align, notes).ok()?;
    while let Some(note) = notes.next().ok()? {
        let is_build_id =
            note.name() == elf::ELF_NOTE_GNU && note.n_type(LittleEndian) == elf::NT_GNU_BUILD_ID;
        if is_build_id && (2..=64).contains(&note.desc().len()) {
            return Some(hex::encode(note.desc()));
        }
    }
    None
}

fn is_position_independent_program<H: FileHeader<Endian = LittleEndian>>(dynamic: &[u8]) -> bool {
    let entries = object::pod::slice_from_all_bytes::<H::Dyn>(dynamic).unwrap_or_default();
    entries.iter().any(|entry| {
        entry.tag(LittleEndian) == elf::DT_FLAGS_1
            && entry.val(LittleEndian) & u64::from(elf::DF_1_PIE) != 0
    })
}
