//! Frames as rows of the table `frames`.
//!
//! A frame's own row has the fields of schema 1. What those do not imply is in a second row, of the
//! kind `details`, whose ID is the complement of the frame's. A frame needs that row exactly if its
//! ID is not the hash of its own row; so hosts of both schemas share the frames that need none.

use profiler_model::{
    Frame, FrameId, FrameKind, Function, FunctionKind, Language, Module, Profile, Step,
};
use serde::{Deserialize, Serialize};

use super::keys::{hash_pair, hash_texts};
use super::row_binary::Put;

/// The columns that [`FrameRow::put`] fills.
pub(super) const COLUMNS: &str = "day, id, function, file, line, kind, binary, build_id, is_main";
/// The kind of a row that has [`Details`] as JSON in the column `function`.
pub(super) const DETAILS: &str = "details";

const FRAME_KINDS: [(FrameKind, &str); 4] = [
    (FrameKind::Native, "native"),
    (FrameKind::Inlined, "inlined"),
    (FrameKind::Kernel, "kernel"),
    (FrameKind::Jit, "jit"),
];

#[derive(Default)]
pub(super) struct FrameRow<'a> {
    pub(super) function: &'a str,
    pub(super) file: &'a str,
    pub(super) line: u32,
    pub(super) kind: &'a str,
    pub(super) binary: &'a str,
    pub(super) build_id: &'a str,
    pub(super) is_main: bool,
}

/// The serialized names are part of the schema. Fields can be added.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Details {
    start_line: u32,
    language: Language,
    function_kind: FunctionKind,
    offset: Option<u64>,
    step: Step,
    /// The function's system name, and the discriminator.
    #[serde(skip_serializing_if = "Option::is_none")]
    for_compiler: Option<(String, u16)>,
}

pub(super) fn details_id(frame_id: u64) -> u64 {
    !frame_id
}

impl<'a> FrameRow<'a> {
    /// A frame's own row, and its details as JSON unless the row implies them.
    pub(super) fn of(profile: &'a Profile, id: FrameId) -> (Self, Option<String>) {
        let (frame, function) = (profile.frame(id), profile.function(id));
        let module = profile.module(function.module);
        let kind = FRAME_KINDS.iter().find(|(kind, _)| *kind == profile.frame_kind(id));
        let row = Self {
            function: profile.string(function.name),
            file: profile.string(function.file),
            line: frame.line,
            kind: kind.map_or("", |(_, name)| name),
            binary: profile.string(module.path),
            build_id: profile.string(module.build_id),
            is_main: module.is_main,
        };
        let details = Details {
            start_line: function.start_line,
            language: function.language,
            function_kind: function.kind,
            offset: function.offset,
            step: frame.step,
            for_compiler: Some((
                profile.string(function.system_name).to_owned(),
                frame.discriminator,
            ))
            .filter(|both| *both != Default::default()),
        };
        if details == row.implied_details() {
            return (row, None);
        }
        (row, serde_json::to_string(&details).ok())
    }

    pub(super) fn of_details(json: &'a str) -> Self {
        Self { function: json, kind: DETAILS, ..Self::default() }
    }

    /// The ID of the frame that has this row and these details.
    pub(super) fn id(&self, details: Option<&str>) -> u64 {
        let texts = [self.function, self.file, self.kind, self.binary, self.build_id];
        let numbers = hash_pair(self.line.into(), self.is_main.into());
        hash_texts(numbers, texts.into_iter().chain(details))
    }

    pub(super) fn put(&self, day: u16, id: u64, rows: &mut Vec<u8>) {
        (day, id, self.function, self.file, self.line).put(rows);
        (self.kind, self.binary, self.build_id, u8::from(self.is_main)).put(rows);
    }

    pub(super) fn intern(&self, details: Option<Details>, profile: &mut Profile) -> FrameId {
        let Details { start_line, language, function_kind: kind, offset, step, for_compiler } =
            details.unwrap_or_else(|| self.implied_details());
        let [name, file, path, build_id] = [self.function, self.file, self.binary, self.build_id]
            .map(|text| profile.intern_string(text));
        let module = profile.intern_module(Module { path, build_id, is_main: self.is_main });
        let (system_name, discriminator) = for_compiler.unwrap_or_default();
        let system_name = profile.intern_string(&system_name);
        let function =
            Function { name, system_name, file, start_line, module, language, kind, offset };
        let function = profile.intern_function(function);
        let is_inlined = self.frame_kind() == FrameKind::Inlined;
        profile.intern_frame(Frame { function, line: self.line, discriminator, is_inlined, step })
    }

    fn frame_kind(&self) -> FrameKind {
        let known = FRAME_KINDS.iter().find(|(_, name)| *name == self.kind);
        known.map(|&(kind, _)| kind).unwrap_or_default()
    }

    fn implied_details(&self) -> Details {
        let module_name = self.binary.rsplit_once('/').map_or(self.binary, |(_, name)| name);
        Details {
            language: self.frame_kind().language(),
            function_kind: FunctionKind::from_name(self.function, module_name),
            ..Details::default()
        }
    }
}
