//! The shared flags that mean nothing to a command. Its help leaves them out, and it refuses them.

use anyhow::{Result, bail};
use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, Command};

/// Those that say which samples a source gives, beyond their labels.
const SAMPLES: &[&str] = &["focus", "ignore", "kind", "event"];
const FRAMES: &[&str] = &["hide", "no-inline"];

fn is_unused(flag: &Arg, command: &str) -> bool {
    let unused: &[&[&str]] = match command {
        "flamegraph" => &[&["format", "all"]],
        "folded" => &[&["format", "all", "verbatim"]],
        "export" | "serve" => &[&["format"]],
        "annotate" => &[&["all"]],
        "speedup" => &[SAMPLES, &["all"]],
        "threads" | "list" => &[SAMPLES, FRAMES],
        "status" | "doctor" => &[SAMPLES, FRAMES, &["where"]],
        "delete" | "schema" => &[SAMPLES, FRAMES, &["where", "verbatim", "format", "all"]],
        _ => &[],
    };
    flag.get_long().is_some_and(|name| unused.concat().contains(&name))
}

pub(crate) fn hide(program: Command) -> Command {
    let flags: Vec<Arg> = program.get_arguments().cloned().collect();
    // A command's own copy of a global flag takes the place of the one that it would inherit.
    program.mut_subcommands(|command| {
        let name = command.get_name().to_owned();
        let unused = flags.iter().filter(|flag| is_unused(flag, &name));
        command.args(unused.map(|flag| flag.clone().hide(true)))
    })
}

pub(crate) fn refuse(program: &Command, matches: &ArgMatches) -> Result<()> {
    let command = matches.subcommand_name().unwrap_or_default();
    for flag in program.get_arguments().filter(|flag| is_unused(flag, command)) {
        if matches.value_source(flag.get_id().as_str()) == Some(ValueSource::CommandLine) {
            let name = flag.get_long().unwrap_or_default();
            bail!("`profctl {command}` has no use for --{name}; leave it out");
        }
    }
    Ok(())
}
