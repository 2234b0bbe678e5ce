//! A function's source lines with their cost.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};

use profiler_model::{Profile, SampleType};
use serde::Serialize;

use crate::callers::function_headline;
use crate::render::{Block, Cell, Field, Report, Style, Table, write_csv};
use crate::{Error, amount};

/// Lines shown before and after each that has a cost.
const CONTEXT: u32 = 3;

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Annotated {
    #[serde(flatten, serialize_with = "amount::json_type")]
    pub sample_type: SampleType,
    pub function: String,
    #[serde(rename = "self", serialize_with = "amount::json")]
    pub own: f64,
    #[serde(serialize_with = "amount::json")]
    pub total: f64,
    /// The lines, sorted by file and number. Line 0 has the cost whose line is not known.
    pub rows: Vec<SourceLine>,
    #[serde(skip)]
    whole: f64,
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct SourceLine {
    pub file: String,
    pub line: u32,
    #[serde(rename = "self", serialize_with = "amount::json")]
    pub own: f64,
    #[serde(serialize_with = "amount::json")]
    pub total: f64,
    /// None when the source was not found.
    pub text: Option<String>,
}

/// `function` is a whole name. `source` gives the text of a file, where it is to be had.
pub fn annotate(
    profile: &Profile,
    function: &str,
    mut source: impl FnMut(&str) -> Option<String>,
) -> Result<Annotated, Error> {
    let is_wanted: Vec<bool> =
        profile.frame_ids().map(|id| profile.function_name(id) == function).collect();
    let mut files = BTreeMap::<&str, BTreeMap<u32, [f64; 2]>>::new();
    let (mut own, mut total, mut whole) = (0.0, 0.0, 0.0);
    for sample in profile.samples() {
        let value = sample.cost.value as f64 * profile.measure().scale();
        let mut counted = BTreeSet::new();
        let frames = profile.frames_from_leaf(sample.stack).enumerate();
        for (height, id) in frames.filter(|(_, id)| is_wanted[id.index()]) {
            let frame = profile.frame(id);
            let file = profile.function(id).file;
            if counted.insert((file, frame.line)) {
                let costs =
                    files.entry(profile.string(file)).or_default().entry(frame.line).or_default();
                let own_value = if height == 0 { value } else { 0.0 };
                *costs = [costs[0] + own_value, costs[1] + value];
                own += own_value;
            }
        }
        total += if counted.is_empty() { 0.0 } else { value };
        whole += value;
    }
    if files.is_empty() {
        return Err(Error::NoSuchFunction(function.to_owned()));
    }
    if files.values().flat_map(BTreeMap::keys).all(|&line| line == 0) {
        let has_locations = profile.frame_ids().any(|id| {
            profile.frame(id).line > 0
                || !profile.module_name(profile.function(id).module).is_empty()
        });
        return Err(if has_locations {
            Error::NoLines(function.to_owned())
        } else {
            Error::OnlyNames
        });
    }
    let rows = files.iter().flat_map(|(file, costs)| {
        let text = if file.is_empty() { None } else { source(file) };
        with_context(file, costs, &text.unwrap_or_default())
    });
    let sample_type = profile.measure().sample_type.clone();
    Ok(Annotated {
        sample_type,
        function: function.to_owned(),
        own,
        total,
        rows: rows.collect(),
        whole,
    })
}

fn with_context(file: &str, costs: &BTreeMap<u32, [f64; 2]>, source: &str) -> Vec<SourceLine> {
    let texts: Vec<&str> = source.trim_start_matches('\u{feff}').lines().collect();
    let text = |line: u32| texts.get((line as usize).checked_sub(1)?);
    let known = costs.keys().filter(|&&line| line > 0);
    let around = known.flat_map(|line| line.saturating_sub(CONTEXT)..=line.saturating_add(CONTEXT));
    let lines: BTreeSet<u32> =
        around.filter(|&line| text(line).is_some()).chain(costs.keys().copied()).collect();
    let row = |line| {
        let [own, total] = costs.get(&line).copied().unwrap_or_default();
        SourceLine {
            file: file.to_owned(),
            line,
            own,
            total,
            text: text(line).map(|text| text.replace('\t', "    ")),
        }
    };
    lines.into_iter().map(row).collect()
}

impl Annotated {
    fn cells(&self, row: &SourceLine) -> Vec<Cell> {
        let unless_zero =
            |cost: f64, text: String| Cell::Number(if cost > 0.0 { text } else { String::new() });
        vec![
            unless_zero(row.own, amount::bare(row.own, &self.sample_type)),
            unless_zero(row.total, amount::bare(row.total, &self.sample_type)),
            unless_zero(row.total, amount::share(row.total, self.total)),
            Cell::Number(if row.line == 0 { "?".to_owned() } else { row.line.to_string() }),
            Cell::Code(row.text.clone().unwrap_or_default()),
        ]
    }
}

impl Report for Annotated {
    fn blocks(&self, style: &Style) -> Vec<Block> {
        let costs = [self.own, self.total, self.whole];
        let mut blocks =
            vec![function_headline(&style.name(&self.function), costs, &self.sample_type)];
        for file in self.rows.chunk_by(|a, b| a.file == b.file) {
            let mut rows = Vec::new();
            for stretch in file.chunk_by(|a, b| a.line + 1 == b.line || b.text.is_none()) {
                if !rows.is_empty() {
                    rows.push(
                        ["", "", "", "…", ""].map(|text| Cell::Number(text.to_owned())).into(),
                    );
                }
                rows.extend(stretch.iter().map(|row| self.cells(row)));
            }
            let name = if file[0].file.is_empty() { "Unknown file" } else { &file[0].file };
            blocks.push(Block::Heading(format!("{name}:")));
            blocks.push(Block::Table(Table::new(&["self", "total", "%", "line", "source"], rows)));
        }
        blocks
    }

    fn write_csv(&self, out: &mut dyn Write) -> io::Result<()> {
        let rows = self.rows.iter().map(|row| {
            let [line, own, total] = [row.line.into(), row.own, row.total].map(Field::Number);
            [
                Field::Text(&row.file),
                line,
                own,
                total,
                row.text.as_deref().map_or(Field::Empty, Field::Text),
            ]
        });
        write_csv(["file", "line", "self", "total", "text"], rows, out)
    }
}
