//! A diff as people read it: the answer, the evidence, then what was left out.

use std::io::{self, Write};

use profiler_model::{SampleType, TimeKind};

use super::report::Context;
use super::{Basis, Diff, Elapsed, Row, Scope, Verdict};
use crate::amount::{self, bare, counted};
use crate::render::{Block, Cell, Field, Report, RowNames, Style, Table, write_csv};

/// Without `--all`, so many rows of each verdict are shown, so that a comment or a screen holds them.
const MOST_ROWS: usize = 15;
const MOST_CALLERS: usize = 3;

impl Verdict {
    fn word(self) -> &'static str {
        match self {
            Self::Slower => "slower",
            Self::Faster => "faster",
            Self::Moved => "moved",
            Self::Noise => "noise",
        }
    }

    fn cell(self) -> Cell {
        let word = self.word().to_owned();
        match self {
            Self::Slower => Cell::Bad(word),
            Self::Faster => Cell::Good(word),
            _ => Cell::Word(word),
        }
    }
}

impl Diff {
    /// `1 regression in 10 runs a side. Total 2.02 s -> 2.10 s a run (+4%).`
    /// Runs that ended differently come first, since they did not do the same work.
    pub fn headline(&self) -> String {
        let findings = self.findings();
        match self.exit_statuses.mismatch() {
            Some(mismatch) => format!("{mismatch} {findings}"),
            None => findings,
        }
    }

    fn findings(&self) -> String {
        let (setup, whole) = (&self.context.setup, &self.context.whole);
        let Context { regressions, improvements, .. } = self.context;
        let found = match [regressions as u64, improvements as u64] {
            [0, 0] => format!("No {} changed significantly", self.context.by.noun()),
            [slower, 0] => counted(slower, "regression"),
            [0, faster] => format!("No regression and {}", counted(faster, "improvement")),
            [slower, faster] => {
                format!("{} and {}", counted(slower, "regression"), counted(faster, "improvement"))
            }
        };
        let basis = self.evidence();
        if setup.basis == Basis::Share {
            let total = match &setup.measured {
                Some(measured) if !amount::is_plain(measured) => &measured.name,
                _ => "the total",
            };
            return format!("{found} in {basis}, by share of {total}.");
        }
        if let Some(elapsed) = &self.elapsed {
            return format!("{found} in {basis}. {}.", self.total_beside(elapsed));
        }
        let (before, after) = (
            bare(self.before, &self.sample_type),
            amount::with_type(self.after, &self.sample_type),
        );
        let certainty = match whole.relative_interval().map(|bounds| bounds.map(amount::change)) {
            _ if whole.delta() == 0.0 => String::new(),
            _ if self.verdict == Verdict::Noise => ", within noise".to_owned(),
            // The total moved, and no one function can be blamed: its interval says how certain that is.
            Some([low, high]) if regressions + improvements == 0 && low != high => {
                format!(", {low} to {high}")
            }
            _ => String::new(),
        };
        let change = amount::change(self.after / self.before - 1.0);
        format!(
            "{found} in {basis}. Total {before} -> {after}{} ({change}%{certainty}).",
            setup.per()
        )
    }

    /// `10 runs a side`, `40.0 s against 30.0 s`.
    fn evidence(&self) -> String {
        let setup = &self.context.setup;
        if setup.uses_blocks {
            let [before, after] = setup.seconds.map(|seconds| amount::time(seconds * 1e9));
            return if before == after {
                format!("{before} a side")
            } else {
                format!("{before} against {after}")
            };
        }
        match self.replicates.map(|count| count as u64) {
            [1, 1] if setup.exact => "exact counts".to_owned(),
            [before, after] if before == after => format!("{} a side", counted(before, "run")),
            [before, after] => format!("{} against {after}", counted(before, "run")),
        }
    }

    /// `CPU time 468 ms -> 483 ms a run (+3%, within noise), elapsed 470 ms -> 940 ms (+100%, slower)`.
    fn total_beside(&self, elapsed: &Elapsed) -> String {
        let setup = &self.context.setup;
        let describe = |[before, after]: [f64; 2], sample_type, per: &str, verdict: Verdict| {
            let change = amount::change(after / before - 1.0);
            let verdict = if verdict == Verdict::Noise { "within noise" } else { verdict.word() };
            let [before, after] = [before, after].map(|cost| bare(cost, sample_type));
            format!("{before} -> {after}{per} ({change}%, {verdict})")
        };
        let kind = match TimeKind::of(&self.sample_type) {
            Some(TimeKind::Cpu) => "CPU time",
            Some(TimeKind::OffCpu) => "Waiting",
            Some(TimeKind::Wall) => "Running and waiting",
            None => &self.sample_type.name,
        };
        format!(
            "{kind} {}, elapsed {}",
            describe([self.before, self.after], &self.sample_type, setup.per(), self.verdict),
            describe([elapsed.before, elapsed.after], &SampleType::WALL, "", elapsed.verdict)
        )
    }

    fn with_verdict(&self, verdict: Verdict) -> impl Iterator<Item = &Row> {
        self.rows.iter().filter(move |row| row.verdict == verdict)
    }

    fn limit(&self) -> usize {
        if self.context.listing.all { usize::MAX } else { MOST_ROWS }
    }

    /// The names that the tables of the text show.
    pub fn shown_names(&self) -> impl Iterator<Item = &String> {
        let verdicts = [Verdict::Slower, Verdict::Faster, Verdict::Moved, Verdict::Noise];
        let rows = verdicts.into_iter().flat_map(|one| self.with_verdict(one).take(self.limit()));
        let moves = self.moves.iter().take(self.limit()).flat_map(|one| [&one.from, &one.to]);
        rows.map(|row| &row.name).chain(moves)
    }

    fn costs(&self, before: f64, after: f64) -> [Cell; 2] {
        [
            Cell::Number(bare(before, &self.sample_type)),
            Cell::Number(bare(after, &self.sample_type)),
        ]
    }

    fn verdict_table(
        &self,
        verdicts: &[Verdict],
        names: &RowNames,
        style: &Style,
    ) -> Option<Block> {
        let rows =
            verdicts.iter().flat_map(|&verdict| self.with_verdict(verdict).take(self.limit()));
        let rows = rows.map(|row| {
            let mut cells = vec![row.verdict.cell(), Cell::Name(title(row, names))];
            cells.extend(self.costs(row.before, row.after));
            cells.extend([Cell::Word(row.change()), Cell::Name(path(row, style))]);
            cells
        });
        let header = ["verdict", self.context.by.name(), "before", "after", "change", "under"];
        let table = Table::new(&header, rows);
        (!table.rows.is_empty()).then_some(Block::Table(table))
    }

    fn moves_table(&self, names: &RowNames) -> Block {
        let rows = self.moves.iter().take(self.limit()).map(|moved| {
            let names = [&moved.from, &moved.to].map(|name| Cell::Name(names.of(name)));
            let how = Cell::Word(moved.how.describe().to_owned());
            names.into_iter().chain(self.costs(moved.before, moved.after)).chain([how]).collect()
        });
        Block::Table(Table::new(&["from", "to", "before", "after", "how"], rows))
    }

    fn plain_table(&self, names: &RowNames) -> Block {
        let line = |before: f64, after: f64, verdict, name| {
            let delta = Cell::Number(amount::signed(after - before, &self.sample_type));
            [delta].into_iter().chain(self.costs(before, after)).chain([verdict, name]).collect()
        };
        let totals = line(
            self.before,
            self.after,
            Cell::Word(String::new()),
            Cell::Name("PROGRAM TOTALS".to_owned()),
        );
        let rows = self.rows.iter().map(|row| {
            line(row.before, row.after, row.verdict.cell(), Cell::Name(names.of(&row.name)))
        });
        let header = ["change", "before", "after", "verdict", "file:function"];
        Block::Table(Table::new(&header, [totals].into_iter().chain(rows)))
    }

    fn left_out_sentence(&self) -> Option<String> {
        let context = &self.context;
        let others = counted(self.left_out as u64, &format!("other {}", context.by.noun()));
        let verb = if self.left_out == 1 { "is" } else { "are" };
        (self.left_out > 0).then(|| match (context.listing.threshold * 1e6).round() / 1e4 {
            percent if context.listing.all => {
                format!("{others} {verb} under {percent}% of all change (--threshold 0).")
            }
            _ if context.setup.exact => format!("{others} changed little or not at all (--all)."),
            _ => format!("{others} {verb} within noise (--all)."),
        })
    }

    /// `A change under 12 ms would not show.`
    pub fn reach_sentence(&self, style: &Style) -> String {
        let cost = |value: f64| amount::with_unit(amount::rounded_up(value), &self.sample_type);
        let larger = self
            .context
            .largest_unchanged
            .as_ref()
            .filter(|(_, least)| *least > 1.5 * self.detectable);
        let larger = larger.map(|(name, least)| {
            format!(", nor one under {} in {}", cost(*least), style.name(name))
        });
        format!(
            "A change under {} would not show{}.",
            cost(self.detectable),
            larger.unwrap_or_default()
        )
    }
}

fn title(row: &Row, names: &RowNames) -> String {
    let mut title = names.of(&row.name);
    if row.scope == Scope::Total && !row.name.starts_with('[') {
        title += " and callees";
    }
    match row.includes.as_slice() {
        [] => title,
        [other] => format!("{title} (with {})", names.of(other)),
        several => format!("{title} (with {} that moved)", several.len()),
    }
}

impl Row {
    /// `+20% (+13 to +27)`.
    pub fn change(&self) -> String {
        let percent = || format!("{}%", amount::change(self.delta / self.before));
        match self.relative_interval.map(|bounds| bounds.map(amount::change)) {
            _ if self.delta == 0.0 => "none".to_owned(),
            Some(_) if self.after >= 4.0 * self.before => times(self),
            Some([low, high]) if low == high => percent(),
            Some([low, high]) => format!("{} ({low} to {high})", percent()),
            None if self.before == 0.0 => "new".to_owned(),
            None => "gone".to_owned(),
        }
    }
}

/// `79x (48 to 129)`, which reads better than thousands of percent.
fn times(row: &Row) -> String {
    let factor = |factor: f64| format!("{factor:.*}", usize::from(factor < 9.95));
    match row.relative_interval.map(|bounds| bounds.map(|change| factor(1.0 + change))) {
        Some([low, high]) if low != high => {
            format!("{}x ({low} to {high})", factor(row.after / row.before))
        }
        _ => format!("{}x", factor(row.after / row.before)),
    }
}

/// The last few callers. Those above `main` are the runtime's.
fn path(row: &Row, style: &Style) -> String {
    let is_main = |name: &String| name == "main" || name.ends_with("::main") || name == "main.main";
    let callers = &row.path[row.path.iter().rposition(is_main).unwrap_or(0)..];
    let start = if style.verbatim { 0 } else { callers.len().saturating_sub(MOST_CALLERS) };
    let shown = callers[start..].iter().skip_while(|&name| name == "…");
    shown.map(|name| style.name(name)).collect::<Vec<_>>().join(" > ")
}

impl Report for Diff {
    fn blocks(&self, style: &Style) -> Vec<Block> {
        let mut blocks = vec![Block::Heading(self.headline())];
        let names = RowNames::new(self.shown_names(), style);
        if self.context.is_plain_table() {
            blocks.push(self.plain_table(&names));
        } else {
            blocks.extend(self.verdict_table(&[Verdict::Slower, Verdict::Faster], &names, style));
            if !self.moves.is_empty() {
                blocks.extend([
                    Block::Heading("Moved, not slower:".to_owned()),
                    self.moves_table(&names),
                ]);
            }
            if let Some(table) = self.verdict_table(&[Verdict::Noise], &names, style) {
                blocks.extend([Block::Heading("Within noise:".to_owned()), table]);
            }
        }
        blocks.extend(names.note());
        let unshown: usize =
            [self.context.regressions, self.context.improvements, self.moves.len()]
                .iter()
                .map(|count| count.saturating_sub(self.limit()))
                .sum();
        if unshown > 0 {
            blocks.push(Block::Sentence(format!(
                "Left out: {} (--all).",
                counted(unshown as u64, "smaller change")
            )));
        }
        let reach = (!self.context.is_plain_table() || !self.context.setup.exact)
            .then(|| self.reach_sentence(style));
        let closing: Vec<_> = self.left_out_sentence().into_iter().chain(reach).collect();
        if !closing.is_empty() {
            blocks.push(Block::Sentence(closing.join(" ")));
        }
        blocks.extend(self.caveats.iter().map(|caveat| Block::Sentence(caveat.to_string())));
        blocks
    }

    fn write_csv(&self, out: &mut dyn Write) -> io::Result<()> {
        let paths: Vec<String> = self.rows.iter().map(|row| row.path.join(" > ")).collect();
        let rows = self.rows.iter().zip(&paths).map(|(row, path)| {
            let scope = if row.scope == Scope::Own { "self" } else { "total" };
            let [name, verdict, scope, path] =
                [&row.name, row.verdict.word(), scope, path].map(Field::Text);
            let [before, after, delta, low, high] =
                [row.before, row.after, row.delta, row.low, row.high].map(Field::Number);
            [name, before, after, delta, verdict, low, high, scope, path]
        });
        write_csv(
            ["name", "before", "after", "delta", "verdict", "low", "high", "scope", "path"],
            rows,
            out,
        )
    }
}
