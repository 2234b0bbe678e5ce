//! The names of a table's rows, numbered where shortening would make two look the same.

use foldhash::HashMap;

use super::{Block, Style};

pub(crate) struct RowNames<'a> {
    style: &'a Style,
    /// By short name, the whole names in the order of their rows.
    alike: HashMap<String, HashMap<&'a str, usize>>,
}

impl<'a> RowNames<'a> {
    pub(crate) fn new(names: impl IntoIterator<Item = &'a String>, style: &'a Style) -> Self {
        let mut alike = HashMap::<_, HashMap<_, _>>::default();
        for name in names {
            let numbers = alike.entry(style.name(name)).or_default();
            let next = numbers.len() + 1;
            numbers.entry(name.as_str()).or_insert(next);
        }
        alike.retain(|_, numbers| numbers.len() > 1);
        Self { style, alike }
    }

    pub(crate) fn of(&self, name: &str) -> String {
        let short = self.style.name(name);
        match self.alike.get(&short).and_then(|numbers| numbers.get(name)) {
            Some(number) => format!("{short} #{number}"),
            None => short,
        }
    }

    pub(crate) fn remark(&self) -> Option<&'static str> {
        let remark = "Numbered names differ in their types, which --verbatim shows.";
        (!self.alike.is_empty()).then_some(remark)
    }

    pub(crate) fn note(&self) -> Option<Block> {
        self.remark().map(|remark| Block::Sentence(remark.to_owned()))
    }
}
