//! Changes as text and CSV.

use std::io::{self, Write};

use jiff::Timestamp;
use jiff::tz::TimeZone;
use profiler_model::time::{MINUTE, SECOND};

use super::calendar::{DAY, HOUR, WEEK};
use super::report::{Change, Changes, Growth, Limits, LoadRise, Shape, service_in};
use super::search::FEWEST_SLICES;
use crate::amount::{bytes, counted};
use crate::diff::Verdict;
use crate::render::{Block, Cell, Field, Report, Style, Table, write_csv};

/// More of them are in the JSON.
const MOST_SENTENCES: usize = 5;

/// `7 days`, `12 hours`, `45 seconds`.
pub(crate) fn length(nanoseconds: i64) -> String {
    let units = [
        (2 * DAY - HOUR, DAY, "day"),
        (2 * HOUR - MINUTE, HOUR, "hour"),
        (2 * MINUTE, MINUTE, "minute"),
    ];
    let unit =
        units.into_iter().find(|&(least, unit, _)| nanoseconds >= least || nanoseconds == unit);
    let (_, unit, name) = unit.unwrap_or((0, SECOND, "second"));
    counted(((nanoseconds + unit / 2) / unit).max(0) as u64, name)
}

fn percent(share: f64) -> String {
    if share < 9.95 { format!("{share:.1}%") } else { format!("{share:.0}%") }
}

fn cores(cores: f64) -> String {
    let digits = (1.0 - cores.abs().log10().floor()).clamp(0.0, 4.0) as usize;
    format!("{cores:.digits$}")
}

impl Changes {
    pub fn headline(&self) -> String {
        let (recorded, step) = (length(self.recorded), length(self.step));
        if !self.searched {
            let slices = counted(self.slices as u64, "slice");
            return format!(
                "Too little history to tell: {recorded} make {slices} of {step}, and it takes {FEWEST_SLICES}."
            );
        }
        let span = length(self.end.duration_since(self.start).as_nanos() as i64);
        let is_now =
            Timestamp::now().duration_since(self.end).as_nanos() < self.step.max(MINUTE).into();
        let when = if is_now {
            format!("in the last {span}")
        } else {
            format!("in {span} up to {}", self.when(self.end))
        };
        let count = |test: fn(&&Change) -> bool| self.rows.iter().filter(test).count() as u64;
        let mut line = match count(|row| row.verdict == Verdict::Slower) {
            0 => format!("No lasting regression {when}"),
            all => format!("{} {when}", counted(all, "lasting regression")),
        };
        if let mended @ 1.. = count(|row| row.mended.is_some()) {
            line += &format!(", {mended} mended since");
        }
        if let faster @ 1.. = count(|row| row.verdict == Verdict::Faster) {
            line += &format!("; {}", counted(faster, "improvement"));
        }
        if let growing @ 1.. = self.memory.len() as u64 {
            line += &format!("; memory grew in {}", counted(growing, "service"));
        }
        if let kills @ 1.. = self.kills.len() as u64 {
            line += &format!("; {}", counted(kills, "out-of-memory kill"));
        }
        line + "."
    }

    fn when(&self, time: Timestamp) -> String {
        let age = Timestamp::now().duration_since(time).as_nanos();
        let day = match age.try_into() {
            Ok(0..HOUR) if self.step < MINUTE => "",
            Ok(age @ 0..) if age < WEEK - DAY => "%a ",
            _ => "%F ",
        };
        let clock = if self.step < MINUTE { "%T" } else { "%R" };
        time.to_zoned_datetime(TimeZone::system()).strftime(&format!("{day}{clock}")).to_string()
    }

    /// What is no row: regressions that are too recent, and rises of whole services.
    pub fn remarks(&self, style: &Style) -> Vec<String> {
        let recent = |row: &Change| {
            format!(
                "Too recent to call lasting: {} went from {} to {} of {} at {}{}.",
                name_of(row, style),
                percent(row.before),
                percent(row.after),
                row.service(),
                self.when(row.time),
                in_brackets(&row.at_that_time)
            )
        };
        [shortened(self.recent.iter().map(recent).collect()), self.service_sentences()].concat()
    }

    /// What has changed in whole services: their load and their memory.
    pub fn service_sentences(&self) -> Vec<String> {
        let sentence = |rise: &LoadRise| {
            format!(
                "More load, or all slower: {} went from {} to {} cores {} {}{}.",
                service_in(&rise.labels),
                cores(rise.before),
                cores(rise.after),
                if rise.shape == Shape::Drift { "slowly, from" } else { "at" },
                self.when(rise.time),
                in_brackets(&rise.at_that_time)
            )
        };
        [shortened(self.load.iter().map(sentence).collect()), self.memory_sentences()].concat()
    }

    fn memory_sentences(&self) -> Vec<String> {
        let growth = |it: &Growth| {
            let [before, after] = [it.before, it.after].map(|size| bytes(size as f64));
            let (service, when) = (service_in(&it.labels), self.when(it.time));
            let how = match (it.bytes_an_hour, it.until) {
                (Some(rate), _) => format!("since {when}, by {} an hour", bytes(rate as f64)),
                (_, Some(until)) => {
                    format!("between {when} and {}, and then levelled off", self.when(until))
                }
                _ => format!("at {when}"),
            };
            format!("More memory: {service} went from {before} to {after} {how}.")
        };
        let kills = self.kills.iter().rev().map(|it| format!("At {}: {it}.", self.when(it.time)));
        [shortened(self.memory.iter().map(growth).collect()), shortened(kills.collect())].concat()
    }

    /// What limits the answer.
    pub fn caveats(&self) -> Vec<String> {
        if !self.searched {
            let needed = length(FEWEST_SLICES as i64 * self.step);
            return vec![format!("Record for {needed} or more, or name a longer range.")];
        }
        let services = counted(self.services as u64, "service");
        let mut line =
            format!("{services} searched for changes that held for {}.", length(self.held));
        if let Some(Limits { service, new, growth }) = &self.limits {
            let (new, growth) = (percent(*new), percent(*growth));
            let which = if self.services > 1 { ", the busiest" } else { "" };
            line += &format!(
                " In {service}{which}, a new function under {new} would not show, nor a quarter of it growing by under {growth}."
            );
        }
        if self.too_quiet > 0 && (self.services > 1 || self.limits.is_none()) {
            line += &format!(
                " {} ran too little for a change of 10% to show.",
                counted(self.too_quiet as u64, "service")
            );
        }
        let has_findings = !self.rows.is_empty() || !self.load.is_empty();
        match self.recorded {
            recorded if !has_findings || recorded < HOUR => {}
            recorded if recorded < 2 * DAY => {
                line += " A daily pattern can pass for a change in so short a time."
            }
            recorded if recorded < WEEK + DAY => {
                line += " A weekly pattern can pass for a change in so short a time."
            }
            _ => {}
        }
        let left_out = (self.left_out > 0).then(|| {
            format!("Not examined: {} (--all).", counted(self.left_out as u64, "smaller shift"))
        });
        [line].into_iter().chain(left_out).collect()
    }

    fn cells(&self, row: &Change, style: &Style) -> Vec<Cell> {
        let costs = format!("{}{} cores", if row.cores > 0.0 { "+" } else { "" }, cores(row.cores));
        let mended = row.mended.map(|time| format!("mended {}", self.when(time)));
        let drift = (row.shape == Shape::Drift).then(|| "began to drift".to_owned());
        let deploys = Some(row.at_that_time.clone()).filter(|words| !words.is_empty());
        vec![
            Cell::Word(self.when(row.time)),
            Cell::Word(row.service()),
            Cell::Name(name_of(row, style)),
            Cell::Word(format!("{} -> {}", percent(row.before), percent(row.after))),
            match row.verdict {
                _ if row.is_open() => Cell::Bad(costs),
                Verdict::Faster => Cell::Good(costs),
                _ => Cell::Word(costs),
            },
            Cell::Code(Vec::from_iter([drift, deploys, mended].into_iter().flatten()).join("; ")),
        ]
    }
}

fn in_brackets(words: &str) -> String {
    if words.is_empty() { String::new() } else { format!(" ({words})") }
}

fn shortened(mut sentences: Vec<String>) -> Vec<String> {
    if sentences.len() > MOST_SENTENCES {
        let more = sentences.split_off(MOST_SENTENCES - 1).len();
        sentences.push(format!("{more} more of those are in --format json."));
    }
    sentences
}

fn name_of(row: &Change, style: &Style) -> String {
    match &row.calling {
        Some(callee) => format!("{} calling {}", style.name(&row.name), style.name(callee)),
        None => style.name(&row.name),
    }
}

impl Report for Changes {
    fn blocks(&self, style: &Style) -> Vec<Block> {
        let mut blocks = vec![Block::Heading(self.headline())];
        if !self.rows.is_empty() {
            let header =
                ["when", "service", "function", "share of its CPU", "costs", "at that time"];
            blocks.push(Block::Table(Table::new(
                &header,
                self.rows.iter().map(|row| self.cells(row, style)),
            )));
        }
        let regressions = self.rows.iter().filter(|row| row.is_open()).chain(&self.recent);
        let mut commands: Vec<_> = regressions.take(3).map(|row| &row.command).collect();
        commands.extend(self.rows.first().filter(|_| commands.is_empty()).map(|row| &row.command));
        commands.dedup();
        blocks.extend(self.remarks(style).into_iter().map(Block::Sentence));
        if !commands.is_empty() {
            blocks.push(Block::Chart(
                commands.iter().map(|it| format!("Look closer: {it}")).collect(),
            ));
        }
        blocks.extend(self.caveats().into_iter().map(Block::Sentence));
        blocks
    }

    fn write_csv(&self, out: &mut dyn Write) -> io::Result<()> {
        let times = |row: &Change| {
            [Some(row.time), row.mended].map(|it| it.map(|it| it.to_string()).unwrap_or_default())
        };
        let texts = Vec::from_iter(self.rows.iter().map(|row| (times(row), row.service())));
        let rows = self.rows.iter().zip(&texts).map(|(row, ([time, mended], service))| {
            [
                Field::Text(&row.name),
                Field::Text(row.verdict.word()),
                Field::Text(time),
                Field::Text(service),
                Field::Number(row.before),
                Field::Number(row.after),
                Field::Number(row.cores),
                Field::Text(mended),
                Field::Text(&row.at_that_time),
                Field::Text(&row.command),
            ]
        });
        let header = [
            "name",
            "verdict",
            "time",
            "service",
            "before",
            "after",
            "cores",
            "mended",
            "at_that_time",
            "command",
        ];
        write_csv(header, rows, out)
    }
}
