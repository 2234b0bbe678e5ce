//! A speedup stack as text and as CSV.

use std::fmt;
use std::io::{self, Write};

use super::speedup::NOTABLE;
use super::{CauseKind, Speedup, SpeedupLoss, SpeedupRun};
use crate::amount;
use crate::render::{Block, Cell, Field, Report, Style, Table, write_csv};

/// From this part of the threads' time on, waiting for a CPU shapes the result.
const CROWDED: f64 = 0.1;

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
            None => format!("{result} Almost nothing is lost."),
        }
    }
}

/// A reason why the figures describe the machine, and not the program.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum SpeedupCaveat {
    /// The run with one thread waited for a CPU for this part of its time.
    BusyMachine { queued: f64 },
    /// From this count on, there were more threads than free CPUs.
    TooFewCpus { threads: u32 },
}

impl fmt::Display for SpeedupCaveat {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Self::BusyMachine { queued } => write!(
                f,
                "One thread already waited for a CPU {:.0}% of its time, so the machine was busy and every row is unreliable; record again when it is idle.",
                100.0 * queued
            ),
            Self::TooFewCpus { threads } => write!(
                f,
                "At {}, the run queue loss says only that there were more threads than free CPUs, and blames no code; use fewer threads or more CPUs.",
                amount::counted(threads.into(), "thread")
            ),
        }
    }
}

impl Speedup {
    pub fn caveats(&self) -> Vec<SpeedupCaveat> {
        let mut caveats = Vec::new();
        if self.baseline_queued >= CROWDED {
            caveats.push(SpeedupCaveat::BusyMachine { queued: self.baseline_queued });
        }
        let is_crowded = |run: &&SpeedupRun| {
            run.losses[&SpeedupLoss::RunQueue] >= CROWDED * f64::from(run.threads)
        };
        if let Some(run) = self.runs.iter().find(is_crowded) {
            caveats.push(SpeedupCaveat::TooFewCpus { threads: run.threads });
        }
        caveats
    }

    pub(super) fn achieved_title(&self) -> &'static str {
        if self.has_baseline { "speedup" } else { "utilization" }
    }

    pub(super) fn shown_losses(&self) -> Vec<SpeedupLoss> {
        let shows =
            |loss: &SpeedupLoss| self.runs.iter().any(|run| run.losses[loss].abs() >= 0.005);
        SpeedupLoss::ALL.into_iter().filter(shows).collect()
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
            let wall = amount::time(run.wall);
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
                    CauseKind::Waits => "waits",
                    CauseKind::RunsMeanwhile => "runs meanwhile",
                    CauseKind::UsesMoreCpu => "uses more CPU",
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
