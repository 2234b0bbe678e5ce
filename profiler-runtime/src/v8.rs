//! V8, in Node. All of its generated code keeps frame pointers.

use profiler_model::Language;

use crate::runtime::Runtime;

pub(crate) struct V8;

impl Runtime for V8 {
    fn name(&self) -> &'static str {
        "Node"
    }

    fn language(&self) -> Language {
        Language::JavaScript
    }

    fn is_binary(&self, stem: &str) -> bool {
        ["node", "nodejs", "libnode"].contains(&stem)
    }

    fn perf_map_fix(&self) -> &'static str {
        "start node with --perf-basic-prof --interpreted-frames-native-stack"
    }
}
