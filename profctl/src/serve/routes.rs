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
    StackParams,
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
    route!("resident", StackParams, memory::resident),
    route!("resident-diff", StackParams, memory::resident_diff),
    route!("deploys", Totals, changes::deploys),
    route!("changes", StackParams, changes::changes),
    route!("summary", StackParams, profile::summary),
    route!("flame", StackParams, profile::flame),
    route!("search", StackParams, profile::search),
    route!("top", StackParams, profile::top),
    route!("callers", StackParams, profile::callers),
    route!("lines", StackParams, profile::lines),
    route!("stalls", StackParams, events::stalls),
    route!("tracks", StackParams, events::tracks),
    route!("diff", StackParams, diff::table),
    route!("diff-flame", StackParams, diff::flame),
    route!("speedup", StackParams, scaling::speedup),
    route!("threads", StackParams, scaling::threads),
    route!("download", StackParams, download::answer),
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
