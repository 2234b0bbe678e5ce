//! Copying samples from one profile into another: merging and narrowing.

use std::ops::Range;
use std::time::Duration;

use foldhash::HashMap;

use crate::events::Event;
use crate::function::{Frame, Function, FunctionKind, Module, Step};
use crate::profile::Profile;
use crate::sample_type::SampleType;
use crate::series::{Measure, Sample, Series};
use crate::table::{FrameId, FunctionId, LabelSetId, SeriesId, StackId};

/// Translates the handles of one profile into those of another, each once.
pub struct Importer<'a> {
    source: &'a Profile,
    frames: Vec<Option<FrameId>>,
    stacks: Vec<Option<StackId>>,
    label_sets: Vec<Option<LabelSetId>>,
    missing: Vec<(StackId, FrameId)>,
    /// By frame, whether it is left out of stacks.
    skipped: Vec<bool>,
    renamed: HashMap<FunctionId, NewName>,
}

/// For code that was recorded without a name.
pub enum NewName {
    Found {
        name: String,
        file: String,
    },
    /// It still counts as unnamed.
    StandIn(String),
}

impl<'a> Importer<'a> {
    /// Every call must then be given the same target.
    pub fn new(source: &'a Profile) -> Self {
        Self {
            source,
            frames: vec![None; source.frame_ids().len()],
            stacks: vec![None; source.stack_ids().len()],
            label_sets: vec![None; source.label_set_ids().len()],
            missing: Vec::new(),
            skipped: Vec::new(),
            renamed: HashMap::default(),
        }
    }

    fn frame(&mut self, target: &mut Profile, id: FrameId) -> FrameId {
        let source = self.source;
        *self.frames[id.index()].get_or_insert_with(|| {
            let function = source.function(id);
            let module = source.module(function.module);
            let [name, file, path, build_id] =
                [function.name, function.file, module.path, module.build_id]
                    .map(|text| target.intern_string(source.string(text)));
            let module = target.intern_module(Module { path, build_id, ..module });
            let system_name = match source.string(function.system_name) {
                "" => Default::default(),
                text => target.intern_string(text),
            };
            let mut function = Function { name, system_name, file, module, ..function };
            match self.renamed.get(&source.frame(id).function) {
                Some(NewName::Found { name, file }) => {
                    [function.name, function.file] =
                        [name, file].map(|it| target.intern_string(it));
                    (function.kind, function.offset) = (FunctionKind::Named, None);
                }
                Some(NewName::StandIn(name)) => function.name = target.intern_string(name),
                None => {}
            }
            let function = target.intern_function(function);
            target.intern_frame(Frame { function, ..source.frame(id) })
        })
    }

    pub fn stack(&mut self, target: &mut Profile, mut id: StackId) -> StackId {
        while self.stacks[id.index()].is_none()
            && let Some((parent, frame)) = self.source.split_leaf(id)
        {
            self.missing.push((id, frame));
            id = parent;
        }
        let mut stack = self.stacks[id.index()].unwrap_or_default();
        while let Some((id, frame)) = self.missing.pop() {
            if self.skipped.get(frame.index()) != Some(&true) {
                let mut frame = self.frame(target, frame);
                if stack == StackId::default() {
                    frame = self.with_guess_of_callers(target, id, frame);
                }
                stack = target.push_frame(stack, frame);
            } else if let step @ Step::Guessed(_) = self.source.frame(frame).step
                && let Some((callers, caller)) = target.split_leaf(stack)
            {
                // The stack stays a guess without the frame.
                let caller = target.intern_frame(Frame { step, ..target.frame(caller) });
                stack = target.push_frame(callers, caller);
            }
            self.stacks[id.index()] = Some(stack);
        }
        stack
    }

    /// A frame that becomes the root keeps the guess of the callers that were left out above it.
    fn with_guess_of_callers(&self, target: &mut Profile, id: StackId, root: FrameId) -> FrameId {
        let mut steps = self.source.frames_from_leaf(id).map(|it| self.source.frame(it).step);
        match steps.find(|step| matches!(step, Step::Guessed(_))) {
            Some(step) => target.intern_frame(Frame { step, ..target.frame(root) }),
            None => root,
        }
    }

    pub fn labels(&mut self, target: &mut Profile, id: LabelSetId) -> LabelSetId {
        *self.label_sets[id.index()]
            .get_or_insert_with(|| target.intern_labels(self.source.labels(id)))
    }

    /// Once all that it has translated is forgotten, it can be given another target.
    pub(crate) fn forget(&mut self, mut stack: StackId, labels: LabelSetId) {
        self.label_sets[labels.index()] = None;
        while self.stacks[stack.index()].take().is_some()
            && let Some((parent, frame)) = self.source.split_leaf(stack)
        {
            self.frames[frame.index()] = None;
            stack = parent;
        }
    }

    /// Adds a sample to the series that the target shows.
    pub fn add(&mut self, target: &mut Profile, sample: Sample) {
        self.add_to(target, SeriesId::default(), sample);
    }

    pub fn add_to(&mut self, target: &mut Profile, series: SeriesId, sample: Sample) {
        let stack = self.stack(target, sample.stack);
        let labels = self.labels(target, sample.labels);
        target.add_to(series, stack, labels, sample.cost);
    }

    /// Copies the samples and events that pass `keep`. `into` has, by series of the source, the
    /// target's series that takes them.
    fn copy(
        mut self,
        target: &mut Profile,
        into: &[Option<SeriesId>],
        keep: impl Fn(StackId, LabelSetId) -> bool,
    ) {
        let source = self.source;
        for (series, &into) in source.all_series().iter().zip(into) {
            let Some(into) = into else { continue };
            for sample in series.samples().filter(|sample| keep(sample.stack, sample.labels)) {
                self.add_to(target, into, sample);
            }
        }
        for event in source.events.iter().filter(|event| keep(event.stack, event.labels)) {
            let Some(series) = into[event.series.index()] else { continue };
            let stack = self.stack(target, event.stack);
            let labels = self.labels(target, event.labels);
            target.events.push(Event { series, stack, labels, ..event });
        }
        let holds_waits = |(series, into): (&Series, &Option<SeriesId>)| {
            into.is_some() && [SampleType::OFF_CPU, SampleType::WALL].contains(series.sample_type())
        };
        if source.all_series().iter().zip(into).any(holds_waits) {
            for (&(stack, labels), &count) in &source.wait_counts {
                if keep(stack, labels) {
                    let key = (self.stack(target, stack), self.labels(target, labels));
                    target.wait_counts.entry(key).or_default().merge(count);
                }
            }
        }
    }
}

impl Profile {
    /// Adds the samples, duration and losses of `other`, type by type. Series of one type must have
    /// the same decimals.
    pub fn merge(&mut self, other: &Profile) {
        let is_blank =
            self.all_series().iter().all(Series::is_empty) && self.meta.duration.is_zero();
        let mut runs = std::mem::take(&mut self.meta.runs);
        runs.extend_from_slice(&other.meta.runs);
        if is_blank {
            self.meta = other.meta.clone();
            self.pprof_header.clone_from(&other.pprof_header);
            if self.all_series().len() == 1 {
                self.series_mut().measure = other.measure().clone();
            }
        } else {
            self.meta.start = self.meta.start.into_iter().chain(other.meta.start).min();
            self.meta.duration = self.meta.duration.saturating_add(other.meta.duration);
            self.meta.cut_short |= other.meta.cut_short;
            self.pprof_header.merge(&other.pprof_header);
        }
        self.meta.runs = runs;
        if let Some(losses) = &other.losses {
            self.losses.get_or_insert_default().merge(losses);
        }
        let mut into = Vec::new();
        for Series { measure, .. } in other.all_series() {
            let is_new = is_blank || self.series_of(&measure.sample_type).is_none();
            let series = self.intern_series(measure.clone());
            let own = &mut self.all_series_mut()[series.index()].measure;
            if is_new {
                own.clone_from(measure);
            } else {
                own.merge(measure);
            }
            into.push(Some(series));
        }
        if self.is_sibling_of(other) && other.has_only_sums() {
            for (series, into) in other.series.iter().zip(into.into_iter().flatten()) {
                series.samples().for_each(|it| self.add_to(into, it.stack, it.labels, it.cost));
            }
        } else {
            Importer::new(other).copy(self, &into, |_, _| true);
        }
    }

    /// The samples of every series whose labels pass `keep`.
    pub fn with_labels(&self, keep: impl FnMut(LabelSetId) -> bool) -> Profile {
        let kept: Vec<bool> = self.label_set_ids().map(keep).collect();
        self.narrowed(|_, labels| kept[labels.index()], |_| true)
    }

    /// The events in `range`, and their sums in place of the samples.
    pub fn between(&self, range: &Range<i64>) -> Profile {
        let mut part = self.without_samples(self.measure().clone());
        for series in self.all_series() {
            part.intern_series(series.measure.clone());
        }
        let mut importer = Importer::new(self);
        for event in self.events.iter().filter_map(|event| event.within(range)) {
            let stack = importer.stack(&mut part, event.stack);
            let labels = importer.labels(&mut part, event.labels);
            part.add_event(Event { stack, labels, ..event });
        }
        let whole = self.events.extent().unwrap_or(0..0);
        let length = range.end.min(whole.end).saturating_sub(range.start.max(whole.start));
        part.meta.duration = Duration::from_nanos(length.max(0) as u64);
        part
    }

    /// The samples of every series whose stack passes `keep_stack`, with the frames that pass
    /// `keep_frame`. A stack that was cut keeps the frame that says so.
    pub fn retain(
        &self,
        keep_stack: impl Fn(StackId) -> bool,
        keep_frame: impl Fn(FrameId) -> bool,
    ) -> Profile {
        let marks_cut = |frame| matches!(self.function(frame).kind, FunctionKind::Truncated(_));
        self.narrowed(|stack, _| keep_stack(stack), |frame| keep_frame(frame) || marks_cut(frame))
    }

    /// Every sample. Those whose stack passes `is_affected` keep only the frames that pass
    /// `keep_frame`.
    pub fn retain_frames_of(
        &self,
        is_affected: impl Fn(StackId) -> bool,
        keep_frame: impl Fn(FrameId) -> bool,
    ) -> Profile {
        let mut kept = self.retain(&is_affected, keep_frame);
        let into: Vec<_> = self.series_ids().map(Some).collect();
        Importer::new(self).copy(&mut kept, &into, |stack, _| !is_affected(stack));
        kept
    }

    fn narrowed(
        &self,
        keep_sample: impl Fn(StackId, LabelSetId) -> bool,
        keep_frame: impl Fn(FrameId) -> bool,
    ) -> Profile {
        let skipped = self.frame_ids().map(|frame| !keep_frame(frame)).collect();
        self.copied(Importer { skipped, ..Importer::new(self) }, keep_sample)
    }

    pub fn renamed(&self, names: impl IntoIterator<Item = (FunctionId, NewName)>) -> Profile {
        let renamed = names.into_iter().collect();
        self.copied(Importer { renamed, ..Importer::new(self) }, |_, _| true)
    }

    fn copied(&self, importer: Importer, keep: impl Fn(StackId, LabelSetId) -> bool) -> Profile {
        let mut copy = self.without_samples(self.measure().clone());
        copy.series = self.series.iter().map(|it| Series::new(it.measure.clone())).collect();
        let into: Vec<_> = self.series_ids().map(Some).collect();
        importer.copy(&mut copy, &into, keep);
        copy
    }

    /// A profile with those of these types that exist, in this order. Levels stay sums of readings.
    /// If it has none of them, the result has one empty series, of the first type.
    pub fn into_types(self, types: &[SampleType]) -> Profile {
        let held = || types.iter().filter_map(|sample_type| self.series_of(sample_type));
        if held().map(Series::sample_type).eq(self.all_series().iter().map(Series::sample_type)) {
            return self;
        }
        let first = held().next().map(|series| series.measure.clone());
        let first = first.or_else(|| types.first().cloned().map(Measure::from));
        let mut narrowed = self.without_samples(first.unwrap_or_else(|| self.measure().clone()));
        for series in held() {
            narrowed.intern_series(series.measure.clone());
        }
        let same = |series: &Series| {
            let is_wanted = types.contains(series.sample_type());
            is_wanted.then(|| narrowed.intern_series(series.measure.clone()))
        };
        let into: Vec<_> = self.all_series().iter().map(same).collect();
        Importer::new(&self).copy(&mut narrowed, &into, |_, _| true);
        narrowed
    }

    /// A profile with one series, which is the sum of those that pass `is_part`.
    pub(crate) fn summed(&self, measure: Measure, is_part: impl Fn(&Series) -> bool) -> Profile {
        let mut sum = self.without_samples(measure);
        let into = |series| is_part(series).then_some(SeriesId::default());
        let into: Vec<_> = self.all_series().iter().map(into).collect();
        Importer::new(self).copy(&mut sum, &into, |_, _| true);
        sum
    }

    /// A profile of the same stretch of time, with the same losses and one empty series.
    pub fn without_samples(&self, measure: impl Into<Measure>) -> Profile {
        let mut empty = Profile::new(self.meta.clone(), measure);
        empty.losses.clone_from(&self.losses);
        empty.pprof_header.clone_from(&self.pprof_header);
        empty
    }
}
