//! What Ruby, PHP and Perl have in common. Each brings a recipe, by which the walker captures its
//! frames, and a [`Namer`] for them.

mod namer;
mod offsets;
mod reader;
#[cfg(test)]
pub(crate) mod testing;
mod text;

use std::ops::Range;
use std::sync::Arc;

use profiler_common::recipe::Recipe;
use profiler_model::Language;

pub(crate) use self::namer::{List, Namer, Sample, remembered};
pub(crate) use self::offsets::{Column, offsets};
use self::reader::InterpreterReader;
pub(crate) use self::text::{digest_of, shortened, version_in};
use crate::runtime::{Reader, Runtime};

/// All addresses are the linker's.
pub(crate) struct Interpreter {
    pub(crate) name: String,
    pub(crate) language: Language,
    /// All code of its binary.
    pub(crate) code: Range<u64>,
    /// The function that runs its bytecode; empty if it has no symbol.
    pub(crate) evaluator: Range<u64>,
    /// None for a version or a build that is not known.
    pub(crate) layout: Option<Arc<dyn Layout>>,
}

/// Where one build keeps what is read of it.
pub(crate) trait Layout: Send + Sync {
    /// With the linker's address of its root.
    fn recipe(&self) -> (&Recipe, Option<u64>);

    /// For a process whose loader has added `bias` to the binary's addresses.
    fn namer(self: Arc<Self>, bias: u64) -> Box<dyn Namer>;
}

impl Runtime for Interpreter {
    fn name(&self) -> String {
        self.name.clone()
    }

    fn language(&self) -> Language {
        self.language
    }

    fn recipe(&self) -> Option<(&Recipe, Option<u64>)> {
        self.layout.as_ref().map(|layout| layout.recipe())
    }

    fn reader(self: Arc<Self>, bias: u64) -> Box<dyn Reader> {
        Box::new(InterpreterReader {
            language: self.language,
            code: moved(&self.code, bias),
            evaluator: moved(&self.evaluator, bias),
            namer: self.layout.clone().map(|layout| layout.namer(bias)),
        })
    }

    fn perf_map_fix(&self) -> Option<&'static str> {
        None
    }
}

/// Where the loader has put these addresses.
pub(crate) fn moved(addresses: &Range<u64>, bias: u64) -> Range<u64> {
    addresses.start.wrapping_add(bias)..addresses.end.wrapping_add(bias)
}
