//! Writes pprof. Messages that follow each other read as one, so samples go out in batches.

use std::io::{self, Write};

use flate2::write::GzEncoder;
use flate2::{Compression, Crc};
use profiler_proto::pprof as wire;
use prost::Message;

use super::extras::{EVERY_KIND, EXTRAS_MARK, Extras, FrameMark, Marks, TypeFacts};
use super::layout::{ColumnPlan, Row, signed};
use crate::pprof_header::ValueType;
use crate::{
    Aggregation, FrameId, Language, ModuleId, Profile, SampleType, StringId, Table, TimeKind,
};

const SAMPLES_A_BATCH: usize = 512;

/// Writes a `.pb.gz` file with every series of the profile. A level is written as its mean.
pub fn write(profile: &Profile, out: &mut dyn Write) -> io::Result<()> {
    let mut gzip = GzEncoder::new(out, Compression::new(2));
    Encoder::new(profile).write(&mut gzip)?;
    gzip.try_finish()
}

/// The bare message for a server, without the marks of frames that only `profctl` reads.
/// Its IDs run from 1 in order.
pub fn message(profile: &Profile) -> io::Result<wire::Profile> {
    let (mut encoder, layout) = (Encoder::new(profile), ColumnPlan::new(profile));
    let sample = layout.rows().map(|row| encoder.sample(row)).collect();
    let locations = std::mem::take(&mut encoder.locations);
    let wire::Profile { location, function, .. } =
        encoder.locations_and_functions(locations.values());
    Ok(wire::Profile { sample, location, function, ..encoder.header(&layout)? })
}

struct Encoder<'a> {
    profile: &'a Profile,
    strings: Table<Box<str>>,
    /// A frame with those that were inlined into it, from the leaf.
    locations: Table<Box<[FrameId]>>,
    /// Name, system name and file; and start line.
    functions: Table<([StringId; 3], u32)>,
    /// Path and build ID.
    mappings: Table<(&'a str, &'a str)>,
    extras: Extras,
    /// By frame, its module and whether it was inlined.
    inlining: Vec<(ModuleId, bool)>,
    stack: Vec<FrameId>,
}

impl<'a> Encoder<'a> {
    fn new(profile: &'a Profile) -> Self {
        let inlining = |id| (profile.function(id).module, profile.frame(id).is_inlined);
        let mut encoder = Self {
            profile,
            strings: Table::default(),
            locations: Table::default(),
            functions: Table::default(),
            mappings: Table::default(),
            extras: Extras::default(),
            inlining: profile.frame_ids().map(inlining).collect(),
            stack: Vec::new(),
        };
        encoder.string("");
        for main in profile.module_ids().filter(|&id| profile.module(id).is_main) {
            encoder.mapping(main, Language::Native);
        }
        encoder
    }

    fn write(mut self, out: &mut dyn Write) -> io::Result<()> {
        let layout = ColumnPlan::new(self.profile);
        let mut rows = layout.rows().peekable();
        while rows.peek().is_some() {
            let sample = rows.by_ref().take(SAMPLES_A_BATCH).map(|row| self.sample(row)).collect();
            out.write_all(&wire::Profile { sample, ..Default::default() }.encode_to_vec())?;
        }
        let locations = std::mem::take(&mut self.locations);
        let code = self.locations_and_functions(locations.values());
        let bytes = code.encode_to_vec();
        out.write_all(&bytes)?;
        let mut checksum = Crc::new();
        checksum.update(&bytes);
        let frames = self.marked_frames(locations.values(), &code.location);
        self.extras.marks = Some(Marks { checksum: checksum.sum(), frames });
        out.write_all(&self.header(&layout)?.encode_to_vec())
    }

    fn string(&mut self, text: &str) -> i64 {
        self.strings.intern(text, |text| text.into()).into()
    }

    fn sample(&mut self, row: Row) -> wire::Sample {
        let profile = self.profile;
        self.stack.clear();
        self.stack.extend(profile.frames_from_leaf(row.stack));
        let is_one_location = |callee: &FrameId, caller: &FrameId| {
            let (module, is_inlined) = self.inlining[callee.index()];
            is_inlined && module == self.inlining[caller.index()].0
        };
        let location_id = self
            .stack
            .chunk_by(is_one_location)
            .map(|frames| u64::from(self.locations.intern(frames, |frames| frames.into())) + 1)
            .collect();
        let label = profile.labels(row.labels).map(|(key, text)| self.label(key, text)).collect();
        wire::Sample { location_id, value: row.values, label }
    }

    fn label(&mut self, key: &str, text: &str) -> wire::Label {
        let unit = self.profile.pprof_header.numeric_labels.get(key);
        let key = self.string(key);
        match unit.and_then(|unit| Some((text.parse().ok()?, unit))) {
            Some((num, unit)) => wire::Label { key, str: 0, num, num_unit: self.string(unit) },
            None => wire::Label { key, str: self.string(text), num: 0, num_unit: 0 },
        }
    }

    fn mapping(&mut self, id: ModuleId, language: Language) -> u64 {
        let module = self.profile.module(id);
        let path = match (self.profile.string(module.path), language) {
            (path, Language::Native) => path,
            ("", Language::Kernel) => "[kernel]",
            ("", _) => "[jit]",
            (path, _) => path,
        };
        let list = match language {
            Language::Native => module.is_main.then_some(&mut self.extras.main),
            Language::Kernel => Some(&mut self.extras.kernel),
            _ => Some(&mut self.extras.jit),
        };
        if let Some(list) = list.filter(|list| !list.contains(path)) {
            list.insert(path.to_owned());
        }
        let key = (path, self.profile.string(module.build_id));
        u64::from(self.mappings.intern(&key, Clone::clone)) + 1
    }

    fn location(&mut self, id: u64, frames: &[FrameId]) -> wire::Location {
        let mut location = wire::Location { id, ..Default::default() };
        for &frame in frames {
            let function = self.profile.function(frame);
            let key = ([function.name, function.system_name, function.file], function.start_line);
            let function_id = u64::from(self.functions.intern(&key, Clone::clone)) + 1;
            location
                .line
                .push(wire::Line { function_id, line: self.profile.frame(frame).line.into() });
        }
        if let Some(host) = frames.last().map(|&frame| self.profile.function(frame)) {
            location.mapping_id = self.mapping(host.module, host.language);
            // Mappings start at 0, so an address is the linker's.
            location.address = host.offset.unwrap_or(0);
        }
        location
    }

    fn locations_and_functions(&mut self, locations: &[Box<[FrameId]>]) -> wire::Profile {
        let profile = self.profile;
        let mut message = wire::Profile::default();
        for (frames, id) in locations.iter().zip(1..) {
            message.location.push(self.location(id, frames));
        }
        let functions = std::mem::take(&mut self.functions);
        for (&(texts, start_line), id) in functions.values().iter().zip(1..) {
            let [name, system_name, filename] = texts.map(|text| self.string(profile.string(text)));
            let start_line = start_line.into();
            message.function.push(wire::Function { id, name, system_name, filename, start_line });
        }
        message
    }

    fn marked_frames(
        &self,
        locations: &[Box<[FrameId]>],
        written: &[wire::Location],
    ) -> Vec<(FrameMark, Vec<u32>)> {
        let profile = self.profile;
        let (mut marks, mut marked, mut number) = (Table::default(), Vec::new(), 0);
        for (frames, location) in locations.iter().zip(written) {
            let (path, _) = self.mappings.values()[location.mapping_id as usize - 1];
            let module_name = path.rsplit('/').next().unwrap_or(path);
            let language = self.extras.language(path);
            for (depth, &id) in frames.iter().rev().enumerate() {
                let (frame, function) = (profile.frame(id), profile.function(id));
                let mark = FrameMark {
                    language: function.language,
                    kind: function.kind,
                    step: frame.step,
                    is_inlined: frame.is_inlined,
                    offset: function.offset.filter(|&offset| depth > 0 || offset == 0),
                    discriminator: frame.discriminator.try_into().ok(),
                };
                let name = profile.string(function.name);
                if mark != FrameMark::implied(name, module_name, language, depth) {
                    let at = marks.intern(&mark, Clone::clone) as usize;
                    if at == marked.len() {
                        marked.push((mark, Vec::new()));
                    }
                    marked[at].1.push(number);
                }
                number += 1;
            }
        }
        marked
    }

    fn value_type(&mut self, spelled: &ValueType) -> wire::ValueType {
        wire::ValueType { r#type: self.string(&spelled.name), unit: self.string(&spelled.unit) }
    }

    /// All but the samples, locations and functions, which must have been seen.
    fn header(mut self, layout: &ColumnPlan) -> io::Result<wire::Profile> {
        let meta = &self.profile.meta;
        let mut message = wire::Profile {
            sample_type: layout.columns.iter().map(|it| self.value_type(&it.spelled)).collect(),
            default_sample_type: self.string(&layout.column_of(0).spelled.name),
            period_type: Some(self.value_type(&layout.period.spelled)),
            period: signed(layout.period.value),
            time_nanos: meta.start.and_then(|at| at.as_nanosecond().try_into().ok()).unwrap_or(0),
            duration_nanos: meta.duration.as_nanos().try_into().unwrap_or(i64::MAX),
            ..Default::default()
        };
        for (&(path, build_id), id) in std::mem::take(&mut self.mappings).values().iter().zip(1..) {
            // The flags keep pprof from looking for the binaries.
            message.mapping.push(wire::Mapping {
                id,
                filename: self.string(path),
                build_id: self.string(build_id),
                has_functions: true,
                has_filenames: true,
                has_line_numbers: true,
                has_inline_frames: true,
            });
        }
        for comment in self.comments(layout)? {
            message.comment.push(self.string(&comment));
        }
        message.string_table =
            self.strings.values().iter().map(|s| s.as_bytes().to_vec()).collect();
        Ok(message)
    }

    /// The quality line, which pprof shows, and the extras.
    fn comments(&mut self, layout: &ColumnPlan) -> io::Result<Vec<String>> {
        let profile = self.profile;
        let quality = profile.quality();
        let has = |sample_type| profile.series_of(&sample_type).is_some();
        let kind = match TimeKind::of(&profile.measure().sample_type) {
            _ if has(SampleType::CPU) && has(SampleType::OFF_CPU) => EVERY_KIND,
            kind => kind.unwrap_or_default().name(),
        };
        let types = profile.all_series().iter().enumerate().map(|(at, series)| {
            let (measure, spelled) = (&series.measure, &layout.column_of(at).spelled.name);
            let name = &measure.sample_type.name;
            let facts = TypeFacts {
                period: measure.period.map(|period| measure.rounded(period)),
                level: measure.sample_type.aggregation == Aggregation::Level,
                name: (name != spelled).then(|| name.to_string()),
            };
            (spelled.clone(), facts)
        });
        let extras = Extras {
            kind: kind.to_owned(),
            extent: profile.meta.extent,
            cut_short: profile.meta.cut_short,
            runs: profile.meta.runs.clone(),
            exact: profile.measure().exact,
            quality: quality.as_ref().map(serde_json::to_value).transpose()?,
            types: Some(types.collect()),
            shared_samples: layout.shares_rows(),
            ..std::mem::take(&mut self.extras)
        };
        let mut comments = Vec::from_iter(quality.and_then(|quality| quality.summary()));
        comments.push(format!("{EXTRAS_MARK}{}", serde_json::to_string(&extras)?));
        Ok(comments)
    }
}
