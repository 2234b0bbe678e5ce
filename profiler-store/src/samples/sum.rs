//! The exact sum of any number of blobs of samples, in bounded memory.

use foldhash::HashMap;

use super::decode::{Decoder, Relabel};
use super::encode::Encoder;
use super::entry::{Combine, Entry};
use crate::error::Result;

/// What the blobs that wait may weigh, on average.
const BYTES_A_BLOB: usize = 256 << 10;
/// How many consecutive stack IDs are summed at a time.
const BAND: usize = 1024;

/// Holds blobs as they are, compressed, and folds them into one when they grow too many.
///
/// Every call must be given the same `relabel`, which must leave its own results as they are.
pub(crate) struct Sum {
    blobs: Vec<Vec<u8>>,
    max_blobs: usize,
    combine: Combine,
}

impl Sum {
    /// Each of `max_blobs` costs up to half a megabyte.
    pub(crate) fn new(max_blobs: usize, combine: Combine) -> Self {
        Self { blobs: Vec::new(), max_blobs, combine }
    }

    pub(crate) fn add(&mut self, blob: Vec<u8>, relabel: &mut impl Relabel) -> Result<()> {
        let bytes: usize = self.blobs.iter().skip(1).map(Vec::len).sum();
        if self.blobs.len() >= self.max_blobs || bytes >= self.max_blobs * BYTES_A_BLOB {
            self.blobs = vec![self.encode(relabel)?];
        }
        self.blobs.push(blob);
        Ok(())
    }

    pub(crate) fn encode(&self, relabel: &mut impl Relabel) -> Result<Vec<u8>> {
        let mut encoder = Encoder::default();
        self.for_each(relabel, |entry| encoder.push(entry))?;
        encoder.finish()
    }

    /// Visits the sums in order. All blobs advance together through a narrow band of stacks, so
    /// the table of sums stays in the CPU's cache.
    pub(crate) fn for_each(
        &self,
        relabel: &mut impl Relabel,
        mut visit: impl FnMut(Entry) -> Result<()>,
    ) -> Result<()> {
        let decoders = self.blobs.iter().map(|blob| Decoder::new(blob, relabel));
        let mut decoders = decoders.collect::<Result<Vec<_>>>()?;
        let mut band = Band::new(self.combine);
        while let Some(first_stack) = decoders.iter().filter_map(Decoder::next_stack).min() {
            let last_stack = first_stack.saturating_add(BAND as u64 - 1);
            for decoder in &mut decoders {
                decoder.read_through(last_stack, relabel, |entry| band.add(entry))?;
            }
            band.drain(&mut visit)?;
        }
        Ok(())
    }
}

/// The sums of `BAND` stacks with consecutive IDs.
struct Band {
    combine: Combine,
    sums: Vec<Entry>,
    /// By stack: where the sum of its first label set is. Most stacks have just one.
    first: Box<[Option<u32>; BAND]>,
    others: HashMap<(u64, u64), u32>,
}

impl Band {
    fn new(combine: Combine) -> Self {
        let first = Box::new([None; BAND]);
        Self { combine, sums: Vec::new(), first, others: HashMap::default() }
    }

    #[inline]
    fn add(&mut self, entry: Entry) {
        let next = self.sums.len() as u32;
        let mut at = *self.first[entry.stack as usize % BAND].get_or_insert(next);
        if at != next && self.sums[at as usize].labels != entry.labels {
            at = *self.others.entry((entry.stack, entry.labels)).or_insert(next);
        }
        match self.sums.get_mut(at as usize) {
            Some(sum) => self.combine.apply(&mut sum.cost, entry.cost),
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
