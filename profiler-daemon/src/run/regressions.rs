//! The service's regular search of its own history. A child process does it, so that its memory is
//! given back, and so that the kernel kills that child and not the daemon if memory runs out.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use profiler_model::format::printable;
use profiler_query::{Query, StoreLocation, USUAL_HISTORY};
use profiler_store::{Kind, Regression, SERVICE_STORE, Store};
use profiler_symbols::helper::{Helper, socket_to_parent};
use rustix::process::{Signal, set_parent_process_death_signal};
use rustix::time::{ClockId, clock_gettime};
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;
use tokio::sync::watch;

use crate::collect::Progress;

/// The child's `argv[0]`.
pub(crate) const NAME: &str = "profilerd-changes";

const FIRST_SEARCH: Duration = Duration::from_secs(300);
/// With less history than so many intervals, a day by default, the time of day would pass for a change.
const FEWEST_INTERVALS: u32 = 24;
/// What a search may take for each busy core, which at one an hour is 0.02% of it. After a longer
/// one, the next comes that much later.
const ALLOWANCE: Duration = Duration::from_millis(720);
const LONGEST_DELAY: f64 = 24.0;
/// A drift may have begun before the week that is searched.
const OLDEST: jiff::SignedDuration = jiff::SignedDuration::from_hours(15 * 24);
const MOST_REGRESSIONS: usize = 20;
const MOST_LOGGED: usize = 200;
const MOST_BYTES: u64 = 4 << 20;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct SearchOptions {
    pub(crate) store: PathBuf,
    pub(crate) every: Duration,
    pub(crate) frequency: u32,
    /// As the recording describes it.
    pub(crate) target: String,
}

#[derive(Serialize, Deserialize)]
struct Answer {
    open: Result<Vec<Regression>, String>,
    cpu_time: Duration,
}

/// Searches that fail must not keep a regression open for ever.
fn is_current(regression: &Regression) -> bool {
    jiff::Timestamp::now().duration_since(regression.time) < OLDEST
}

/// What the service knew before a restart or a reload, and has logged.
pub(super) fn known(options: &SearchOptions) -> Vec<Regression> {
    let heartbeats = Store::open(&options.store).and_then(|store| store.heartbeats());
    let is_own = |it: &profiler_store::Heartbeat| {
        it.recording.kind == Kind::Service && it.recording.target == options.target
    };
    let last = heartbeats.unwrap_or_default().into_iter().rfind(is_own);
    last.into_iter().flat_map(|it| it.health.regressions).filter(is_current).collect()
}

/// Keeps `open` up to date, for as long as it is polled.
pub(super) async fn watch(
    options: SearchOptions,
    open: watch::Sender<Vec<Regression>>,
    progress: watch::Receiver<Progress>,
) {
    let (started, mut pause) = (Instant::now(), options.every.min(FIRST_SEARCH));
    let (mut logged, mut trouble) = (VecDeque::from(open.borrow().clone()), None);
    loop {
        tokio::time::sleep(pause).await;
        open.send_modify(|open| open.retain(is_current));
        let answer = ask_child(&options).await;
        let busy_cores = progress.borrow().samples as f64
            / f64::from(options.frequency)
            / started.elapsed().as_secs_f64();
        let delay = answer.as_ref().map_or(LONGEST_DELAY / 4.0, |it| {
            it.cpu_time.div_duration_f64(ALLOWANCE) / busy_cores.max(1.0)
        });
        pause = options.every.mul_f64(delay.clamp(1.0, LONGEST_DELAY));
        match answer.map_err(|error| format!("{error:#}")).and_then(|answer| answer.open) {
            Ok(found) => {
                for regression in &found {
                    let was_open = open.borrow().iter().any(|it| it.has_same_start(regression));
                    if !was_open && !logged.iter().any(|it| it.is_same(regression)) {
                        let line = format!(
                            "lasting regression: {regression}. Look closer: {}",
                            regression.command
                        );
                        tracing::warn!("{}", printable(&line));
                        logged.push_front(regression.clone());
                        logged.truncate(MOST_LOGGED);
                    }
                }
                open.send_replace(found);
                trouble = None;
            }
            Err(error) if trouble.as_ref() != Some(&error) => {
                tracing::warn!(
                    "cannot search the history for regressions: {error}; try `profctl changes`"
                );
                trouble = Some(error);
            }
            Err(_) => {}
        }
    }
}

async fn ask_child(options: &SearchOptions) -> Result<Answer> {
    let mut child = Helper::spawn(NAME)?;
    child.socket.set_nonblocking(true)?;
    let mut socket = UnixStream::from_std(child.socket.try_clone()?)?;
    socket.write_all(&serde_json::to_vec(options)?).await?;
    socket.shutdown().await?;
    let mut answer = Vec::new();
    socket.take(MOST_BYTES).read_to_end(&mut answer).await?;
    serde_json::from_slice(&answer).ok().with_context(|| match child.wait_for_exit() {
        Some(status) => format!("the search ended with {status}"),
        None => "the search gave no answer".to_owned(),
    })
}

/// The child's `main`.
pub(crate) fn run() -> Result<()> {
    let socket = socket_to_parent()?;
    set_parent_process_death_signal(Some(Signal::KILL))?;
    // Both only take rights away, and the search works without them.
    let _ = rustix::process::setpriority_process(None, 19);
    let _ = std::fs::write("/proc/self/oom_score_adj", "1000");
    let options = serde_json::from_reader((&socket).take(MOST_BYTES))?;
    let open = search(&options).map_err(|error| error.to_string());
    let cpu_time = clock_gettime(ClockId::ProcessCPUTime).try_into().unwrap_or_default();
    Ok(serde_json::to_writer(io::BufWriter::new(&socket), &Answer { open, cpu_time })?)
}

fn search(options: &SearchOptions) -> Result<Vec<Regression>, profiler_query::Error> {
    let query = Query { store: StoreLocation(Some(options.store.clone())), ..Query::default() };
    let flags = ["--store".to_owned(), options.store.to_string_lossy().into_owned()];
    let flags = if options.store == std::path::Path::new(SERVICE_STORE) { &[][..] } else { &flags };
    let changes = match query.changes(USUAL_HISTORY.as_ref(), false, flags) {
        Err(error) if error.is_empty_selection() => return Ok(Vec::new()),
        answer => answer?.0,
    };
    let has_enough = changes.recorded as u128
        >= (options.every.min(Duration::from_hours(1)) * FEWEST_INTERVALS).as_nanos();
    let open = changes.rows.iter().filter(|row| has_enough && row.is_open()).take(MOST_REGRESSIONS);
    let regression = |row: &profiler_report::changes::Change| Regression {
        service: row.service(),
        name: row.name.clone(),
        time: row.time,
        before: row.before,
        after: row.after,
        cores: row.cores,
        command: row.command.clone(),
    };
    Ok(open.map(regression).collect())
}
