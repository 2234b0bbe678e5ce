//! Stalls as text and CSV.

use std::io::{self, Write};

use jiff::tz::TimeZone;

use super::meanwhile::Meanwhile;
use super::report::{Stall, Stalls};
use crate::amount::{counted, time};
use crate::render::{Block, Cell, Field, Report, Style, Table, write_csv};

impl Stalls {
    pub fn headline(&self, style: &Style) -> String {
        let Some(first) = &self.first else {
            return format!("No stall of {} or more.", time(self.shortest as f64));
        };
        let (name, length) = (style.name(&first.name), time(first.longest.duration as f64));
        let is_pause = first.estimated && first.reason.is_some();
        let who = if is_pause { &first.comm } else { &first.thread };
        let who = if who.is_empty() { "A thread" } else { who };
        let what = match first.estimated {
            true if is_pause => {
                format!("was stopped by its JVM for about {length}, in {name}")
            }
            true => format!("ran for about {length} without pause in {name}"),
            false => format!("waited for {length} in {name}"),
        };
        let again = match first.every.map(|every| time(every as f64)) {
            Some(every) if first.count > 2 => {
                format!(": {} times, about every {every}", first.count)
            }
            Some(every) => format!(": twice, {every} apart"),
            None if first.count > 1 => format!(": {} times", first.count),
            None => String::new(),
        };
        format!("{who} {what}{again}.")
    }

    /// The threads that may have held the locks of its rows.
    pub fn holders(&self, style: &Style) -> Vec<String> {
        let sentence = |row: &Stall| {
            let Meanwhile { tid, thread, name } = row.meanwhile.as_ref()?;
            Some(format!(
                "While {} waited for its lock, only {thread} {tid} was busy, in {}; it may have held the lock.",
                style.name(&row.name),
                style.name(name)
            ))
        };
        self.rows.iter().filter_map(sentence).collect()
    }

    /// What limits the answer.
    pub fn caveats(&self) -> Vec<String> {
        let mut lines = Vec::new();
        if let Some(interval) = self.interval.map(|it| it as f64) {
            if self.rows.iter().any(|row| row.estimated) {
                lines.push(format!(
                    "Lengths with ~ are estimates from samples {}{} apart.",
                    if self.has_several_rates { "up to " } else { "" },
                    time(interval)
                ));
            }
            if 4.0 * interval > self.shortest as f64 {
                lines.push(format!(
                    "At {} frequency, running for under {} does not show.",
                    if self.has_several_rates { "the lowest" } else { "this" },
                    time(4.0 * interval)
                ));
            }
        }
        if !self.knows_pauses && self.rows.iter().any(|row| row.estimated) {
            lines.push(
                "These samples do not say whether a thread paused between them, so a loop that keeps in step with the timer can look like a stall.".to_owned(),
            );
        }
        if !self.has_waits && self.rows.is_empty() {
            lines.push(
                "Only running threads were looked at; `profilerd --off-cpu` records waits too."
                    .to_owned(),
            );
        }
        vec![lines.join(" ")].into_iter().filter(|line| !line.is_empty()).collect()
    }

    fn cells(&self, row: &Stall, style: &Style) -> Vec<Cell> {
        let (start, length) = (row.longest.start, time(row.longest.duration as f64));
        let at = match self.origin {
            Some(origin) => format!("{:.3}s", start.duration_since(origin).as_secs_f64().max(0.0)),
            None => start.to_zoned_datetime(TimeZone::system()).strftime("%T%.3f").to_string(),
        };
        let state = match (&row.reason, row.routine) {
            (Some(reason), _) if row.estimated => reason.clone(),
            (Some(reason), true) => format!("idle: {reason}"),
            (Some(reason), false) => format!("waiting: {reason}"),
            (None, true) => "busy".to_owned(),
            (None, false) => row.state.to_owned(),
        };
        let process = if row.comm == row.thread { String::new() } else { format!("{}/", row.comm) };
        let others = if row.threads > 1 { format!(" +{}", row.threads - 1) } else { String::new() };
        let names: Vec<_> =
            row.callers.iter().chain([&row.name]).map(|it| style.name(it)).collect();
        vec![
            Cell::Number(if row.estimated { format!("~{length}") } else { length }),
            Cell::Number(at),
            Cell::Number(row.count.to_string()),
            Cell::Number(row.every.map(|every| time(every as f64)).unwrap_or_default()),
            Cell::Word(state),
            Cell::Word(format!("{process}{} {}{others}", row.thread, row.longest.tid)),
            Cell::Name(names.join(" > ")),
        ]
    }
}

impl Report for Stalls {
    fn blocks(&self, style: &Style) -> Vec<Block> {
        let mut blocks = vec![Block::Heading(self.headline(style))];
        if !self.rows.is_empty() {
            let header = ["longest", "at", "times", "every", "state", "thread", "where"];
            let rows = self.rows.iter().map(|row| self.cells(row, style));
            blocks.push(Block::Table(Table::new(&header, rows)));
        }
        blocks.extend(self.holders(style).into_iter().map(Block::Sentence));
        if let Some(first) = self.rows.first().filter(|row| !row.routine) {
            let kind = if first.estimated { "" } else { " --kind off-cpu" };
            let source = first.source.replace('\'', r"'\''");
            blocks.push(Block::Chart(vec![format!("Look closer: profctl top '{source}'{kind}")]));
        }
        blocks.extend(self.caveats().into_iter().map(Block::Sentence));
        blocks.extend(Block::left_out(self.left_out));
        if self.routine > 0 {
            let places = counted(self.routine as u64, "place");
            blocks.push(Block::Sentence(format!(
                "Left out: {places} in which a thread starts up, or is usually busy or idle (--all)."
            )));
        }
        blocks
    }

    fn write_csv(&self, out: &mut dyn Write) -> io::Result<()> {
        let texts: Vec<_> = self
            .rows
            .iter()
            .map(|row| [row.longest.start.to_string(), row.path.join(" > ")])
            .collect();
        let rows = self.rows.iter().zip(&texts).map(|(row, [start, path])| {
            [
                Field::Text(&row.name),
                Field::Text(start),
                Field::Number(row.longest.duration as f64),
                Field::Number(row.longest.pid.into()),
                Field::Number(row.longest.tid.into()),
                Field::Text(row.state),
                Field::Number(row.count as f64),
                row.every.map_or(Field::Empty, |every| Field::Number(every as f64)),
                Field::Text(path),
            ]
        });
        let header = ["name", "start", "duration", "pid", "tid", "state", "count", "every", "path"];
        write_csv(header, rows, out)
    }
}
