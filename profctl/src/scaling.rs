//! `profctl speedup` and `profctl threads`.

use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Result, anyhow, ensure};
use profiler_model::Profile;
use profiler_report::render::Report;
use profiler_report::{Error, Speedup, Threads};

use crate::source::{self, Loaded, Needs, Time};
use crate::{Outcome, Shared, output};

/// How many threads a bottle graph draws by themselves.
const MOST_BOXES: usize = 1000;

/// Show what keeps more threads from being faster: a speedup stack
#[derive(clap::Args)]
pub(crate) struct SpeedupArgs {
    #[command(flatten)]
    common: Common,
}

/// List each thread's running and waiting time, and how many ran beside it
#[derive(clap::Args)]
pub(crate) struct ThreadsArgs {
    #[command(flatten)]
    common: Common,
    /// How many rows [default: 25, or all in CSV and JSON]
    #[arg(short = 'n', long, value_name = "ROWS")]
    limit: Option<usize>,
}

#[derive(clap::Args)]
struct Common {
    /// What `profilerd --off-cpu` recorded [default: the newest recording]
    source: Option<OsString>,
    /// Draw it too
    #[arg(short, long, value_name = "FILE.svg", value_parser = svg_path)]
    output: Option<PathBuf>,
}

/// A report, with the name of its source and what must be said about it.
pub(crate) struct Answer<R> {
    pub(crate) report: R,
    pub(crate) name: String,
    pub(crate) notes: Vec<String>,
}

impl SpeedupArgs {
    pub(crate) fn run(self, shared: &Shared) -> Result<Outcome> {
        let answer = speedup(self.common.source.as_deref(), shared)?;
        self.common.show(&answer, shared, |out| answer.report.write_svg(&answer.name, out))
    }
}

impl ThreadsArgs {
    pub(crate) fn run(self, shared: &Shared) -> Result<Outcome> {
        let mut drawn = None;
        let answer = of_first_file(self.common.source.as_deref(), shared, |profile| {
            if self.common.output.is_some() {
                drawn = Some(profiler_report::threads(profile, MOST_BOXES)?);
            }
            profiler_report::threads(profile, shared.limit(self.limit))
        })?;
        self.common.show(&answer, shared, |out| {
            drawn.iter().try_for_each(|all| all.write_svg(&answer.name, out))
        })
    }
}

impl Common {
    fn show(
        &self,
        answer: &Answer<impl Report>,
        shared: &Shared,
        draw: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<Outcome> {
        output::print(&answer.report, &answer.notes, shared)?;
        self.output.as_ref().map_or(Ok(()), |path| output::to_file(path, draw))?;
        Ok(Outcome::Fine)
    }
}

pub(crate) fn speedup(word: Option<&OsStr>, shared: &Shared) -> Result<Answer<Speedup>> {
    let mut answer = answer(word, shared, profiler_report::speedup)?;
    answer.notes.splice(..0, answer.report.caveats());
    Ok(answer)
}

pub(crate) fn threads(
    word: Option<&OsStr>,
    limit: usize,
    shared: &Shared,
) -> Result<Answer<Threads>> {
    of_first_file(word, shared, |profile| profiler_report::threads(profile, limit))
}

fn of_first_file(
    word: Option<&OsStr>,
    shared: &Shared,
    make: impl FnOnce(&Profile) -> Result<Threads, Error>,
) -> Result<Answer<Threads>> {
    let mut files = 0;
    let mut answer = answer(word, shared, |profiles| {
        files = profiles.len();
        make(profiles.first().ok_or(Error::NoSchedule)?)
    })?;
    answer.notes.extend(
        (files > 1)
            .then(|| format!("This is the first of {files} files; name one to see another.")),
    );
    Ok(answer)
}

fn answer<R>(
    word: Option<&OsStr>,
    shared: &Shared,
    make: impl FnOnce(&[Profile]) -> Result<R, Error>,
) -> Result<Answer<R>> {
    ensure!(
        !shared.picks_stacks(),
        "this report accounts for all of a program's time; leave out --focus and --ignore"
    );
    let needs = Needs { time: Time::EveryKind, ..Needs::default() };
    let Loaded { side, mut notes, command, .. } = source::read(word, &needs, shared)?;
    let profiles: Vec<_> =
        side.profiles.into_iter().map(|profile| shared.filter().apply(profile)).collect();
    let report = make(&profiles).map_err(|error| match error {
        Error::NoSchedule | Error::NoThreadCount => anyhow!(
            "{}: {error}. Record with `sudo profilerd --off-cpu --repeat 3 --vary threads=1,2,4 -- {}`, with {{threads}} where the command takes its thread count",
            side.name,
            command.as_deref().unwrap_or("COMMAND")
        ),
        _ => anyhow!("{}: {error}", side.name),
    })?;
    notes.extend(source::quality_notes(&profiles));
    Ok(Answer { report, name: side.name, notes })
}

fn svg_path(text: &str) -> Result<PathBuf, &'static str> {
    let is_svg = text.to_ascii_lowercase().ends_with(".svg");
    is_svg
        .then(|| text.into())
        .ok_or("the chart is SVG, so end its name in .svg; --format prints CSV or JSON")
}
