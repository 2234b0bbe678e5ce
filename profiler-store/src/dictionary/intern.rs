//! Finding or adding the dictionary rows of a profile's stacks and label sets.

use profiler_model::{FrameId, Profile, Sample, StackId, StringId};
use rusqlite::{Connection, OptionalExtension, params};
use twox_hash::XxHash3_64;

use super::cache::Cache;
use super::{Dictionary, FRAME_KINDS, MAIN_BINARY};
use crate::error::Result;
use crate::samples::{Encoder, Entry};
use crate::varint;

/// A stack is cut into rows of this many frames, so that stacks share the rows near their root.
const FRAMES_A_ROW: u32 = 8;

#[derive(Default)]
pub(crate) struct Interner {
    cache: Cache,
    seed: u64,
    sweeps: u64,
}

/// The content hashes of one profile's frames and stacks, and the IDs found for it so far.
/// Valid for one transaction.
pub(crate) struct Hashes<'a> {
    profile: &'a Profile,
    frames: Vec<u64>,
    /// Each with its depth.
    stacks: Vec<(u64, u32)>,
    stack_ids: Vec<u64>,
    label_set_ids: Vec<Option<u64>>,
}

impl Interner {
    /// Must be called at the start of each transaction: cached rows may have been swept.
    pub(crate) fn refresh(&mut self, db: &Connection) -> Result<()> {
        let (seed, sweeps): (i64, u64) = (db.prepare_cached("SELECT seed, sweeps FROM store")?)
            .query_row([], |row| row.try_into())?;
        if (seed as u64, sweeps) != (self.seed, self.sweeps) {
            *self = Self { cache: Cache::default(), seed: seed as u64, sweeps };
        }
        Ok(())
    }

    /// `samples` of the profile that `hashes` was made for, as a blob.
    pub(crate) fn encode(
        &mut self,
        db: &Connection,
        hashes: &mut Hashes,
        samples: impl Iterator<Item = Sample>,
    ) -> Result<Vec<u8>> {
        let mut entries = Vec::with_capacity(samples.size_hint().0);
        for Sample { stack, labels, cost } in samples {
            let labels = match &mut hashes.label_set_ids[labels.index()] {
                Some(id) => *id,
                slot => *slot.insert(self.label_set(db, hashes.profile.labels(labels).collect())?),
            };
            if hashes.stack_ids[stack.index()] == 0 {
                hashes.stack_ids[stack.index()] = self.stack(db, hashes, stack)?;
            }
            entries.push(Entry { stack: hashes.stack_ids[stack.index()], labels, cost });
        }
        entries.sort_unstable_by_key(|entry| (entry.stack, entry.labels));
        let mut blob = Encoder::default();
        entries.into_iter().try_for_each(|entry| blob.push(entry))?;
        blob.finish()
    }

    pub(crate) fn label_set(&mut self, db: &Connection, mut set: Vec<(&str, &str)>) -> Result<u64> {
        if set.is_empty() {
            return Ok(0);
        }
        set.sort_unstable();
        let texts = || set.iter().flat_map(|&(key, value)| [key, value]);
        let hash = texts().fold(0, |hash, text| {
            self.hash_numbers(Dictionary::LabelSet, [hash, self.hash_text(text)])
        });
        self.intern(db, Dictionary::LabelSet, hash, |this| {
            let strings = texts().map(|text| this.string(db, text));
            Ok(varint::encode(strings.collect::<Result<Vec<_>>>()?))
        })
    }

    fn stack(&mut self, db: &Connection, hashes: &Hashes, mut stack: StackId) -> Result<u64> {
        let mut missing_rows = Vec::new();
        let mut id = 0;
        while let (hash, depth @ 1..) = hashes.stacks[stack.index()] {
            if let Some(found) = self.find(db, Dictionary::Stack, hash)? {
                id = found;
                break;
            }
            let mut frames = Vec::with_capacity(FRAMES_A_ROW as usize);
            for _ in 0..=(depth - 1) % FRAMES_A_ROW {
                let Some((caller, frame)) = hashes.profile.split_leaf(stack) else { break };
                frames.push(frame);
                stack = caller;
            }
            missing_rows.push((hash, frames));
        }
        for (hash, frames) in missing_rows.into_iter().rev() {
            let mut data = varint::encode([id]);
            for frame in frames.into_iter().rev() {
                varint::put(&mut data, self.frame(db, hashes, frame)?);
            }
            id = self.insert(db, Dictionary::Stack, hash, &data)?;
        }
        Ok(id)
    }

    fn frame(&mut self, db: &Connection, hashes: &Hashes, frame: FrameId) -> Result<u64> {
        self.intern(db, Dictionary::Frame, hashes.frames[frame.index()], |this| {
            let (strings, numbers) = frame_fields(hashes.profile, frame);
            let strings = strings.iter().map(|&id| this.string(db, hashes.profile.string(id)));
            let strings = strings.collect::<Result<Vec<_>>>()?;
            Ok(varint::encode(strings.into_iter().chain(numbers)))
        })
    }

    fn string(&mut self, db: &Connection, text: &str) -> Result<u64> {
        if text.is_empty() {
            return Ok(0);
        }
        self.intern(db, Dictionary::String, self.hash_text(text), |_| Ok(text.into()))
    }

    fn intern(
        &mut self,
        db: &Connection,
        dictionary: Dictionary,
        hash: u64,
        data: impl FnOnce(&mut Self) -> Result<Vec<u8>>,
    ) -> Result<u64> {
        if let Some(id) = self.find(db, dictionary, hash)? {
            return Ok(id);
        }
        let data = data(self)?;
        self.insert(db, dictionary, hash, &data)
    }

    fn find(&mut self, db: &Connection, dictionary: Dictionary, hash: u64) -> Result<Option<u64>> {
        if let Some(id) = self.cache.get(hash) {
            return Ok(Some(id));
        }
        let sql = ["SELECT id FROM ", dictionary.table(), " WHERE hash = ?"].concat();
        let found =
            db.prepare_cached(&sql)?.query_row([hash as i64], |row| row.get(0)).optional()?;
        Ok(found.inspect(|&id| self.cache.insert(hash, id)))
    }

    fn insert(&mut self, db: &Connection, into: Dictionary, hash: u64, data: &[u8]) -> Result<u64> {
        // OR FAIL spares SQLite a journal of the statement; any error undoes the whole window.
        let sql = ["INSERT OR FAIL INTO ", into.table(), " (hash, data) VALUES (?, ?)"].concat();
        db.prepare_cached(&sql)?.execute(params![hash as i64, data])?;
        let id = db.last_insert_rowid() as u64;
        self.cache.insert(hash, id);
        Ok(id)
    }

    pub(crate) fn hash_profile<'a>(&self, profile: &'a Profile) -> Hashes<'a> {
        // Many frames share a file and a binary, whose names are long.
        let mut texts = vec![None; profile.string_ids().len()];
        let mut hash_string = |id: StringId| {
            *texts[id.index()].get_or_insert_with(|| self.hash_text(profile.string(id)))
        };
        let frames: Vec<u64> = (profile.frame_ids())
            .map(|frame| {
                let (strings, [line, flags]) = frame_fields(profile, frame);
                let [function, file, path, build_id] = strings.map(&mut hash_string);
                self.hash_numbers(Dictionary::Frame, [function, file, path, build_id, line, flags])
            })
            .collect();
        let mut stacks: Vec<(u64, u32)> = Vec::with_capacity(profile.stack_ids().len());
        for stack in profile.stack_ids() {
            stacks.push(profile.split_leaf(stack).map_or((0, 0), |(caller, frame)| {
                let (hash, depth) = stacks[caller.index()];
                (self.hash_numbers(Dictionary::Stack, [hash, frames[frame.index()]]), depth + 1)
            }));
        }
        let label_set_ids = vec![None; profile.label_set_ids().len()];
        Hashes { profile, frames, stack_ids: vec![0; stacks.len()], stacks, label_set_ids }
    }

    fn hash_text(&self, text: &str) -> u64 {
        self.hash(Dictionary::String, text.as_bytes())
    }

    fn hash_numbers<const N: usize>(&self, dictionary: Dictionary, numbers: [u64; N]) -> u64 {
        self.hash(dictionary, numbers.map(u64::to_le_bytes).as_flattened())
    }

    /// Each dictionary has its own seed, so that they can share the cache.
    #[inline]
    fn hash(&self, dictionary: Dictionary, bytes: &[u8]) -> u64 {
        XxHash3_64::oneshot_with_seed(self.seed.wrapping_add(dictionary as u64), bytes)
    }
}

fn frame_fields(profile: &Profile, id: FrameId) -> ([StringId; 4], [u64; 2]) {
    let frame = profile.frame(id);
    let module = profile.module(frame.module);
    let kind = FRAME_KINDS.iter().position(|&kind| kind == frame.kind).unwrap_or(0) as u64;
    let flags = kind | if module.is_main { MAIN_BINARY } else { 0 };
    ([frame.function, frame.file, module.path, module.build_id], [frame.line.into(), flags])
}
