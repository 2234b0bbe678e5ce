//! Finding the streams that have windows in a selection's time.

use profiler_model::Labels;
use profiler_store::Selection;

use super::scope::Scope;
use crate::clickhouse::catalog::Catalog;
use crate::clickhouse::client::Client;
use crate::error::{Error, Result};

/// The selected windows of one run, or of a recording that has no runs.
pub(super) struct Stream {
    pub(super) key: u64,
    pub(super) recorder: u64,
    pub(super) host: String,
    pub(super) is_service: bool,
    /// The labels that all its samples have.
    pub(super) labels: Labels,
    pub(super) start: i64,
    pub(super) end: i64,
    pub(super) windows: u64,
    /// The median length of its windows.
    pub(super) usual_window: i64,
    /// The period of its CPU samples, if its windows agree.
    pub(super) period: Option<u64>,
}

/// The streams in order of start, and the scope of their windows. There is at least one.
pub(super) fn find(client: &Client, selection: &Selection) -> Result<(Scope, Vec<Stream>)> {
    let range = selection.range();
    let touching = range.map(|range| Scope::touching(selection, range));
    for scope in [Scope::new(selection)].into_iter().chain(touching) {
        let streams = streams_in(client, &scope)?;
        if !streams.is_empty() {
            return Ok((scope, streams));
        }
    }
    Err(match (range, Catalog(client).span("1")?) {
        (_, None) => Catalog(client).nothing_pushed(),
        (None, _) => Error::nothing_selected(
            "no window of it is stored; it has not arrived yet, or has expired",
        ),
        (Some(range), Some(span)) => profiler_store::Error::nothing_in(range, span).into(),
    })
}

fn streams_in(client: &Client, scope: &Scope) -> Result<Vec<Stream>> {
    type Row =
        ((u64, u64, String, u8), (Vec<String>, Vec<String>), (i64, i64, u64, i64), (u64, u64));
    let rows: Vec<Row> = client.select(&format!(
        "SELECT stream, any(recorder), any(host), any(is_service), any(label_keys), any(label_values),
                min(start), max(start + duration), uniqExact(window_id), toInt64(median(duration)), min(period), max(period)
         FROM samples WHERE {} GROUP BY stream ORDER BY min(start), stream",
        scope.windows()
    ))?;
    let stream = |((key, recorder, host, is_service), (keys, values), times, periods): Row| {
        let (start, end, windows, usual_window) = times;
        let (min_period, max_period) = periods;
        Stream {
            key,
            recorder,
            host,
            is_service: is_service != 0,
            labels: keys.into_iter().zip(values).collect(),
            start,
            end,
            windows,
            usual_window,
            period: Some(min_period).filter(|&period| period > 0 && period == max_period),
        }
    };
    Ok(rows.into_iter().map(stream).collect())
}
