//! The profile: a series of samples for each type, over interned tables that they share.

use foldhash::HashMap;

use crate::coverage::Coverage;
use crate::deploy::Deploy;
use crate::events::{Event, Events, WaitCount};
use crate::function::{Frame, FrameKind, Function, FunctionKind, Module};
use crate::losses::Losses;
use crate::meta::Meta;
use crate::pprof_header::PprofHeader;
use crate::sample_type::SampleType;
use crate::series::{Cost, Measure, Sample, Series};
use crate::shareable::Shareable;
use crate::table::{FrameId, FunctionId, LabelSetId, ModuleId, SeriesId, StackId, StringId, Table};

/// (key, value) pairs, sorted by key handle, each key once.
type LabelSet = [(StringId, StringId)];

/// Costs by type, stack and label set. Stacks form a tree of (parent, frame) nodes.
///
/// The first series is the one that reports show, as pprof shows a file's default sample type.
/// [`Self::samples`], [`Self::total`] and [`Self::add`] are about that one.
///
/// A handle is valid only in the profile that gave it out; [`crate::Importer`] carries them over.
#[derive(Clone, Debug)]
pub struct Profile {
    pub meta: Meta,
    /// None for a profile of another tool, which says nothing of its quality.
    pub losses: Option<Losses>,
    /// Which processes were watched. Only a window as it was recorded has that.
    pub coverage: Option<Coverage>,
    /// The deploys that were noticed in it. Only a window as it was recorded has them.
    pub deploys: Vec<Deploy>,
    pub events: Events,
    /// For the samples that are waits. Empty unless they come from a recorder or a local store.
    pub wait_counts: HashMap<(StackId, LabelSetId), WaitCount>,
    /// Empty unless the profile was read from a pprof file.
    pub(crate) pprof_header: PprofHeader,
    /// Never empty, and each of another type.
    pub(crate) series: Vec<Series>,
    pub(crate) tables: Shareable<Tables>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Tables {
    strings: Table<Box<str>>,
    modules: Table<Module>,
    functions: Table<Function>,
    frames: Table<Frame>,
    stacks: Table<(StackId, FrameId)>,
    label_sets: Table<Box<LabelSet>>,
}

impl Default for Profile {
    fn default() -> Self {
        Self::new(Meta::default(), SampleType::CPU)
    }
}

impl Profile {
    /// A profile with one empty series.
    pub fn new(meta: Meta, measure: impl Into<Measure>) -> Self {
        let mut profile = Self {
            meta,
            losses: None,
            coverage: None,
            deploys: Vec::new(),
            events: Events::default(),
            wait_counts: HashMap::default(),
            pprof_header: PprofHeader::default(),
            series: vec![Series::new(measure.into())],
            tables: Shareable::Own(Box::default()),
        };
        // Entry 0 of these tables is what their default handle stands for.
        profile.intern_string("");
        profile.intern_module(Module::default());
        profile.intern_function(Function::default());
        profile.push_frame(StackId::default(), FrameId(u32::MAX));
        profile.intern_labels([]);
        profile
    }

    /// The series of that type, which is added, empty, if there is none.
    pub fn intern_series(&mut self, measure: impl Into<Measure>) -> SeriesId {
        let measure = measure.into();
        let same = self.series.iter().position(|it| *it.sample_type() == measure.sample_type);
        SeriesId(same.unwrap_or_else(|| {
            self.series.push(Series::new(measure));
            self.series.len() - 1
        }) as u32)
    }

    pub fn intern_string(&mut self, text: &str) -> StringId {
        StringId(self.tables.strings.intern(text, |text| text.into()))
    }

    pub fn intern_module(&mut self, module: Module) -> ModuleId {
        ModuleId(self.tables.modules.intern(&module, Clone::clone))
    }

    pub fn intern_function(&mut self, function: Function) -> FunctionId {
        FunctionId(self.tables.functions.intern(&function, Clone::clone))
    }

    /// A frame that is no code, such as `[truncated]`.
    pub fn intern_stand_in(&mut self, name: &str, kind: FunctionKind) -> FrameId {
        let name = self.intern_string(name);
        let function = self.intern_function(Function { name, kind, ..Function::default() });
        self.intern_frame(Frame { function, ..Frame::default() })
    }

    pub fn intern_frame(&mut self, frame: Frame) -> FrameId {
        FrameId(self.tables.frames.intern(&frame, Clone::clone))
    }

    /// The stack in which `parent` calls `frame`.
    #[inline]
    pub fn push_frame(&mut self, parent: StackId, frame: FrameId) -> StackId {
        StackId(self.tables.stacks.intern_child(parent.0, (parent, frame)))
    }

    pub fn intern_stack(&mut self, from_root: impl IntoIterator<Item = FrameId>) -> StackId {
        from_root.into_iter().fold(StackId::default(), |stack, frame| self.push_frame(stack, frame))
    }

    /// Of two pairs with one key, the first wins.
    pub fn intern_labels<'a>(
        &mut self,
        pairs: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> LabelSetId {
        let mut set: Vec<_> = pairs
            .into_iter()
            .map(|(key, value)| (self.intern_string(key), self.intern_string(value)))
            .collect();
        set.sort_by_key(|&(key, _)| key);
        set.dedup_by_key(|&mut (key, _)| key);
        LabelSetId(self.tables.label_sets.intern(set.as_slice(), |set| set.into()))
    }

    pub fn add(&mut self, stack: StackId, labels: LabelSetId, cost: Cost) {
        self.add_to(SeriesId::default(), stack, labels, cost);
    }

    #[inline]
    pub fn add_to(&mut self, series: SeriesId, stack: StackId, labels: LabelSetId, cost: Cost) {
        self.series[series.index()].add(stack, labels, cost);
    }

    /// Adds an event, and one sample for it.
    pub fn add_event(&mut self, event: Event) {
        let Event { series, stack, labels, kind, weight, .. } = event;
        self.add_to(series, stack, labels, Cost { count: 1, value: weight });
        if kind.is_wait() {
            self.wait_counts.entry((stack, labels)).or_default().merge(kind.wait_count(weight));
        }
        self.events.push(event);
    }

    /// The series that is shown.
    pub fn series(&self) -> &Series {
        &self.series[0]
    }

    pub fn series_mut(&mut self) -> &mut Series {
        &mut self.series[0]
    }

    /// How the series that is shown was measured.
    pub fn measure(&self) -> &Measure {
        &self.series().measure
    }

    pub fn series_of(&self, sample_type: &SampleType) -> Option<&Series> {
        self.series.iter().find(|series| series.sample_type() == sample_type)
    }

    /// Every series, at the indexes of their handles.
    pub fn all_series(&self) -> &[Series] {
        &self.series
    }

    pub fn all_series_mut(&mut self) -> &mut [Series] {
        &mut self.series
    }

    pub fn string(&self, id: StringId) -> &str {
        &self.tables.strings.values()[id.index()]
    }

    pub fn module(&self, id: ModuleId) -> Module {
        self.tables.modules.values()[id.index()]
    }

    /// The file name of a module, without its folder.
    pub fn module_name(&self, id: ModuleId) -> &str {
        let path = self.string(self.module(id).path);
        path.rsplit_once('/').map_or(path, |(_, name)| name)
    }

    #[inline]
    pub fn frame(&self, id: FrameId) -> Frame {
        self.tables.frames.values()[id.index()]
    }

    /// The function that a frame is in.
    #[inline]
    pub fn function(&self, id: FrameId) -> Function {
        self.function_by_id(self.frame(id).function)
    }

    #[inline]
    pub fn function_by_id(&self, id: FunctionId) -> Function {
        self.tables.functions.values()[id.index()]
    }

    pub fn function_name(&self, id: FrameId) -> &str {
        self.string(self.function(id).name)
    }

    pub fn frame_kind(&self, id: FrameId) -> FrameKind {
        FrameKind::of(self.function(id).language, self.frame(id).is_inlined)
    }

    /// The caller's stack and the leaf frame; none for the empty stack.
    #[inline]
    pub fn split_leaf(&self, stack: StackId) -> Option<(StackId, FrameId)> {
        (stack != StackId::default()).then(|| self.tables.stacks.values()[stack.index()])
    }

    pub fn frames_from_leaf(&self, stack: StackId) -> impl Iterator<Item = FrameId> {
        std::iter::successors(self.split_leaf(stack), |&(parent, _)| self.split_leaf(parent))
            .map(|(_, frame)| frame)
    }

    /// `stack`, then that of its caller, and so on up to the outermost frame.
    pub fn stacks_from_leaf(&self, stack: StackId) -> impl Iterator<Item = StackId> {
        std::iter::successors(Some(stack), |&stack| Some(self.split_leaf(stack)?.0))
            .take_while(|&stack| stack != StackId::default())
    }

    pub fn labels(&self, id: LabelSetId) -> impl Iterator<Item = (&str, &str)> {
        self.tables.label_sets.values()[id.index()]
            .iter()
            .map(|&(key, value)| (self.string(key), self.string(value)))
    }

    pub fn label(&self, id: LabelSetId, key: &str) -> Option<&str> {
        self.labels(id).find_map(|(name, value)| (name == key).then_some(value))
    }

    pub fn samples(&self) -> impl ExactSizeIterator<Item = Sample> + Clone {
        self.series().samples()
    }

    pub fn total(&self) -> Cost {
        self.series().total()
    }

    pub fn series_ids(&self) -> impl ExactSizeIterator<Item = SeriesId> + use<> {
        (0..self.series.len() as u32).map(SeriesId)
    }

    pub fn function_ids(&self) -> impl ExactSizeIterator<Item = FunctionId> + use<> {
        (0..self.tables.functions.values().len() as u32).map(FunctionId)
    }

    pub fn string_ids(&self) -> impl ExactSizeIterator<Item = StringId> + use<> {
        (0..self.tables.strings.values().len() as u32).map(StringId)
    }

    pub fn module_ids(&self) -> impl ExactSizeIterator<Item = ModuleId> + use<> {
        (0..self.tables.modules.values().len() as u32).map(ModuleId)
    }

    pub fn frame_ids(&self) -> impl ExactSizeIterator<Item = FrameId> + use<> {
        (0..self.tables.frames.values().len() as u32).map(FrameId)
    }

    /// Every node of the stack tree, the empty stack first and parents before children.
    pub fn stack_ids(
        &self,
    ) -> impl ExactSizeIterator<Item = StackId> + DoubleEndedIterator + use<> {
        (0..self.tables.stacks.values().len() as u32).map(StackId)
    }

    pub fn label_set_ids(&self) -> impl ExactSizeIterator<Item = LabelSetId> + use<> {
        (0..self.tables.label_sets.values().len() as u32).map(LabelSetId)
    }
}
