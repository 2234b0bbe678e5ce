//! Finding or adding the dictionary rows of a profile's stacks and label sets.

use profiler_model::{FrameId, LabelSetId, Profile, StackId, StringId};
use rusqlite::{Connection, OptionalExtension, params};
use twox_hash::XxHash3_64;

use super::frame_fields::{self, FrameFields};
use super::table::Dictionary;
use crate::database;
use crate::error::Result;
use crate::format::Format;
use crate::recent_hashes::RecentHashes;
use crate::varint;

/// A stack is cut into rows of this many frames, so that stacks share the rows near their root.
const FRAMES_A_ROW: u32 = 8;

#[derive(Default)]
pub(crate) struct Interner {
    cache: RecentHashes<u64>,
    seed: u64,
    sweeps: u64,
    is_format_1: bool,
}

/// The dictionary IDs of a profile's tables, valid for one transaction.
pub(crate) struct ProfileIds<'a> {
    profile: &'a Profile,
    frames: Vec<u64>,
    /// The hash and the depth of each stack.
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
            *self = Self { cache: RecentHashes::default(), seed: seed as u64, sweeps, ..*self };
        }
        self.is_format_1 = database::format(db)? == Format::One;
        Ok(())
    }

    /// The ID of a stack of the profile that `ids` was made for.
    pub(crate) fn stack_id(
        &mut self,
        db: &Connection,
        ids: &mut ProfileIds,
        stack: StackId,
    ) -> Result<u64> {
        if ids.stack_ids[stack.index()] == 0 {
            ids.stack_ids[stack.index()] = self.stack(db, ids, stack)?;
        }
        Ok(ids.stack_ids[stack.index()])
    }

    /// The ID of a label set of the profile that `ids` was made for.
    pub(crate) fn label_set_id(
        &mut self,
        db: &Connection,
        ids: &mut ProfileIds,
        labels: LabelSetId,
    ) -> Result<u64> {
        Ok(match &mut ids.label_set_ids[labels.index()] {
            Some(id) => *id,
            unknown => *unknown.insert(self.label_set(db, ids.profile.labels(labels).collect())?),
        })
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

    fn stack(&mut self, db: &Connection, ids: &ProfileIds, mut stack: StackId) -> Result<u64> {
        let mut missing_rows = Vec::new();
        let mut id = 0;
        while let (hash, depth @ 1..) = ids.stacks[stack.index()] {
            if let Some(found) = self.find(db, Dictionary::Stack, hash)? {
                id = found;
                break;
            }
            let mut frames = Vec::with_capacity(FRAMES_A_ROW as usize);
            for _ in 0..=(depth - 1) % FRAMES_A_ROW {
                let Some((caller, frame)) = ids.profile.split_leaf(stack) else { break };
                frames.push(frame);
                stack = caller;
            }
            missing_rows.push((hash, frames));
        }
        for (hash, frames) in missing_rows.into_iter().rev() {
            let mut data = varint::encode([id]);
            for frame in frames.into_iter().rev() {
                varint::put(&mut data, self.frame(db, ids, frame)?);
            }
            id = self.insert(db, Dictionary::Stack, hash, &data)?;
        }
        Ok(id)
    }

    fn frame(&mut self, db: &Connection, ids: &ProfileIds, frame: FrameId) -> Result<u64> {
        self.intern(db, Dictionary::Frame, ids.frames[frame.index()], |this| {
            let FrameFields { strings, line, flags, for_compiler } =
                FrameFields::of(ids.profile, frame, this.is_format_1);
            let strings = strings.iter().map(|&id| this.string(db, ids.profile.string(id)));
            let strings = strings.collect::<Result<Vec<_>>>()?;
            let mut data = varint::encode(strings.into_iter().chain([line, flags]));
            if let Some((system_name, discriminator)) = for_compiler {
                varint::put(&mut data, this.string(db, ids.profile.string(system_name))?);
                varint::put(&mut data, discriminator);
            }
            frame_fields::put_details(ids.profile, frame, &mut data)?;
            Ok(data)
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

    pub(crate) fn hash_profile<'a>(&self, profile: &'a Profile) -> Result<ProfileIds<'a>> {
        // Many frames share a file and a binary, whose names are long.
        let mut texts = vec![None; profile.string_ids().len()];
        let mut hash_string = |id: StringId| {
            *texts[id.index()].get_or_insert_with(|| self.hash_text(profile.string(id)))
        };
        let (mut frames, mut details) = (Vec::with_capacity(profile.frame_ids().len()), Vec::new());
        for frame in profile.frame_ids() {
            let FrameFields { strings, line, flags, for_compiler } =
                FrameFields::of(profile, frame, self.is_format_1);
            let [name, file, path, build_id] = strings.map(&mut hash_string);
            let mut hash =
                self.hash_numbers(Dictionary::Frame, [name, file, path, build_id, line, flags]);
            if let Some((system_name, discriminator)) = for_compiler {
                let numbers = [hash, hash_string(system_name), discriminator];
                hash = self.hash_numbers(Dictionary::Frame, numbers);
            }
            details.clear();
            frame_fields::put_details(profile, frame, &mut details)?;
            if !details.is_empty() {
                hash = XxHash3_64::oneshot_with_seed(hash, &details);
            }
            frames.push(hash);
        }
        let mut stacks: Vec<(u64, u32)> = Vec::with_capacity(profile.stack_ids().len());
        for stack in profile.stack_ids() {
            stacks.push(profile.split_leaf(stack).map_or((0, 0), |(caller, frame)| {
                let (hash, depth) = stacks[caller.index()];
                (self.hash_numbers(Dictionary::Stack, [hash, frames[frame.index()]]), depth + 1)
            }));
        }
        let label_set_ids = vec![None; profile.label_set_ids().len()];
        Ok(ProfileIds { profile, frames, stack_ids: vec![0; stacks.len()], stacks, label_set_ids })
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
