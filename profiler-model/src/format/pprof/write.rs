//! Writes pprof. Messages that follow each other read as one, so samples go out in batches.

use std::io::{self, Write};

use flate2::Compression;
use flate2::write::GzEncoder;
use profiler_proto::pprof as wire;
use prost::Message;

use super::{EXTRAS_MARK, Extras};
use crate::{FrameId, FrameKind, ModuleId, Profile, Sample, StringId, Table, TimeKind, Unit};

const SAMPLES_A_BATCH: usize = 512;
/// A profile of several kinds has a sample type for each, so that pprof does not add them up.
const COLUMNS: [(&str, TimeKind); 3] =
    [("cpu", TimeKind::Cpu), ("off_cpu", TimeKind::OffCpu), ("scheduler", TimeKind::Everything)];

/// Writes a `.pb.gz` file.
pub fn write(profile: &Profile, out: &mut dyn Write) -> io::Result<()> {
    let mut gzip = GzEncoder::new(out, Compression::new(2));
    write_uncompressed(profile, &mut gzip)?;
    gzip.try_finish()
}

/// Writes the bare message, whose IDs run from 1 in order.
pub fn write_uncompressed(profile: &Profile, out: &mut dyn Write) -> io::Result<()> {
    let mut encoder = Encoder::new(profile);
    let mut samples = profile.samples().peekable();
    while samples.peek().is_some() {
        let batch = samples.by_ref().take(SAMPLES_A_BATCH).map(|sample| encoder.sample(sample));
        out.write_all(
            &wire::Profile { sample: batch.collect(), ..Default::default() }.encode_to_vec(),
        )?;
    }
    out.write_all(&encoder.tables()?.encode_to_vec())
}

struct Encoder<'a> {
    profile: &'a Profile,
    strings: Table<Box<str>>,
    /// A frame with those that were inlined into it, from the leaf.
    locations: Table<Box<[FrameId]>>,
    /// Name and file.
    functions: Table<(StringId, StringId)>,
    /// Path and build ID.
    mappings: Table<(&'a str, &'a str)>,
    extras: Extras,
    stack: Vec<FrameId>,
}

impl<'a> Encoder<'a> {
    fn new(profile: &'a Profile) -> Self {
        let mut encoder = Self {
            profile,
            strings: Table::default(),
            locations: Table::default(),
            functions: Table::default(),
            mappings: Table::default(),
            extras: Extras {
                kind: profile.meta.kind,
                extent: profile.meta.extent,
                cut_short: profile.meta.cut_short,
                runs: profile.meta.runs.clone(),
                exact: profile.meta.exact,
                quality: profile.quality.clone(),
                ..Extras::default()
            },
            stack: Vec::new(),
        };
        encoder.string("");
        for main in profile.module_ids().filter(|&id| profile.module(id).is_main) {
            encoder.mapping(main, FrameKind::Native);
        }
        encoder
    }

    fn string(&mut self, text: &str) -> i64 {
        self.strings.intern(text, |text| text.into()).into()
    }

    fn sample(&mut self, sample: Sample) -> wire::Sample {
        let profile = self.profile;
        self.stack.clear();
        self.stack.extend(profile.frames_from_leaf(sample.stack));
        let location_id = self
            .stack
            .split_inclusive(|&frame| profile.frame(frame).kind != FrameKind::Inlined)
            .map(|frames| u64::from(self.locations.intern(frames, |frames| frames.into())) + 1)
            .collect();
        let label = profile
            .labels(sample.labels)
            .map(|(key, value)| wire::Label {
                key: self.string(key),
                str: self.string(value),
                num: 0,
            })
            .collect();
        let mut value = vec![sample.cost.count, profile.meta.rounded(sample.cost.value)];
        if profile.meta.kind == TimeKind::Everything {
            let has_label = |key: &str| profile.label(sample.labels, key).is_some();
            let column = COLUMNS.iter().take_while(|(_, kind)| !kind.includes(has_label)).count();
            value.resize(1 + COLUMNS.len(), 0);
            value.swap(1, 1 + column);
        }
        let unneeded = usize::from(profile.meta.unit == Unit::Samples);
        wire::Sample { location_id, value: value[unneeded..].iter().map(signed).collect(), label }
    }

    fn mapping(&mut self, id: ModuleId, kind: FrameKind) -> u64 {
        let module = self.profile.module(id);
        let path = match (self.profile.string(module.path), kind) {
            ("", FrameKind::Kernel) => "[kernel]",
            ("", FrameKind::Jit) => "[jit]",
            (path, _) => path,
        };
        let list = match kind {
            FrameKind::Kernel => Some(&mut self.extras.kernel),
            FrameKind::Jit => Some(&mut self.extras.jit),
            _ => module.is_main.then_some(&mut self.extras.main),
        };
        if let Some(list) = list.filter(|list| !list.contains(path)) {
            list.insert(path.to_owned());
        }
        let key = (path, self.profile.string(module.build_id));
        u64::from(self.mappings.intern(&key, Clone::clone)) + 1
    }

    fn location(&mut self, id: u64, frames: &[FrameId]) -> wire::Location {
        let mut location = wire::Location { id, ..Default::default() };
        for frame in frames.iter().map(|&frame| self.profile.frame(frame)) {
            let function = self.functions.intern(&(frame.function, frame.file), Clone::clone);
            let line = wire::Line { function_id: u64::from(function) + 1, line: frame.line.into() };
            location.line.push(line);
        }
        if let Some(host) = frames.last().map(|&frame| self.profile.frame(frame)) {
            location.mapping_id = self.mapping(host.module, host.kind);
        }
        location
    }

    /// Everything but the samples, which must all have been seen.
    fn tables(mut self) -> io::Result<wire::Profile> {
        let profile = self.profile;
        let mut message = self.header();
        for (frames, id) in std::mem::take(&mut self.locations).values().iter().zip(1..) {
            message.location.push(self.location(id, frames));
        }
        for (&(name, file), id) in std::mem::take(&mut self.functions).values().iter().zip(1..) {
            let [name, filename] = [name, file].map(|text| self.string(profile.string(text)));
            message.function.push(wire::Function { id, name, system_name: 0, filename });
        }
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
        let extras = format!("{EXTRAS_MARK}{}", serde_json::to_string(&self.extras)?);
        for comment in profile.quality.summary().into_iter().chain([extras]) {
            message.comment.push(self.string(&comment));
        }
        message.string_table =
            self.strings.values().iter().map(|s| s.as_bytes().to_vec()).collect();
        Ok(message)
    }

    fn header(&mut self) -> wire::Profile {
        let meta = &self.profile.meta;
        let mut value_type =
            |name, unit| wire::ValueType { r#type: self.string(name), unit: self.string(unit) };
        let mut sample_type = vec![value_type("samples", "count")];
        match &meta.unit {
            Unit::Samples => {}
            Unit::Nanoseconds => {
                let names = match meta.kind {
                    TimeKind::Cpu => vec!["cpu"],
                    TimeKind::OffCpu => vec!["off_cpu"],
                    TimeKind::Wall => vec!["wall"],
                    TimeKind::Everything => COLUMNS.map(|(name, _)| name).to_vec(),
                };
                sample_type.extend(names.into_iter().map(|name| value_type(name, "nanoseconds")));
            }
            Unit::Other(name) => sample_type.push(value_type(name, "count")),
        }
        let main_type = sample_type.get(1).or(sample_type.first()).copied();
        wire::Profile {
            period_type: main_type,
            default_sample_type: main_type.map_or(0, |it| it.r#type),
            period: meta.period.map_or(0, |period| signed(&meta.rounded(period))),
            time_nanos: meta.start.and_then(|at| at.as_nanosecond().try_into().ok()).unwrap_or(0),
            duration_nanos: meta.duration.as_nanos().try_into().unwrap_or(i64::MAX),
            sample_type,
            ..Default::default()
        }
    }
}

fn signed(value: &u64) -> i64 {
    i64::try_from(*value).unwrap_or(i64::MAX)
}
