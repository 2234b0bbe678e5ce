//! Totals over time, by one label.

use std::collections::BTreeMap;

use profiler_model::{Aggregation, Cost};
use profiler_store::Point;
use profiler_store::time::{self, nanoseconds};

use super::levels::{Levels, is_level};
use super::plan::Plan;
use crate::clickhouse::sql::label_value;
use crate::error::{Error, Result};

const MAX_TOTALS: usize = 1_000_000;

/// The cost of one series and one value of the label, in one point.
struct Total {
    step: u64,
    /// None for the windows' own rows.
    series: Option<usize>,
    /// Where the answer has a level, a total is of one recorder.
    recorder: u64,
    label: String,
    start: i64,
    end: i64,
    cost: Cost,
}

/// Each point spans a whole number of the usual windows, so that no host has more of them in one
/// point than in the next. A level is its mean in the point.
pub(super) fn points(plan: &Plan, key: &str, points: usize) -> Result<Vec<Point>> {
    let (mut start, mut end) = plan.extent();
    // Beyond the range lie only the ends of some hosts' windows.
    if let Some(range) = plan.selection.range() {
        start = start.max(nanoseconds(range.start));
        end = end.min(nanoseconds(range.end));
    }
    let window = plan.usual_window();
    let reach = end.saturating_sub(start).saturating_sub(1).max(0);
    let length = window.saturating_mul(reach / window / points.clamp(1, 1 << 20) as i64 + 1);
    let step = format!("toUInt64(intDiv(least(greatest(time - {start}, 0), {reach}), {length}))");
    let totals = read_totals(plan, &step, key)?;
    let levels = Levels::read(plan, &step)?;

    let is_one_host = plan.hosts() == 1;
    let point = |totals: &[Total]| {
        let step = totals[0].step;
        // The windows of several hosts reach over both ends, and their extent would thin the rate.
        let (from, to) = if is_one_host {
            let from = totals.iter().map(|total| total.start).min().unwrap_or(start);
            (from, totals.iter().map(|total| total.end).max().unwrap_or(end))
        } else {
            let from = start.saturating_add((step as i64).saturating_mul(length));
            (from, from.saturating_add(length).min(end))
        };
        let scale = |series| levels.scale(step, series, to.saturating_sub(from));
        let scales: Vec<_> = (0..plan.measures.len()).map(scale).collect();
        let mut by_label = BTreeMap::<String, Cost>::new();
        for total in totals {
            let Some(series) = total.series else { continue };
            let mut cost = total.cost;
            if let Some(scale) = &scales[series] {
                let sum = scale.apply(total.recorder, cost.value);
                cost.value = sum.saturating_add(scale.readings / 2) / scale.readings;
            }
            *by_label.entry(total.label.clone()).or_default() += cost;
        }
        let totals = by_label.into_iter().collect();
        Point { span: time::span(from, to), totals, has_events: false }
    };
    Ok(totals.chunk_by(|first, second| first.step == second.step).map(point).collect())
}

/// The totals in order of `step`, which is an SQL expression.
fn read_totals(plan: &Plan, step: &str, key: &str) -> Result<Vec<Total>> {
    let has_level = plan.measures.iter().any(is_level);
    let is_peak = plan.selection.first_type().aggregation == Aggregation::Peak;
    let combine = if is_peak { "max" } else { "sum" };
    type Row = (u64, String, u64, String, (i64, i64), (u64, u64));
    let rows: Vec<Row> = plan.client.select(&format!(
        "SELECT {step} AS step, kind, {} AS reader, {} AS found,
                min(start), max(start + duration), sum(total_count), {combine}(total_nanoseconds)
         FROM samples FINAL PREWHERE {} GROUP BY step, kind, reader, found ORDER BY step LIMIT {}",
        if has_level { "recorder" } else { "materialize(toUInt64(0))" },
        label_value(key),
        plan.windows_and_samples(),
        MAX_TOTALS + 1
    ))?;
    if rows.len() > MAX_TOTALS {
        return Err(Error::too_large(format!(
            "{} has too many values for a timeline",
            key.escape_debug()
        )));
    }
    let total = |(step, kind, recorder, label, (start, end), (count, value)): Row| {
        let series = plan.series_index(&kind);
        Total { step, series, recorder, label, start, end, cost: Cost { count, value } }
    };
    Ok(rows.into_iter().map(total).collect())
}
