//! .NET, whose generated code keeps frame pointers.

use profiler_model::Language;

use crate::runtime::Runtime;

pub(crate) struct DotNet;

impl Runtime for DotNet {
    fn name(&self) -> &'static str {
        ".NET"
    }

    fn language(&self) -> Language {
        Language::Jit
    }

    fn is_binary(&self, stem: &str) -> bool {
        stem == "libcoreclr"
    }

    fn perf_map_fix(&self) -> &'static str {
        "set DOTNET_PerfMapEnabled=1"
    }
}
