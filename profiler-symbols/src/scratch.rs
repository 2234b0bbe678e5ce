//! Keeps what is made of a binary, its inflated sections and its indexes, in a file without a name.
//! The kernel can take those pages back, and a lookup touches few of them.

use std::cell::{Cell, RefCell};
use std::fs::File;
use std::io::{self, BufWriter, Read, Write};
use std::ops::{Deref, Range};
use std::rc::Rc;
use std::sync::atomic::{AtomicU64, Ordering};

use bytemuck::Pod;
use memmap2::{Mmap, MmapOptions};

/// What the files of all binaries may take together.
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
    /// How long the file may become.
    room: Cell<u64>,
    /// It reaches past the file's end, so that few are made. Earlier ones live on in what they hold.
    mapping: RefCell<Option<Rc<Mmap>>>,
}

/// An array that a [`Scratch`] keeps.
pub(crate) enum Stored<T> {
    Mapped(Rc<Mmap>, Range<usize>),
    InMemory(Box<[T]>),
}

impl Scratch {
    pub(crate) fn new(file: File, room: u64) -> Self {
        Self { file: Some(file), len: Cell::new(0), room: Cell::new(room), mapping: None.into() }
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
        let (start, padded) = (self.len.get(), len.next_multiple_of(ALIGNMENT));
        let fits = start + padded <= self.room.get()
            && ALL_BYTES.load(Ordering::Relaxed) + padded <= MOST_BYTES;
        let file = self.file.as_ref().filter(|_| fits && len >= LEAST_BYTES as u64)?;
        self.len.set(start + padded);
        ALL_BYTES.fetch_add(padded, Ordering::Relaxed);
        let write = || {
            let mut writer = BufWriter::with_capacity(padded.min(1 << 16) as usize, file);
            let written = io::copy(&mut contents.take(len), &mut writer)?;
            io::copy(&mut io::repeat(0).take(padded - written), &mut writer)?;
            writer.flush()?;
            let place = start as usize..(start + written) as usize;
            io::Result::Ok(Stored::Mapped(self.mapping(file)?, place))
        };
        // The file's end is not known after a failure.
        write().inspect_err(|_| self.room.set(0)).ok()
    }

    fn mapping(&self, file: &File) -> io::Result<Rc<Mmap>> {
        let (mut mapping, len) = (self.mapping.borrow_mut(), self.len.get() as usize);
        if let Some(mapping) = mapping.as_ref().filter(|it| it.len() >= len) {
            return Ok(mapping.clone());
        }
        // SAFETY: no one else has the file, and only what has been written, and stays so, is read.
        let larger = unsafe { MmapOptions::new().len((4 * len).max(1 << 20)).map(file)? };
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
            Self::Mapped(mapping, place) => bytemuck::cast_slice(&mapping[place.clone()]),
            Self::InMemory(items) => items,
        }
    }
}

#[test]
fn arrays_come_back_whole_from_the_file_and_once_it_is_full() {
    let scratch = Scratch::new(tempfile::tempfile().unwrap(), 5 << 20);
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
