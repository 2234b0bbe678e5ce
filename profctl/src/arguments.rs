//! Parses the command line, on which shared flags may also stand before the command.

use std::ffi::OsString;

use anyhow::{Result, bail};
use clap::error::{ContextKind, ErrorKind};
use clap::{ArgMatches, Command};

/// `program`'s own arguments are the shared flags. Help, and clap's own errors, end the process.
pub(crate) fn parse(mut program: Command, mut words: Vec<OsString>) -> Result<ArgMatches> {
    let command = find_command(&program, &words);
    if let Some(at) = command {
        // The command then parses the flags that stood before it as its own.
        words[1..=at].rotate_right(1);
    }
    let error = match program.try_get_matches_from_mut(&words) {
        Ok(matches) => return Ok(matches),
        Err(error) => error,
    };
    if command.is_some()
        && error.kind() == ErrorKind::UnknownArgument
        && let Some(flag) = error.get(ContextKind::InvalidArg).map(ToString::to_string)
        && let Some(name) = flag.strip_prefix("--")
        && program.get_arguments().any(|shared| shared.get_long() == Some(name))
        && name != "version"
    {
        bail!("`profctl {}` has no use for {flag}; leave it out", words[1].display());
    }
    error.exit()
}

/// The index of the command's name among `words`, if only valid shared flags precede it.
fn find_command(program: &Command, words: &[OsString]) -> Option<usize> {
    let up_to_command = Command::new("profctl")
        .args(program.get_arguments().cloned())
        .allow_external_subcommands(true);
    let matches = up_to_command.try_get_matches_from(words).ok()?;
    let (name, rest) = matches.subcommand()?;
    program.find_subcommand(name)?;
    words.len().checked_sub(rest.get_raw("").map_or(0, |rest| rest.len()) + 1)
}
