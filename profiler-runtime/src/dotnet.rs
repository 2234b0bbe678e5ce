//! .NET, whose generated code keeps frame pointers and is named by its perf map.

use std::sync::Arc;

use profiler_model::Language;
use profiler_model::reasons::Unnamed;

use crate::memory::Memory;
use crate::runtime::{Reader, Runtime};

pub(crate) struct DotNet;

impl DotNet {
    pub(crate) const MARK: &str = "coreclr_initialize";
}

impl Runtime for DotNet {
    fn name(&self) -> String {
        ".NET".to_owned()
    }

    fn language(&self) -> Language {
        Language::Jit
    }

    fn reader(self: Arc<Self>, _bias: u64) -> Box<dyn Reader> {
        Box::new(Self)
    }

    fn perf_map_fix(&self) -> Option<&'static str> {
        Some("set DOTNET_PerfMapEnabled=1")
    }
}

impl Reader for DotNet {
    fn check(&mut self, _memory: &dyn Memory) -> Result<Option<String>, Unnamed> {
        Err(Unnamed::NoPerfMap)
    }
}
