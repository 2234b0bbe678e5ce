//! What a request selects, as a file.

use std::io::{self, Write};
use std::path::Path;

use profiler_query::Needs;
use profiler_report::diff::Listing;
use profiler_report::render::{self, Format, Style};
use profiler_report::{FileFormat, flame};
use serde::Deserialize;

use super::failure::Result;
use super::offline::OfflineReport;
use super::params::Sides;
use super::query_string::wrong;
use super::reply::Reply;
use super::viewer::Viewer;
use crate::output;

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

#[derive(Deserialize)]
pub(super) struct DownloadParams {
    sides: Sides,
    diff: bool,
    inverted: bool,
    format: String,
}

pub(super) fn answer(viewer: &Viewer, params: DownloadParams) -> Result<Reply> {
    let DownloadParams { sides, diff, format, .. } = &params;
    let sources = viewer.sides(sides)?;
    let is_diff = *diff || sources.len() == 2;
    let mut file = Bounded::default();
    if format == "html" {
        OfflineReport::make(&viewer.narrowed(sides)?, is_diff)?.write(&mut file)?;
    } else if is_diff {
        write_diff(viewer, &params, &mut file)?;
    } else {
        write_profile(viewer, sides, format, &mut file)?;
    }
    Ok(Reply { body: file.0, file_name: Some(format!("{}.{format}", output::file_stem(sources))) })
}

fn write_profile(viewer: &Viewer, sides: &Sides, format: &str, file: &mut Bounded) -> Result<()> {
    let why = "write html, svg, pb.gz, folded, speedscope.json, cachegrind or csv";
    let known = FileFormat::from_path(Path::new(&format!(".{format}")));
    // The format ends up in a header, as part of the file's name.
    let is_plain = format.chars().all(|c| c.is_ascii_alphabetic() || c == '.');
    let known = known.ok().filter(|_| is_plain).ok_or_else(|| wrong("format", format, why))?;
    let query = viewer.query(&sides.stacks);
    let summed = query.sum(viewer.source(&sides.stacks), &Needs::file(known))?;
    Ok(known.write_with(&summed.profile, &summed.name, query.verbatim, file)?)
}

fn write_diff(viewer: &Viewer, params: &DownloadParams, file: &mut Bounded) -> Result<()> {
    let DownloadParams { sides, format, inverted, .. } = params;
    let table = match format.as_str() {
        "svg" => None,
        "csv" => Some(Format::Csv),
        "md" => Some(Format::Markdown),
        _ => return Err(wrong("format", format, "for a diff, write html, svg, md or csv")),
    };
    let compared = viewer.comparison(sides)?;
    let verbatim = viewer.query.verbatim;
    let Some(format) = table else {
        let drawing = flame::Drawing { title: "What changed", verbatim, inverted: *inverted };
        return Ok(flame::write_diff(&compared.comparison, drawing, file)?);
    };
    let diff = compared.comparison.report(Listing { all: format == Format::Csv, threshold: 0.0 });
    let notes: Vec<_> = compared.notes.iter().map(ToString::to_string).collect();
    Ok(render::write(&diff, &notes, &Style { format, verbatim, ..Style::default() }, file)?)
}
