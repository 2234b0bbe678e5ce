//! The table of routes under `/api/v1/`.

use axum::http::StatusCode;

use super::failure::{Failure, Result};
use super::query_string::QueryString;
use super::reply::Reply;
use super::viewer::Viewer;
use super::{catalog, changes, diff, download, events, memory, profile, scaling, totals};

/// Requests wait only for others of their lane.
#[derive(Clone, Copy)]
pub(super) enum Lane {
    Catalog,
    Totals,
    Stacks,
}

pub(super) struct Route {
    name: &'static str,
    pub(super) lane: Lane,
    pub(super) answer: fn(&Viewer, &QueryString) -> Result<Reply>,
}

/// The type of the handler's second argument says which parameters the route takes.
macro_rules! route {
    ($name:literal, $lane:ident, $handler:path) => {
        Route {
            name: $name,
            lane: Lane::$lane,
            answer: |viewer, params| $handler(viewer, params.read()?),
        }
    };
}

const ROUTES: &[Route] = &[
    route!("session", Catalog, catalog::session),
    route!("recordings", Catalog, catalog::recordings),
    route!("resolve", Totals, catalog::resolve),
    route!("timeline", Totals, totals::timeline),
    route!("labels", Totals, totals::labels),
    route!("values", Totals, totals::values),
    route!("types", Totals, memory::types),
    route!("resident", Stacks, memory::resident),
    route!("resident-diff", Stacks, memory::resident_diff),
    route!("deploys", Totals, changes::deploys),
    route!("changes", Stacks, changes::changes),
    route!("summary", Stacks, profile::summary),
    route!("flame", Stacks, profile::flame),
    route!("search", Stacks, profile::search),
    route!("top", Stacks, profile::top),
    route!("callers", Stacks, profile::callers),
    route!("lines", Stacks, profile::lines),
    route!("stalls", Stacks, events::stalls),
    route!("tracks", Stacks, events::tracks),
    route!("diff", Stacks, diff::table),
    route!("diff-flame", Stacks, diff::flame),
    route!("speedup", Stacks, scaling::speedup),
    route!("threads", Stacks, scaling::threads),
    route!("download", Stacks, download::answer),
];

impl Route {
    pub(super) fn find(name: &str) -> Result<&'static Self> {
        ROUTES.iter().find(|route| route.name == name).ok_or_else(|| {
            let names: Vec<_> = ROUTES.iter().map(|route| route.name).collect();
            let why = format!("there is no such route; under /api/v1/ are {}", names.join(", "));
            Failure::new(StatusCode::NOT_FOUND, why)
        })
    }
}
