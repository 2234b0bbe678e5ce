//! Copying samples from one profile into another: merging and narrowing.

use crate::{Frame, FrameId, LabelSetId, Module, Profile, Sample, StackId, TimeKind};

/// Translates the handles of one profile into those of another, each once.
pub struct Importer<'a> {
    source: &'a Profile,
    frames: Vec<Option<FrameId>>,
    stacks: Vec<Option<StackId>>,
    label_sets: Vec<Option<LabelSetId>>,
    missing: Vec<(StackId, FrameId)>,
    /// By frame, whether it is left out of stacks.
    skipped: Vec<bool>,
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
        }
    }

    fn frame(&mut self, target: &mut Profile, id: FrameId) -> FrameId {
        let source = self.source;
        *self.frames[id.index()].get_or_insert_with(|| {
            let frame = source.frame(id);
            let module = source.module(frame.module);
            let [function, file, path, build_id] =
                [frame.function, frame.file, module.path, module.build_id]
                    .map(|text| target.intern_string(source.string(text)));
            let module = target.intern_module(Module { path, build_id, ..module });
            target.intern_frame(Frame { function, file, module, ..frame })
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
                let frame = self.frame(target, frame);
                stack = target.push_frame(stack, frame);
            }
            self.stacks[id.index()] = Some(stack);
        }
        stack
    }

    fn labels(&mut self, target: &mut Profile, id: LabelSetId) -> LabelSetId {
        *self.label_sets[id.index()]
            .get_or_insert_with(|| target.intern_labels(self.source.labels(id)))
    }

    pub fn add(&mut self, target: &mut Profile, sample: Sample) {
        let stack = self.stack(target, sample.stack);
        let labels = self.labels(target, sample.labels);
        target.add(stack, labels, sample.cost);
    }
}

impl Profile {
    /// Adds the samples, duration and quality counts of `other`, which has the same unit
    /// and decimals.
    pub fn merge(&mut self, other: &Profile) {
        let blank = self.samples().len() == 0 && self.meta.duration.is_zero();
        let mut runs = std::mem::take(&mut self.meta.runs);
        runs.extend_from_slice(&other.meta.runs);
        if blank {
            self.meta = other.meta.clone();
        } else {
            self.meta.start = self.meta.start.into_iter().chain(other.meta.start).min();
            self.meta.duration = self.meta.duration.saturating_add(other.meta.duration);
            self.meta.exact &= other.meta.exact;
            self.meta.cut_short |= other.meta.cut_short;
            if self.meta.kind != other.meta.kind {
                self.meta.kind = TimeKind::Everything;
            }
            self.meta.period = self.meta.period.filter(|&period| Some(period) == other.meta.period);
        }
        self.meta.runs = runs;
        self.quality.merge(&other.quality);
        let mut importer = Importer::new(other);
        other.samples().for_each(|sample| importer.add(self, sample));
    }

    /// The samples whose labels pass `keep`. The quality counts stay those of the whole.
    pub fn with_labels(&self, keep: impl FnMut(LabelSetId) -> bool) -> Profile {
        let kept: Vec<bool> = self.label_set_ids().map(keep).collect();
        self.narrowed(|sample| kept[sample.labels.index()], |_| true)
    }

    /// The samples whose stack passes `keep_stack`, with the frames that pass `keep_frame`.
    pub fn retain(
        &self,
        keep_stack: impl Fn(StackId) -> bool,
        keep_frame: impl Fn(FrameId) -> bool,
    ) -> Profile {
        self.narrowed(|sample| keep_stack(sample.stack), keep_frame)
    }

    fn narrowed(
        &self,
        keep_sample: impl Fn(&Sample) -> bool,
        keep_frame: impl Fn(FrameId) -> bool,
    ) -> Profile {
        let mut narrowed = Profile::new(self.meta.clone());
        narrowed.quality = self.quality.clone();
        let skipped = self.frame_ids().map(|frame| !keep_frame(frame)).collect();
        let mut importer = Importer { skipped, ..Importer::new(self) };
        self.samples().filter(keep_sample).for_each(|sample| importer.add(&mut narrowed, sample));
        narrowed
    }
}
