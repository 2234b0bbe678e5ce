//! Blocks as text that fits a terminal.

use std::io::{self, Write};

use profiler_model::format::printable;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::{Block, Cell, Style, Table};
use crate::shorten::keep_end;

const GAP: &str = "  ";
const NARROWEST_NAME: usize = 12;
/// One very long name does not push the next column of every row further than this.
const WIDEST_PADDING: usize = 100;

const BOLD: &str = "1";
const DIM: &str = "2";
const RED: &str = "1;31";
const GREEN: &str = "1;32";

pub(super) fn write(blocks: &[Block], style: &Style, out: &mut dyn Write) -> io::Result<()> {
    for (at, block) in blocks.iter().enumerate() {
        let runs_on = match (blocks[..at].last(), block) {
            (None, _) | (Some(Block::Sentence(_)), Block::Sentence(_)) => true,
            (Some(Block::Heading(_)), Block::Table(_)) => at > 1,
            _ => false,
        };
        if !runs_on {
            writeln!(out)?;
        }
        match block {
            Block::Heading(text) => {
                writeln!(out, "{}", paint(&wrap(text, style.width), BOLD, style))?
            }
            Block::Sentence(text) => writeln!(out, "{}", wrap(text, style.width))?,
            Block::List(items) => {
                items.iter().try_for_each(|item| writeln!(out, "{}", wrap(item, style.width)))?
            }
            Block::Table(table) => write_table(table, style, out)?,
            Block::Chart(lines) => {
                lines.iter().try_for_each(|line| writeln!(out, "{}", printable(line.trim_end())))?
            }
        }
    }
    Ok(())
}

fn paint(text: &str, code: &str, style: &Style) -> String {
    if style.color && !code.is_empty() {
        format!("\x1b[{code}m{text}\x1b[0m")
    } else {
        text.to_owned()
    }
}

fn wrap(text: &str, width: Option<usize>) -> String {
    let mut lines: Vec<String> = Vec::new();
    for word in printable(text).split(' ') {
        match lines.last_mut() {
            Some(line) if width.is_none_or(|width| line.width() + word.width() < width) => {
                line.extend([" ", word]);
            }
            _ => lines.push(keep_end(word, width.unwrap_or(usize::MAX)).into_owned()),
        }
    }
    lines.join("\n")
}

fn write_table(table: &Table, style: &Style, out: &mut dyn Write) -> io::Result<()> {
    let Some(first) = table.rows.first() else { return Ok(()) };
    let header: Vec<Cell> = (table.header.iter().cloned().zip(first))
        .map(
            |(title, cell)| {
                if let Cell::Number(_) = cell { Cell::Number(title) } else { Cell::Word(title) }
            },
        )
        .collect();
    // A column without text takes no room.
    let mut widths: Vec<usize> = (0..first.len())
        .map(|at| {
            let widest = table.rows.iter().map(|row| printable(row[at].text()).width()).max();
            widest.filter(|&width| width > 0).map_or(0, |width| width.max(table.header[at].width()))
        })
        .collect();
    if let Some(room) = style.width.filter(|_| !style.verbatim) {
        narrow(&mut widths, first, room);
    }
    for row in [&header].into_iter().chain(&table.rows) {
        let mut line = String::new();
        for (cell, &width) in row.iter().zip(&widths).filter(|&(_, &width)| width > 0) {
            let text = fit(cell, width);
            let is_number = matches!(cell, Cell::Number(_));
            let padding = " ".repeat(width.min(WIDEST_PADDING).saturating_sub(text.width()));
            let code = match cell {
                _ if std::ptr::eq(row, &header) => DIM,
                Cell::Bad(_) => RED,
                Cell::Good(_) => GREEN,
                _ => "",
            };
            let text = paint(&text, code, style);
            line.extend(if is_number { [GAP, &padding, &text] } else { [GAP, &text, &padding] });
        }
        writeln!(out, "{}", line.trim_end())?;
    }
    Ok(())
}

/// Takes from the widest column of names until the table fits.
fn narrow(widths: &mut [usize], row: &[Cell], room: usize) {
    widths.iter_mut().for_each(|width| *width = room.min(*width));
    while widths.iter().filter(|&&width| width > 0).map(|width| width + GAP.len()).sum::<usize>()
        > room
    {
        let names = (0..row.len()).filter(|&at| matches!(row[at], Cell::Name(_) | Cell::Code(_)));
        match names.max_by_key(|&at| widths[at]) {
            Some(widest) if widths[widest] > NARROWEST_NAME => widths[widest] -= 1,
            _ => break,
        }
    }
}

fn fit(cell: &Cell, width: usize) -> String {
    let text = printable(cell.text());
    if matches!(cell, Cell::Code(_)) && text.width() > width {
        let mut used = 1;
        let start = text.chars().take_while(|c| {
            used += c.width().unwrap_or(0);
            used <= width
        });
        return start.chain(['…']).collect();
    }
    keep_end(&text, width).into_owned()
}
