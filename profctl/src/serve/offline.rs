//! The offline report: the page, with the answers that it would ask a server for.

use std::io::{self, Write};

use anyhow::anyhow;
use flate2::Compression;
use flate2::write::GzEncoder;
use profiler_report::{By, SortBy};
use serde::de::DeserializeOwned;

use super::failure::Result;
use super::page::Page;
use super::params::{MOST_FRAMES, MOST_ROWS};
use super::query_string::QueryString;
use super::reply::Reply;
use super::viewer::Viewer;
use super::{catalog, diff, memory, profile, scaling, totals};

/// How many callers and callees of each function are kept.
const NEIGHBOURS: usize = 200;

pub(crate) struct OfflineReport {
    html: String,
}

/// A compressed JSON list of `[route, parameters, status, body]`, not yet closed.
struct Answers<'a> {
    viewer: &'a Viewer,
    list: GzEncoder<Vec<u8>>,
    is_empty: bool,
}

impl OfflineReport {
    /// Reports on the viewer's first source, or on the diff of its sources.
    pub(crate) fn make(viewer: &Viewer, is_diff: bool) -> anyhow::Result<Self> {
        let viewer = viewer.with_named_sources()?;
        let answers = Answers::collect(&viewer, is_diff).map_err(|why| anyhow!(why.message))?;
        Ok(Self { html: Page::new(Some(&answers))?.html })
    }

    pub(crate) fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        out.write_all(self.html.as_bytes())
    }
}

/// With this parameter, a source is read once for all answers.
fn snapshot() -> QueryString {
    QueryString::default().with("snapshot", "report")
}

impl<'a> Answers<'a> {
    fn collect(viewer: &'a Viewer, is_diff: bool) -> Result<Vec<u8>> {
        let list = GzEncoder::new(Vec::new(), Compression::new(4));
        let mut answers = Self { viewer, list, is_empty: true };
        answers.ask("session", catalog::session, QueryString::default())?;
        let first = viewer.sources.first().map_or("", String::as_str);
        if is_diff {
            let params = match viewer.sources.as_slice() {
                [before, after] => snapshot().with("before", before).with("after", after),
                _ => snapshot().with("source", first),
            };
            // A report whose main view fails is not written.
            let sides = params.read()?;
            if viewer.query.is_of_resident() {
                answers.add(
                    "resident-diff",
                    &params,
                    Ok(memory::resident_diff(viewer, params.read()?)?),
                )?;
                for by in QueryString::parse(&viewer.first_view).all("by") {
                    answers.ask(
                        "resident-diff",
                        memory::resident_diff,
                        params.clone().with("by", by),
                    )?;
                }
            } else {
                viewer.comparison(&sides)?;
                answers.ask("diff", diff::table, params.clone().with("limit", MOST_ROWS))?;
                for graph in [params.clone(), params.with("inverted", true)] {
                    answers.ask("diff-flame", diff::flame, graph)?;
                }
            }
            for side in diff::both_sides(viewer, &sides)?.unwrap_or(vec![first.to_owned()]) {
                answers.add_profile(&side)?;
            }
        } else {
            profile::by_function(viewer, &snapshot().with("source", first).read()?)?;
            answers.add_profile(first)?;
        }
        answers.list.write_all(b"]")?;
        Ok(answers.list.finish()?)
    }

    fn add_profile(&mut self, source: &str) -> Result<()> {
        let params = || snapshot().with("source", source);
        self.add_scaling(source)?;
        self.ask("summary", profile::summary, params())?;
        let view = QueryString::parse(&self.viewer.first_view);
        let stacked = view.all("stack").fold(params(), |params, key| params.with("by", key));
        self.ask("timeline", totals::timeline, stacked)?;
        if self.viewer.query.is_of_resident() {
            let by = view.all("by").fold(params(), |params, key| params.with("by", key));
            return self.ask("resident", memory::resident, by.with("limit", MOST_ROWS));
        }
        for graph in [params(), params().with("inverted", true)] {
            self.ask("flame", profile::flame, graph.with("limit", MOST_FRAMES))?;
        }
        let usual = ["function", "line", "file", "module"];
        for by in usual.into_iter().chain(view.all("by").filter(|by| !usual.contains(by))) {
            self.ask("top", profile::top, params().with("by", by).with("limit", MOST_ROWS))?;
        }
        let Ok(summed) = profile::by_function(self.viewer, &params().read()?) else {
            return Ok(());
        };
        let top =
            profiler_report::top(&summed.profile, &By::Function, SortBy::TotalCost, MOST_ROWS)?;
        let names: Vec<_> = top.rows.iter().map(|row| row.name.as_str()).collect();
        for callers in profiler_report::callers_of_each(&summed.profile, &names, NEIGHBOURS) {
            let reply = profile::callers_reply(&callers, &[]);
            self.add("callers", &params().with("function", &callers.function), reply)?;
        }
        Ok(())
    }

    fn add_scaling(&mut self, source: &str) -> Result<()> {
        let params = || QueryString::default().with("source", source);
        self.ask("threads", scaling::threads, params())?;
        let Ok(speedup) = self.viewer.query.speedup(source.as_ref()) else { return Ok(()) };
        self.add("speedup", &params(), scaling::speedup_reply(&speedup))?;
        for run in &speedup.report.runs {
            let of_run = params().with("where", format!("threads={}", run.threads));
            self.ask("threads", scaling::threads, of_run)?;
        }
        Ok(())
    }

    fn ask<P: DeserializeOwned>(
        &mut self,
        route: &str,
        handler: fn(&Viewer, P) -> Result<Reply>,
        params: QueryString,
    ) -> Result<()> {
        let reply = handler(self.viewer, params.read()?);
        self.add(route, &params, reply)
    }

    /// A failure is an answer too: the page says, for one, that a profile has no line numbers.
    fn add(&mut self, route: &str, params: &QueryString, reply: Result<Reply>) -> Result<()> {
        let (status, body) = match reply {
            Ok(reply) => (200, reply.body),
            Err(failure) => (failure.status.as_u16(), failure.to_json().into_bytes()),
        };
        let separator = if self.is_empty { '[' } else { ',' };
        self.is_empty = false;
        let head = format!(r#"{separator}["{route}",{},{status},"#, serde_json::to_string(params)?);
        self.list.write_all(&[head.as_bytes(), &body, b"]"].concat())?;
        Ok(())
    }
}
