//! Where a build of V8 keeps what is read of it, and the recipe that follows from that.
//!
//! It exports most of this for debuggers, as integers named `v8dbg_...`.

use foldhash::HashMap;
use profiler_common::recipe::{Bits, Load, Recipe, start, word};
use profiler_model::Language;

use crate::image::Image;

const KNOWN_VERSIONS: std::ops::RangeInclusive<i32> = 10..=14;
const BYTECODE_SIZES: &str = "_ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE";

/// The words of a frame, below its frame pointer. The marker is a frame's type if it is even.
pub(super) const MARKER: i64 = -8;
pub(super) const CLOSURE: i64 = -16;
pub(super) const BYTECODE_ARRAY: i64 = -32;
pub(super) const BYTECODE_OFFSET: i64 = -40;

/// Of `Script`, in every known version.
pub(super) const SCRIPT_SOURCE: u64 = 8;
pub(super) const SCRIPT_NAME: u64 = 16;
pub(super) const SCRIPT_LINE_OFFSET: u64 = 24;
pub(super) const SCRIPT_ID: u64 = 64;

#[cfg_attr(test, derive(Default))]
pub(super) struct Layout {
    pub(super) recipe: Recipe,
    pub(super) types: Types,
    /// The linker's address of something that can always be read.
    pub(super) probe: u64,
    /// Of `JSFunction`.
    pub(super) shared: u64,
    /// Of `SharedFunctionInfo`.
    pub(super) name_or_scope: u64,
    pub(super) script: u64,
    /// The word whose high half numbers the function within its script.
    pub(super) literal_id: u64,
    /// Of `ScopeInfo`: the index of the first word that not all have.
    pub(super) first_variable: u64,
    /// Of `BytecodeArray`.
    pub(super) bytecodes: u64,
    pub(super) bytecode_positions: u64,
    pub(super) code: CodeFields,
    /// Whether a table of positions has two flags with each offset, and not a sign.
    pub(super) positions_have_flags: bool,
    /// For each of three widths of operands, the size of each bytecode. Empty if it is not known.
    pub(super) bytecode_sizes: Vec<u8>,
    /// The markers of frames of WebAssembly.
    pub(super) wasm_markers: Vec<u64>,
}

#[cfg_attr(test, derive(Default))]
pub(super) struct Types {
    pub(super) oddball: u16,
    pub(super) script: u16,
    pub(super) shared: u16,
    pub(super) scope: u16,
    pub(super) bytecode_array: u16,
    pub(super) byte_arrays: [u16; 2],
    pub(super) closures: std::ops::Range<u16>,
    pub(super) code: u16,
    /// Of the object that holds instructions. In V8 10, that is the `Code` itself.
    pub(super) instructions: u16,
}

#[cfg_attr(test, derive(Default))]
pub(super) struct CodeFields {
    /// From the start of the object that holds the instructions to the first of them.
    pub(super) header: u64,
    pub(super) size: u64,
    /// The bytecode of baseline code, or what it takes to deoptimize optimized code.
    pub(super) data: u64,
    /// A table to bytecodes for baseline code, and to the source for optimized code.
    pub(super) positions: u64,
    /// Indexes into the data for deoptimizing.
    pub(super) inlined_count: u64,
    pub(super) literals: u64,
    pub(super) function: u64,
    pub(super) inlinings: u64,
}

/// By their names, without the prefix, and without the type that ends the name of a field.
struct Constants(HashMap<String, u64>);

impl Constants {
    fn of(image: &Image) -> Self {
        let constants = image.exports.defined().filter_map(|symbol| {
            let name = String::from_utf8_lossy(symbol.name.strip_prefix(b"v8dbg_")?);
            let parts = if name.starts_with("type_") { 1 } else { 2 };
            let name = name.split("__").take(parts).collect::<Vec<_>>().join(".");
            Some((name, symbol.address))
        });
        let value =
            |(name, address)| Some((name, u16::try_from(image.i32_at(address)).ok()?.into()));
        Self(constants.take(4096).filter_map(value).collect())
    }

    fn get(&self, name: &str) -> Option<u64> {
        self.0.get(name).copied()
    }

    fn field(&self, name: &str) -> Option<u64> {
        self.get(&format!("class_{name}")).filter(|&offset| offset <= 256)
    }

    fn of_type(&self, name: &str) -> Option<u16> {
        self.get(&format!("type_{name}")).map(|it| it as u16)
    }
}

impl Layout {
    /// None for a version that is not known, and for a build with compressed pointers.
    pub(super) fn read(major: i32, image: &Image) -> Option<Self> {
        let constants = Constants::of(image);
        if !KNOWN_VERSIONS.contains(&major) || constants.get("TaggedSize")? != 8 {
            return None;
        }
        let shared_field = |name| constants.field(&format!("SharedFunctionInfo.{name}"));
        let shared = constants.field("JSFunction.shared")?;
        let script = shared_field("script").or(shared_field("script_or_debug_info"))?;
        let literal_id = shared_field("flags").filter(|&flags| flags == script + 16)?;
        let has_wrappers = constants.field("BytecodeArray.wrapper").is_some();
        let is_wasm = |name: &str| name.starts_with("frametype_") && name.contains("Wasm");
        let wasm_types = constants.0.iter().filter(|(name, _)| is_wasm(name));
        Some(Self {
            recipe: recipe(shared, script),
            types: Types::of(&constants)?,
            probe: image.address_of("v8dbg_TaggedSize")?,
            shared,
            name_or_scope: shared_field("name_or_scope_info")?,
            script,
            literal_id,
            first_variable: constants.get("scopeinfo_idx_first_vars")?,
            bytecodes: constants.field("BytecodeArray.data")?,
            bytecode_positions: if has_wrappers { 24 } else { 32 },
            code: CodeFields::of(major, &constants)?,
            positions_have_flags: major >= 14,
            bytecode_sizes: image.contents(BYTECODE_SIZES, 3 * 256).unwrap_or_default(),
            wasm_markers: wasm_types.map(|(_, frame_type)| frame_type << 1).collect(),
        })
    }
}

impl Types {
    fn of(constants: &Constants) -> Option<Self> {
        /// Classes and constructors follow the plain function.
        const KINDS_OF_CLOSURE: u16 = 17;
        let of = |name| constants.of_type(name);
        let (code, byte_array, closure) = (of("Code")?, of("ByteArray")?, of("JSFunction")?);
        Some(Self {
            oddball: of("Oddball")?,
            script: of("Script")?,
            shared: of("SharedFunctionInfo")?,
            scope: of("ScopeInfo")?,
            bytecode_array: of("BytecodeArray")?,
            byte_arrays: [byte_array, of("TrustedByteArray").unwrap_or(byte_array)],
            closures: closure..closure.saturating_add(KINDS_OF_CLOSURE),
            code,
            instructions: of("InstructionStream").unwrap_or(code),
        })
    }
}

impl CodeFields {
    fn of(major: i32, constants: &Constants) -> Option<Self> {
        let index = |name| constants.get(&format!("DeoptimizationData{name}Index"));
        let header = constants.field("InstructionStream.instruction_start");
        let data = if major < 12 { 16 } else { 8 };
        Some(Self {
            header: header.or(constants.field("Code.instruction_start"))?,
            size: constants.field("Code.instruction_size").unwrap_or(56),
            data,
            positions: data + 8,
            inlined_count: index("InlinedFunctionCount").unwrap_or(1),
            literals: index("LiteralArray").unwrap_or(2),
            function: index("WrappedSharedFunctionInfo")
                .or(index("SharedFunctionInfo"))
                .unwrap_or(6),
            inlinings: index("InliningPositions").unwrap_or(7),
        })
    }
}

/// A function is known by the number of its script and its own number there, wherever it lies.
pub(super) fn recipe(shared: u64, script: u64) -> Recipe {
    const FRAME: u32 = word::FIRST_FREE;
    const SHARED: u32 = FRAME + 6;
    const SCRIPT: u32 = SHARED + 1;
    const NAME: u32 = SCRIPT + 3;
    const NAME_LENGTH: u32 = NAME + 7;
    let slot = |offset: i64| FRAME + ((offset - BYTECODE_OFFSET) / 8) as u32;
    let field = |pointer, offset: u64, to, words: u32| Load {
        pointer,
        tag: 1,
        offset: offset as i32,
        to,
        bytes: 8 * words,
        ..Load::default()
    };
    let mut stamp = [Bits::default(); _];
    stamp[..4].copy_from_slice(&[
        // The numbers of parameters, which tell most builtins apart.
        Bits::low_half(SCRIPT + 1),
        Bits::high_half(SCRIPT + 2),
        Bits::all(NAME + ((SCRIPT_ID - SCRIPT_NAME) / 8) as u32),
        // A script that has died keeps pointing at its name's place, whatever lies there next.
        Bits::high_half(NAME_LENGTH),
    ]);
    let mut loads = [Load::default(); _];
    loads[..5].copy_from_slice(&[
        Load { tag: 0, ..field(word::FRAME, BYTECODE_OFFSET as u64, FRAME, 6) },
        field(slot(CLOSURE), shared, SHARED, 1),
        field(SHARED, script, SCRIPT, 3),
        field(SCRIPT, SCRIPT_NAME, NAME, 7),
        field(NAME, 8, NAME_LENGTH, 1),
    ]);
    Recipe {
        runtime: Language::JavaScript as u32,
        start: start::FRAME_POINTER,
        loads,
        link: slot(0),
        function: SHARED,
        position: slot(BYTECODE_OFFSET),
        code: slot(BYTECODE_ARRAY),
        mark: slot(MARKER),
        stamp,
        ..Recipe::default()
    }
}
