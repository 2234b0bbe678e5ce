//! What a request selects, as a file.

use std::io::{self, Write};
use std::path::Path;

use profiler_query::Needs;
use profiler_report::diff::Listing;
use profiler_report::render::{self, Format, Report, Style};
use profiler_report::{By, FileFormat, SortBy, flame};
use serde::Deserialize;

use super::failure::Result;
use super::offline::OfflineReport;
use super::params::{Sides, or_default};
use super::profile;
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
    /// Whether a profile's CSV is the table of `top`.
    table: bool,
    /// Names the file, and heads a graph.
    title: Option<String>,
    /// With which a saved page opens.
    view: Option<String>,
    format: String,
}

pub(super) fn answer(viewer: &Viewer, params: DownloadParams) -> Result<Reply> {
    let DownloadParams { sides, diff, format, .. } = &params;
    let sources = viewer.sides(sides)?;
    let is_diff = *diff || sources.len() == 2;
    let mut file = Bounded::default();
    if format == "html" {
        let mut narrowed = viewer.narrowed(sides)?;
        narrowed.first_view = params.view.clone().unwrap_or_default();
        OfflineReport::make(&narrowed, is_diff)?.write(&mut file)?;
    } else if is_diff {
        write_diff(viewer, &params, &mut file)?;
    } else {
        write_profile(viewer, &params, &mut file)?;
    }
    let words = params.title.iter().flat_map(|it| it.split(|c: char| !c.is_alphanumeric()));
    let stem = Vec::from_iter(words.filter(|word| !word.is_empty())).join("-");
    let stem =
        if stem.is_empty() { output::file_stem(sources) } else { stem.chars().take(150).collect() };
    Ok(Reply { body: file.0, file_name: Some(format!("{stem}.{format}")) })
}

fn write_profile(viewer: &Viewer, params: &DownloadParams, file: &mut Bounded) -> Result<()> {
    let DownloadParams { sides, format, title, inverted, table, .. } = params;
    let why = "write html, svg, pb.gz, folded, speedscope.json, firefox.json.gz, cachegrind or csv";
    let known = FileFormat::from_path(Path::new(&format!(".{format}")));
    // The format ends up in a header, as part of the file's name.
    let is_plain = format.chars().all(|c| c.is_ascii_alphabetic() || c == '.');
    let known = known.ok().filter(|_| is_plain).ok_or_else(|| wrong("format", format, why))?;
    let query = viewer.query(&sides.stacks);
    let verbatim = query.verbatim;
    match known {
        FileFormat::Csv if query.is_of_resident() => {
            let by = or_default(&sides.by);
            Ok(query
                .resident(viewer.source(&sides.stacks), &by, usize::MAX)?
                .report
                .write_csv(file)?)
        }
        FileFormat::Csv if *table => {
            let by = sides.by.as_ref().map_or(&By::Function, |by| &by.value);
            let summed = viewer.profile(&sides.stacks, &Needs::rows(by))?;
            let top = profile::ranking(viewer)(&summed.profile, by, SortBy::SelfCost, usize::MAX)?;
            Ok(top.write_csv(file)?)
        }
        FileFormat::Svg => {
            let summed = profile::by_function(viewer, &sides.stacks)?;
            let title = &summed.heading(title.as_ref().unwrap_or(&summed.name));
            let drawing = flame::Drawing { title, verbatim, inverted: *inverted };
            Ok(flame::write_with_quality(&summed.profile, summed.quality.as_ref(), drawing, file)?)
        }
        _ => {
            let summed = query.sum(viewer.source(&sides.stacks), &Needs::file(known))?;
            known.check(&summed.profile).map_err(std::io::Error::other)?;
            Ok(known.write_with(
                &summed.profile,
                title.as_ref().unwrap_or(&summed.name),
                verbatim,
                file,
            )?)
        }
    }
}

fn write_diff(viewer: &Viewer, params: &DownloadParams, file: &mut Bounded) -> Result<()> {
    let DownloadParams { sides, format, inverted, .. } = params;
    let table = match format.as_str() {
        "svg" => None,
        "csv" => Some(Format::Csv),
        "md" => Some(Format::Markdown),
        _ => return Err(wrong("format", format, "for a diff, write html, svg, md or csv")),
    };
    let (query, verbatim) = (viewer.query(&sides.stacks), viewer.query.verbatim);
    let title = params.title.as_deref().unwrap_or("What changed");
    let drawing = flame::Drawing { title, verbatim, inverted: *inverted };
    if query.is_of_resident() {
        let all = table != Some(Format::Markdown);
        let (diff, notes) =
            query.resident_diff(&viewer.sides(sides)?, &or_default(&sides.by), all)?;
        let Some(format) = table else {
            return Ok(flame::write_resident_diff(&diff, drawing, file)?);
        };
        let notes = Vec::from_iter(notes.iter().map(ToString::to_string));
        return Ok(render::write(
            &diff,
            &notes,
            &Style { format, verbatim, ..Style::default() },
            file,
        )?);
    }
    let compared = viewer.comparison(sides)?;
    let Some(format) = table else {
        return Ok(flame::write_diff(&compared.comparison, drawing, file)?);
    };
    let diff = compared.comparison.report(Listing { all: format == Format::Csv, threshold: 0.0 });
    let title = params.title.iter().map(|title| format!("Compared: {title}."));
    let notes: Vec<_> = title.chain(compared.notes.iter().map(ToString::to_string)).collect();
    Ok(render::write(&diff, &notes, &Style { format, verbatim, ..Style::default() }, file)?)
}
