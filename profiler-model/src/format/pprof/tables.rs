//! The tables of a pprof file, which its samples point into.

use std::time::Duration;

use foldhash::HashMap;
use jiff::Timestamp;
use profiler_proto::pprof as wire;

use super::{EXTRAS_MARK, Extras, damaged};
use crate::format::ReadError;
use crate::format::read::event_note;
use crate::{Cost, Frame, FrameId, FrameKind, Module, Profile, Unit, named_after_binary};

/// Which of a sample's values are read.
pub(super) struct Columns {
    pub(super) values: std::ops::Range<usize>,
    /// What turns the value into our unit.
    factor: u64,
    count: Option<usize>,
    period: Option<u64>,
}

impl Columns {
    pub(super) fn cost(&self, sample: &wire::Sample) -> Result<Cost, ReadError> {
        let at = |column: usize| {
            let value =
                sample.value.get(column).ok_or_else(|| damaged("a sample lacks a value"))?;
            u64::try_from(*value).map_err(|_| {
                ReadError::new("it has negative values, as a difference does; give the two profiles to `profctl diff`")
            })
        };
        let add = |sum: u64, column| at(column).map(|value| sum.saturating_add(value));
        let value = self.values.clone().try_fold(0, add)?.saturating_mul(self.factor);
        let estimate = self.period.map_or(1, |period| value.div_ceil(period));
        Ok(Cost { count: self.count.map_or(Ok(estimate), at)?, value })
    }
}

pub(super) struct Tables {
    message: wire::Profile,
    strings: Vec<String>,
}

impl Tables {
    pub(super) fn new(mut message: wire::Profile) -> Self {
        let strings = std::mem::take(&mut message.string_table);
        let strings =
            strings.iter().map(|text| String::from_utf8_lossy(text).into_owned()).collect();
        Self { message, strings }
    }

    fn string(&self, index: i64) -> Result<&str, ReadError> {
        let found = usize::try_from(index).ok().and_then(|index| self.strings.get(index));
        found.map(String::as_str).ok_or_else(|| damaged(format!("string {index} is missing")))
    }

    /// A file that pprof merged from several of ours has the comment of each.
    pub(super) fn extras(&self) -> Option<Extras> {
        let comments = self.message.comment.iter().filter_map(|&comment| self.string(comment).ok());
        let ours = comments.filter_map(|comment| comment.strip_prefix(EXTRAS_MARK));
        ours.filter_map(|json| serde_json::from_str::<Extras>(json).ok()).reduce(|mut all, more| {
            all.main.extend(more.main);
            all.kernel.extend(more.kernel);
            all.jit.extend(more.jit);
            all.runs.extend(more.runs);
            all.quality.merge(&more.quality);
            all
        })
    }

    /// `drop_frames` and `keep_frames`.
    pub(super) fn frame_patterns(&self) -> Result<[&str; 2], ReadError> {
        Ok([self.string(self.message.drop_frames)?, self.string(self.message.keep_frames)?])
    }

    /// Chooses the sample type, and describes it in the profile's `meta`.
    pub(super) fn columns(
        &self,
        event: Option<&str>,
        profile: &mut Profile,
    ) -> Result<(Columns, Option<String>), ReadError> {
        let message = &self.message;
        let names: Vec<&str> = message
            .sample_type
            .iter()
            .map(|kind| self.string(kind.r#type))
            .collect::<Result<_, _>>()?;
        let position = |wanted: &str| names.iter().position(|&name| name == wanted);
        let value = match event {
            Some(wanted) => {
                position(wanted).ok_or_else(|| ReadError::no_such_event(wanted, &names))?
            }
            None => position(self.string(message.default_sample_type)?)
                .or(names.len().checked_sub(1))
                .ok_or_else(|| damaged("it has no sample type"))?,
        };
        let kind = message.sample_type[value];
        let (unit, factor) = match (names[value], self.string(kind.unit)?) {
            (_, "nanoseconds") => (Unit::Nanoseconds, 1),
            (_, "microseconds") => (Unit::Nanoseconds, 1000),
            (_, "milliseconds") => (Unit::Nanoseconds, 1_000_000),
            (_, "seconds") => (Unit::Nanoseconds, 1_000_000_000),
            ("samples" | "sample", _) => (Unit::Samples, 1),
            (name, "count" | "") | (_, name) => (Unit::Other(name.to_owned()), 1),
        };
        let positive = |number: i64| u64::try_from(number).ok().filter(|&number| number > 0);
        let in_same_unit = message.period_type.is_some_and(|period| period.unit == kind.unit);
        let period = match unit {
            Unit::Samples => Some(1),
            _ => positive(message.period)
                .filter(|_| in_same_unit)
                .map(|period| period.saturating_mul(factor)),
        };
        profile.meta.unit = unit;
        profile.meta.period = period;
        profile.meta.duration = Duration::from_nanos(positive(message.duration_nanos).unwrap_or(0));
        profile.meta.start =
            positive(message.time_nanos).and_then(|at| Timestamp::from_nanosecond(at.into()).ok());

        let count = position("samples").or(position("sample"));
        let is_a_choice = event.is_none() && names.len() > 1 + usize::from(count.is_some());
        let note = event_note(names[value], &names).filter(|_| is_a_choice);
        Ok((Columns { values: value..value + 1, factor, count, period }, note))
    }

    fn modules(
        &self,
        extras: Option<&Extras>,
        profile: &mut Profile,
    ) -> Result<HashMap<u64, Frame>, ReadError> {
        let mut modules = HashMap::default();
        for (at, mapping) in self.message.mapping.iter().enumerate() {
            let name = self.string(mapping.filename)?;
            let kind = match extras {
                Some(extras) if extras.kernel.contains(name) => FrameKind::Kernel,
                Some(extras) if extras.jit.contains(name) => FrameKind::Jit,
                None if name.starts_with("[kernel") => FrameKind::Kernel,
                _ => FrameKind::Native,
            };
            let is_main =
                extras.map_or(at == 0 && !name.is_empty(), |extras| extras.main.contains(name));
            let [path, build_id] =
                [name, self.string(mapping.build_id)?].map(|text| profile.intern_string(text));
            let module = profile.intern_module(Module { path, build_id, is_main });
            modules.insert(mapping.id, Frame { module, kind, ..Frame::default() });
        }
        Ok(modules)
    }

    /// The frames of each location, from the outermost.
    pub(super) fn locations(
        &self,
        extras: Option<&Extras>,
        profile: &mut Profile,
    ) -> Result<HashMap<u64, Vec<FrameId>>, ReadError> {
        let modules = self.modules(extras, profile)?;
        let mut functions = HashMap::default();
        for function in &self.message.function {
            let name = if function.name == 0 { function.system_name } else { function.name };
            let texts = [self.string(name)?, self.string(function.filename)?];
            functions.insert(function.id, texts.map(|text| profile.intern_string(text)));
        }
        let mut locations = HashMap::default();
        for location in &self.message.location {
            let host = modules.get(&location.mapping_id).copied().unwrap_or_default();
            let mut frames = Vec::new();
            for line in location.line.iter().rev() {
                let missing = || damaged(format!("function {} is missing", line.function_id));
                let &[function, file] = functions.get(&line.function_id).ok_or_else(missing)?;
                let kind = if frames.is_empty() { host.kind } else { FrameKind::Inlined };
                frames.push(Frame {
                    function,
                    file,
                    line: line.line.try_into().unwrap_or(0),
                    kind,
                    ..host
                });
            }
            if frames.is_empty() {
                frames.push(host);
            }
            locations.insert(
                location.id,
                frames.into_iter().map(|frame| intern_named(profile, frame)).collect(),
            );
        }
        Ok(locations)
    }

    pub(super) fn labels(&self, sample: &wire::Sample) -> Result<Vec<(&str, String)>, ReadError> {
        let value = |label: &wire::Label| match label.str {
            0 if label.num == 0 => Ok(String::new()),
            0 => Ok(label.num.to_string()),
            text => self.string(text).map(str::to_owned),
        };
        sample.label.iter().map(|label| Ok((self.string(label.key)?, value(label)?))).collect()
    }
}

fn intern_named(profile: &mut Profile, mut frame: Frame) -> FrameId {
    if profile.string(frame.function).is_empty() {
        let name = named_after_binary(profile.module_name(frame.module));
        frame.function = profile.intern_string(&name);
    }
    profile.intern_frame(frame)
}
