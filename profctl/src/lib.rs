//! The command line that reads, compares and draws profiles: its commands and its exit status.
//!
//! Each command turns its arguments into a [`profiler_query::Query`], and prints the answer.

mod arguments;
mod changes;
mod diff;
mod doctor;
mod export;
mod flags;
mod flamegraph;
mod function;
mod help;
mod outcome;
mod output;
mod recordings;
mod scaling;
mod schema;
mod serve;
mod stalls;
mod status;
mod timeline;
mod top;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use outcome::Outcome;

const AFTER_HELP: &str = "\
A SOURCE is one of these. Without one, it is the newest recording.
  cpu.pb.gz, -      a file: folded stacks, pprof, perf script, cachegrind, callgrind
  runs/             a folder of such files, each one run
  before            a recording's name or ID
  15m, 2h..1h       a time range; also 14:00..14:15
  before[2s..2.3s]  a part of a recording, or of perf script text
  ab@bin=./new      any of them, narrowed by label

Exit status: 0 fine, 1 a gate or a check failed, 2 a wrong call or input.";

/// Reads, compares and draws CPU profiles: profilerd's and other tools'.
#[derive(Parser)]
#[command(name = "profctl", version, after_help = AFTER_HELP, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    // For the help and the completions. `arguments` hands these flags to the command.
    #[command(flatten)]
    _shared: flags::SharedFlags,
}

#[derive(Subcommand)]
enum Command {
    Top(top::Args),
    Diff(diff::Args),
    Changes(changes::Args),
    Flamegraph(flamegraph::Args),
    Timeline(timeline::Args),
    Stalls(stalls::Args),
    Serve(serve::Args),
    Callers(function::CallersArgs),
    Annotate(function::AnnotateArgs),
    Speedup(scaling::SpeedupArgs),
    Threads(scaling::ThreadsArgs),
    Folded(export::FoldedArgs),
    Export(export::ExportArgs),
    List(recordings::ListArgs),
    Status(status::Args),
    Delete(recordings::DeleteArgs),
    Doctor(doctor::Args),
    Schema(schema::Args),
}

impl Command {
    fn run(self) -> anyhow::Result<Outcome> {
        match self {
            Self::Top(args) => args.run(),
            Self::Diff(args) => args.run(),
            Self::Changes(args) => args.run(),
            Self::Flamegraph(args) => args.run(),
            Self::Timeline(args) => args.run(),
            Self::Stalls(args) => args.run(),
            Self::Serve(args) => args.run(),
            Self::Callers(args) => args.run(),
            Self::Annotate(args) => args.run(),
            Self::Speedup(args) => args.run(),
            Self::Threads(args) => args.run(),
            Self::Folded(args) => args.run(),
            Self::Export(args) => args.run(),
            Self::List(args) => args.run(),
            Self::Status(args) => args.run(),
            Self::Delete(args) => args.run(),
            Self::Doctor(args) => args.run(),
            Self::Schema(args) => args.run(),
        }
    }
}

/// The definition of the command line, for man pages and shell completions.
pub fn command() -> clap::Command {
    help::with_groups(Cli::command())
}

fn run() -> anyhow::Result<Outcome> {
    let matches = arguments::parse(command(), std::env::args_os().collect())?;
    Command::from_arg_matches(&matches)?.run()
}

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    match run() {
        Ok(Outcome::Fine) => ExitCode::SUCCESS,
        Ok(Outcome::Failed) => ExitCode::from(1),
        Err(error) => {
            output::tell([format!("profctl: {error:#}")]);
            ExitCode::from(2)
        }
    }
}

#[test]
fn the_help_lists_each_command_under_exactly_one_question() {
    let help = command().render_help().to_string();
    let groups = help.split("\n\n").filter_map(|paragraph| paragraph.split_once("?\n"));
    let lines: Vec<_> = groups.flat_map(|(_, commands)| commands.lines()).collect();
    assert!(lines.iter().all(|line| line.len() <= 100), "{help}");
    let mut listed: Vec<_> = lines.iter().filter_map(|it| it.split_whitespace().next()).collect();
    let program = command();
    let mut all: Vec<_> = program.get_subcommands().map(clap::Command::get_name).collect();
    listed.sort_unstable();
    all.sort_unstable();
    assert_eq!(listed, all);
}

#[test]
fn the_command_line_is_consistent() {
    command().debug_assert();
}
