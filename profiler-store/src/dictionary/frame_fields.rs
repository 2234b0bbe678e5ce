//! What a row of the dictionary `frame` says besides its strings.
//!
//! A row begins as in format 1, and has details only where that would leave something out. So a
//! row of format 1 is a row of format 2, and an earlier release reads the beginning of any row.

use profiler_model::{FrameId, FrameKind, FunctionKind, Language, Profile, Step, StringId};
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::varint::{self, Numbers};

/// A frame's flags are the index of its kind here, and the two below.
const FRAME_KINDS: [FrameKind; 4] =
    [FrameKind::Native, FrameKind::Inlined, FrameKind::Kernel, FrameKind::Jit];
const MAIN_BINARY: u64 = 8;
/// The string of the function's system name, and the discriminator, follow the flags.
const FOR_COMPILER: u64 = 16;

/// The beginning of a row.
pub(super) struct FrameFields {
    /// Function, file, binary and build ID.
    pub(super) strings: [StringId; 4],
    pub(super) line: u64,
    pub(super) flags: u64,
    /// The system name and the discriminator, which few frames have.
    pub(super) for_compiler: Option<(StringId, u64)>,
}

/// What the flags and the function's name do not imply. It ends a row as JSON, since the names of
/// these values are stable and their numbers are not.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
struct Overrides {
    #[serde(skip_serializing_if = "Option::is_none")]
    language: Option<Language>,
    #[serde(skip_serializing_if = "Option::is_none")]
    kind: Option<FunctionKind>,
    #[serde(skip_serializing_if = "Option::is_none")]
    step: Option<Step>,
}

/// All of a row after its strings, as it is read.
#[derive(Clone, Copy)]
pub(super) struct FrameDetails {
    pub(super) line: u32,
    pub(super) start_line: u32,
    pub(super) discriminator: u16,
    pub(super) language: Language,
    /// None if it follows from the function's name.
    pub(super) kind: Option<FunctionKind>,
    pub(super) step: Step,
    pub(super) is_inlined: bool,
    pub(super) is_main: bool,
}

impl FrameFields {
    /// In a store of format 1, an earlier release would sweep away the string of a system name.
    pub(super) fn of(profile: &Profile, id: FrameId, is_format_1: bool) -> Self {
        let function = profile.function(id);
        let module = profile.module(function.module);
        let kind = profile.frame_kind(id);
        let kind = FRAME_KINDS.iter().position(|&known| known == kind).unwrap_or(0) as u64;
        let for_compiler = Some((function.system_name, profile.frame(id).discriminator.into()))
            .filter(|&both| both != (StringId::default(), 0) && !is_format_1);
        let flag = |flag, is_set| if is_set { flag } else { 0 };
        Self {
            for_compiler,
            strings: [function.name, function.file, module.path, module.build_id],
            line: profile.frame(id).line.into(),
            flags: kind
                | flag(MAIN_BINARY, module.is_main)
                | flag(FOR_COMPILER, for_compiler.is_some()),
        }
    }
}

/// Appends what follows the [`FrameFields`], which is often nothing.
pub(super) fn put_details(profile: &Profile, id: FrameId, out: &mut Vec<u8>) -> Result<()> {
    let function = profile.function(id);
    let implied_kind =
        FunctionKind::from_name(profile.function_name(id), profile.module_name(function.module));
    let overrides = Overrides {
        language: unless(function.language, profile.frame_kind(id).language()),
        kind: unless(function.kind, implied_kind),
        step: unless(profile.frame(id).step, Step::Direct),
    };
    let has_overrides = overrides != Overrides::default();
    if function.start_line != 0 || function.offset.is_some() || has_overrides {
        varint::put(
            out,
            u64::from(function.start_line) << 1 | u64::from(function.offset.is_some()),
        );
    }
    if let Some(offset) = function.offset {
        varint::put(out, offset);
    }
    if has_overrides {
        serde_json::to_writer(out, &overrides)?;
    }
    Ok(())
}

fn unless<T: PartialEq>(value: T, implied: T) -> Option<T> {
    (value != implied).then_some(value)
}

/// The string of a row's system name; 0 for none.
pub(crate) fn system_name_of_frame(row: &[u8]) -> u64 {
    let mut numbers = Numbers(row).skip(5);
    numbers.next().filter(|flags| flags & FOR_COMPILER != 0).and(numbers.next()).unwrap_or(0)
}

/// Reads a row from its line on. The offset comes apart, since few frames have one.
pub(super) fn read_details(mut numbers: Numbers) -> Result<(FrameDetails, Option<u64>)> {
    let (line, flags) = (numbers.expect()? as u32, numbers.expect()?);
    let discriminator = if flags & FOR_COMPILER != 0 { numbers.nth(1).unwrap_or(0) } else { 0 };
    let kind = FRAME_KINDS.get((flags % MAIN_BINARY) as usize).copied().unwrap_or_default();
    let start = numbers.next().unwrap_or(0);
    let offset = if start & 1 == 1 { Some(numbers.expect()?) } else { None };
    let overrides: Overrides = match numbers.0 {
        [] => Overrides::default(),
        // A later release may know more kinds and steps. The frame is then what its name implies.
        json => serde_json::from_slice(json).unwrap_or_default(),
    };
    let details = FrameDetails {
        line,
        start_line: (start >> 1) as u32,
        discriminator: discriminator as u16,
        language: overrides.language.unwrap_or(kind.language()),
        kind: overrides.kind,
        step: overrides.step.unwrap_or_default(),
        is_inlined: kind == FrameKind::Inlined,
        is_main: flags & MAIN_BINARY != 0,
    };
    Ok((details, offset))
}
