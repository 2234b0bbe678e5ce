//! The headings, sentences and tables that a report is made of.

use crate::amount::number;

#[non_exhaustive]
pub enum Block {
    /// The answer, or the start of a section.
    Heading(String),
    Sentence(String),
    /// Sentences about the rows of the table before it.
    List(Vec<String>),
    Table(Table),
    /// Lines that are laid out already.
    Chart(Vec<String>),
}

impl Block {
    /// What follows a table that lacks this many rows.
    pub fn left_out(rows: usize) -> Option<Self> {
        (rows > 0)
            .then(|| Self::Sentence(format!("Left out: {} more (--all).", number(rows as f64))))
    }
}

pub struct Table {
    pub(super) header: Vec<String>,
    /// Each row has as many cells as the header.
    pub(crate) rows: Vec<Vec<Cell>>,
}

impl Table {
    pub fn new(header: &[&str], rows: impl IntoIterator<Item = Vec<Cell>>) -> Self {
        let header = header.iter().map(|&title| title.to_owned()).collect();
        Self { header, rows: rows.into_iter().collect() }
    }
}

#[non_exhaustive]
pub enum Cell {
    /// From the profile. Where there is no room, its start is cut.
    Name(String),
    /// A line of source code. Where there is no room, its end is cut.
    Code(String),
    Number(String),
    Word(String),
    Bad(String),
    Good(String),
}

impl Cell {
    pub(super) fn text(&self) -> &str {
        let (Self::Name(text)
        | Self::Code(text)
        | Self::Number(text)
        | Self::Word(text)
        | Self::Bad(text)
        | Self::Good(text)) = self;
        text
    }
}
