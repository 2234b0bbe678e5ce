//! The flags that several commands take, in groups. A command declares the groups that it uses.

use std::path::PathBuf;
use std::sync::Arc;

use clap::ValueEnum;
use profiler_model::SampleKind;
use profiler_query::{LabelFilter, Pattern, Query, StoreLocation, parse_basis};
use profiler_remote::Server;
use profiler_report::By;
use profiler_report::diff::{Basis, Options, Substitution};
use profiler_symbols::Library;

const HEADING: &str = "Shared options";

/// How many rows a table for people has unless told otherwise.
const USUAL_ROWS: usize = 25;

/// Every shared flag, as `top` and `diff` take them.
#[derive(clap::Args)]
pub(crate) struct SharedFlags {
    #[command(flatten)]
    pub(crate) source: SourceFlags,
    #[command(flatten)]
    pub(crate) table: TableFlags,
}

/// All that says which samples and frames a source gives.
#[derive(clap::Args)]
pub(crate) struct SourceFlags {
    #[command(flatten)]
    labels: LabelFlags,
    #[command(flatten)]
    samples: SampleFlags,
    #[command(flatten)]
    frames: FrameFlags,
}

#[derive(clap::Args)]
#[command(next_help_heading = HEADING, next_display_order = 100)]
pub(crate) struct StoreFlag {
    /// The store to read: a folder, or clickhouse://HOST:PORT/DATABASE [default: the service's and your own]
    #[arg(
        long,
        global = true,
        overrides_with = "store",
        env = "PROFILERD_STORE",
        hide_env_values = true,
        value_name = "DIR|URL"
    )]
    store: Option<PathBuf>,
}

#[derive(clap::Args)]
pub(crate) struct LabelFlags {
    #[command(flatten)]
    store: StoreFlag,
    /// Keep the samples with this label; repeatable
    #[arg(long = "where", value_name = "KEY=VALUE", help_heading = HEADING, display_order = 105)]
    labels: Vec<LabelFilter>,
}

#[derive(clap::Args)]
#[command(next_help_heading = HEADING, next_display_order = 110)]
struct SampleFlags {
    /// Keep the stacks in which a function, file or binary matches; if repeated, each must
    #[arg(long, value_name = "REGEX")]
    focus: Vec<Pattern>,
    /// Drop the stacks in which one matches; repeatable
    #[arg(long, value_name = "REGEX")]
    ignore: Vec<Pattern>,
    /// What to show: cpu, or resident memory; with `profilerd --off-cpu`, off-cpu or wall time; with
    /// `profilerd --memory`, allocated or retained bytes [default: cpu]
    #[arg(long)]
    kind: Option<SampleKind>,
    /// The event or sample type to read from a source that has several
    #[arg(long, value_name = "NAME")]
    event: Option<String>,
}

#[derive(clap::Args)]
#[command(next_help_heading = HEADING, next_display_order = 120)]
pub(crate) struct FrameFlags {
    /// Take matching frames out, and charge their cost to their callers; repeatable
    #[arg(long, value_name = "REGEX")]
    hide: Vec<Pattern>,
    /// Charge inlined functions to those that they were compiled into
    #[arg(long)]
    no_inline: bool,
    /// Which frames stacks keep
    #[arg(long, value_enum, ignore_case = true, default_value = "all")]
    frames: Frames,
    /// A binary, debug file or folder with which to name code that was recorded without names;
    /// repeatable
    #[arg(long, value_name = "PATH")]
    symbols: Vec<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum Frames {
    All,
    /// Only the functions of Python, Java, JavaScript and the like
    Language,
}

#[derive(clap::Args)]
#[command(next_help_heading = HEADING, next_display_order = 130)]
pub(crate) struct NameFlag {
    /// Show whole names, with their hashes, the standard library's inlined frames, the plumbing of runtimes, and the addresses of unnamed code
    #[arg(long)]
    pub(crate) verbatim: bool,
}

/// How a report is printed.
#[derive(clap::Args)]
pub(crate) struct PrintFlags {
    #[command(flatten)]
    pub(crate) names: NameFlag,
    /// How tables are printed
    #[arg(long, value_enum, ignore_case = true, default_value = "text")]
    #[arg(help_heading = HEADING, display_order = 140)]
    pub(crate) format: Format,
}

#[derive(clap::Args)]
#[command(next_help_heading = HEADING, next_display_order = 150)]
pub(crate) struct AllFlag {
    /// Leave no row out
    #[arg(long)]
    pub(crate) all: bool,
}

/// How a report that may leave rows out is printed.
#[derive(clap::Args)]
pub(crate) struct TableFlags {
    #[command(flatten)]
    pub(crate) print: PrintFlags,
    #[command(flatten)]
    pub(crate) rows: AllFlag,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum Format {
    Text,
    Csv,
    Json,
    #[value(alias = "md")]
    Markdown,
}

/// How the two sides of a diff compare.
#[derive(clap::Args)]
pub(crate) struct DiffFlags {
    /// Compare the cost of an operation, where a run did N before and M after; or of a `run` or a
    /// `second` [default: a run for commands and files, else a second]
    #[arg(long, value_name = "N,M", value_parser = parse_basis)]
    per: Option<Basis>,
    /// Compare shares of the total
    #[arg(long, conflicts_with = "per")]
    share: bool,
    /// Take the repeated measurements in turns through each side's time, so that a swing in load,
    /// as from day to night, is no noise
    #[arg(long)]
    interleave: bool,
    /// Edit function names first, as in s/_v[0-9]+//; repeatable
    #[arg(long, value_name = "EXPR")]
    mod_funcname: Vec<Substitution>,
    /// Edit file names first, as in s/version[0-9]/versionN/; repeatable
    #[arg(long, value_name = "EXPR")]
    mod_filename: Vec<Substitution>,
}

impl SharedFlags {
    pub(crate) fn query(&self) -> Query {
        self.source.query(&self.table.print.names)
    }
}

impl SourceFlags {
    pub(crate) fn query(&self, names: &NameFlag) -> Query {
        let SampleFlags { focus, ignore, kind, event } = &self.samples;
        let mut query = self.labels.query();
        self.frames.add_to(&mut query);
        query.stacks.focus = focus.iter().map(|pattern| pattern.0.clone()).collect();
        query.stacks.ignore = ignore.iter().map(|pattern| pattern.0.clone()).collect();
        let NameFlag { verbatim } = *names;
        Query { kind: *kind, event: event.clone(), verbatim, shows_addresses: verbatim, ..query }
    }
}

impl StoreFlag {
    pub(crate) fn location(&self) -> StoreLocation {
        StoreLocation(self.store.clone())
    }
}

impl LabelFlags {
    pub(crate) fn query(&self) -> Query {
        Query { store: self.store.location(), labels: self.labels.clone(), ..Query::default() }
    }
}

impl FrameFlags {
    pub(crate) fn add_to(&self, query: &mut Query) {
        query.stacks.hide = self.hide.iter().map(|pattern| pattern.0.clone()).collect();
        query.stacks.no_inline = self.no_inline;
        query.stacks.only_language = self.frames == Frames::Language;
        query.symbols =
            Some(Arc::new(Library::new(self.symbols.clone(), || Server::tls().build())));
    }
}

impl TableFlags {
    pub(crate) fn is_for_people(&self) -> bool {
        matches!(self.print.format, Format::Text | Format::Markdown)
    }

    /// How many rows to show. Scripts get all of them unless they ask for fewer.
    pub(crate) fn limit(&self, asked: Option<usize>) -> usize {
        match asked {
            _ if self.rows.all => usize::MAX,
            Some(rows) => rows,
            None if self.is_for_people() => USUAL_ROWS,
            None => usize::MAX,
        }
    }
}

impl DiffFlags {
    pub(crate) fn check_for_resident(&self) -> anyhow::Result<()> {
        anyhow::ensure!(
            !self.are_given(),
            "resident memory is compared by its mean; leave out --per, --share and the like"
        );
        Ok(())
    }

    pub(crate) fn are_given(&self) -> bool {
        self.per.is_some()
            || self.share
            || self.interleave
            || !self.mod_funcname.is_empty()
            || !self.mod_filename.is_empty()
    }

    pub(crate) fn options(&self, by: By) -> Options {
        Options {
            by,
            basis: if self.share { Some(Basis::Share) } else { self.per },
            interleaves: self.interleave,
            function_edits: self.mod_funcname.clone(),
            file_edits: self.mod_filename.clone(),
            ..Options::default()
        }
    }
}

/// A percentage, as a part of 1.
pub(crate) fn fraction(text: &str) -> Result<f64, &'static str> {
    match text.trim().trim_end_matches('%').trim_end().parse::<f64>() {
        Ok(part) if part > 0.0 && part < 1.0 && !text.contains('%') => {
            Err("it could be a fraction or a percentage; end it in %")
        }
        Ok(percent) if percent >= 0.0 && percent.is_finite() => Ok(percent / 100.0),
        _ => Err("write it as 2% or 0.5%"),
    }
}
