//! The compressed columns of numbers that blobs of samples and of events are made of.

use std::hash::Hash;

use foldhash::HashMap;
use twox_hash::XxHash3_64;

use crate::codec::Codec;
use crate::error::{Problem, Result};
use crate::varint::{self, Numbers};

/// Appends a column, compressed, after its length.
pub(super) fn put(blob: &mut Vec<u8>, column: &[u8]) -> Result<()> {
    let packed = Codec::Columns.compress(column)?;
    varint::put(blob, packed.len() as u64);
    blob.extend(packed);
    Ok(())
}

/// Takes one column off `sections`, and replaces the content of `column` with it.
pub(super) fn take(sections: &mut &[u8], max_bytes: u64, column: &mut Vec<u8>) -> Result<()> {
    Codec::Columns.decompress(take_packed(sections)?, max_bytes, column)
}

pub(super) fn take_packed<'a>(sections: &mut &'a [u8]) -> Result<&'a [u8]> {
    let mut numbers = Numbers(sections);
    let len = numbers.expect()? as usize;
    let (packed, rest) = (numbers.0.split_at_checked(len))
        .ok_or_else(|| Problem::damaged("a section is cut short"))?;
    *sections = rest;
    Ok(packed)
}

/// Ends a blob with the checksum of its sections.
pub(super) fn seal(mut sections: Vec<u8>) -> Vec<u8> {
    sections.extend(checksum(&sections));
    sections
}

/// The sections of a blob, if its checksum is right.
pub(super) fn verify(blob: &[u8]) -> Result<&[u8]> {
    match blob.split_last_chunk() {
        Some((sections, &sum)) if sum == checksum(sections) => Ok(sections),
        _ => Err(Problem::damaged("a window fails its checksum")),
    }
}

fn checksum(sections: &[u8]) -> [u8; 4] {
    (XxHash3_64::oneshot(sections) as u32).to_le_bytes()
}

/// The distinct values in order, and a column with the index of each value among them.
pub(super) fn palette<T: Copy + Ord + Hash>(
    values: impl Iterator<Item = T> + Clone,
) -> (Vec<T>, Vec<u8>) {
    let mut indexes: HashMap<T, u64> = HashMap::default();
    // Most columns have long runs of one value, which need no hashing.
    let mut last = None;
    for value in values.clone().filter(|&value| last.replace(value) != Some(value)) {
        indexes.insert(value, 0);
    }
    let mut distinct: Vec<T> = indexes.keys().copied().collect();
    distinct.sort_unstable();
    indexes.extend(distinct.iter().copied().zip(0..));
    let mut last = None;
    let index_of = |value| match last {
        Some((same, index)) if same == value => index,
        _ => last.insert((value, indexes[&value])).1,
    };
    let column = varint::encode(values.map(index_of));
    (distinct, column)
}

/// Each number less the one before, modulo 2^64.
pub(super) fn differences(numbers: impl Iterator<Item = u64>) -> impl Iterator<Item = u64> {
    numbers.scan(0, |last, number| Some(number.wrapping_sub(std::mem::replace(last, number))))
}

/// Undoes [`differences`] for the next `len` numbers.
pub(super) fn running_sums(numbers: &mut Numbers, len: u64) -> impl Iterator<Item = u64> {
    numbers.take(len as usize).scan(0u64, |sum, difference| {
        *sum = sum.wrapping_add(difference);
        Some(*sum)
    })
}
