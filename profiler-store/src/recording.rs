//! Recordings and their runs, as writers describe them and readers list them.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use jiff::Timestamp;
use profiler_model::{Labels, Run};
use serde::{Deserialize, Serialize};

use crate::{Error, TimeRange, range};

const ID_DIGITS: usize = 8;
const MAX_NAME_BYTES: usize = 200;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// A command that profilerd started, once or several times.
    Command,
    /// Processes that ran already.
    #[default]
    Attached,
    /// The history of an always-on service.
    Service,
}

impl Kind {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Command => "command",
            Self::Attached => "attached",
            Self::Service => "service",
        }
    }

    pub(crate) fn from_stored(word: &str) -> Self {
        let known = [Self::Command, Self::Service];
        known.into_iter().find(|kind| kind.as_str() == word).unwrap_or_default()
    }
}

#[derive(Clone, Debug, Default)]
pub struct NewRecording {
    /// A named recording is kept whole until it is deleted.
    pub name: Option<String>,
    pub kind: Kind,
    /// For people: the command line, or `pid 1234`.
    pub target: String,
    pub host: String,
    /// In hertz.
    pub frequency: u32,
    /// The user's labels. The samples carry them too.
    pub labels: Labels,
    /// The names under which its windows wait in an [`crate::Outbox`].
    pub destinations: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Recording {
    /// Eight hexadecimal digits, drawn at random so that IDs hold across stores.
    pub id: String,
    pub name: Option<String>,
    pub kind: Kind,
    pub target: String,
    pub host: String,
    pub frequency: u32,
    pub labels: Labels,
    /// The start of its oldest window that is still stored.
    pub start: Timestamp,
    /// The length of its windows together.
    pub duration: Duration,
    pub samples: u64,
    /// In the order in which they ran; empty unless it is of a command.
    pub runs: Vec<Run>,
    /// Whether its recorder ended in good order.
    pub finished: bool,
    /// Whether its recorder is still at work, as far as its last sign of life tells.
    pub running: bool,
}

impl Recording {
    /// The keys of the recording's labels and of its runs'.
    pub fn label_keys(&self) -> impl Iterator<Item = String> {
        let labels = self.runs.iter().map(|run| &run.labels).chain([&self.labels]);
        labels.flat_map(|labels| labels.keys().cloned())
    }
}

/// What one store holds. Displays as one sentence.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct History {
    /// The store's folder, or a fleet's URL.
    pub dir: PathBuf,
    pub bytes: u64,
    /// From the first window of a service to the last; none if no service wrote here.
    pub span: Option<TimeRange>,
}

impl fmt::Display for History {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Store {}: {:.1} MB", self.dir.display(), self.bytes as f64 / 1e6)?;
        match self.span {
            Some(span) => write!(f, ", with history from {span}."),
            None => write!(f, "."),
        }
    }
}

/// The target of a recording of a whole host. A fleet's reader knows such recordings by these words.
pub const EVERY_PROCESS: &str = "every process";

/// Refuses a name that `profctl` would read as something else.
pub fn check_name(name: &str) -> Result<(), Error> {
    let why = if name.trim() != name || name.is_empty() {
        "it is empty, or starts or ends with a space"
    } else if name.len() > MAX_NAME_BYTES {
        "it is longer than 200 bytes"
    } else if name.contains(char::is_control) {
        "it holds a control character"
    } else if name.starts_with('-') {
        "it reads as a flag"
    } else if reads_as_id(name) {
        "it reads as an ID"
    } else if range::reads_as_range(name) {
        "it reads as a time range"
    } else if range::reads_as_part(name) {
        "`[A..B]` reads as a part of a recording"
    } else if name.split_once('@').is_some_and(|(_, rest)| rest.contains('=')) {
        "`@KEY=` reads as a label filter"
    } else {
        return Ok(());
    };
    Err(Error::BadName { name: name.chars().take(MAX_NAME_BYTES).collect(), why })
}

fn reads_as_id(word: &str) -> bool {
    word.len() == ID_DIGITS && word.bytes().all(|byte| byte.is_ascii_hexdigit())
}
