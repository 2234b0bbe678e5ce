//! Makes profiles, and spells them out free of handles.

use std::collections::BTreeMap;
use std::io::Read;
use std::time::Duration;

use profiler_model::format::{self, folded, pprof};
use profiler_model::reasons::{Cut, Guess, Loss, Unnamed};
use profiler_model::{
    Cost, Extent, Frame, FrameId, Function, FunctionKind, Language, Losses, Measure, Meta, Module,
    Profile, SampleType, StackId, Step, TRUNCATED, named_after_binary,
};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

/// A frame, before it is in a profile.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Code<'a> {
    pub(crate) name: &'a str,
    pub(crate) system_name: &'a str,
    /// `a.c` if it is empty.
    pub(crate) file: &'a str,
    pub(crate) binary: &'a str,
    pub(crate) language: Language,
    pub(crate) kind: FunctionKind,
    pub(crate) offset: Option<u64>,
    pub(crate) start_line: u32,
    pub(crate) line: u32,
    pub(crate) discriminator: u16,
    pub(crate) is_inlined: bool,
    pub(crate) step: Step,
}

pub(crate) fn named<'a>(name: &'a str, binary: &'a str) -> Code<'a> {
    Code { name, binary, ..Code::default() }
}

pub(crate) fn unnamed(binary: &str, reason: Unnamed) -> Code<'_> {
    Code { binary, kind: FunctionKind::Unnamed(reason), ..Code::default() }
}

pub(crate) fn truncated(reason: Cut) -> Code<'static> {
    Code { name: TRUNCATED, kind: FunctionKind::Truncated(reason), ..Code::default() }
}

pub(crate) fn marker(name: &str) -> Code<'_> {
    Code { name, kind: FunctionKind::Marker, ..Code::default() }
}

impl Code<'_> {
    pub(crate) fn guessed(self, guess: Guess) -> Self {
        Self { step: Step::Guessed(guess), ..self }
    }

    fn intern(self, profile: &mut Profile) -> FrameId {
        let Self { language, kind, offset, start_line, line, is_inlined, step, .. } = self;
        let name = match self.name {
            "" => named_after_binary(self.binary),
            name => name.to_owned(),
        };
        let (file, build_id) = if self.binary.is_empty() { ("", "") } else { ("a.c", "abc123") };
        let file = if self.file.is_empty() { file } else { self.file };
        let (system_name, discriminator) =
            (profile.intern_string(self.system_name), self.discriminator);
        let [name, file, path, build_id] =
            [&name, file, self.binary, build_id].map(|text| profile.intern_string(text));
        let module =
            profile.intern_module(Module { path, build_id, is_main: self.binary == "app" });
        let function =
            Function { name, system_name, file, start_line, module, language, kind, offset };
        let function = profile.intern_function(function);
        profile.intern_frame(Frame { function, line, discriminator, is_inlined, step })
    }
}

pub(crate) fn stack(profile: &mut Profile, from_root: &[Code]) -> StackId {
    let frames: Vec<_> = from_root.iter().map(|code| code.intern(profile)).collect();
    profile.intern_stack(frames)
}

/// Three seconds of ours, with no sample yet.
pub(crate) fn window(sample_type: SampleType) -> Profile {
    let meta = Meta {
        start: "2026-01-02T03:04:05Z".parse().ok(),
        duration: Duration::from_secs(3),
        extent: Extent::Interval,
        ..Meta::default()
    };
    let mut profile = Profile::new(meta, Measure { period: Some(1000), ..sample_type.into() });
    profile.losses = Some(Losses::default());
    profile
}

/// Adds `count` samples of 1,000 each to the series that is shown.
pub(crate) fn add(profile: &mut Profile, comm: &str, from_root: &[Code], count: u64) {
    let stack = stack(profile, from_root);
    let labels = profile.intern_labels([("comm", comm)]);
    profile.add(stack, labels, Cost { count, value: count * 1000 });
}

/// A stack of each length, through a native, an inlined, a Python and a kernel function.
pub(crate) fn recorded(names: &[String]) -> Profile {
    let mut profile = window(SampleType::CPU);
    profile.losses.get_or_insert_default().add_lost(Loss::BufferFull, 2);
    let kinds = [
        named("", "app"),
        Code { is_inlined: true, ..named("", "app") },
        Code { language: Language::Python, ..named("", "[jit]") },
        Code { language: Language::Kernel, ..named("", "[kernel]") },
    ];
    let mut frames = Vec::new();
    for ((name, code), line) in names.iter().zip(kinds).zip(1..) {
        frames.push(Code { name, line, ..code });
        let stack = stack(&mut profile, &frames);
        let labels =
            profile.intern_labels([("comm", names[0].as_str()), ("pid", "12"), ("empty", "")]);
        profile.add(stack, labels, Cost { count: line.into(), value: u64::from(line) * 1003 });
    }
    profile
}

/// Stacks with their counts, in which every kind of frame meets every other.
pub(crate) fn any_stacks() -> impl Strategy<Value = Vec<(Vec<Code<'static>>, u64)>> {
    use prop::sample::select;
    let binary = || select(vec!["app", "libc.so", "[jit]"]);
    let reason = select(vec![Unnamed::NoSymbol, Unnamed::NoPerfMap]);
    let offset = select(vec![None, Some(0), Some(0x1230)]);
    let function = prop_oneof![
        (select(vec!["f", "g", "[libc.so]"]), binary(), 0..3_u32)
            .prop_map(|(name, binary, start_line)| Code { start_line, ..named(name, binary) }),
        (select(vec!["f", "_Z1fv"]), 0..3_u16).prop_map(|(system_name, discriminator)| Code {
            system_name,
            discriminator,
            ..named("f", "app")
        }),
        (binary(), reason, offset)
            .prop_map(|(binary, reason, offset)| Code { offset, ..unnamed(binary, reason) }),
    ];
    let guesses = [Guess::NoUnwindTables, Guess::UnknownRuntime].map(Step::Guessed);
    let step = select([&[Step::Direct; 6][..], &[Step::Bridged], &guesses].concat());
    let language = select(vec![Language::Native, Language::Kernel, Language::Jvm, Language::Jit]);
    let frame = (function, step, language, prop::bool::weighted(0.2), 0..2_u32).prop_map(
        |(code, step, language, is_inlined, line)| Code {
            step,
            language,
            is_inlined,
            line,
            ..code
        },
    );
    let cut = prop::option::weighted(0.3, select(vec![Cut::TooDeep, Cut::BrokenChain]));
    let stack = (cut, prop::collection::vec(frame, 0..5), prop::bool::weighted(0.2)).prop_map(
        |(cut, frames, waits)| {
            let wait = waits.then(|| marker("[sleeping]"));
            cut.map(truncated).into_iter().chain(frames).chain(wait).collect()
        },
    );
    prop::collection::vec((stack, 1..50_u64), 0..30)
}

pub(crate) fn of_stacks(stacks: &[(Vec<Code>, u64)]) -> Profile {
    let mut profile = window(SampleType::CPU);
    stacks.iter().for_each(|(frames, count)| add(&mut profile, "app", frames, *count));
    profile
}

pub(crate) fn seeded() -> ProptestConfig {
    let rng_seed = RngSeed::Fixed(1);
    ProptestConfig { rng_seed, failure_persistence: None, cases: 500, ..ProptestConfig::default() }
}

pub(crate) fn read(file: impl AsRef<[u8]>) -> Profile {
    format::read(file.as_ref(), None).unwrap().profile
}

pub(crate) fn as_folded(profile: &Profile) -> String {
    let mut text = Vec::new();
    folded::write(profile, &mut text).unwrap();
    String::from_utf8(text).unwrap()
}

pub(crate) fn as_pprof(profile: &Profile) -> Vec<u8> {
    let mut file = Vec::new();
    pprof::write(profile, &mut file).unwrap();
    file
}

pub(crate) fn unpacked(file: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::new();
    flate2::read::GzDecoder::new(file).read_to_end(&mut bytes).unwrap();
    bytes
}

/// `cpu/nanoseconds 2 2000` for each series: its type, count and value.
pub(crate) fn totals(profile: &Profile) -> Vec<String> {
    let each = profile.all_series().iter().map(|series| (series.sample_type(), series.total()));
    each.map(|(name, Cost { count, value })| format!("{name} {count} {value}")).collect()
}

/// Everything about every series and sample.
pub(crate) fn spelled_out(profile: &Profile) -> Vec<String> {
    let frame = |id| {
        let Frame { line, discriminator, is_inlined, step, .. } = profile.frame(id);
        let Function { name, system_name, file, start_line, module, language, kind, offset } =
            profile.function(id);
        let Module { path, build_id, is_main } = profile.module(module);
        let texts = [name, system_name, file, path, build_id].map(|text| profile.string(text));
        format!(
            "{:?}",
            (
                texts,
                start_line,
                line,
                discriminator,
                language,
                kind,
                offset,
                is_inlined,
                step,
                is_main
            )
        )
    };
    let mut lines = Vec::new();
    for series in profile.all_series() {
        lines.push(format!("{:?}", series.measure));
        lines.extend(series.samples().map(|sample| {
            let labels: BTreeMap<_, _> = profile.labels(sample.labels).collect();
            let frames: Vec<_> = profile.frames_from_leaf(sample.stack).map(frame).collect();
            format!("{labels:?} {frames:?} {:?}", sample.cost)
        }));
    }
    lines
}
