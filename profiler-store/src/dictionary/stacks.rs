//! Reading stacks by their IDs, with one pass over their dictionary.

use std::ops::Range;

use profiler_model::{Profile, StackId};
use rusqlite::Connection;

use super::Dictionary;
use super::frames::FrameRows;
use super::places::Places;
use crate::error::{Problem, Result};
use crate::varint::Numbers;

/// The stacks that are to be read.
#[derive(Default)]
pub(crate) struct WantedStacks(Places);

/// Some stacks, as the rows that they are stored in. Stacks and frames are known by their place.
pub(crate) struct StackRows {
    places: usize,
    /// Callees before their callers: the place of a stack and its caller, and where its frames are.
    rows: Vec<(u32, u32, Range<u32>)>,
    row_frames: Vec<u32>,
    frames: FrameRows,
}

pub(crate) struct Row<'a> {
    pub(crate) stack: usize,
    pub(crate) caller: usize,
    pub(crate) frames: &'a [u32],
}

impl WantedStacks {
    /// Returns the stack's place. The empty stack has place 0.
    pub(crate) fn want(&mut self, id: u64) -> u32 {
        self.0.want(id)
    }

    pub(crate) fn read(mut self, db: &Connection) -> Result<StackRows> {
        let (mut rows, mut row_frames, mut frames) = (Vec::new(), Vec::new(), Places::default());
        self.0.scan(db, Dictionary::Stack, |(id, place), data, stacks| {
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
            rows.push((place, stacks.want(caller), start..row_frames.len() as u32));
            Ok(())
        })?;
        Ok(StackRows {
            places: self.0.len(),
            rows,
            row_frames,
            frames: FrameRows::read(db, frames)?,
        })
    }
}

impl StackRows {
    /// The length of a table by the place of a stack.
    pub(crate) fn len(&self) -> usize {
        self.places
    }

    pub(crate) fn callers_first(&self) -> impl DoubleEndedIterator<Item = Row<'_>> {
        self.rows.iter().rev().map(|row| Row::new(row, &self.row_frames))
    }

    /// By the place of a frame, the `key` of its function's name; none if it is inlined.
    pub(crate) fn function_keys<K: Copy>(
        &mut self,
        db: &Connection,
        key: impl Fn(&str) -> K,
    ) -> Result<Vec<Option<K>>> {
        self.frames.function_keys(db, key)
    }

    /// Leaves each row as many of its frames as `keep` says, which meets callers first.
    pub(crate) fn cut(&mut self, mut keep: impl FnMut(Row) -> usize) {
        for row in self.rows.iter_mut().rev() {
            row.2.end = row.2.start + keep(Row::new(row, &self.row_frames)) as u32;
        }
    }

    /// Adds the stacks to `profile`, and returns them by place.
    pub(crate) fn add_to(self, db: &Connection, profile: &mut Profile) -> Result<Vec<StackId>> {
        let rows = || self.rows.iter().rev().map(|row| Row::new(row, &self.row_frames));
        let frames = self.frames.add_to(db, profile, rows().flat_map(|row| row.frames).copied())?;
        let mut stacks = vec![StackId::default(); self.places];
        for row in rows() {
            let push = |stack, &frame: &u32| profile.push_frame(stack, frames[frame as usize]);
            stacks[row.stack] = row.frames.iter().fold(stacks[row.caller], push);
        }
        Ok(stacks)
    }
}

impl<'a> Row<'a> {
    fn new((stack, caller, frames): &(u32, u32, Range<u32>), all_frames: &'a [u32]) -> Self {
        let frames = &all_frames[frames.start as usize..frames.end as usize];
        Self { stack: *stack as usize, caller: *caller as usize, frames }
    }
}
