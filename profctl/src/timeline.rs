//! `profctl timeline`: cost over time, as a chart of characters.

use std::ffi::OsString;
use std::io::{self, Write};

use anyhow::Result;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use profiler_model::{Unit, label};
use profiler_query::{Timeline, TimelinePoint};
use profiler_report::memory::{NOTABLE, kill_sentences};
use profiler_report::render::{Block, Field, Report, Style, write_csv};
use profiler_report::{bytes, number, signed_bytes, time};
use profiler_store::TimeRange;
use serde::Serialize;

use crate::flags::{PrintFlags, SourceFlags};
use crate::outcome::Outcome;
use crate::output;

const BARS: [char; 9] = [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
/// Where nothing was recorded.
const GAP: char = '·';
/// On the axis, where the kernel killed a process for lack of memory.
const KILL: char = '✗';
const HEIGHT: usize = 8;
/// The columns to the left of the chart, and for the cost to the right of a value's row.
const MARGIN: usize = 18;
const COST_WIDTH: usize = 10;
const USUAL_WIDTH: usize = 100;

/// Draw cost over time
#[derive(clap::Args)]
pub(crate) struct Args {
    /// A recording, a time range, or the text of `perf script` [default: the newest recording]
    source: Option<OsString>,
    /// The label whose values get a row each, such as unit, thread, tid or wait
    #[arg(long, default_value = label::COMM, value_name = "LABEL")]
    by: String,
    /// At most about this many steps [default: as many as fit]
    #[arg(long, value_parser = clap::value_parser!(u16).range(1..=5000))]
    points: Option<u16>,
    #[command(flatten)]
    filters: SourceFlags,
    #[command(flatten)]
    print: PrintFlags,
}

#[derive(Serialize)]
struct Chart {
    #[serde(flatten)]
    timeline: Timeline,
}

impl Args {
    pub(crate) fn run(self) -> Result<Outcome> {
        let (query, source) =
            (self.filters.query(&self.print.names), self.source.unwrap_or_default());
        let points = self.points.map_or(columns(&output::style(&self.print)), usize::from);
        let (timeline, notes) = query.timeline_with_notes(&source, &self.by, points)?;
        output::print(&Chart { timeline }, &notes, &self.print)?;
        Ok(Outcome::Fine)
    }
}

fn columns(style: &Style) -> usize {
    style.width.unwrap_or(USUAL_WIDTH).clamp(MARGIN + COST_WIDTH + 24, 400) - MARGIN - COST_WIDTH
}

fn total(point: &TimelinePoint) -> f64 {
    point.costs.iter().sum::<f64>() + point.other
}

impl Chart {
    /// What a rate counts.
    fn noun(&self) -> String {
        match &self.timeline.unit {
            Unit::Nanoseconds if self.timeline.has_waits => "threads".to_owned(),
            Unit::Nanoseconds => "cores".to_owned(),
            Unit::Bytes => "a second".to_owned(),
            other => format!("{} a second", other.name()),
        }
    }

    fn rate(&self, cost: f64, length: std::time::Duration) -> f64 {
        if self.timeline.level {
            return cost;
        }
        let scale = if self.timeline.unit == Unit::Nanoseconds { 1e9 } else { 1.0 };
        cost / scale / length.as_secs_f64().max(1e-9)
    }

    fn cost(&self, cost: f64) -> String {
        match self.timeline.unit {
            Unit::Nanoseconds => time(cost),
            Unit::Bytes => bytes(cost),
            _ => number(cost),
        }
    }

    fn rate_text(&self, rate: f64) -> String {
        if self.timeline.unit == Unit::Bytes { bytes(rate.round()) } else { format!("{rate:.2}") }
    }

    /// The name of a series, or after the last that of all others.
    fn title(&self, at: usize) -> String {
        let Timeline { series, names, left_out, by, .. } = &self.timeline;
        match series.get(at).map(|it| (&it.name, names.get(&it.name))) {
            Some((pid, Some(process))) => format!("{pid} {process}"),
            Some((name, None)) if name.is_empty() => format!("[no {by}]"),
            Some((name, None)) => name.clone(),
            None => format!("[{left_out} more]"),
        }
    }

    /// The range that is drawn. Whole windows may reach beyond the one that was asked for.
    fn range(&self) -> TimeRange {
        let Timeline { range, points, .. } = &self.timeline;
        let start = points.first().map_or(range.start, |it| it.span.start.min(range.start));
        TimeRange { start, end: points.last().map_or(range.end, |it| it.span.end.max(range.end)) }
    }

    /// By column, the highest rate of the points that have their middle in it or else cover it.
    fn rates(&self, columns: usize, cost: impl Fn(&TimelinePoint) -> f64) -> Vec<Option<f64>> {
        let range = self.range();
        let column = |time: Timestamp| {
            let offset = time.duration_since(range.start).as_secs_f64();
            offset / range.length().as_secs_f64() * columns as f64
        };
        let mut rates = vec![None; columns];
        for point in &self.timeline.points {
            let [start, end] = [point.span.start, point.span.end].map(column);
            let first = (start.round() as usize).min(start.midpoint(end) as usize).min(columns - 1);
            for rate in &mut rates[first..(end.round() as usize).clamp(first + 1, columns)] {
                *rate = Some(self.rate(cost(point), point.span.length()).max(rate.unwrap_or(0.0)));
            }
        }
        rates
    }

    fn clock(&self, time: Timestamp) -> String {
        let length = self.range().length().as_secs();
        if let Some(origin) = self.timeline.origin {
            let digits = if length < 5 { 3 } else { 1 };
            return format!("{:.digits$}s", time.duration_since(origin).as_secs_f64());
        }
        let format = match length {
            ..5 => "%T%.3f",
            5..60 => "%T%.1f",
            60..3600 => "%T",
            3600..72_000 => "%R",
            _ => "%m-%d %R",
        };
        time.to_zoned_datetime(TimeZone::system()).strftime(format).to_string()
    }

    fn headline(&self) -> String {
        let points = &self.timeline.points;
        let rate = |point: &TimelinePoint| self.rate(total(point), point.span.length());
        let peak = points.iter().rev().max_by(|a, b| rate(a).total_cmp(&rate(b)));
        let Some(peak) = peak else { return "Nothing was recorded.".to_owned() };
        if let ([first, ..], [.., last], true) = (&points[..], &points[..], self.timeline.level) {
            let [first, last, most] = [first, last, peak].map(|point| self.cost(total(point)));
            let growth = self.timeline.grew.first().filter(|&&grew| grew >= NOTABLE);
            let growth =
                growth.map(|&grew| format!("{} grew most, by {}. ", self.title(0), bytes(grew)));
            let when = self.clock(peak.span.start);
            return format!(
                "{}In all, {first} -> {last}, and at most {most} from {when}.",
                growth.unwrap_or_default()
            );
        }
        let (cost, length) =
            (points.iter().map(total).sum(), points.iter().map(|it| it.span.length()).sum());
        format!(
            "Total {}: {} {} on average, and at most {}, for the {} from {}.",
            self.cost(cost),
            self.rate_text(self.rate(cost, length)),
            self.noun(),
            self.rate_text(rate(peak)),
            time(peak.span.length().as_nanos() as f64),
            self.clock(peak.span.start),
        )
    }

    /// The axis with its ticks, and their times.
    fn axis(&self, columns: usize) -> [String; 2] {
        let range = self.range();
        let width = self.clock(range.end).len() + 3;
        let (mut line, mut times) = (vec!['─'; columns], String::new());
        for column in
            (0..columns).step_by(width).filter(|column| column + width <= columns + COST_WIDTH)
        {
            line[column] = '┬';
            let offset = range.length().mul_f64(column as f64 / columns as f64);
            times += &format!("{:width$}", self.clock(range.start + offset));
        }
        for kill in &self.timeline.kills {
            let part =
                kill.time.duration_since(range.start).as_secs_f64() / range.length().as_secs_f64();
            line[((part * columns as f64) as usize).min(columns - 1)] = KILL;
        }
        let line = String::from_iter(line);
        [format!("{:>1$}{line}", "0 └", MARGIN), format!("{:MARGIN$}{times}", "")]
    }

    /// A row for each of the label's values, all on one scale. Levels have each their own, and
    /// end with their growth.
    fn rows(&self, columns: usize) -> Vec<String> {
        let Timeline { series, left_out, points, level, grew, .. } = &self.timeline;
        let cost =
            |point: &TimelinePoint, at: usize| point.costs.get(at).copied().unwrap_or(point.other);
        let count = series.len() + usize::from(*left_out > 0);
        let rates: Vec<_> = (0..count).map(|at| self.rates(columns, |it| cost(it, at))).collect();
        let peak = highest(&rates.concat());
        let row = |(at, rates): (usize, &Vec<_>)| {
            let (name, peak) = (self.title(at), if *level { highest(rates) } else { peak });
            let sum = match level {
                true => grew.get(at).map(|&grew| signed_bytes(grew)).unwrap_or_default(),
                false => self.cost(points.iter().map(|point| cost(point, at)).sum()),
            };
            let room = MARGIN - 2;
            format!("{name:>room$.room$} │{}{sum:>COST_WIDTH$}", bars(rates, peak, 1, 0))
        };
        rates.iter().enumerate().map(row).collect()
    }
}

fn highest(rates: &[Option<f64>]) -> f64 {
    rates.iter().flatten().copied().fold(f64::MIN_POSITIVE, f64::max)
}

/// One line of a chart that is `height` lines high; 0 is the lowest. Any cost at all shows.
fn bars(rates: &[Option<f64>], peak: f64, height: usize, line: usize) -> String {
    let bar = |rate: &Option<f64>| match rate {
        Some(rate) => {
            let eighths =
                (rate / peak * (8 * height) as f64).round().max(f64::from(u8::from(*rate > 0.0)));
            BARS[(eighths as usize).saturating_sub(8 * line).min(8)]
        }
        None if line == 0 => GAP,
        None => ' ',
    };
    rates.iter().map(bar).collect()
}

impl Report for Chart {
    fn blocks(&self, style: &Style) -> Vec<Block> {
        let Timeline { series, gaps, .. } = &self.timeline;
        let columns = columns(style);
        let rates = self.rates(columns, total);
        let peak = highest(&rates);
        let line = |line| {
            let level = peak * (line + 1) as f64 / HEIGHT as f64;
            let mark = if (line + 1) % 4 == 0 {
                format!("{} ┤", self.rate_text(level))
            } else {
                "│".to_owned()
            };
            format!("{mark:>MARGIN$}{}", bars(&rates, peak, HEIGHT, line))
        };
        let mut lines: Vec<_> = (0..HEIGHT).rev().map(line).chain(self.axis(columns)).collect();
        if series.iter().any(|one| !one.name.is_empty()) && series.len() > 1 {
            lines.extend([String::new()].into_iter().chain(self.rows(columns)));
        }
        let mut blocks = vec![Block::Heading(self.headline()), Block::Chart(lines)];
        let is_short = |point: &TimelinePoint| point.span.length().as_secs() == 0;
        let is_cpu_time = self.timeline.unit == Unit::Nanoseconds && !self.timeline.has_waits;
        if is_cpu_time && self.timeline.points.iter().all(is_short) {
            blocks.push(Block::Sentence(
                "Steps this short have few samples, so a steady loop can look like bursts; `profctl stalls` tells them apart.".to_owned(),
            ));
        }
        let kills = kill_sentences(&self.timeline.kills).into_iter();
        blocks.extend(kills.map(|kill| Block::Sentence(format!("{KILL} {kill}"))));
        if !gaps.is_empty() {
            blocks.push(Block::Sentence(format!("{GAP} marks where nothing was recorded.")));
        }
        blocks
    }

    /// A line for each point and value. The value `[other]` stands for those that are left out.
    fn write_csv(&self, out: &mut dyn Write) -> io::Result<()> {
        let Timeline { series, points, left_out, by, .. } = &self.timeline;
        let times: Vec<_> = points
            .iter()
            .map(|it| [it.span.start, it.span.end].map(|time| time.to_string()))
            .collect();
        let names =
            || series.iter().map(|it| &*it.name).chain((*left_out > 0).then_some("[other]"));
        let rows = points.iter().zip(&times).flat_map(|(point, [start, end])| {
            names().zip(point.costs.iter().chain([&point.other])).map(|(name, &cost)| {
                [Field::Text(start), Field::Text(end), Field::Text(name), Field::Number(cost)]
            })
        });
        write_csv(["start", "end", by, "cost"], rows, out)
    }
}
