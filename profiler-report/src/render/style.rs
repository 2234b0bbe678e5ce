//! The form in which a report is printed.

use crate::shorten::without_generics;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    #[default]
    Text,
    Csv,
    Json,
    Markdown,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Style {
    pub format: Format,
    /// The columns that text must fit.
    pub width: Option<usize>,
    pub color: bool,
    /// Whether names stay whole. They always do in CSV and JSON.
    pub verbatim: bool,
}

impl Style {
    /// A function's name as people should see it.
    pub(crate) fn name(&self, name: &str) -> String {
        if self.verbatim { name.to_owned() } else { without_generics(name).into_owned() }
    }
}
