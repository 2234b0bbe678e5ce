//! V8, in Node 18 to 26. All of its frames keep frame pointers, and hold their function.
//!
//! The collector moves closures many times a second. So the BPF walker follows each to what all
//! closures of one function share, which moves only when old objects are compacted.

mod code;
mod functions;
mod heap;
mod layout;
mod positions;
mod reader;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use profiler_common::recipe::Recipe;
use profiler_model::Language;

use self::layout::Layout;
use self::reader::V8Reader;
use crate::image::Image;
use crate::runtime::{Reader, Runtime};

pub(crate) struct V8 {
    version: [i32; 3],
    /// None for a version that is not known.
    layout: Option<Arc<Layout>>,
}

impl V8 {
    pub(crate) const MARK: &str = "_ZN2v88internal7Version6major_E";

    pub(crate) fn examine(image: &Image) -> Self {
        let version = ["major", "minor", "build"].map(|part| {
            let address = image.address_of(&format!("_ZN2v88internal7Version6{part}_E"));
            address.map_or(0, |address| image.i32_at(address))
        });
        Self { version, layout: Layout::read(version[0], image).map(Arc::new) }
    }
}

impl Runtime for V8 {
    fn name(&self) -> String {
        let [major, minor, build] = self.version;
        format!("V8 {major}.{minor}.{build}")
    }

    fn language(&self) -> Language {
        Language::JavaScript
    }

    fn recipe(&self) -> Option<(&Recipe, Option<u64>)> {
        self.layout.as_ref().map(|layout| (&layout.recipe, None))
    }

    fn reader(self: Arc<Self>, bias: u64) -> Box<dyn Reader> {
        Box::new(V8Reader::new(self.layout.clone(), bias))
    }

    fn perf_map_fix(&self) -> Option<&'static str> {
        Some("start node with --perf-basic-prof --interpreted-frames-native-stack")
    }

    fn has_builtins(&self) -> bool {
        true
    }
}
