//! Prints reports. A report lays itself out once, as blocks, for both text and Markdown.

mod csv;
mod markdown;
mod names;
mod text;

use std::io::{self, Write};

use profiler_model::format::printable;
use serde::Serialize;

pub use self::csv::{Field, write_csv};
pub(crate) use self::names::RowNames;
use crate::amount::number;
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

pub trait Report: Serialize {
    fn blocks(&self, style: &Style) -> Vec<Block>;
    fn write_csv(&self, out: &mut dyn Write) -> io::Result<()>;
}

#[non_exhaustive]
pub enum Block {
    /// The answer, or the start of a section.
    Heading(String),
    Sentence(String),
    Table(Table),
}

impl Block {
    /// What follows a table that lacks this many rows.
    pub fn left_out(rows: usize) -> Option<Self> {
        (rows > 0)
            .then(|| Self::Sentence(format!("Left out: {} more (--all).", number(rows as f64))))
    }
}

pub struct Table {
    header: Vec<String>,
    /// Each as long as the header.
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
    fn text(&self) -> &str {
        let (Self::Name(text)
        | Self::Code(text)
        | Self::Number(text)
        | Self::Word(text)
        | Self::Bad(text)
        | Self::Good(text)) = self;
        text
    }
}

#[derive(Serialize)]
struct WithNotes<'a, R> {
    #[serde(flatten)]
    report: &'a R,
    notes: &'a [String],
}

/// Prints a report, then its notes. CSV has no place for notes: the caller shows them elsewhere.
pub fn write(
    report: &impl Report,
    notes: &[String],
    style: &Style,
    out: &mut dyn Write,
) -> io::Result<()> {
    let blocks = || {
        let mut blocks = report.blocks(style);
        blocks.extend(notes.iter().cloned().map(Block::Sentence));
        blocks
    };
    match style.format {
        Format::Text => text::write(&blocks(), style, out),
        Format::Markdown => markdown::write(&blocks(), out),
        Format::Csv => report.write_csv(out),
        Format::Json => {
            let json = serde_json::to_string_pretty(&WithNotes { report, notes })?;
            // serde leaves the controls above ASCII as they are, and some drive a terminal.
            json.lines().try_for_each(|line| writeln!(out, "{}", printable(line)))
        }
    }
}
