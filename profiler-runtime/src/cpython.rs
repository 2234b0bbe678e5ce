//! CPython. With `-X perf` it calls each function through a trampoline of its own.

use profiler_binary::Arch;
use profiler_binary::unwind::{Rule, rule_for_return_into};
use profiler_model::reasons::Guess;
use profiler_model::{Language, Step};

use crate::runtime::{Runtime, Target};

pub(crate) struct CPython;

impl Runtime for CPython {
    fn name(&self) -> &'static str {
        "Python"
    }

    fn language(&self) -> Language {
        Language::Python
    }

    fn is_binary(&self, stem: &str) -> bool {
        stem.trim_start_matches("lib").starts_with("python")
    }

    fn perf_map_fix(&self) -> &'static str {
        "use Python 3.12 or later with `-X perf` or PYTHONPERFSUPPORT=1"
    }

    /// Other code that it runs comes from compilers such as Numba's.
    fn frame_pointer_step(&self, _target: &dyn Target) -> Step {
        Step::Guessed(Guess::UnknownRuntime)
    }

    /// The trampolines are all alike, and have no frame record.
    fn call_rule(&self, arch: Arch, target: &dyn Target, return_address: u64) -> Option<Rule> {
        let mut code = [0; 8];
        target.read(return_address, &mut code)?;
        rule_for_return_into(arch, &code)
    }
}
