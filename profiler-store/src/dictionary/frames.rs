//! Reading frames by their IDs, and only as many of their strings as are needed.

use foldhash::HashMap;
use profiler_model::quality::FrameFacts;
use profiler_model::{Frame, FrameId, Function, FunctionKind, Module, Profile, Step, Table};
use rusqlite::Connection;

use super::frame_fields::{self, FrameDetails};
use super::table::Dictionary;
use super::wanted::WantedIds;
use crate::error::Result;
use crate::varint::Numbers;

pub(super) struct FrameRows {
    /// The length of a table by the slot of a frame.
    slots: usize,
    rows: Vec<FrameRow>,
    /// By the slot of a frame without a name, the offset of its function.
    offsets: HashMap<u32, u64>,
    strings: WantedIds,
}

/// Strings are known by their slots.
struct FrameRow {
    slot: u32,
    name: u32,
    system_name: u32,
    file: u32,
    path: u32,
    build_id: u32,
    details: FrameDetails,
}

/// What an outline needs to know of all frames, before any is added to a profile.
pub(crate) struct FrameOutlines<K> {
    /// By the slot of a frame, the key of its function's name; none if it is inlined.
    pub(crate) keys: Vec<Option<K>>,
    /// By the slot of a frame, what bears on quality.
    pub(crate) facts: Vec<FrameFacts>,
    /// The file names of the modules that `facts` refer to.
    pub(crate) module_names: Vec<String>,
}

impl FrameRows {
    pub(super) fn read(db: &Connection, mut wanted: WantedIds) -> Result<Self> {
        let (mut rows, mut offsets) = (Vec::new(), HashMap::default());
        let mut strings = WantedIds::default();
        wanted.scan(db, Dictionary::Frame, |(_, slot), data, _| {
            let mut numbers = Numbers(data);
            let mut string = || numbers.expect().map(|id| strings.want(id));
            let [name, file, path, build_id] = [string()?, string()?, string()?, string()?];
            let system_name = strings.want(frame_fields::system_name_of_frame(data));
            let (details, offset) = frame_fields::read_details(numbers)?;
            if let Some(offset) = offset {
                offsets.insert(slot, offset);
            }
            rows.push(FrameRow { slot, name, system_name, file, path, build_id, details });
            Ok(())
        })?;
        Ok(Self { slots: wanted.len(), rows, offsets, strings })
    }

    pub(super) fn outlines<K: Copy>(
        &mut self,
        db: &Connection,
        key: impl Fn(&str) -> K,
    ) -> Result<FrameOutlines<K>> {
        let mut is_called = vec![false; self.strings.len()];
        let mut is_path = vec![false; self.strings.len()];
        for row in &self.rows {
            is_called[row.name as usize] |= !row.details.is_inlined;
            is_path[row.path as usize] = true;
        }
        self.strings.want_only(self.rows.iter().flat_map(|row| [row.name, row.path]));
        let mut name_keys = vec![key(""); self.strings.len()];
        // Only a name in brackets can be other than that of a function.
        let mut texts = HashMap::<u32, String>::default();
        for_each_string(db, &mut self.strings, |slot, text| {
            if is_called[slot as usize] {
                name_keys[slot as usize] = key(text);
            }
            if is_path[slot as usize] || text.starts_with('[') {
                texts.insert(slot, text.to_owned());
            }
        })?;
        let text = |slot| texts.get(&slot).map_or("", String::as_str);
        let file_name = |path| text(path).rsplit('/').next().unwrap_or_default();

        let mut modules = Table::default();
        let unused = FrameFacts {
            module: modules.intern(&Default::default(), Clone::clone),
            kind: FunctionKind::Marker,
            step: Step::Direct,
            is_inlined: false,
        };
        let (mut keys, mut facts) = (vec![None; self.slots], vec![unused; self.slots]);
        for &FrameRow { slot, name, path, build_id, details, .. } in &self.rows {
            let FrameDetails { step, is_inlined, is_main, .. } = details;
            let kind = details.kind.unwrap_or_else(|| match text(name) {
                "" => FunctionKind::Named,
                name => FunctionKind::from_name(name, file_name(path)),
            });
            let module = modules.intern(&(path, build_id, is_main), Clone::clone);
            facts[slot as usize] = FrameFacts { module, kind, step, is_inlined };
            keys[slot as usize] = (!is_inlined).then_some(name_keys[name as usize]);
        }
        let module_names = modules.values().iter().map(|&(path, ..)| file_name(path).to_owned());
        Ok(FrameOutlines { keys, facts, module_names: module_names.collect() })
    }

    /// Adds the frames that have the slots `used` to `profile`, and returns them by slot.
    pub(super) fn add_to(
        mut self,
        db: &Connection,
        profile: &mut Profile,
        used: impl Iterator<Item = u32>,
        edit: fn(Frame) -> Frame,
    ) -> Result<Vec<FrameId>> {
        let mut is_used = vec![false; self.slots];
        used.for_each(|slot| is_used[slot as usize] = true);
        self.rows.retain(|row| is_used[row.slot as usize]);
        let strings_of =
            |row: &FrameRow| [row.name, row.system_name, row.file, row.path, row.build_id];
        self.strings.want_only(self.rows.iter().flat_map(strings_of));
        let mut strings = vec![Default::default(); self.strings.len()];
        for_each_string(db, &mut self.strings, |slot, text| {
            strings[slot as usize] = profile.intern_string(text);
        })?;
        let mut frames = vec![FrameId::default(); self.slots];
        for row in &self.rows {
            let [name, system_name, file, path, build_id] =
                strings_of(row).map(|slot| strings[slot as usize]);
            let FrameDetails {
                line,
                start_line,
                discriminator,
                language,
                kind,
                step,
                is_inlined,
                is_main,
            } = row.details;
            let module = profile.intern_module(Module { path, build_id, is_main });
            let kind = kind.unwrap_or_else(|| {
                FunctionKind::from_name(profile.string(name), profile.module_name(module))
            });
            let offset = self.offsets.get(&row.slot).copied();
            let function =
                Function { name, system_name, file, start_line, module, language, kind, offset };
            let function = profile.intern_function(function);
            frames[row.slot as usize] = profile.intern_frame(edit(Frame {
                function,
                line,
                discriminator,
                is_inlined,
                step,
            }));
        }
        Ok(frames)
    }
}

/// Visits each wanted string but the empty one, with its slot.
fn for_each_string(
    db: &Connection,
    wanted: &mut WantedIds,
    mut visit: impl FnMut(u32, &str),
) -> Result<()> {
    wanted.scan(db, Dictionary::String, |(_, slot), data, _| {
        visit(slot, &String::from_utf8_lossy(data));
        Ok(())
    })
}
