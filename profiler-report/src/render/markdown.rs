//! Blocks as Markdown for a pull request, in which no name can become markup.

use std::io::{self, Write};

use profiler_model::format::printable;

use super::{Block, Cell, Table};

pub(super) fn write(blocks: &[Block], out: &mut dyn Write) -> io::Result<()> {
    for (at, block) in blocks.iter().enumerate() {
        if at > 0 {
            writeln!(out)?;
        }
        match block {
            Block::Heading(text) => writeln!(out, "**{}**", prose(text))?,
            // Indented, it would be code.
            Block::Sentence(text) => writeln!(out, "{}", prose(text.trim_start()))?,
            Block::List(items) => {
                items.iter().try_for_each(|item| writeln!(out, "- {}", prose(item)))?
            }
            Block::Table(table) => write_table(table, out)?,
            Block::Chart(lines) => {
                lines.iter().try_for_each(|line| writeln!(out, "    {}", printable(line)))?
            }
        }
    }
    Ok(())
}

fn write_table(table: &Table, out: &mut dyn Write) -> io::Result<()> {
    let Some(first) = table.rows.first() else { return Ok(()) };
    let mut write_row = |cells: Vec<String>| writeln!(out, "| {} |", cells.join(" | "));
    write_row(table.header.iter().map(|title| escape(title)).collect())?;
    let rule = |cell: &Cell| if let Cell::Number(_) = cell { "--:" } else { ":--" }.to_owned();
    write_row(first.iter().map(rule).collect())?;
    let show = |cell: &Cell| match cell {
        _ if cell.text().trim().is_empty() => String::new(),
        Cell::Name(text) | Cell::Code(text) => code_span(text),
        Cell::Bad(text) => format!("**{}**", escape(text)),
        other => escape(other.text()),
    };
    table.rows.iter().try_for_each(|row| write_row(row.iter().map(show).collect()))
}

fn code_span(text: &str) -> String {
    // Renderers disagree on whether `\\|` ends a cell.
    let text = printable(text).replace("\\|", "\\\u{200b}|").replace('|', "\\|");
    match text.split(|c| c != '`').map(str::len).max() {
        Some(longest @ 1..) => format!("{0} {text} {0}", "`".repeat(longest + 1)),
        _ => format!("`{text}`"),
    }
}

/// A source such as `ab@bin=./old` is code, which mentions nobody and can be copied.
fn prose(text: &str) -> String {
    let show = |word: &str| {
        let bare = word.strip_suffix(['.', ',', ':', ';']).unwrap_or(word);
        if word.contains('@') && !word.contains(['|', '`']) {
            code_span(bare) + &word[bare.len()..]
        } else {
            escape(word)
        }
    };
    text.split(' ').map(show).collect::<Vec<_>>().join(" ")
}

fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for c in printable(text).replace("->", "→").chars() {
        match c {
            '\\' | '`' | '*' | '_' | '[' | ']' | '<' | '>' | '|' | '~' | '&' | '$' => {
                escaped.extend(['\\', c])
            }
            // These would mention a person or link a ticket, escaped or not.
            '@' | '#' => escaped.extend([c, '\u{200b}']),
            _ => escaped.push(c),
        }
    }
    escaped.replace("://", ":\u{200b}//").replace("www.", "www\u{200b}.")
}
