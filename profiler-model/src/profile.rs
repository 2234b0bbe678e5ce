//! The profile: costs by stack and label set, over interned tables.

use std::iter::Sum;
use std::ops::AddAssign;

use crate::{
    Coverage, Frame, FrameId, LabelSetId, Meta, Module, ModuleId, Quality, StackId, StringId, Table,
};

/// (key, value) pairs, sorted by key handle, each key once.
type LabelSet = [(StringId, StringId)];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cost {
    /// How many samples stand behind `value`.
    pub count: u64,
    /// In the profile's unit.
    pub value: u64,
}

impl AddAssign for Cost {
    fn add_assign(&mut self, other: Self) {
        self.count = self.count.saturating_add(other.count);
        self.value = self.value.saturating_add(other.value);
    }
}

impl Sum for Cost {
    fn sum<I: Iterator<Item = Self>>(costs: I) -> Self {
        let mut total = Self::default();
        costs.for_each(|cost| total += cost);
        total
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sample {
    pub stack: StackId,
    pub labels: LabelSetId,
    pub cost: Cost,
}

/// Costs by stack and label set. Stacks form a tree of (parent, frame) nodes.
///
/// A handle is valid only in the profile that gave it out; [`crate::Importer`] carries them over.
#[derive(Clone, Debug)]
pub struct Profile {
    pub meta: Meta,
    pub quality: Quality,
    /// Only of a window as it was recorded.
    pub coverage: Option<Coverage>,
    strings: Table<Box<str>>,
    modules: Table<Module>,
    frames: Table<Frame>,
    stacks: Table<(StackId, FrameId)>,
    label_sets: Table<Box<LabelSet>>,
    sample_keys: Table<(StackId, LabelSetId)>,
    costs: Vec<Cost>,
}

impl Default for Profile {
    fn default() -> Self {
        Self::new(Meta::default())
    }
}

impl Profile {
    pub fn new(meta: Meta) -> Self {
        let mut profile = Self {
            meta,
            quality: Quality::default(),
            coverage: None,
            strings: Table::default(),
            modules: Table::default(),
            frames: Table::default(),
            stacks: Table::default(),
            label_sets: Table::default(),
            sample_keys: Table::default(),
            costs: Vec::new(),
        };
        // Entry 0 of these tables is what their default handle stands for.
        profile.intern_string("");
        profile.intern_module(Module::default());
        profile.push_frame(StackId::default(), FrameId(u32::MAX));
        profile.intern_labels([]);
        profile
    }

    pub fn intern_string(&mut self, text: &str) -> StringId {
        StringId(self.strings.intern(text, |text| text.into()))
    }

    pub fn intern_module(&mut self, module: Module) -> ModuleId {
        ModuleId(self.modules.intern(&module, Clone::clone))
    }

    pub fn intern_frame(&mut self, frame: Frame) -> FrameId {
        FrameId(self.frames.intern(&frame, Clone::clone))
    }

    /// The stack in which `parent` calls `frame`.
    pub fn push_frame(&mut self, parent: StackId, frame: FrameId) -> StackId {
        StackId(self.stacks.intern_child(parent.0, (parent, frame)))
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
        LabelSetId(self.label_sets.intern(set.as_slice(), |set| set.into()))
    }

    pub fn add(&mut self, stack: StackId, labels: LabelSetId, cost: Cost) {
        let at = self.sample_keys.intern(&(stack, labels), Clone::clone) as usize;
        match self.costs.get_mut(at) {
            Some(sum) => *sum += cost,
            None => self.costs.push(cost),
        }
    }

    pub(crate) fn costs_mut(&mut self) -> &mut [Cost] {
        &mut self.costs
    }

    /// Gives values at least this many decimals.
    pub fn widen_decimals(&mut self, decimals: u8) {
        let more = decimals.saturating_sub(self.meta.decimals);
        let factor = 10u64.saturating_pow(more.into());
        self.costs_mut().iter_mut().for_each(|cost| cost.value = cost.value.saturating_mul(factor));
        self.meta.period = self.meta.period.map(|period| period.saturating_mul(factor));
        self.meta.decimals += more;
    }

    pub fn string(&self, id: StringId) -> &str {
        &self.strings.values()[id.index()]
    }

    pub fn module(&self, id: ModuleId) -> Module {
        self.modules.values()[id.index()]
    }

    /// The file name of a module, without its folder.
    pub fn module_name(&self, id: ModuleId) -> &str {
        let path = self.string(self.module(id).path);
        path.rsplit_once('/').map_or(path, |(_, name)| name)
    }

    pub fn frame(&self, id: FrameId) -> Frame {
        self.frames.values()[id.index()]
    }

    pub fn function(&self, id: FrameId) -> &str {
        self.string(self.frame(id).function)
    }

    /// The caller's stack and the leaf frame; none for the empty stack.
    pub fn split_leaf(&self, stack: StackId) -> Option<(StackId, FrameId)> {
        (stack != StackId::default()).then(|| self.stacks.values()[stack.index()])
    }

    pub fn frames_from_leaf(&self, stack: StackId) -> impl Iterator<Item = FrameId> {
        std::iter::successors(self.split_leaf(stack), |&(parent, _)| self.split_leaf(parent))
            .map(|(_, frame)| frame)
    }

    pub fn labels(&self, id: LabelSetId) -> impl Iterator<Item = (&str, &str)> {
        self.label_sets.values()[id.index()]
            .iter()
            .map(|&(key, value)| (self.string(key), self.string(value)))
    }

    pub fn label(&self, id: LabelSetId, key: &str) -> Option<&str> {
        self.labels(id).find_map(|(name, value)| (name == key).then_some(value))
    }

    /// One sample for each distinct stack and label set.
    pub fn samples(&self) -> impl ExactSizeIterator<Item = Sample> {
        let keys = self.sample_keys.values().iter();
        keys.zip(&self.costs).map(|(&(stack, labels), &cost)| Sample { stack, labels, cost })
    }

    pub fn total(&self) -> Cost {
        self.costs.iter().copied().sum()
    }

    pub fn string_ids(&self) -> impl ExactSizeIterator<Item = StringId> + use<> {
        (0..self.strings.values().len() as u32).map(StringId)
    }

    pub fn module_ids(&self) -> impl ExactSizeIterator<Item = ModuleId> + use<> {
        (0..self.modules.values().len() as u32).map(ModuleId)
    }

    pub fn frame_ids(&self) -> impl ExactSizeIterator<Item = FrameId> + use<> {
        (0..self.frames.values().len() as u32).map(FrameId)
    }

    /// Every node of the stack tree, the empty stack first and parents before children.
    pub fn stack_ids(
        &self,
    ) -> impl ExactSizeIterator<Item = StackId> + DoubleEndedIterator + use<> {
        (0..self.stacks.values().len() as u32).map(StackId)
    }

    pub fn label_set_ids(&self) -> impl ExactSizeIterator<Item = LabelSetId> + use<> {
        (0..self.label_sets.values().len() as u32).map(LabelSetId)
    }
}
