//! HotSpot, the JVM of OpenJDK.

mod vm_structs;

use profiler_model::reasons::Guess;
use profiler_model::{Language, Step};

use self::vm_structs::VmStructs;
use crate::runtime::{Runtime, Target};

pub(crate) struct HotSpot;

impl Runtime for HotSpot {
    fn name(&self) -> &'static str {
        "The JVM"
    }

    fn language(&self) -> Language {
        Language::Jvm
    }

    fn is_binary(&self, stem: &str) -> bool {
        stem == "libjvm"
    }

    fn perf_map_fix(&self) -> &'static str {
        "run `jcmd PID Compiler.perfmap` while recording, or start java with -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit"
    }

    /// Without the flag, compiled methods use the frame pointer's register for other things.
    fn frame_pointer_step(&self, target: &dyn Target) -> Step {
        match VmStructs(target).bool_flag("PreserveFramePointer") {
            Some(true) => Step::Direct,
            Some(false) => Step::Guessed(Guess::JvmWithoutFramePointers),
            None => Step::Guessed(Guess::UnknownRuntime),
        }
    }
}
