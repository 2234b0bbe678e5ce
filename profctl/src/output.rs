//! Writing to the terminal, a pipe or a file.

use std::io::{self, BufWriter, Write};
use std::path::Path;

use anstream::{AutoStream, ColorChoice};
use anyhow::{Context, Result, anyhow};
use profiler_model::format::printable;
use profiler_report::render::{self, Report, Style};
use profiler_report::write_whole;

use crate::shared::{Format, Shared};

/// Prints a report and its notes in the format that was asked for.
pub(crate) fn print(report: &impl Report, notes: &[String], shared: &Shared) -> Result<()> {
    to_stdout(|out| render::write(report, notes, &style(shared), out))?;
    if shared.format == Format::Csv {
        tell(notes);
    }
    Ok(())
}

fn style(shared: &Shared) -> Style {
    let terminal = terminal_size::terminal_size_of(io::stdout()).map(|(width, _)| width.0.into());
    Style {
        format: match shared.format {
            Format::Text => render::Format::Text,
            Format::Csv => render::Format::Csv,
            Format::Json => render::Format::Json,
            Format::Markdown => render::Format::Markdown,
        },
        width: std::env::var("COLUMNS")
            .ok()
            .and_then(|columns| columns.parse().ok())
            .filter(|&width| width > 0)
            .or(terminal),
        color: AutoStream::choice(&io::stdout()) != ColorChoice::Never,
        verbatim: shared.verbatim,
    }
}

/// A reader that has seen enough, as `head` does, is no error.
pub(crate) fn to_stdout(fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    match fill(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write to standard output"),
    }
}

/// Writes a file whole or not at all. `-` is standard output.
pub(crate) fn to_file(
    path: &Path,
    fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<()> {
    if path == Path::new("-") {
        return to_stdout(fill);
    }
    write_whole(path, fill).map_err(|error| {
        // The error's own text would name the temporary file.
        let cause = match error.kind() {
            io::ErrorKind::NotFound => "its folder does not exist".to_owned(),
            kind => kind.to_string(),
        };
        anyhow!("cannot write {}: {cause}; name another file with -o", path.display())
    })?;
    tell([format!("Wrote {}.", path.display())]);
    Ok(())
}

/// Lines for the person, on standard error.
pub(crate) fn tell(lines: impl IntoIterator<Item = impl AsRef<str>>) {
    for line in lines {
        // There is nowhere left to report that this failed.
        _ = writeln!(io::stderr(), "{}", printable(line.as_ref()));
    }
}
