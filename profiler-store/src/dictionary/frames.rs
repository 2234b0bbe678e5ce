//! Reading frames by their IDs, and only as many of their strings as are needed.

use profiler_model::{Frame, FrameId, FrameKind, Module, Profile, StringId};
use rusqlite::Connection;

use super::places::Places;
use super::{Dictionary, FRAME_KINDS, MAIN_BINARY};
use crate::error::Result;
use crate::varint::Numbers;

pub(super) struct FrameRows {
    /// The length of a table by the place of a frame.
    places: usize,
    rows: Vec<Row>,
    strings: Places,
}

struct Row {
    place: u32,
    /// The places of function, file, binary and build ID.
    strings: [u32; 4],
    line: u32,
    kind: FrameKind,
    is_main: bool,
}

impl FrameRows {
    pub(super) fn read(db: &Connection, mut wanted: Places) -> Result<Self> {
        let mut frames =
            Self { places: wanted.len(), rows: Vec::new(), strings: Places::default() };
        wanted.scan(db, Dictionary::Frame, |(_, place), data, _| {
            let (mut numbers, mut strings) = (Numbers(data), [0; 4]);
            for string in &mut strings {
                *string = frames.strings.want(numbers.expect()?);
            }
            let (line, flags) = (numbers.expect()? as u32, numbers.expect()?);
            let kind = FRAME_KINDS.get((flags % MAIN_BINARY) as usize).copied().unwrap_or_default();
            frames.rows.push(Row { place, strings, line, kind, is_main: flags & MAIN_BINARY != 0 });
            Ok(())
        })?;
        Ok(frames)
    }

    /// By the place of a frame, the `key` of its function's name; none if it is inlined.
    pub(super) fn function_keys<K: Copy>(
        &mut self,
        db: &Connection,
        key: impl Fn(&str) -> K,
    ) -> Result<Vec<Option<K>>> {
        let called = || self.rows.iter().filter(|row| row.kind != FrameKind::Inlined);
        self.strings.want_only(called().map(|row| row.strings[0]));
        let of_names = read_strings(db, &mut self.strings, key)?;
        let mut keys = vec![None; self.places];
        called().for_each(|row| keys[row.place as usize] = Some(of_names[row.strings[0] as usize]));
        Ok(keys)
    }

    /// Adds the frames that have the places `used` to `profile`, and returns them by place.
    pub(super) fn add_to(
        mut self,
        db: &Connection,
        profile: &mut Profile,
        used: impl Iterator<Item = u32>,
    ) -> Result<Vec<FrameId>> {
        let mut is_used = vec![false; self.places];
        used.for_each(|place| is_used[place as usize] = true);
        self.rows.retain(|row| is_used[row.place as usize]);
        self.strings.want_only(self.rows.iter().flat_map(|row| row.strings));
        let texts: Vec<StringId> =
            read_strings(db, &mut self.strings, |text| profile.intern_string(text))?;
        let mut frames = vec![FrameId::default(); self.places];
        for Row { place, strings, line, kind, is_main } in self.rows {
            let [function, file, path, build_id] = strings.map(|place| texts[place as usize]);
            let module = profile.intern_module(Module { path, build_id, is_main });
            frames[place as usize] =
                profile.intern_frame(Frame { function, file, line, module, kind });
        }
        Ok(frames)
    }
}

/// What `convert` makes of each wanted string, by place.
fn read_strings<T: Copy>(
    db: &Connection,
    wanted: &mut Places,
    mut convert: impl FnMut(&str) -> T,
) -> Result<Vec<T>> {
    let mut converted = vec![convert(""); wanted.len()];
    wanted.scan(db, Dictionary::String, |(_, place), data, _| {
        converted[place as usize] = convert(&String::from_utf8_lossy(data));
        Ok(())
    })?;
    Ok(converted)
}
