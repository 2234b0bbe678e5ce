//! The exact sum of any number of blobs of samples, in bounded memory.

use foldhash::HashMap;

use super::decode::Decoder;
use super::{Encoder, Entry};
use crate::error::Result;

/// Holds blobs as they are, compressed, and folds them into one when they grow too many.
pub(crate) struct Sum<R> {
    blobs: Vec<Vec<u8>>,
    max_blobs: usize,
    relabel: R,
}

/// What the blobs that wait may weigh, on average.
const BYTES_A_BLOB: usize = 256 << 10;

const BAND: usize = 1024;

struct Cursor<'a> {
    sections: &'a [u8],
    entries: Vec<Entry>,
    at: usize,
}

impl<R: FnMut(u64) -> Result<Option<u64>>> Sum<R> {
    /// `relabel` may change or reject a label set, and must leave its own results as they are.
    /// Each of `max_blobs` costs up to half a megabyte.
    pub(crate) fn new(max_blobs: usize, relabel: R) -> Self {
        Self { blobs: Vec::new(), max_blobs, relabel }
    }

    pub(crate) fn add(&mut self, blob: Vec<u8>) -> Result<()> {
        let bytes: usize = self.blobs.iter().skip(1).map(Vec::len).sum();
        if self.blobs.len() >= self.max_blobs || bytes >= self.max_blobs * BYTES_A_BLOB {
            self.blobs = vec![self.encode()?];
        }
        self.blobs.push(blob);
        Ok(())
    }

    pub(crate) fn encode(&mut self) -> Result<Vec<u8>> {
        let mut encoder = Encoder::default();
        self.for_each(|entry| encoder.push(entry))?;
        encoder.finish()
    }

    /// Visits the sums in order. All blobs advance together through a narrow band of stacks, so
    /// the table of sums stays in the CPU's cache.
    pub(crate) fn for_each(&mut self, mut visit: impl FnMut(Entry) -> Result<()>) -> Result<()> {
        let mut decoder = Decoder::default();
        let mut refill = |cursor: &mut Cursor| -> Result<()> {
            while cursor.at == cursor.entries.len() && !cursor.sections.is_empty() {
                decoder.read_section(
                    &mut cursor.sections,
                    &mut self.relabel,
                    &mut cursor.entries,
                )?;
                cursor.at = 0;
            }
            Ok(())
        };
        let mut cursors = Vec::new();
        for blob in &self.blobs {
            let mut cursor = Cursor { sections: Decoder::sections(blob)?, entries: vec![], at: 0 };
            refill(&mut cursor)?;
            cursors.push(cursor);
        }
        let mut band = Band::default();
        while let Some(first_stack) = cursors.iter().filter_map(Cursor::next_stack).min() {
            for cursor in &mut cursors {
                while let entries @ [_, ..] = cursor.take_band(first_stack) {
                    entries.iter().for_each(|&entry| band.add(entry));
                    refill(cursor)?;
                }
            }
            band.drain(&mut visit)?;
        }
        Ok(())
    }
}

impl Cursor<'_> {
    fn next_stack(&self) -> Option<u64> {
        self.entries.get(self.at).map(|entry| entry.stack)
    }

    fn take_band(&mut self, first_stack: u64) -> &[Entry] {
        let rest = &self.entries[self.at..];
        let in_band = |entry: &&Entry| entry.stack.wrapping_sub(first_stack) < BAND as u64;
        let len = rest.iter().take_while(in_band).count();
        self.at += len;
        &rest[..len]
    }
}

/// The sums of `BAND` stacks with consecutive IDs.
struct Band {
    sums: Vec<Entry>,
    /// By stack: where the sum of its first label set is. Most stacks have just one.
    first: Box<[Option<u32>; BAND]>,
    others: HashMap<(u64, u64), u32>,
}

impl Default for Band {
    fn default() -> Self {
        Self { sums: Vec::new(), first: Box::new([None; BAND]), others: HashMap::default() }
    }
}

impl Band {
    #[inline]
    fn add(&mut self, entry: Entry) {
        let next = self.sums.len() as u32;
        let mut at = *self.first[entry.stack as usize % BAND].get_or_insert(next);
        if at != next && self.sums[at as usize].labels != entry.labels {
            at = *self.others.entry((entry.stack, entry.labels)).or_insert(next);
        }
        match self.sums.get_mut(at as usize) {
            Some(sum) => sum.cost += entry.cost,
            None => self.sums.push(entry),
        }
    }

    fn drain(&mut self, mut visit: impl FnMut(Entry) -> Result<()>) -> Result<()> {
        self.others.clear();
        self.sums.sort_by_key(|entry| (entry.stack, entry.labels));
        self.sums.drain(..).try_for_each(|entry| {
            self.first[entry.stack as usize % BAND] = None;
            visit(entry)
        })
    }
}
