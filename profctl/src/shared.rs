//! The flags that commands share.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use clap::ValueEnum;
use profiler_model::TimeKind;
use profiler_model::filter::Filter;
use profiler_store::{Address, Store};
use regex::Regex;

use crate::source::HeldFiles;

/// How many rows a table for people has unless told otherwise.
const ROWS: usize = 25;

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Shared options", next_display_order = 100)]
pub(crate) struct Shared {
    /// The store to read: a folder, or clickhouse://HOST:PORT/DATABASE [default: the service's and your own]
    #[arg(
        long,
        global = true,
        env = "PROFILERD_STORE",
        hide_env_values = true,
        value_name = "DIR|URL"
    )]
    store: Option<PathBuf>,
    /// Keep the samples with this label; repeatable
    #[arg(long = "where", global = true, value_name = "KEY=VALUE", value_parser = label)]
    pub(crate) labels: Vec<(String, String)>,
    /// Keep the stacks in which a function, file or binary matches
    #[arg(long, global = true, value_name = "REGEX", value_parser = pattern)]
    pub(crate) focus: Option<Regex>,
    /// Drop the stacks in which one matches
    #[arg(long, global = true, value_name = "REGEX", value_parser = pattern)]
    pub(crate) ignore: Option<Regex>,
    /// Take matching frames out, and charge their cost to their callers
    #[arg(long, global = true, value_name = "REGEX", value_parser = pattern)]
    pub(crate) hide: Option<Regex>,
    /// Charge inlined functions to those that they were compiled into
    #[arg(long, global = true)]
    pub(crate) no_inline: bool,
    /// Which time: cpu, off-cpu or wall. The last two need `profilerd --off-cpu` [default: cpu]
    #[arg(long, global = true)]
    pub(crate) kind: Option<TimeKind>,
    /// Show whole names, with their hashes, and the standard library's inlined frames
    #[arg(long, global = true)]
    pub(crate) verbatim: bool,
    /// The event to read from a file that has several
    #[arg(long, global = true, value_name = "NAME")]
    pub(crate) event: Option<String>,
    /// How tables are printed
    #[arg(long, global = true, value_enum, ignore_case = true, default_value = "text")]
    pub(crate) format: Format,
    /// Leave no row out
    #[arg(long, global = true)]
    pub(crate) all: bool,
    /// Where sources come from requests, the only files that they can name.
    #[arg(skip)]
    pub(crate) held: Option<Arc<HeldFiles>>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum Format {
    Text,
    Csv,
    Json,
    #[value(alias = "md")]
    Markdown,
}

impl Shared {
    pub(crate) fn open_store(&self) -> Result<Store> {
        if let Some(address) = self.server()? {
            return Ok(Store::connect(address)?);
        }
        match &self.store {
            Some(dir) => Ok(Store::open(dir)?),
            None => Ok(Store::open_default()),
        }
    }

    /// The store, if it is on a server.
    pub(crate) fn server(&self) -> Result<Option<Address>> {
        let url = self.store.as_ref().filter(|store| Address::is_url(store));
        Ok(url.map(|url| url.to_string_lossy().parse()).transpose()?)
    }

    /// These flags, with the files among `sources` read, unless they have been.
    pub(crate) fn holding(&self, sources: &[OsString]) -> Result<Self> {
        let read = || HeldFiles::read(sources, self).map(Arc::new);
        Ok(Self { held: Some(self.held.clone().map_or_else(read, Ok)?), ..self.clone() })
    }

    /// Whether stacks are kept or dropped by what they hold.
    pub(crate) fn picks_stacks(&self) -> bool {
        self.focus.is_some() || self.ignore.is_some()
    }

    pub(crate) fn filter(&self) -> Filter {
        let [focus, ignore, hide] = [&self.focus, &self.ignore, &self.hide].map(Clone::clone);
        Filter { focus, ignore, hide, no_inline: self.no_inline }
    }

    pub(crate) fn is_for_people(&self) -> bool {
        matches!(self.format, Format::Text | Format::Markdown)
    }

    /// How many rows to show. Scripts get all of them unless they ask for fewer.
    pub(crate) fn limit(&self, asked: Option<usize>) -> usize {
        asked.or(self.is_for_people().then_some(ROWS)).filter(|_| !self.all).unwrap_or(usize::MAX)
    }
}

pub(crate) fn label(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text
        .split_once('=')
        .filter(|(key, _)| !key.trim().is_empty())
        .ok_or("write it as KEY=VALUE")?;
    Ok((key.trim().to_owned(), value.to_owned()))
}

pub(crate) fn pattern(text: &str) -> Result<Regex, String> {
    Regex::new(text).map_err(|error| {
        let error = error.to_string();
        let cause = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
        format!("{cause}; it is a regular expression, so put \\ before a literal ( [ {{ + * or ?")
    })
}
