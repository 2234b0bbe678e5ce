//! Bounded reads of a file, and what can go wrong with them.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;

/// The largest binary or debug file that is read.
pub const MAX_FILE_BYTES: u64 = 8 << 30;
/// The largest single table that is read into memory, after decompression.
pub(crate) const MAX_TABLE_BYTES: u64 = 256 << 20;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("it is not an ELF file")]
    NotElf,
    #[error("it is damaged: {0}")]
    Damaged(&'static str),
    #[error("it is over the limit of 8 GiB a file or 256 MiB a table")]
    TooLarge,
    #[error("its unwind or debug tables are damaged")]
    Dwarf(#[from] gimli::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// The bytes of a binary.
pub trait Source {
    fn size(&self) -> io::Result<u64>;

    fn fill(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()>;

    /// Exactly `len` bytes.
    fn bytes(&self, offset: u64, len: u64) -> Result<Vec<u8>> {
        if len > MAX_TABLE_BYTES {
            return Err(Error::TooLarge);
        }
        let mut buffer = vec![0; len as usize];
        match self.fill(offset, &mut buffer) {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
                Err(Error::Damaged("it ends too soon"))
            }
            filled => Ok(filled.map(|()| buffer)?),
        }
    }

    /// Reads a part from its start, in large pieces.
    fn reader(&self, part: Range<u64>) -> impl io::BufRead
    where
        Self: Sized,
    {
        io::BufReader::with_capacity(1 << 16, Reader { source: self, left: part })
    }
}

struct Reader<'a, S> {
    source: &'a S,
    left: Range<u64>,
}

impl<S: Source> io::Read for Reader<'_, S> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = (self.left.end - self.left.start).min(buffer.len() as u64) as usize;
        self.source.fill(self.left.start, &mut buffer[..len])?;
        self.left.start += len as u64;
        Ok(len)
    }
}

impl Source for File {
    fn size(&self) -> io::Result<u64> {
        Ok(self.metadata()?.len())
    }

    fn fill(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.read_exact_at(buffer, offset)
    }
}

impl Source for Vec<u8> {
    fn size(&self) -> io::Result<u64> {
        Ok(self.len() as u64)
    }

    fn fill(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        let bytes = self.get(offset as usize..).and_then(|rest| rest.get(..buffer.len()));
        buffer.copy_from_slice(bytes.ok_or(io::ErrorKind::UnexpectedEof)?);
        Ok(())
    }
}

/// A checksum of a file of up to 1 MiB, or of as much that is spread evenly over a larger one.
pub fn fingerprint(source: &impl Source) -> Option<u32> {
    const PIECES: u64 = 64;
    const PIECE: u64 = 16 << 10;
    let (size, mut checksum) = (source.size().ok()?, flate2::Crc::new());
    for start in (0..size).step_by(size.div_ceil(PIECES).max(PIECE) as usize) {
        checksum.update(&source.bytes(start, PIECE.min(size - start)).ok()?);
    }
    Some(checksum.sum())
}

pub(crate) fn u32_at(bytes: &[u8], at: usize) -> Option<u32> {
    Some(u32::from_le_bytes(*bytes.get(at..)?.first_chunk()?))
}

pub(crate) fn u64_at(bytes: &[u8], at: usize) -> Option<u64> {
    Some(u64::from_le_bytes(*bytes.get(at..)?.first_chunk()?))
}

/// The bytes from `at` to the next NUL, or to the end.
pub(crate) fn text_at(bytes: &[u8], at: usize) -> &[u8] {
    let rest = bytes.get(at..).unwrap_or_default();
    &rest[..memchr::memchr(0, rest).unwrap_or(rest.len())]
}
