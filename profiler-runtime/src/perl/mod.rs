//! Perl 5.32 to 5.44, with and without threads. It keeps a list of arrays of contexts, which the
//! BPF walker follows.

mod layout;
mod namer;
mod subs;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use profiler_common::recipe::Recipe;
use profiler_model::Language;

use self::layout::{PerlLayout, State};
use self::namer::PerlNamer;
use crate::image::Image;
use crate::interpreter::{Interpreter, Layout, Namer};

pub(crate) const MARK: &str = "Perl_runops_standard";

pub(crate) fn examine(image: &Image) -> Interpreter {
    let number = |name| image.contents(name, 1)?.first().copied().map(u32::from);
    let version = ["PL_revision", "PL_version", "PL_subversion"].map(|it| number(it).unwrap_or(0));
    let phases = ["perl_parse", "perl_run"].map(|name| image.extent(name).unwrap_or_default());
    let layout = state(image).and_then(|state| PerlLayout::new(version, state, phases));
    Interpreter {
        name: format!("Perl {}", version.map(|it| it.to_string()).join(".")),
        language: Language::Perl,
        code: image.section(".text"),
        evaluator: image.extent(MARK).unwrap_or_default(),
        layout: layout.map(|layout| Arc::new(layout) as _),
    }
}

fn state(image: &Image) -> Option<State> {
    let Some(stack) = image.address_of("PL_curstackinfo") else {
        image.address_of("PL_thr_key")?;
        return Some(State::PerThread { true_text: image.address_of("PL_Yes")? });
    };
    Some(State::Global { stack, statement: image.address_of("PL_curcop")? })
}

impl Layout for PerlLayout {
    fn recipe(&self) -> (&Recipe, Option<u64>) {
        (&self.recipe, Some(self.root))
    }

    fn namer(self: Arc<Self>, bias: u64) -> Box<dyn Namer> {
        Box::new(PerlNamer { layout: self, bias })
    }
}
