//! The tables of a pprof file, which its samples point into.

use std::collections::BTreeMap;
use std::time::Duration;

use foldhash::HashMap;
use jiff::Timestamp;
use profiler_proto::pprof as wire;

use super::extras::{Extras, FrameMark};
use super::fields::damaged;
use crate::format::ReadError;
use crate::pprof_header::ValueType;
use crate::{
    Frame, FrameId, Function, LabelSetId, Language, Meta, Module, ModuleId, Profile,
    named_after_binary,
};

pub(super) struct Tables {
    /// Without its samples and strings.
    pub(super) message: wire::Profile,
    strings: Vec<String>,
}

impl Tables {
    pub(super) fn new(mut message: wire::Profile) -> Self {
        let strings = std::mem::take(&mut message.string_table);
        let strings =
            strings.iter().map(|text| String::from_utf8_lossy(text).into_owned()).collect();
        Self { message, strings }
    }

    pub(super) fn string(&self, index: i64) -> Result<&str, ReadError> {
        let found = usize::try_from(index).ok().and_then(|index| self.strings.get(index));
        found.map(String::as_str).ok_or_else(|| damaged(format!("string {index} is missing")))
    }

    pub(super) fn value_type(&self, value_type: wire::ValueType) -> Result<ValueType, ReadError> {
        let name = self.string(value_type.r#type)?.to_owned();
        Ok(ValueType { name, unit: self.string(value_type.unit)?.to_owned() })
    }

    pub(super) fn comments(&self) -> impl Iterator<Item = &str> {
        self.message.comment.iter().filter_map(|&comment| self.string(comment).ok())
    }

    /// `drop_frames` and `keep_frames`.
    pub(super) fn frame_patterns(&self) -> Result<[&str; 2], ReadError> {
        Ok([self.string(self.message.drop_frames)?, self.string(self.message.keep_frames)?])
    }

    pub(super) fn meta(&self, extras: Option<&Extras>) -> Meta {
        let positive = |number: i64| u64::try_from(number).ok().filter(|&number| number > 0);
        let start = positive(self.message.time_nanos);
        Meta {
            start: start.and_then(|at| Timestamp::from_nanosecond(at.into()).ok()),
            duration: Duration::from_nanos(positive(self.message.duration_nanos).unwrap_or(0)),
            extent: extras.map(|extras| extras.extent).unwrap_or_default(),
            cut_short: extras.is_some_and(|extras| extras.cut_short),
            runs: extras.map(|extras| extras.runs.clone()).unwrap_or_default(),
        }
    }

    fn modules(
        &self,
        extras: Option<&Extras>,
        profile: &mut Profile,
    ) -> Result<HashMap<u64, (ModuleId, Language)>, ReadError> {
        let mut modules = HashMap::default();
        for (at, mapping) in self.message.mapping.iter().enumerate() {
            let name = self.string(mapping.filename)?;
            let language = match extras {
                Some(extras) => extras.language(name),
                None if name.starts_with("[kernel") => Language::Kernel,
                None => Language::Native,
            };
            let is_main =
                extras.map_or(at == 0 && !name.is_empty(), |extras| extras.main.contains(name));
            let [path, build_id] =
                [name, self.string(mapping.build_id)?].map(|text| profile.intern_string(text));
            let module = profile.intern_module(Module { path, build_id, is_main });
            modules.insert(mapping.id, (module, language));
        }
        Ok(modules)
    }

    /// Each with only its names, file and start line.
    fn functions(&self, profile: &mut Profile) -> Result<HashMap<u64, Function>, ReadError> {
        let mut functions = HashMap::default();
        for function in &self.message.function {
            let name = if function.name == 0 { function.system_name } else { function.name };
            let mut intern = |index| self.string(index).map(|text| profile.intern_string(text));
            let own = Function {
                name: intern(name)?,
                system_name: intern(function.system_name)?,
                file: intern(function.filename)?,
                start_line: function.start_line.try_into().unwrap_or(0),
                ..Function::default()
            };
            functions.insert(function.id, own);
        }
        Ok(functions)
    }

    /// The frames of each location, from the outermost.
    pub(super) fn locations(
        &self,
        extras: Option<&Extras>,
        profile: &mut Profile,
    ) -> Result<HashMap<u64, Vec<FrameId>>, ReadError> {
        let modules = self.modules(extras, profile)?;
        let functions = self.functions(profile)?;
        let marked = extras.and_then(|extras| extras.marks.as_ref()).into_iter();
        let marks: HashMap<u32, &FrameMark> = marked
            .flat_map(|marks| &marks.frames)
            .flat_map(|(mark, frames)| frames.iter().map(move |&frame| (frame, mark)))
            .collect();
        let (mut locations, mut number) = (HashMap::default(), 0);
        for location in &self.message.location {
            let (module, language) = modules.get(&location.mapping_id).copied().unwrap_or_default();
            // In another tool's file, an address is not where a function starts.
            let mut offset = Some(location.address).filter(|&at| at > 0 && extras.is_some());
            let mut frames = Vec::new();
            for (depth, (mut function, line)) in
                lines(location, &functions)?.into_iter().enumerate()
            {
                if profile.string(function.name).is_empty() {
                    let name = named_after_binary(profile.module_name(module));
                    function.name = profile.intern_string(&name);
                }
                let mark = marks.get(&number).map(|&&mark| mark).unwrap_or_else(|| {
                    let name = profile.string(function.name);
                    FrameMark::implied(name, profile.module_name(module), language, depth)
                });
                number += 1;
                let FrameMark { language, kind, step, is_inlined, .. } = mark;
                let offset = offset.take().or(mark.offset);
                let function = profile.intern_function(Function {
                    module,
                    language,
                    kind,
                    offset,
                    ..function
                });
                let discriminator = mark.discriminator.map_or(0, u16::from);
                let frame = Frame { function, line, discriminator, is_inlined, step };
                frames.push(profile.intern_frame(frame));
            }
            locations.insert(location.id, frames);
        }
        Ok(locations)
    }

    /// Enters the unit of a numeric label into `units`. A number in another unit than its key had
    /// before becomes text, with that unit.
    pub(super) fn labels(
        &self,
        sample: &wire::Sample,
        units: &mut BTreeMap<String, String>,
        profile: &mut Profile,
    ) -> Result<LabelSetId, ReadError> {
        let mut labels = Vec::new();
        for label in &sample.label {
            let key = self.string(label.key)?;
            let value = if label.str != 0 || label.num == 0 && label.num_unit == 0 {
                self.string(label.str)?.to_owned()
            } else {
                let unit = self.string(label.num_unit)?;
                if units.entry(key.to_owned()).or_insert_with(|| unit.to_owned()) == unit {
                    label.num.to_string()
                } else {
                    format!("{} {unit}", label.num)
                }
            };
            labels.push((key, value));
        }
        Ok(profile.intern_labels(labels.iter().map(|(key, value)| (*key, value.as_str()))))
    }
}

/// The functions and lines of a location, from the outermost. One without lines gets a blank one.
fn lines(
    location: &wire::Location,
    functions: &HashMap<u64, Function>,
) -> Result<Vec<(Function, u32)>, ReadError> {
    if location.line.is_empty() {
        return Ok(vec![(Function::default(), 0)]);
    }
    let line = |line: &wire::Line| {
        let missing = || damaged(format!("function {} is missing", line.function_id));
        let function = functions.get(&line.function_id).ok_or_else(missing)?;
        Ok((*function, line.line.try_into().unwrap_or(0)))
    };
    location.line.iter().rev().map(line).collect()
}
