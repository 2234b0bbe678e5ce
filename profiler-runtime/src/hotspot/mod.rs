//! HotSpot, the JVM of OpenJDK, from 8 on. Its frames lie on the machine's stack, and its own
//! tables say how large they are and what runs in them.

mod code_cache;
mod frames;
mod layout;
mod methods;
mod partial_frames;
mod places;
mod reader;
mod scopes;
mod stream;
#[cfg(test)]
mod tests;
mod unloading;
mod vm_structs;

use std::sync::Arc;

use profiler_common::recipe::Recipe;
use profiler_model::reasons::Guess;
use profiler_model::{Language, Step};

use self::reader::JvmReader;
use self::vm_structs::Exports;
use crate::image::Image;
use crate::runtime::{Reader, Runtime};

pub(crate) struct HotSpot {
    exports: Arc<Exports>,
    /// It walks no frames, and captures only the count of unloaded classes.
    recipe: Recipe,
}

impl HotSpot {
    pub(crate) const MARK: &str = "gHotSpotVMStructs";

    pub(crate) fn examine(image: &Image) -> Self {
        let recipe = Recipe { runtime: Language::Jvm as u32, ..Recipe::default() };
        Self { exports: Arc::new(Exports::of(image)), recipe }
    }
}

impl Runtime for HotSpot {
    fn name(&self) -> String {
        "HotSpot".to_owned()
    }

    fn language(&self) -> Language {
        Language::Jvm
    }

    fn recipe(&self) -> Option<(&Recipe, Option<u64>)> {
        Some((&self.recipe, None))
    }

    fn reader(self: Arc<Self>, bias: u64) -> Box<dyn Reader> {
        Box::new(JvmReader::new(self.exports.clone(), bias))
    }

    fn perf_map_fix(&self) -> Option<&'static str> {
        Some(
            "start java with -XX:+PreserveFramePointer, and run `jcmd PID Compiler.perfmap` while recording",
        )
    }

    fn has_builtins(&self) -> bool {
        true
    }

    /// Compiled methods may use the frame pointer's register for other things.
    fn frame_pointer_step(&self) -> Step {
        Step::Guessed(Guess::JvmUnread)
    }
}
