//! .NET, whose generated code is named by its perf map.

use std::sync::Arc;

use profiler_model::reasons::{Guess, Unnamed};
use profiler_model::{Language, Step};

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

    /// Small methods have none, and a loop that was compiled while it ran has two frames in one.
    fn frame_pointer_step(&self) -> Step {
        Step::Guessed(Guess::UnknownRuntime)
    }
}

impl Reader for DotNet {
    fn check(&mut self, _memory: &dyn Memory) -> Result<Option<String>, Unnamed> {
        Err(Unnamed::NoPerfMap)
    }
}
