//! Who has more resident memory on one side than on the other. It is read, not sampled, so there is no test.

use std::collections::BTreeSet;
use std::io::{self, Write};

use profiler_model::resident::PARTS;
use profiler_model::{Deploy, SampleType};
use serde::Serialize;

use super::resident::kill_sentences;
use super::sizes::{NOTABLE, Readings, title};
use crate::amount::{self, bytes, signed_bytes};
use crate::render::{Block, Cell, Field, Report, Style, Table, write_csv};

/// Of the size before.
const LEAST_SHARE: f64 = 0.02;

#[derive(Serialize)]
pub struct ResidentDiff {
    #[serde(flatten, serialize_with = "amount::json_type")]
    sample_type: SampleType,
    pub headline: String,
    by: String,
    /// The means of all together.
    pub before: u64,
    pub after: u64,
    /// The largest rise first.
    pub(crate) rows: Vec<Row>,
    /// Those that stayed the same, unless all were asked for.
    left_out: usize,
    pub kills: Vec<Deploy>,
    /// Of the two sides.
    #[serde(skip)]
    pub names: [String; 2],
}

#[derive(Serialize)]
pub(crate) struct Row {
    pub(crate) name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    program: Option<String>,
    pub(crate) verdict: &'static str,
    pub(crate) before: u64,
    pub(crate) after: u64,
    /// On each side.
    #[serde(skip)]
    pub(crate) parts: [[f64; 4]; 2],
    delta: i64,
    /// The part that changed most.
    mostly: &'static str,
    peak_before: Option<u64>,
    peak_after: Option<u64>,
}

/// On a size before and after.
pub(crate) fn verdict([before, after]: [f64; 2]) -> &'static str {
    match after - before {
        change if change.abs() < NOTABLE.max(LEAST_SHARE * before) => "same",
        0.0.. => "grew",
        _ => "shrank",
    }
}

pub fn resident_diff(sides: &[Readings; 2], names: [String; 2], all: bool) -> ResidentDiff {
    let sizes = sides.each_ref().map(Readings::by_row);
    let programs = sides.each_ref().map(Readings::programs);
    let mut rows = Vec::new();
    for name in BTreeSet::from_iter(sizes.iter().flat_map(|side| side.keys().copied())) {
        let both = sizes.each_ref().map(|side| side.get(name).cloned().unwrap_or_default());
        let [before, after] = both.each_ref().map(|size| size.mean().round());
        let change =
            |part: usize| (both[1].parts[part] - both[0].parts[part]) * (after - before).signum();
        let mostly = (0..PARTS.len()).max_by(|&a, &b| change(a).total_cmp(&change(b))).unwrap_or(0);
        let verdict = verdict([before, after]);
        rows.push(Row {
            name: name.to_owned(),
            program: programs.iter().find_map(|side| side.get(name)).map(|&it| it.to_owned()),
            verdict,
            parts: both.each_ref().map(|size| size.parts),
            before: before as u64,
            after: after as u64,
            delta: (after - before) as i64,
            mostly: if verdict == "same" { "" } else { PARTS[mostly].trim_matches(['[', ']']) },
            peak_before: sides[0].peak_of(name, before),
            peak_after: sides[1].peak_of(name, after),
        });
    }
    rows.sort_by_key(|row| (row.verdict == "same", -row.delta));
    let [before, after] =
        [|it: &Row| it.before, |it: &Row| it.after].map(|size| rows.iter().map(size).sum::<u64>());
    let answer = match rows.first().filter(|row| row.verdict == "grew") {
        Some(row) => {
            format!("{} grew most, by {}", title(&row.name, &row.program), bytes(row.delta as f64))
        }
        None => "Nothing grew".to_owned(),
    };
    let (from, to, delta) =
        (bytes(before as f64), bytes(after as f64), signed_bytes(after as f64 - before as f64));
    let left_out = rows.extract_if(.., |row| !all && row.verdict == "same").count();
    let mut kills = [sides[0].kills.clone(), sides[1].kills.clone()].concat();
    kills.sort();
    kills.dedup();
    ResidentDiff {
        sample_type: SampleType::RESIDENT,
        headline: format!("{answer}. In all, {from} -> {to} on average ({delta})."),
        by: sides[0].key.clone(),
        before,
        after,
        rows,
        left_out,
        kills,
        names,
    }
}

impl Report for ResidentDiff {
    fn blocks(&self, _: &Style) -> Vec<Block> {
        let header =
            ["", "change", "before", "after", "mostly", "peak before", "peak after", &self.by];
        let size =
            |count: Option<u64>| Cell::Number(count.map(|it| bytes(it as f64)).unwrap_or_default());
        let cells = |row: &Row| {
            let verdict = match row.verdict {
                "grew" => Cell::Bad,
                "shrank" => Cell::Good,
                _ => Cell::Word,
            };
            vec![
                verdict(row.verdict.to_owned()),
                Cell::Number(signed_bytes(row.delta as f64)),
                size(Some(row.before)),
                size(Some(row.after)),
                Cell::Word(row.mostly.to_owned()),
                size(row.peak_before),
                size(row.peak_after),
                Cell::Name(title(&row.name, &row.program)),
            ]
        };
        let mut blocks = vec![Block::Heading(self.headline.clone())];
        if !self.rows.is_empty() {
            blocks.push(Block::Table(Table::new(&header, self.rows.iter().map(cells))));
        }
        if self.left_out > 0 {
            blocks.push(Block::Sentence(format!(
                "Left out: {} within 1 MiB or 2% (--all).",
                self.left_out
            )));
        }
        blocks.extend(kill_sentences(&self.kills).into_iter().map(Block::Sentence));
        blocks
    }

    fn write_csv(&self, out: &mut dyn Write) -> io::Result<()> {
        let rows = self.rows.iter().map(|row| {
            let [before, after, peak_before, peak_after] =
                [Some(row.before), Some(row.after), row.peak_before, row.peak_after]
                    .map(|it| it.map_or(Field::Empty, |it| Field::Number(it as f64)));
            let [name, verdict, mostly] = [&row.name, row.verdict, row.mostly].map(Field::Text);
            [
                name,
                verdict,
                before,
                after,
                Field::Number(row.delta as f64),
                mostly,
                peak_before,
                peak_after,
            ]
        });
        write_csv(
            ["name", "verdict", "before", "after", "delta", "mostly", "peak_before", "peak_after"],
            rows,
            out,
        )
    }
}
