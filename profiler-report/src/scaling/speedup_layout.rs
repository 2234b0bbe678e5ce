//! A speedup stack as text and as CSV.

use std::io::{self, Write};

use profiler_model::Unit;

use super::speedup::NOTABLE;
use super::{Loss, Part, Speedup, SpeedupRun};
use crate::amount;
use crate::render::{Block, Cell, Field, Report, Style, Table, write_csv};

/// From this part of the threads' time on, waiting for a CPU shapes the result.
const CROWDED: f64 = 0.1;

impl Loss {
    pub fn title(self) -> &'static str {
        match self {
            Self::Serial => "serial",
            Self::Imbalance => "imbalance",
            Self::Lock => "lock",
            Self::Io => "I/O",
            Self::Sleep => "sleep",
            Self::RunQueue => "run queue",
            Self::Inflation => "inflation",
            Self::ExtraThreads => "extra threads",
            Self::Unaccounted => "unaccounted",
        }
    }

    pub fn meaning(self) -> &'static str {
        match self {
            Self::Serial => "code that only one thread runs",
            Self::Imbalance => "threads that run out of work before others",
            Self::Lock => "waiting for locks",
            Self::Io => "waiting for I/O",
            Self::Sleep => "sleeping",
            Self::RunQueue => "waiting for a CPU",
            Self::Inflation => "extra CPU time for the same work",
            Self::ExtraThreads => "more threads at once than were asked for",
            Self::Unaccounted => "time whose cause was not recorded",
        }
    }
}

/// Two decimals, and no sign on a zero.
pub(super) fn threads(size: f64) -> String {
    format!("{:.2}", if size.abs() < 0.005 { 0.0 } else { size })
}

impl SpeedupRun {
    /// What the bar starts with.
    pub(super) fn achieved(&self) -> f64 {
        self.speedup.unwrap_or(self.utilization)
    }

    pub fn headline(&self) -> String {
        let given = amount::counted(self.threads.into(), "thread");
        let result = match self.speedup {
            Some(_) if self.threads == 1 => {
                return "There are only runs with 1 thread; record more with --vary threads=1,2,4."
                    .to_owned();
            }
            Some(speedup) => format!("{given} are {speedup:.2} times as fast as one."),
            None => format!("Of {given}, {:.2} run on average.", self.utilization),
        };
        match self
            .losses
            .iter()
            .max_by(|a, b| a.1.total_cmp(b.1))
            .filter(|(_, size)| **size >= NOTABLE)
        {
            Some((loss, size)) => format!(
                "{result} The largest loss is {} ({size:.2} threads): {}.",
                loss.title(),
                loss.meaning()
            ),
            None => format!("{result} Next to nothing is lost."),
        }
    }
}

impl Speedup {
    /// Where the figures tell of the machine, and not of the program.
    pub fn caveats(&self) -> Vec<String> {
        let busy = (self.baseline_queued >= CROWDED).then(|| {
            format!(
                "One thread already waited for a CPU {:.0}% of its time, so the machine was busy and every row is in doubt; record again when it is idle.",
                100.0 * self.baseline_queued
            )
        });
        let is_crowded =
            |run: &&SpeedupRun| run.losses[&Loss::RunQueue] >= CROWDED * f64::from(run.threads);
        let crowded = self.runs.iter().find(is_crowded).map(|run| {
            format!(
                "At {}, the run queue loss says only that there were more threads than free CPUs, and blames no code; use fewer threads or more CPUs.",
                amount::counted(run.threads.into(), "thread")
            )
        });
        busy.into_iter().chain(crowded).collect()
    }

    pub(super) fn achieved_title(&self) -> &'static str {
        if self.has_baseline { "speedup" } else { "utilization" }
    }

    pub(super) fn shown_losses(&self) -> Vec<Loss> {
        let shows = |loss: &Loss| self.runs.iter().any(|run| run.losses[loss].abs() >= 0.005);
        Loss::ALL.into_iter().filter(shows).collect()
    }

    fn table(&self) -> Table {
        let losses = self.shown_losses();
        let mut header = vec!["threads", "runs", "wall", "spread", self.achieved_title()];
        header.extend(losses.iter().map(|loss| loss.title()));
        let row = |run: &SpeedupRun| {
            let [least, most] = run.wall_range;
            let spread = if run.repeats > 1 {
                amount::share(most - least, run.wall)
            } else {
                "-".to_owned()
            };
            let wall = amount::with_unit(run.wall, &Unit::Nanoseconds);
            let first = [
                run.threads.to_string(),
                run.repeats.to_string(),
                wall,
                spread,
                threads(run.achieved()),
            ];
            first
                .into_iter()
                .chain(losses.iter().map(|loss| threads(run.losses[loss])))
                .map(Cell::Number)
                .collect()
        };
        Table::new(&header, self.runs.iter().map(row))
    }
}

impl Report for Speedup {
    fn blocks(&self, style: &Style) -> Vec<Block> {
        let Some(last) = self.runs.last() else { return Vec::new() };
        let mut blocks = vec![Block::Heading(last.headline()), Block::Table(self.table())];
        if !last.causes.is_empty() {
            let rows = last.causes.iter().map(|cause| {
                let part = match cause.part {
                    Part::Waits => "waits",
                    Part::RunsMeanwhile => "runs meanwhile",
                    Part::UsesMoreCpu => "uses more CPU",
                };
                let path: Vec<_> = cause.path.iter().map(|name| style.name(name)).collect();
                vec![
                    Cell::Word(cause.loss.title().to_owned()),
                    Cell::Number(threads(cause.threads)),
                    Cell::Word(part.to_owned()),
                    Cell::Name(path.join(" > ")),
                ]
            });
            blocks.push(Block::Heading(format!(
                "Behind the losses at {}:",
                amount::counted(last.threads.into(), "thread")
            )));
            blocks.push(Block::Table(Table::new(&["loss", "threads", "what", "where"], rows)));
        }
        blocks.push(Block::Sentence(format!(
            "Losses are in threads: with the {}, each row adds up to its count.",
            self.achieved_title()
        )));
        if !self.has_baseline {
            blocks.push(Block::Sentence(
                "This is utilization, not speedup, so spinning counts as work. A speedup needs runs from start to end, and 1 in --vary threads=.".to_owned(),
            ));
        }
        blocks
    }

    fn write_csv(&self, out: &mut dyn Write) -> io::Result<()> {
        let header = [
            "threads",
            "repeats",
            "wall",
            "speedup",
            "utilization",
            "serial",
            "imbalance",
            "lock",
            "io",
            "sleep",
            "run_queue",
            "inflation",
            "extra_threads",
            "unaccounted",
        ];
        let row = |run: &SpeedupRun| {
            let first = [
                Some(run.threads.into()),
                Some(run.repeats as f64),
                Some(run.wall),
                run.speedup,
                Some(run.utilization),
            ];
            let mut numbers = first.into_iter().chain(run.losses.values().copied().map(Some));
            header.map(|_| {
                numbers.next().flatten().map_or(Field::Empty, |number| {
                    Field::Number((number * 1e4).round() / 1e4 + 0.0)
                })
            })
        };
        write_csv(header, self.runs.iter().map(row), out)
    }
}
