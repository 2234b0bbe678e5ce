//! Ruby 3.1 to 4.0. Each fiber keeps its frames in an array, which the BPF walker follows.

mod classes;
mod layout;
mod lines;
mod namer;
mod objects;
#[cfg(test)]
mod tests;
mod yjit;

use std::sync::Arc;

use profiler_common::recipe::Recipe;
use profiler_model::Language;

use self::layout::RubyLayout;
use self::namer::RubyNamer;
use crate::image::Image;
use crate::interpreter::{Interpreter, Layout, Namer, version_in};

pub(crate) const MARK: &str = "ruby_api_version";

pub(crate) fn examine(image: &Image) -> Interpreter {
    let version = image.contents("ruby_version", 16).and_then(|text| version_in(&text));
    let machine = image.address_of("ruby_current_vm_ptr").unwrap_or(0);
    let layout = version.and_then(|it| RubyLayout::new(it, image.section(".data"), machine));
    Interpreter {
        name: version.map_or("Ruby".to_owned(), |[a, b, c]| format!("Ruby {a}.{b}.{c}")),
        language: Language::Ruby,
        code: image.section(".text"),
        evaluator: image.extent("rb_vm_exec").unwrap_or_default(),
        layout: layout.map(|layout| Arc::new(layout) as _),
    }
}

impl Layout for RubyLayout {
    fn recipe(&self) -> (&Recipe, Option<u64>) {
        (&self.recipe, None)
    }

    fn namer(self: Arc<Self>, bias: u64) -> Box<dyn Namer> {
        Box::new(RubyNamer::new(self, bias))
    }
}
