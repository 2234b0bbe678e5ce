//! CPython 3.9 to 3.15. It keeps its frames in a list, which the BPF walker follows.

mod code;
mod layout;
mod lines;
mod reader;
#[cfg(test)]
mod tests;

use std::ops::Range;
use std::sync::Arc;

use profiler_binary::Arch;
use profiler_binary::unwind::{Rule, rule_for_return_into};
use profiler_common::recipe::Recipe;
use profiler_model::reasons::Guess;
use profiler_model::{Language, Step};

use self::layout::{Layout, Version};
use self::reader::PythonReader;
use crate::image::Image;
use crate::memory::Memory;
use crate::runtime::{Reader, Runtime};

pub(crate) struct CPython {
    version: Option<Version>,
    /// None for a version that is not known.
    layout: Option<Arc<Layout>>,
    /// The function that runs bytecode, by the linker's addresses.
    evaluator: Range<u64>,
}

impl CPython {
    pub(crate) const MARK: &str = "_PyEval_EvalFrameDefault";

    pub(crate) fn examine(image: &Image) -> Self {
        let version = Version::of(image);
        let evaluator = image.exports.named(Self::MARK);
        Self {
            version,
            layout: version.and_then(|version| Layout::read(version, image)).map(Arc::new),
            evaluator: evaluator.map_or(0..0, |it| it.address..it.address.saturating_add(it.size)),
        }
    }
}

impl Runtime for CPython {
    fn name(&self) -> String {
        self.version.map_or("Python".to_owned(), |version| format!("Python {version}"))
    }

    fn language(&self) -> Language {
        Language::Python
    }

    fn recipe(&self) -> Option<(&Recipe, Option<u64>)> {
        self.layout.as_ref().map(|layout| (&layout.recipe, Some(layout.root)))
    }

    fn reader(self: Arc<Self>, bias: u64) -> Box<dyn Reader> {
        Box::new(PythonReader::new(self.layout.clone(), self.evaluator.clone(), bias))
    }

    fn perf_map_fix(&self) -> Option<&'static str> {
        Some("use Python 3.12 or later with `-X perf` or PYTHONPERFSUPPORT=1")
    }

    /// Other code that it runs comes from compilers such as Numba's.
    fn frame_pointer_step(&self) -> Step {
        Step::Guessed(Guess::UnknownRuntime)
    }

    /// With `-X perf` it calls each function through a trampoline, and those are all alike.
    fn call_rule(&self, arch: Arch, memory: &dyn Memory, return_address: u64) -> Option<Rule> {
        rule_for_return_into(arch, &memory.array::<8>(return_address, 0)?)
    }
}
