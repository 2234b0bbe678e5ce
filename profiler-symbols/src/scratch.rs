//! Keeps what is made of a binary, its inflated sections and its indexes, in a file without a name.
//! The kernel can take those pages back, and a lookup touches few of them.

use std::cell::{Cell, RefCell};
use std::fs::File;
use std::io::{self, BufWriter, Read, Write};
use std::ops::{Deref, Range};
use std::rc::Rc;
use std::sync::atomic::{AtomicU64, Ordering};

use bytemuck::Pod;
use memmap2::{MmapOptions, MmapRaw};

/// What the files of all binaries may take together.
#[cfg(any(target_os = "linux", test))]
pub(crate) const MOST_BYTES: u64 = 4 << 30;
/// Anything smaller stays in memory.
const LEAST_BYTES: usize = 256;
const ALIGNMENT: u64 = 8;

static ALL_BYTES: AtomicU64 = AtomicU64::new(0);

/// Without a file, or once that is full, things stay in memory.
#[derive(Default)]
pub(crate) struct Scratch {
    file: Option<File>,
    len: Cell<u64>,
    /// What the files of all binaries may come to by its growth.
    limit: Cell<u64>,
    /// It reaches past the file's end, so that few are made. Earlier ones live on in what they hold.
    mapping: RefCell<Option<Rc<MmapRaw>>>,
}

/// An array that a [`Scratch`] keeps.
pub(crate) enum Stored<T> {
    Mapped(Rc<MmapRaw>, Range<usize>),
    InMemory(Box<[T]>),
}

impl Scratch {
    /// `free` is the space on its disk. All files together leave three quarters of it to others.
    #[cfg(any(target_os = "linux", test))]
    pub(crate) fn new(file: File, free: u64) -> Self {
        let limit = MOST_BYTES.min(free.saturating_add(ALL_BYTES.load(Ordering::Relaxed)) / 4);
        Self { file: Some(file), len: 0.into(), limit: limit.into(), mapping: None.into() }
    }

    pub(crate) fn store<T: Pod>(&self, items: Vec<T>) -> Stored<T> {
        let bytes: &[u8] = bytemuck::cast_slice(&items);
        self.append(bytes, bytes.len() as u64).unwrap_or_else(|| Stored::InMemory(items.into()))
    }

    /// Keeps up to `len` bytes of a stream, which is opened again if the disk turns out to be full.
    pub(crate) fn store_stream<R: Read>(
        &self,
        open: impl Fn() -> io::Result<R>,
        len: u64,
    ) -> io::Result<Stored<u8>> {
        if let Some(stored) = self.append(open()?, len) {
            return Ok(stored);
        }
        let mut bytes = Vec::with_capacity(len as usize);
        open()?.take(len).read_to_end(&mut bytes)?;
        Ok(Stored::InMemory(bytes.into()))
    }

    fn append<T>(&self, contents: impl Read, len: u64) -> Option<Stored<T>> {
        let fits = ALL_BYTES.load(Ordering::Relaxed) + len + ALIGNMENT <= self.limit.get();
        let file = self.file.as_ref().filter(|_| fits && len >= LEAST_BYTES as u64)?;
        let start = self.len.get();
        let write = || {
            let mut writer = BufWriter::with_capacity(len.min(1 << 16) as usize, file);
            let end = start + io::copy(&mut contents.take(len), &mut writer)?;
            let padded = end.next_multiple_of(ALIGNMENT);
            io::copy(&mut io::repeat(0).take(padded - end), &mut writer)?;
            writer.flush()?;
            let mapping = self.mapping(file, padded as usize)?;
            self.len.set(padded);
            ALL_BYTES.fetch_add(padded - start, Ordering::Relaxed);
            io::Result::Ok(Stored::Mapped(mapping, start as usize..end as usize))
        };
        let stored = write().ok();
        if stored.is_none() {
            let _ = file.set_len(start);
            self.limit.set(0);
        }
        stored
    }

    fn mapping(&self, file: &File, len: usize) -> io::Result<Rc<MmapRaw>> {
        let mut mapping = self.mapping.borrow_mut();
        if let Some(mapping) = mapping.as_ref().filter(|it| it.len() >= len) {
            return Ok(mapping.clone());
        }
        let larger = MmapOptions::new().len((4 * len).max(1 << 20)).map_raw_read_only(file)?;
        Ok(mapping.insert(Rc::new(larger)).clone())
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        ALL_BYTES.fetch_sub(self.len.get(), Ordering::Relaxed);
    }
}

impl<T: Pod> Deref for Stored<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        match self {
            Self::Mapped(mapping, place) => {
                let start = mapping.as_ptr().wrapping_add(place.start);
                // SAFETY: the place is mapped and was written once, and no one else has the file.
                bytemuck::cast_slice(unsafe { std::slice::from_raw_parts(start, place.len()) })
            }
            Self::InMemory(items) => items,
        }
    }
}

#[test]
fn arrays_come_back_whole_from_the_file_and_once_it_is_full() {
    let scratch = Scratch::new(tempfile::tempfile().unwrap(), 20 << 20);
    scratch.store_stream(|| Ok(&[0; 8][..]), 4 << 20).unwrap();
    assert_eq!(scratch.len.get(), 8, "a section may claim any size");
    let array = |number: u64| Vec::from_iter((0..number * 1001).map(|at| at ^ number));
    let mut stored = Vec::new();
    for number in 0..50 {
        let odd = scratch.store_stream(|| Ok(&[7; 301][..]), 303).unwrap();
        assert_eq!(*odd, [7; 301]);
        stored.push(scratch.store(array(number)));
    }
    assert!((0..).zip(&stored).all(|(number, stored)| **stored == array(number)));
    assert!(matches!(stored[1..], [Stored::Mapped(..), .., Stored::InMemory(_)]));
}
