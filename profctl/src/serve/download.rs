//! What a request selects, as a file.

use std::io::{self, Write};
use std::path::Path;

use profiler_report::diff::Listing;
use profiler_report::render::{self, Format, Style};
use profiler_report::{FileFormat, flame};

use super::failure::Result;
use super::params::{Params, wrong};
use super::report::Report;
use super::routes::Reply;
use super::viewer::Viewer;
use crate::flamegraph::stem;
use crate::source::{self, Needs};

const MOST_BYTES: usize = 256 << 20;

/// A file in memory that cannot outgrow its limit.
#[derive(Default)]
struct Bounded(Vec<u8>);

impl Write for Bounded {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.0.len() + bytes.len() > MOST_BYTES {
            return Err(io::Error::other("it is over 256 MiB; save it with `profctl export`"));
        }
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub(super) fn answer(viewer: &Viewer, params: &Params) -> Result<Reply> {
    let (format, mut file) = (params.required("format")?, Bounded::default());
    let sources = viewer.sides(params)?;
    let sources: Vec<_> = sources.iter().map(|word| word.to_string_lossy().into_owned()).collect();
    let name = sources.iter().map(|word| stem(word)).collect::<Vec<_>>().join("-vs-");
    let is_diff = params.flag("diff")? || sources.len() == 2;
    if format == "html" {
        Report::make(&viewer.narrowed(sources, params)?, is_diff)?.write(&mut file)?;
    } else if is_diff {
        write_diff(viewer, params, format, &mut file)?;
    } else {
        let why = "write html, svg, pb.gz, folded, speedscope.json, cachegrind or csv";
        let known = FileFormat::from_path(Path::new(&format!(".{format}")));
        let is_plain = format.chars().all(|c| c.is_ascii_alphabetic() || c == '.');
        let known = known.ok().filter(|_| is_plain).ok_or_else(|| wrong("format", format, why))?;
        let flags = viewer.flags(params)?;
        let source =
            source::sum(Some(viewer.source(params)?), &Needs::file(known, &flags), &flags)?;
        known.write_with(&source.profile, &source.name, flags.verbatim, &mut file)?;
    }
    Ok(Reply { body: file.0, file_name: Some(format!("{name}.{format}")) })
}

fn write_diff(viewer: &Viewer, params: &Params, format: &str, file: &mut Bounded) -> Result<()> {
    let table = match format {
        "svg" => None,
        "csv" => Some(Format::Csv),
        "md" => Some(Format::Markdown),
        _ => return Err(wrong("format", format, "for a diff, write html, svg, md or csv")),
    };
    let (compared, verbatim) = (viewer.comparison(params)?, viewer.shared.verbatim);
    let Some(format) = table else {
        return Ok(flame::write_diff(&compared.comparison, "What changed", verbatim, file)?);
    };
    let diff = compared.comparison.report(Listing { all: format == Format::Csv, threshold: 0.0 });
    let style = Style { format, verbatim, ..Style::default() };
    Ok(render::write(&diff, &compared.notes, &style, file)?)
}
