//! Prints reports. A report lays itself out once, as blocks, for both text and Markdown.

mod blocks;
mod csv;
mod markdown;
mod names;
mod style;
mod text;

use std::io::{self, Write};

use profiler_model::format::printable;
use serde::Serialize;

pub use self::blocks::{Block, Cell, Table};
pub use self::csv::{Field, write_csv};
pub(crate) use self::names::RowNames;
pub use self::style::{Format, Style};

pub trait Report: Serialize {
    fn blocks(&self, style: &Style) -> Vec<Block>;
    fn write_csv(&self, out: &mut dyn Write) -> io::Result<()>;

    fn blocks_with_notes(&self, notes: &[String], style: &Style) -> Vec<Block> {
        let mut blocks = self.blocks(style);
        blocks.extend(notes.iter().cloned().map(Block::Sentence));
        blocks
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
    write_after(&[], report, notes, style, out)
}

/// `lead` are the notes without which the report would mislead. They come first.
pub fn write_after(
    lead: &[String],
    report: &impl Report,
    notes: &[String],
    style: &Style,
    out: &mut dyn Write,
) -> io::Result<()> {
    let blocks = || {
        let lead = lead.iter().cloned().map(Block::Sentence);
        Vec::from_iter(lead.chain(report.blocks_with_notes(notes, style)))
    };
    match style.format {
        Format::Text => text::write(&blocks(), style, out),
        Format::Markdown => markdown::write(&blocks(), out),
        Format::Csv => report.write_csv(out),
        Format::Json => {
            let notes = &[lead, notes].concat();
            let json = serde_json::to_string_pretty(&WithNotes { report, notes })?;
            // serde leaves the controls above ASCII as they are, and some drive a terminal.
            json.lines().try_for_each(|line| writeln!(out, "{}", printable(line)))
        }
    }
}
