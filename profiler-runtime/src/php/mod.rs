//! PHP 8.1 to 8.5, without thread safety. It keeps its frames in a list, which the BPF walker follows.

mod layout;
mod namer;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use profiler_common::recipe::Recipe;
use profiler_model::Language;

use self::layout::PhpLayout;
use self::namer::PhpNamer;
use crate::image::Image;
use crate::interpreter::{Interpreter, Layout, Namer, version_in};

pub(crate) const MARK: &str = "zend_execute_ex";

pub(crate) fn examine(image: &Image) -> Interpreter {
    let version = image.after_constant(b"X-Powered-By: PHP/", 16).and_then(|it| version_in(&it));
    // A thread-safe build has them for each thread, and no such symbol.
    let globals = image.address_of("executor_globals");
    let layout = version.zip(globals).and_then(|(version, at)| PhpLayout::new(version, at));
    let name = version.map_or("PHP".to_owned(), |[a, b, c]| format!("PHP {a}.{b}.{c}"));
    Interpreter {
        name: if globals.is_some() { name } else { name + " (thread-safe)" },
        language: Language::Php,
        code: image.section(".text"),
        evaluator: image.extent("execute_ex").unwrap_or_default(),
        layout: layout.map(|layout| Arc::new(layout) as _),
    }
}

impl Layout for PhpLayout {
    fn recipe(&self) -> (&Recipe, Option<u64>) {
        (&self.recipe, Some(self.globals))
    }

    fn namer(self: Arc<Self>, _bias: u64) -> Box<dyn Namer> {
        Box::new(PhpNamer(self))
    }
}
