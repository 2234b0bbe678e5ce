//! Who holds memory, and who grew.

use std::io::{self, Write};

use jiff::tz::TimeZone;
use profiler_model::{Deploy, DeployKind, SampleType};
use serde::Serialize;

use super::sizes::{NOTABLE, Readings, title, within};
use crate::amount::{self, bytes, counted, signed_bytes};
use crate::render::{Block, Cell, Field, Report, Style, Table, write_csv};

const MOST_KILLS: usize = 5;

#[derive(Serialize)]
pub struct Resident {
    #[serde(flatten, serialize_with = "amount::json_type")]
    sample_type: SampleType,
    pub headline: String,
    by: String,
    /// The mean of all together.
    total: u64,
    grew: i64,
    /// Those that grew or were killed, and then the largest.
    rows: Vec<Row>,
    left_out: usize,
    pub kills: Vec<Deploy>,
}

#[derive(Serialize)]
struct Row {
    name: String,
    /// Where rows are processes.
    #[serde(skip_serializing_if = "Option::is_none")]
    program: Option<String>,
    grew: i64,
    /// The mean, under the names that every `top` has for a cost.
    #[serde(rename = "self")]
    own: u64,
    total: u64,
    peak: Option<u64>,
    anonymous: u64,
    file: u64,
    shared: u64,
    swapped: u64,
    kills: usize,
}

pub fn resident(readings: &Readings, limit: usize) -> Resident {
    let (programs, mut rows) = (readings.programs(), Vec::new());
    for (name, size) in readings.by_row() {
        let is_own = |kill: &&Deploy| {
            kill.kind == DeployKind::OomKill
                && kill.labels.get(&readings.key).is_some_and(|it| it == name)
        };
        let [anonymous, file, shared, swapped] = size.parts.map(|part| part.round() as u64);
        rows.push(Row {
            name: name.to_owned(),
            program: programs.get(name).map(|&it| it.to_owned()),
            grew: readings.growth_of(&size) as i64,
            own: size.mean().round() as u64,
            total: size.mean().round() as u64,
            peak: readings.peak_of(name, size.mean()),
            anonymous,
            file,
            shared,
            swapped,
            kills: readings.kills.iter().filter(is_own).count(),
        });
    }
    let notable_growth = |row: &Row| Some(row.grew).filter(|&grew| grew as f64 >= NOTABLE);
    rows.sort_by_key(|row| std::cmp::Reverse((row.kills > 0, notable_growth(row), row.total)));
    let (total, grew) = (rows.iter().map(|it| it.total).sum(), rows.iter().map(|it| it.grew).sum());
    let when = match readings.runs() {
        1 => within(readings.profile.meta.duration.as_nanos()),
        runs => format!(" in each of {runs} runs"),
    };
    let mut headline =
        match rows.iter().max_by_key(|row| row.grew).filter(|it| notable_growth(it).is_some()) {
            Some(row) => {
                let most = if rows.len() > 1 { " most," } else { "" };
                format!(
                    "{} grew{most} by {}{when}",
                    title(&row.name, &row.program),
                    bytes(row.grew as f64)
                )
            }
            None if readings.profile.series_of(&SampleType::RESIDENT_GAINED).is_none() => {
                "The source has only means, so growth is not known".to_owned()
            }
            None => format!("Nothing grew by 1 MiB{when}"),
        };
    if !readings.kills.is_empty() {
        headline += &format!("; {}", counted(readings.kills.len() as u64, "out-of-memory kill"));
    }
    headline +=
        &format!(". In all, {} on average ({}).", bytes(total as f64), signed_bytes(grew as f64));
    let left_out = rows.len().saturating_sub(limit);
    rows.truncate(limit);
    let (by, kills) = (readings.key.clone(), readings.kills.clone());
    Resident { sample_type: SampleType::RESIDENT, headline, by, total, grew, rows, left_out, kills }
}

/// The last few, which are in order of time.
pub fn kill_sentences(kills: &[Deploy]) -> Vec<String> {
    let (earlier, last) = kills.split_at(kills.len().saturating_sub(MOST_KILLS));
    let when = |kill: &Deploy| {
        kill.time.to_zoned_datetime(TimeZone::system()).strftime("%F %T").to_string()
    };
    let more = (!earlier.is_empty())
        .then(|| format!("Left out: {}.", counted(earlier.len() as u64, "earlier kill")));
    last.iter().map(|kill| format!("{}: {kill}.", when(kill))).chain(more).collect()
}

impl Resident {
    pub const LEGEND: &str = "Growth is that of anonymous and swapped memory. The other sizes are means, and a page that processes share counts for each.";
}

/// A column of these takes no room if all are 0.
fn size(count: u64) -> Cell {
    Cell::Number(if count == 0 { String::new() } else { bytes(count as f64) })
}

impl Report for Resident {
    fn blocks(&self, _: &Style) -> Vec<Block> {
        let header =
            ["grew", "mean", "peak", "anonymous", "file", "shared", "swapped", &self.by, ""];
        let cells = |row: &Row| {
            let sizes = [
                row.total,
                row.peak.unwrap_or(0),
                row.anonymous,
                row.file,
                row.shared,
                row.swapped,
            ];
            let kills =
                if row.kills > 0 { counted(row.kills as u64, "OOM kill") } else { String::new() };
            let names = [Cell::Name(title(&row.name, &row.program)), Cell::Bad(kills)];
            [Cell::Number(signed_bytes(row.grew as f64))]
                .into_iter()
                .chain(sizes.map(size))
                .chain(names)
                .collect()
        };
        let mut blocks = vec![
            Block::Heading(self.headline.clone()),
            Block::Table(Table::new(&header, self.rows.iter().map(cells))),
        ];
        blocks.extend(Block::left_out(self.left_out));
        blocks.extend(
            kill_sentences(&self.kills)
                .into_iter()
                .chain([Self::LEGEND.to_owned()])
                .map(Block::Sentence),
        );
        blocks
    }

    fn write_csv(&self, out: &mut dyn Write) -> io::Result<()> {
        let rows = self.rows.iter().map(|row| {
            let [mean, anonymous, file, shared, swapped, kills] =
                [row.total, row.anonymous, row.file, row.shared, row.swapped, row.kills as u64]
                    .map(|it| Field::Number(it as f64));
            let peak = row.peak.map_or(Field::Empty, |it| Field::Number(it as f64));
            [
                Field::Text(&row.name),
                Field::Number(row.grew as f64),
                mean,
                peak,
                anonymous,
                file,
                shared,
                swapped,
                kills,
            ]
        });
        write_csv(
            ["name", "grew", "mean", "peak", "anonymous", "file", "shared", "swapped", "kills"],
            rows,
            out,
        )
    }
}
