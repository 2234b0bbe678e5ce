//! `profctl list` and `profctl delete`.

use std::io::{self, Write};

use anyhow::Result;
use jiff::tz::TimeZone;
use profiler_model::label;
use profiler_report::render::{Block, Cell, Field, Report, Style, Table, write_csv};
use profiler_report::{number, time};
use profiler_store::{History, Kind, Labels, Note, Recording, Store};
use serde::Serialize;

use crate::source::variant_labels;
use crate::{Outcome, Shared, output};

/// List the recordings, and the span of the service's history
#[derive(clap::Args)]
pub(crate) struct ListArgs {}

impl ListArgs {
    pub(crate) fn run(self, shared: &Shared) -> Result<Outcome> {
        let (list, notes) = Self::list(shared.limit(None), shared)?;
        output::print(&list, &notes, shared)?;
        Ok(Outcome::Fine)
    }

    /// The newest `limit` recordings, and the notes on them.
    pub(crate) fn list(
        limit: usize,
        shared: &Shared,
    ) -> Result<(impl Report + use<>, Vec<String>)> {
        let store = shared.open_store()?;
        let mut recordings = store.recordings()?;
        // A service's recordings are one history, read by time.
        recordings.retain(|recording| shared.all || recording.kind != Kind::Service);
        let has_any = !recordings.is_empty();
        recordings.retain(|recording| {
            shared.labels.iter().all(|(key, value)| has_label(recording, key, value))
        });
        let left_out = recordings.len().saturating_sub(limit);
        let (stores, notes) = stores(&store)?;
        let list = List {
            recordings: recordings.into_iter().skip(left_out).map(Row::from).collect(),
            stores,
            left_out,
            has_any,
        };
        Ok((list, notes))
    }
}

/// Whether it, or one of its runs, has the label. An empty value means no label.
fn has_label(recording: &Recording, key: &str, wanted: &str) -> bool {
    let host = (key == label::HOST).then_some(&recording.host);
    let of_runs = recording.runs.iter().filter_map(|run| run.labels.get(key));
    let mut values = recording.labels.get(key).into_iter().chain(host).chain(of_runs).peekable();
    values.peek().is_none() && wanted.is_empty() || values.any(|value| value == wanted)
}

/// What each store holds, and a note on each that could not be read.
pub(crate) fn stores(store: &Store) -> Result<(Vec<StoreRow>, Vec<String>)> {
    let rows = store.history()?.into_iter().map(StoreRow::from).collect();
    Ok((
        rows,
        store.unavailable().map(|why| Note::Unavailable(why.to_string()).to_string()).collect(),
    ))
}

/// Delete recordings, and give their disk space back
#[derive(clap::Args)]
pub(crate) struct DeleteArgs {
    /// A name, which means its newest recording, or an ID
    #[arg(value_name = "NAME", required = true)]
    names: Vec<String>,
}

impl DeleteArgs {
    pub(crate) fn run(self, shared: &Shared) -> Result<Outcome> {
        let store = shared.open_store()?;
        for name in &self.names {
            let deleted = store.delete(name)?;
            let older = store
                .recordings()?
                .iter()
                .filter(|other| other.name.is_some() && other.name == deleted.name)
                .count();
            let (id, name) = (&deleted.id, deleted.name.as_deref().unwrap_or("unnamed"));
            let rest = if older > 0 {
                format!(" The name still has {older} more.")
            } else {
                String::new()
            };
            output::tell([format!("Deleted {id} ({name}).{rest}")]);
        }
        Ok(Outcome::Fine)
    }
}

#[derive(Serialize)]
struct List {
    /// Oldest first.
    recordings: Vec<Row>,
    stores: Vec<StoreRow>,
    left_out: usize,
    /// Before `--where` chose among them.
    #[serde(skip)]
    has_any: bool,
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
    /// What narrows it to each `--vary` value.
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
            [] if self.has_any => Block::Sentence(
                "No recording has these labels; `profctl list` shows theirs.".to_owned(),
            ),
            [] => Block::Sentence(
                "No recordings. Make one with `sudo profilerd --name NAME --duration 10s`."
                    .to_owned(),
            ),
            rows => Block::Table(Table::new(&header, rows.iter().map(Row::cells))),
        }];
        blocks.extend(
            (self.left_out > 0)
                .then(|| Block::Sentence(format!("Left out: {} older (--all).", self.left_out))),
        );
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
