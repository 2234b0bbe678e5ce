//! Reading stacks by their IDs, with one pass over their dictionary.

use std::ops::Range;

use profiler_model::{Frame, Profile, StackId};
use rusqlite::Connection;

use super::frames::{FrameOutlines, FrameRows};
use super::table::Dictionary;
use super::wanted::WantedIds;
use crate::error::{Problem, Result};
use crate::varint::Numbers;

/// The stacks that are to be read.
#[derive(Default)]
pub(crate) struct WantedStacks(WantedIds);

/// Some stacks, as the rows that they are stored in. Stacks and frames are known by their slot.
pub(crate) struct StackRows {
    slots: usize,
    /// Callees come before their callers.
    rows: Vec<PackedRow>,
    row_frames: Vec<u32>,
    frames: FrameRows,
}

struct PackedRow {
    stack: u32,
    caller: u32,
    /// A part of `StackRows::row_frames`.
    frames: Range<u32>,
}

pub(crate) struct StackRow<'a> {
    pub(crate) stack: usize,
    pub(crate) caller: usize,
    pub(crate) frames: &'a [u32],
}

impl WantedStacks {
    /// Returns the stack's slot. The empty stack has slot 0.
    #[inline]
    pub(crate) fn want(&mut self, id: u64) -> u32 {
        self.0.want(id)
    }

    pub(crate) fn read(mut self, db: &Connection) -> Result<StackRows> {
        let (mut rows, mut row_frames, mut frames) = (Vec::new(), Vec::new(), WantedIds::default());
        self.0.scan(db, Dictionary::Stack, |(id, slot), data, stacks| {
            let mut numbers = Numbers(data);
            let caller = numbers.expect()?;
            if caller >= id {
                return Err(Problem::damaged("a stack continues a later one"));
            }
            let start = row_frames.len() as u32;
            for frame in numbers {
                if frame == 0 {
                    return Err(Problem::damaged("a stack has a frame without an ID"));
                }
                row_frames.push(frames.want(frame));
            }
            let frames = start..row_frames.len() as u32;
            rows.push(PackedRow { stack: slot, caller: stacks.want(caller), frames });
            Ok(())
        })?;
        Ok(StackRows {
            slots: self.0.len(),
            rows,
            row_frames,
            frames: FrameRows::read(db, frames)?,
        })
    }
}

impl StackRows {
    /// The length of a table by the slot of a stack.
    pub(crate) fn len(&self) -> usize {
        self.slots
    }

    pub(crate) fn callers_first(&self) -> impl DoubleEndedIterator<Item = StackRow<'_>> {
        self.rows.iter().rev().map(|row| StackRow::new(row, &self.row_frames))
    }

    pub(crate) fn frame_outlines<K: Copy>(
        &mut self,
        db: &Connection,
        key: impl Fn(&str) -> K,
    ) -> Result<FrameOutlines<K>> {
        self.frames.outlines(db, key)
    }

    /// Leaves each row as many of its frames as `keep` says, which meets callers first.
    pub(crate) fn cut(&mut self, mut keep: impl FnMut(StackRow) -> usize) {
        for row in self.rows.iter_mut().rev() {
            row.frames.end = row.frames.start + keep(StackRow::new(row, &self.row_frames)) as u32;
        }
    }

    /// Adds the stacks to `profile`, and returns them by slot.
    pub(crate) fn add_to(self, db: &Connection, profile: &mut Profile) -> Result<Vec<StackId>> {
        self.add_edited(db, profile, |frame| frame)
    }

    /// As [`Self::add_to`]. Stacks that `edit` makes equal are one.
    pub(crate) fn add_edited(
        self,
        db: &Connection,
        profile: &mut Profile,
        edit: fn(Frame) -> Frame,
    ) -> Result<Vec<StackId>> {
        let rows = || self.rows.iter().rev().map(|row| StackRow::new(row, &self.row_frames));
        let frames =
            self.frames.add_to(db, profile, rows().flat_map(|row| row.frames).copied(), edit)?;
        let mut stacks = vec![StackId::default(); self.slots];
        for row in rows() {
            let push = |stack, &frame: &u32| profile.push_frame(stack, frames[frame as usize]);
            stacks[row.stack] = row.frames.iter().fold(stacks[row.caller], push);
        }
        Ok(stacks)
    }
}

impl<'a> StackRow<'a> {
    fn new(PackedRow { stack, caller, frames }: &PackedRow, all_frames: &'a [u32]) -> Self {
        let frames = &all_frames[frames.start as usize..frames.end as usize];
        Self { stack: *stack as usize, caller: *caller as usize, frames }
    }
}
