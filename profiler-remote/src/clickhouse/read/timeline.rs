//! Totals over time, by one label.

use std::collections::BTreeMap;

use profiler_model::Cost;

use super::{Question, nothing, scope};
use crate::Point;
use crate::fleet::{Result, WINDOW};
use crate::time::{self, nanoseconds};

const MAX_TOTALS: usize = 1_000_000;

impl Question<'_> {
    /// Each point spans a whole number of the usual windows, so that no host has more of them in
    /// one point than in the next.
    pub(in crate::fleet) fn timeline(&self, key: &str, points: usize) -> Result<Vec<Point>> {
        let ((mut start, mut end), window) = (self.extent(), self.usual_window());
        // Beyond the range lie only the ends of some hosts' windows.
        if let Some(range) = scope::range_of(self.selection) {
            (start, end) = (start.max(nanoseconds(range.start)), end.min(nanoseconds(range.end)));
        }
        let reach = end.saturating_sub(start).saturating_sub(1).max(0);
        let windows = reach / window / points.clamp(1, 1 << 20) as i64 + 1;
        let length = window.saturating_mul(windows);
        type Row = (i64, u8, String, (i64, i64), u64, u64);
        let rows: Vec<Row> = self.client.select(&format!(
            "SELECT toInt64(intDiv(least(greatest(time - {start}, 0), {reach}), {length})) AS step, kind = '{WINDOW}' AS is_window,
                    {} AS found, min(start), max(start + duration), sum(total_count), sum(total_nanoseconds)
             FROM samples FINAL PREWHERE {} GROUP BY step, is_window, found ORDER BY step, found LIMIT {}",
            scope::label(key),
            self.scope.windows_and_samples(self.selection),
            MAX_TOTALS + 1
        ))?;
        if rows.len() > MAX_TOTALS {
            let key = key.escape_debug();
            return Err(nothing(format!(
                "{key} has too many values for a timeline; take a shorter range, or narrow it by label"
            )));
        }
        let is_one_host = self.hosts() == 1;
        let mut points = BTreeMap::<i64, ((i64, i64), Vec<_>)>::new();
        for (step, is_window, value, span, count, sum) in rows {
            let (extent, totals) = points.entry(step).or_insert((span, Vec::new()));
            *extent = (extent.0.min(span.0), extent.1.max(span.1));
            totals.extend((is_window == 0).then_some((value, Cost { count, value: sum })));
        }
        let point = |(step, (extent, totals)): (i64, _)| {
            // The windows of several hosts reach over both ends, and their extent would thin the rate.
            let from = start.saturating_add(step.saturating_mul(length));
            let (from, to) =
                if is_one_host { extent } else { (from, from.saturating_add(length).min(end)) };
            Point { span: time::span(from, to), totals }
        };
        Ok(points.into_iter().map(point).collect())
    }
}
