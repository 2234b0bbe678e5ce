//! Each thread's time, and its box in a bottle graph (Du Bois, Sartor, Eyerman and Eeckhout, 2013).

use std::collections::BTreeMap;
use std::io::{self, Write};

use profiler_model::schedule::{Account, Wait};
use profiler_model::{Profile, Unit, label};
use serde::Serialize;

use super::runs::{self, Meaning};
use crate::render::{Block, Cell, Field, Report, Style, Table, write_csv};
use crate::{Error, amount};

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Threads {
    /// Always nanoseconds.
    pub unit: &'static str,
    #[serde(serialize_with = "amount::json")]
    pub wall: f64,
    /// How many threads ran, on average.
    pub utilization: f64,
    /// The labels that select the run, where the profile has several: `@run=1@threads=8`.
    pub run: Option<String>,
    /// The largest share first.
    pub rows: Vec<Thread>,
    pub left_out: usize,
    /// The share of those that were left out.
    #[serde(skip)]
    pub(super) share_left_out: f64,
}

#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Thread {
    pub name: String,
    pub pid: u32,
    pub tid: u32,
    pub running: u64,
    /// Time spent waiting for a CPU.
    pub runnable: u64,
    pub blocked: u64,
    /// `blocked`, by reason.
    pub blocked_on: BTreeMap<&'static str, u64>,
    /// Time in which scheduler events were lost.
    pub unaccounted: u64,
    /// Its part of the wall time: each moment is divided among the threads that ran in it.
    pub share: u64,
    /// How many threads ran while it did, itself included.
    pub parallelism: f64,
}

/// Each thread's time. Of several runs, it takes the first with the most threads.
pub fn threads(profile: &Profile, limit: usize) -> Result<Threads, Error> {
    let all_runs = runs::runs(profile)?;
    let number =
        |labels: &runs::RunLabels| labels.get(label::RUN).and_then(|run| run.parse::<u32>().ok());
    let order =
        |(labels, _): &&(_, f64)| (std::cmp::Reverse(runs::thread_count(labels)), number(labels));
    let (run, _) = all_runs.iter().min_by_key(order).ok_or(Error::NoSchedule)?;
    let wall = all_runs.iter().filter(|(labels, _)| labels == run).map(|(_, wall)| wall).sum();

    let is_in_run = |set| run.iter().all(|(key, &value)| profile.label(set, key) == Some(value));
    let mut by_id = BTreeMap::<_, (Thread, u64)>::new();
    for (meaning, sample) in runs::samples(profile, is_in_run) {
        let text = |key| profile.label(sample.labels, key);
        let id = |key| text(key)?.parse::<u32>().ok();
        // Old history has lost the IDs.
        let (Meaning::Total(account, wait), Some(pid), Some(tid)) =
            (meaning, id(label::PID), id(label::TID))
        else {
            continue;
        };
        let (thread, longest) = by_id.entry((text(label::HOST), pid, tid)).or_default();
        thread.add(account, wait, sample.cost.value);
        // A thread that was renamed goes by the name under which it spent the most time.
        if sample.cost.value > *longest {
            *longest = sample.cost.value;
            thread.pid = pid;
            thread.tid = tid;
            thread.name = text(label::THREAD).unwrap_or_default().to_owned();
        }
    }
    let mut rows: Vec<Thread> = by_id.into_values().map(|(thread, _)| thread).collect();
    if rows.is_empty() {
        return Err(Error::NoThreads);
    }
    rows.iter_mut().for_each(|row| row.parallelism = row.running as f64 / row.share.max(1) as f64);
    rows.sort_by_key(|row| std::cmp::Reverse(row.share));
    let utilization = rows.iter().map(|row| row.running as f64).sum::<f64>() / wall;
    let rest = rows.split_off(limit.min(rows.len()));
    let selector = runs::selector(run, all_runs.iter().map(|(labels, _)| labels), &[]);
    Ok(Threads {
        unit: Unit::Nanoseconds.name(),
        wall,
        utilization,
        run: Some(selector).filter(|selector| !selector.is_empty()),
        rows,
        left_out: rest.len(),
        share_left_out: rest.iter().map(|row| row.share as f64).sum(),
    })
}

impl Thread {
    fn add(&mut self, account: Account, wait: Option<Wait>, time: u64) {
        let add = |sum: &mut u64| *sum = sum.saturating_add(time);
        match (account, wait) {
            (Account::Running, _) => add(&mut self.running),
            (Account::Share, _) => add(&mut self.share),
            (Account::Unknown, _) => add(&mut self.unaccounted),
            (Account::Waiting, Some(Wait::RunQueue)) => add(&mut self.runnable),
            (Account::Waiting, Some(reason)) => {
                add(&mut self.blocked);
                add(self.blocked_on.entry(reason.name()).or_default());
            }
            _ => {}
        }
    }
}

pub(super) fn time(nanoseconds: u64) -> String {
    amount::time(nanoseconds as f64)
}

impl Threads {
    pub fn headline(&self) -> String {
        let count = amount::counted((self.rows.len() + self.left_out) as u64, "thread");
        format!("{count} over {}; on average {:.2} ran.", time(self.wall as u64), self.utilization)
    }
}

impl Report for Threads {
    fn blocks(&self, _: &Style) -> Vec<Block> {
        let has_unaccounted = self.rows.iter().any(|row| row.unaccounted > 0);
        let mut header = vec!["tid", "share", "parallelism", "running", "runnable", "blocked"];
        if has_unaccounted {
            header.push("unaccounted");
        }
        header.extend(["mostly on", "thread"]);
        let row = |row: &Thread| {
            let mut times = vec![row.running, row.runnable, row.blocked];
            if has_unaccounted {
                times.push(row.unaccounted);
            }
            let parallelism =
                if row.running > 0 { format!("{:.2}", row.parallelism) } else { "-".to_owned() };
            let numbers =
                [row.tid.to_string(), amount::share(row.share as f64, self.wall), parallelism];
            let reason = row
                .blocked_on
                .iter()
                .max_by_key(|(_, time)| **time)
                .map_or("-", |(reason, _)| reason);
            let words = [Cell::Word(reason.to_owned()), Cell::Name(row.name.clone())];
            numbers
                .into_iter()
                .chain(times.into_iter().map(time))
                .map(Cell::Number)
                .chain(words)
                .collect()
        };
        let left_out = (self.left_out > 0).then(|| {
            let more = amount::counted(self.left_out as u64, "more thread");
            format!(
                "Left out: {more}, with {} of the wall time (--all).",
                amount::share(self.share_left_out, self.wall)
            )
        });
        let run =
            self.run.as_ref().map(|run| format!("This is the run {run}; labels choose another."));
        let advice =
            "A thread with a large share and little parallelism holds the program up.".to_owned();
        let sentences = left_out.into_iter().chain([advice]).chain(run).map(Block::Sentence);
        let table = Table::new(&header, self.rows.iter().map(row));
        [Block::Heading(self.headline()), Block::Table(table)]
            .into_iter()
            .chain(sentences)
            .collect()
    }

    fn write_csv(&self, out: &mut dyn Write) -> io::Result<()> {
        let header = [
            "name",
            "pid",
            "tid",
            "running",
            "runnable",
            "blocked",
            "unaccounted",
            "share",
            "parallelism",
        ];
        let rows = self.rows.iter().map(|row| {
            let [pid, tid, running, runnable, blocked, unaccounted, share] = [
                row.pid.into(),
                row.tid.into(),
                row.running,
                row.runnable,
                row.blocked,
                row.unaccounted,
                row.share,
            ]
            .map(|number| Field::Number(number as f64));
            [
                Field::Text(&row.name),
                pid,
                tid,
                running,
                runnable,
                blocked,
                unaccounted,
                share,
                Field::Number(row.parallelism),
            ]
        });
        write_csv(header, rows, out)
    }
}
