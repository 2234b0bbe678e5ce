//! `profctl serve`, and the offline report that holds the same page.
//!
//! A request passes [`guard`], waits in a lane of [`http`], and is answered by one of [`routes`],
//! which turns its [`params`] into a question for the [`viewer`].

mod cache;
mod catalog;
mod changes;
mod diff;
mod download;
mod events;
mod failure;
mod guard;
mod http;
mod memory;
mod offline;
mod page;
mod params;
mod profile;
mod query_string;
mod reply;
mod routes;
mod scaling;
mod totals;
mod viewer;

use std::ffi::OsString;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use guard::Guard;
pub(crate) use offline::OfflineReport;
use profiler_report::By;
use tokio::net::TcpListener;
pub(crate) use viewer::Viewer;

use crate::flags::{AllFlag, DiffFlags, NameFlag, SourceFlags};
use crate::outcome::Outcome;
use crate::output;

/// Explore the store, or the files that are given, in a browser
#[derive(clap::Args)]
pub(crate) struct Args {
    /// Files, folders, recordings or time ranges to start with [default: the store]
    #[arg(value_name = "SOURCE")]
    sources: Vec<OsString>,
    /// A port, an address or both, as in 8080 or 0.0.0.0:8080. Without a port, a free one
    #[arg(long, default_value = "127.0.0.1", value_name = "ADDR", value_parser = address)]
    listen: SocketAddr,
    /// A name by which browsers may reach the server, as through a proxy; repeatable
    #[arg(long, value_name = "NAME")]
    allow_host: Vec<String>,
    /// A folder of source files, whose lines the page may show; repeatable
    #[arg(short = 'I', long, value_name = "DIR")]
    source_dir: Vec<PathBuf>,
    #[command(flatten)]
    terms: DiffFlags,
    #[command(flatten)]
    filters: SourceFlags,
    #[command(flatten)]
    names: NameFlag,
    #[command(flatten)]
    rows: AllFlag,
}

impl Args {
    pub(crate) fn run(self) -> Result<Outcome> {
        let query = self.filters.query(&self.names);
        let options = self.terms.options(By::Function);
        let mut viewer = Viewer::open(&self.sources, query, options, self.rows.all)?;
        for dir in &self.source_dir {
            ensure!(dir.is_dir(), "--source-dir {} is no folder", dir.display());
        }
        viewer.source_dirs = self.source_dir;
        viewer.check()?;
        let guard = Guard::new(self.listen.ip(), self.allow_host)?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        runtime.block_on(async {
            let listener = TcpListener::bind(self.listen).await.with_context(|| {
                format!("cannot listen on {} (choose another with --listen)", self.listen)
            })?;
            let address = listener.local_addr()?;
            if !address.ip().is_loopback() {
                output::tell([format!(
                    "Warning: other machines can reach {address}, and the token and the profiles cross the network unencrypted. An SSH tunnel is safer."
                )]);
            }
            output::tell(["Open this in a browser. Whoever has it can read the profiles. Ctrl-C stops."]);
            output::to_stdout(|out| writeln!(out, "{}", guard.url(address)))?;
            axum::serve(listener, http::router(viewer, guard)).await?;
            Ok(Outcome::Fine)
        })
    }
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let text = text.trim().to_ascii_lowercase().replace("localhost", "127.0.0.1");
    let only_port = || text.strip_prefix(':').unwrap_or(&text).parse::<u16>();
    let only_address = || text.trim_matches(['[', ']']).parse::<IpAddr>();
    text.parse()
        .or_else(|_| only_port().map(|port| (Ipv4Addr::LOCALHOST, port).into()))
        .or_else(|_| only_address().map(|address| (address, 0).into()))
        .map_err(|_| "write a port, an IP address or both, as in 8080 or 127.0.0.1:8080")
}

#[test]
fn a_port_alone_stays_on_loopback() {
    for text in ["8080", ":8080", "LocalHost:8080", " 127.0.0.1:8080"] {
        assert_eq!(address(text), Ok((Ipv4Addr::LOCALHOST, 8080).into()), "{text}");
    }
    assert_eq!(address("::1").map(|address| address.to_string()).as_deref(), Ok("[::1]:0"));
    assert!(address("example.org:80").is_err());
}
