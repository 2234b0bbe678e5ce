//! `profctl list` and `profctl delete`.

use std::io::{self, Write};

use anyhow::Result;
use jiff::tz::TimeZone;
use profiler_model::{Labels, label};
use profiler_query::{LabelFilter, Note, Query, variant_labels};
use profiler_report::render::{Block, Cell, Field, Report, Style, Table, write_csv};
use profiler_report::{number, time};
use profiler_store::{History, Kind, Recording, Store};
use serde::Serialize;

use crate::flags::{LabelFlags, StoreFlag, TableFlags};
use crate::outcome::Outcome;
use crate::output;

/// List the recordings, and the span of the service's history
#[derive(clap::Args)]
pub(crate) struct ListArgs {
    #[command(flatten)]
    labels: LabelFlags,
    #[command(flatten)]
    table: TableFlags,
}

impl ListArgs {
    pub(crate) fn run(self) -> Result<Outcome> {
        let (list, notes) =
            list(&self.labels.query(), self.table.rows.all, self.table.limit(None))?;
        output::print(&list, &notes, &self.table.print)?;
        Ok(Outcome::Fine)
    }
}

/// The newest `limit` recordings that pass the query's label filters, and the notes on them.
pub(crate) fn list(query: &Query, with_services: bool, limit: usize) -> Result<(List, Vec<Note>)> {
    let store = query.store.open()?;
    let mut recordings = store.recordings()?;
    // A service's recordings are one history, read by time.
    recordings.retain(|recording| with_services || recording.kind != Kind::Service);
    let has_unfiltered = !recordings.is_empty();
    recordings.retain(|recording| query.labels.iter().all(|filter| passes(recording, filter)));
    let left_out = recordings.len().saturating_sub(limit);
    let recordings = recordings.into_iter().skip(left_out).map(Row::from).collect();
    let (stores, notes) = stores(&store)?;
    Ok((List { recordings, stores, left_out, has_unfiltered }, notes))
}

/// Whether the recording, or one of its runs, has the label.
fn passes(recording: &Recording, LabelFilter { key, value }: &LabelFilter) -> bool {
    let host = (key == label::HOST).then_some(&recording.host);
    let of_runs = recording.runs.iter().filter_map(|run| run.labels.get(key));
    let mut values = recording.labels.get(key).into_iter().chain(host).chain(of_runs).peekable();
    values.peek().is_none() && value.is_empty() || values.any(|own| own == value)
}

/// What each store holds, and a note on each that could not be read.
pub(crate) fn stores(store: &Store) -> Result<(Vec<StoreRow>, Vec<Note>)> {
    let rows = store.history()?.into_iter().map(StoreRow::from).collect();
    let unread = store.unavailable().map(|why| profiler_store::Note::Unavailable(why.to_string()));
    Ok((rows, unread.map(Note::Store).collect()))
}

/// Delete recordings, and give their disk space back
#[derive(clap::Args)]
pub(crate) struct DeleteArgs {
    /// A name, which means its newest recording, or an ID
    #[arg(value_name = "NAME", required = true)]
    names: Vec<String>,
    #[command(flatten)]
    store: StoreFlag,
}

impl DeleteArgs {
    pub(crate) fn run(self) -> Result<Outcome> {
        let store = self.store.location().open()?;
        for name in &self.names {
            let deleted = store.delete(name)?;
            let is_namesake =
                |other: &&Recording| other.name.is_some() && other.name == deleted.name;
            let rest = match store.recordings()?.iter().filter(is_namesake).count() {
                0 => String::new(),
                older => format!(" The name still has {older} more."),
            };
            let name = deleted.name.as_deref().unwrap_or("unnamed");
            output::tell([format!("Deleted {} ({name}).{rest}", deleted.id)]);
        }
        Ok(Outcome::Fine)
    }
}

#[derive(Serialize)]
pub(crate) struct List {
    /// Oldest first.
    recordings: Vec<Row>,
    stores: Vec<StoreRow>,
    left_out: usize,
    /// Whether there are any recordings before `--where` chooses among them.
    #[serde(skip)]
    has_unfiltered: bool,
}

#[derive(Serialize)]
struct Row {
    id: String,
    name: Option<String>,
    kind: Kind,
    target: String,
    host: String,
    frequency: u32,
    labels: Labels,
    /// The label filters that narrow the recording to each `--vary` value.
    variants: Vec<String>,
    start: String,
    seconds: f64,
    samples: u64,
    runs: usize,
    state: &'static str,
    #[serde(skip)]
    local_start: String,
}

#[derive(Serialize)]
pub(crate) struct StoreRow {
    dir: String,
    bytes: u64,
    history_start: Option<String>,
    history_end: Option<String>,
    #[serde(skip)]
    sentence: String,
}

impl From<Recording> for Row {
    fn from(recording: Recording) -> Self {
        Self {
            variants: variant_labels(&recording, &[]),
            start: recording.start.to_string(),
            local_start: recording
                .start
                .to_zoned_datetime(TimeZone::system())
                .strftime("%F %T")
                .to_string(),
            seconds: recording.duration.as_secs_f64(),
            samples: recording.samples,
            runs: recording.runs.len(),
            state: match (recording.running, recording.finished) {
                (true, _) => "recording",
                (false, true) => "finished",
                (false, false) => "interrupted",
            },
            id: recording.id,
            name: recording.name,
            kind: recording.kind,
            target: recording.target,
            host: recording.host,
            frequency: recording.frequency,
            labels: recording.labels,
        }
    }
}

impl StoreRow {
    pub(crate) fn block(&self) -> Block {
        Block::Sentence(self.sentence.clone())
    }
}

impl From<History> for StoreRow {
    fn from(history: History) -> Self {
        Self {
            sentence: history.to_string(),
            dir: history.dir.display().to_string(),
            bytes: history.bytes,
            history_start: history.span.map(|span| span.start.to_string()),
            history_end: history.span.map(|span| span.end.to_string()),
        }
    }
}

impl Row {
    fn cells(&self) -> Vec<Cell> {
        let length = match self.seconds as u64 {
            ..100 => time(self.seconds * 1e9),
            seconds @ ..6000 => format!("{} min", seconds / 60),
            _ => format!("{:.1} h", self.seconds / 3600.0),
        };
        let labels = self.labels.iter().map(|(key, value)| format!("{key}={value}"));
        let labels: Vec<_> = self.variants.iter().cloned().chain(labels).collect();
        vec![
            Cell::Word(self.id.clone()),
            Cell::Name(self.name.clone().unwrap_or_default()),
            Cell::Word(self.local_start.clone()),
            Cell::Number(length),
            Cell::Number(number(self.samples as f64)),
            Cell::Number(if self.runs > 1 { self.runs.to_string() } else { String::new() }),
            Cell::Bad(self.state.replace("finished", "")),
            Cell::Code(self.target.clone()),
            Cell::Code(labels.join(" ")),
        ]
    }
}

impl Report for List {
    fn blocks(&self, _: &Style) -> Vec<Block> {
        let header =
            ["ID", "name", "started", "length", "samples", "runs", "state", "target", "labels"];
        let mut blocks = vec![match self.recordings.as_slice() {
            [] if self.has_unfiltered => Block::Sentence(
                "No recording has these labels; `profctl list` shows theirs.".to_owned(),
            ),
            [] => Block::Sentence(
                "No recordings. Make one with `sudo profilerd --name NAME --duration 10s`."
                    .to_owned(),
            ),
            rows => Block::Table(Table::new(&header, rows.iter().map(Row::cells))),
        }];
        if self.left_out > 0 {
            blocks.push(Block::Sentence(format!("Left out: {} older (--all).", self.left_out)));
        }
        blocks.extend(self.stores.iter().map(StoreRow::block));
        blocks
    }

    fn write_csv(&self, out: &mut dyn Write) -> io::Result<()> {
        let rows = self.recordings.iter().map(|row| {
            let texts = [
                &row.id,
                row.name.as_deref().unwrap_or(""),
                row.kind.as_str(),
                &row.start,
                row.state,
                &row.target,
            ];
            let [id, name, kind, start, state, target] = texts.map(Field::Text);
            let [seconds, samples, runs] =
                [row.seconds, row.samples as f64, row.runs as f64].map(Field::Number);
            [id, name, kind, start, seconds, samples, runs, state, target]
        });
        write_csv(
            ["id", "name", "kind", "start", "seconds", "samples", "runs", "state", "target"],
            rows,
            out,
        )
    }
}
