//! Writing to the terminal, a pipe or a file.

use std::fmt::Display;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use anstream::{AutoStream, ColorChoice};
use anyhow::{Context, Result, anyhow};
use profiler_model::format::printable;
use profiler_query::Note;
use profiler_report::render::{self, Report, Style};
use profiler_report::write_whole;

use crate::flags::{Format, PrintFlags};

/// Prints a report and its notes in the format that was asked for.
pub(crate) fn print<'a>(
    report: &impl Report,
    notes: impl IntoIterator<Item = &'a Note>,
    flags: &PrintFlags,
) -> Result<()> {
    let (lead, notes): (Vec<_>, Vec<_>) = notes.into_iter().partition(|note| note.leads());
    let [lead, notes] = [lead, notes].map(|it| Vec::from_iter(it.into_iter().map(Note::to_string)));
    to_stdout(|out| render::write_after(&lead, report, &notes, &style(flags), out))?;
    if flags.format == Format::Csv {
        tell(lead.iter().chain(&notes));
    }
    Ok(())
}

pub(crate) fn style(flags: &PrintFlags) -> Style {
    let terminal = terminal_size::terminal_size_of(io::stdout()).map(|(width, _)| width.0.into());
    Style {
        format: match flags.format {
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
        verbatim: flags.names.verbatim,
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

/// A plain file name for one source, or for the two sides of a diff.
pub(crate) fn file_stem(sources: impl IntoIterator<Item = impl AsRef<Path>>) -> String {
    let stem = |source: &Path| {
        let name = source.file_name().unwrap_or_default().to_string_lossy();
        let words: Vec<_> =
            name.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
        if words.is_empty() {
            "flame".to_owned()
        } else {
            words.join("-").chars().take(30).collect()
        }
    };
    sources.into_iter().map(|source| stem(source.as_ref())).collect::<Vec<_>>().join("-vs-")
}

/// Lines for the person, on standard error.
pub(crate) fn tell(lines: impl IntoIterator<Item = impl Display>) {
    for line in lines {
        // There is nowhere left to report that this failed.
        _ = writeln!(io::stderr(), "{}", printable(&line.to_string()));
    }
}
