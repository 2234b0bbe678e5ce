//! The tables that the profiles of one request share.

use std::hash::Hash;

use foldhash::HashMap;
use profiler_model::schedule::NO_STACK;
use profiler_model::{FrameId, Function, FunctionKind, Language, ModuleId, Profile};
use profiler_model::{Span, StackId, Table};
use profiler_proto::otlp as wire;

use super::attributes::{Attributes, Value, text};

pub(super) struct Dictionary<'a> {
    window: &'a Profile,
    strings: Table<Box<str>>,
    /// Entry 0 has no value.
    attributes: Table<(i32, Option<Value>)>,
    mappings: Table<wire::Mapping>,
    functions: Table<wire::Function>,
    /// Mapping, address, lines, and the attribute that has the frame's type.
    locations: Table<(i32, u64, Vec<wire::Line>, Option<i32>)>,
    stacks: Table<wire::Stack>,
    links: Table<Span>,
    /// By a frame with those that were inlined into it, from the leaf.
    known_locations: HashMap<Box<[FrameId]>, i32>,
}

fn intern<T: Hash + Eq + Clone>(table: &mut Table<T>, entry: T) -> i32 {
    table.intern(&entry, Clone::clone) as i32
}

fn with_zero<T: Hash + Eq + Clone>(zero: T) -> Table<T> {
    let mut table = Table::default();
    intern(&mut table, zero);
    table
}

impl<'a> Dictionary<'a> {
    pub(super) fn new(window: &'a Profile) -> Self {
        Self {
            window,
            strings: with_zero(Box::default()),
            attributes: with_zero(Default::default()),
            mappings: with_zero(Default::default()),
            functions: with_zero(Default::default()),
            locations: with_zero(Default::default()),
            stacks: with_zero(Default::default()),
            links: with_zero(Span { trace_id: [0; 16], span_id: [0; 8] }),
            known_locations: HashMap::default(),
        }
    }

    fn string(&mut self, text: &str) -> i32 {
        self.strings.intern(text, |text| text.into()) as i32
    }

    pub(super) fn value_type(&mut self, name: &str, unit: &str) -> wire::ValueType {
        wire::ValueType { type_strindex: self.string(name), unit_strindex: self.string(unit) }
    }

    fn attribute(&mut self, key: &str, value: Value) -> i32 {
        let key = self.string(key);
        intern(&mut self.attributes, (key, Some(value)))
    }

    pub(super) fn attributes(&mut self, all: &Attributes) -> Vec<i32> {
        all.iter().map(|(key, value)| self.attribute(key, value.clone())).collect()
    }

    pub(super) fn link(&mut self, span: Option<Span>) -> i32 {
        span.map_or(0, |span| intern(&mut self.links, span))
    }

    pub(super) fn stack(&mut self, stack: StackId) -> i32 {
        let window = self.window;
        let frames: Vec<_> = window.frames_from_leaf(stack).collect();
        let is_one_location = |&callee: &FrameId, &caller: &FrameId| {
            window.frame(callee).is_inlined
                && window.function(callee).module == window.function(caller).module
        };
        let mut location_indices: Vec<_> =
            frames.chunk_by(is_one_location).map(|frames| self.location(frames)).collect();
        // A flame graph would leave it out.
        if location_indices.is_empty() {
            let line = wire::Line { function_index: self.function(NO_STACK, "", 0), line: 0 };
            location_indices.push(intern(&mut self.locations, (0, 0, vec![line], None)));
        }
        intern(&mut self.stacks, wire::Stack { location_indices })
    }

    fn location(&mut self, frames: &[FrameId]) -> i32 {
        if let Some(&known) = self.known_locations.get(frames) {
            return known;
        }
        let window = self.window;
        let line = |&frame: &FrameId| {
            let Function { name, file, start_line, .. } = window.function(frame);
            let function_index =
                self.function(window.string(name), window.string(file), start_line);
            wire::Line { function_index, line: window.frame(frame).line.into() }
        };
        let lines = frames.iter().map(line).collect();
        let host = frames.last().map(|&frame| window.function(frame)).unwrap_or_default();
        let frame_type =
            frame_type(window, host).map(|name| self.attribute("profile.frame.type", text(name)));
        let location = (self.mapping(host.module), host.offset.unwrap_or(0), lines, frame_type);
        let index = intern(&mut self.locations, location);
        self.known_locations.insert(frames.into(), index);
        index
    }

    fn function(&mut self, name: &str, file: &str, start_line: u32) -> i32 {
        let [name_strindex, filename_strindex] = [name, file].map(|text| self.string(text));
        let start_line = start_line.into();
        intern(&mut self.functions, wire::Function { name_strindex, filename_strindex, start_line })
    }

    fn mapping(&mut self, id: ModuleId) -> i32 {
        if id == ModuleId::default() {
            return 0;
        }
        let (window, module) = (self.window, self.window.module(id));
        let build_id = Some(window.string(module.build_id)).filter(|id| !id.is_empty());
        let build_id =
            build_id.map(|id| self.attribute("process.executable.build_id.gnu", text(id)));
        let mapping = wire::Mapping {
            // It starts at 0, so an address is the linker's.
            memory_limit: u64::MAX,
            filename_strindex: self.string(window.string(module.path)),
            attribute_indices: Vec::from_iter(build_id),
        };
        intern(&mut self.mappings, mapping)
    }

    pub(super) fn finish(self) -> wire::Dictionary {
        let locations = self.locations.values().iter().cloned();
        let location = |(mapping_index, address, lines, frame_type): (_, _, _, Option<_>)| {
            let attribute_indices = Vec::from_iter(frame_type);
            wire::Location { mapping_index, address, lines, attribute_indices }
        };
        let attribute = |(key_strindex, value): (_, Option<Value>)| wire::Attribute {
            key_strindex,
            value: value.map(Into::into),
        };
        let link =
            |it: &Span| wire::Link { trace_id: it.trace_id.into(), span_id: it.span_id.into() };
        wire::Dictionary {
            mapping_table: self.mappings.values().to_vec(),
            location_table: locations.map(location).collect(),
            function_table: self.functions.values().to_vec(),
            link_table: self.links.values().iter().map(link).collect(),
            string_table: self.strings.values().iter().map(|text| text.to_string()).collect(),
            attribute_table: self.attributes.values().iter().cloned().map(attribute).collect(),
            stack_table: self.stacks.values().to_vec(),
        }
    }
}

/// None for a frame that is no code.
fn frame_type(window: &Profile, function: Function) -> Option<&'static str> {
    if matches!(function.kind, FunctionKind::Truncated(_) | FunctionKind::Marker) {
        return None;
    }
    let file = window.string(function.file);
    Some(match function.language {
        Language::Native if file.ends_with(".go") => "go",
        Language::Native if file.ends_with(".rs") => "rust",
        Language::Python => "cpython",
        Language::JavaScript => "v8js",
        other => other.name(),
    })
}
