//! The command line that reads, compares and draws profiles: its commands and its exit status.

mod compare;
mod diff;
mod doctor;
mod export;
mod flamegraph;
mod function;
mod output;
mod recordings;
mod scaling;
mod schema;
mod serve;
mod shared;
mod source;
mod status;
mod top;
mod unused_flags;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use shared::Shared;

const AFTER_HELP: &str = "\
A SOURCE is one of these. Without one, it is the newest recording.
  cpu.pb.gz, -      a file: folded stacks, pprof, perf script, cachegrind, callgrind
  runs/             a folder of such files, each one run
  before            a recording's name or ID
  15m, 2h..1h       a time range; also 14:00..14:15
  ab@bin=./new      any of them, narrowed by label

Exit status: 0 fine, 1 a gate or a check failed, 2 a wrong call or input.";

/// Reads, compares and draws CPU profiles: profilerd's and other tools'.
#[derive(Parser)]
#[command(name = "profctl", version, after_help = AFTER_HELP, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    shared: Shared,
}

#[derive(Subcommand)]
enum Command {
    Top(top::Args),
    Diff(diff::Args),
    Flamegraph(flamegraph::Args),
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

/// How a command that could do its work came out.
enum Outcome {
    Fine,
    /// A gate or a check failed.
    Failed,
}

impl Command {
    fn run(self, shared: &Shared) -> anyhow::Result<Outcome> {
        match self {
            Self::Top(args) => args.run(shared),
            Self::Diff(args) => args.run(shared),
            Self::Flamegraph(args) => args.run(shared),
            Self::Serve(args) => args.run(shared),
            Self::Callers(args) => args.run(shared),
            Self::Annotate(args) => args.run(shared),
            Self::Speedup(args) => args.run(shared),
            Self::Threads(args) => args.run(shared),
            Self::Folded(args) => args.run(shared),
            Self::Export(args) => args.run(shared),
            Self::List(args) => args.run(shared),
            Self::Status(args) => args.run(shared),
            Self::Delete(args) => args.run(shared),
            Self::Doctor(args) => args.run(shared),
            Self::Schema(args) => args.run(shared),
        }
    }
}

/// The definition of the command line, for man pages and shell completions.
pub fn command() -> clap::Command {
    unused_flags::hide(Cli::command())
}

fn run() -> anyhow::Result<Outcome> {
    let mut program = command();
    let matches = program.get_matches_mut();
    unused_flags::refuse(&program, &matches)?;
    let Cli { command, shared } = Cli::from_arg_matches(&matches)?;
    command.run(&shared)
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
fn the_command_line_is_consistent() {
    command().debug_assert();
}
