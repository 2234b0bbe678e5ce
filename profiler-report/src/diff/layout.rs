//! A diff as people read it: the answer, the evidence, then what was left out.

use std::io::{self, Write};

use super::{Diff, Row, Scope, Verdict};
use crate::amount::{self, bare, counted};
use crate::render::{Block, Cell, Field, Report, RowNames, Style, Table, write_csv};

/// Without `--all`, so many rows of each verdict are shown, so that a comment or a screen holds them.
const MOST_ROWS: usize = 15;
/// So many findings get a line of evidence.
const MOST_EXPLAINED: usize = 3;

impl Verdict {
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
        rows.chain(&self.unconfirmed).map(|row| &row.name).chain(moves)
    }

    fn costs(&self, before: f64, after: f64) -> [Cell; 2] {
        [
            Cell::Number(bare(before, &self.sample_type)),
            Cell::Number(bare(after, &self.sample_type)),
        ]
    }

    fn with_verdicts(&self, verdicts: &[Verdict]) -> Vec<&Row> {
        verdicts.iter().flat_map(|&verdict| self.with_verdict(verdict).take(self.limit())).collect()
    }

    fn table(
        &self,
        rows: &[&Row],
        verdict: fn(&Row) -> Cell,
        names: &RowNames,
        style: &Style,
    ) -> Option<Block> {
        let rows = rows.iter().map(|row| {
            let mut cells = vec![verdict(row), Cell::Name(row.title(|name| names.of(name)))];
            cells.extend(self.costs(row.before, row.after));
            cells.extend([Cell::Word(row.change()), Cell::Name(path(row, style))]);
            cells
        });
        let header = ["verdict", self.context.by.name(), "before", "after", "change", "under"];
        let table = Table::new(&header, rows);
        (!table.rows.is_empty()).then_some(Block::Table(table))
    }

    /// What stands behind the largest findings, and what load did: a sentence for each.
    pub fn evidence_sentences(&self, style: &Style) -> Vec<String> {
        let findings = self.with_verdicts(&[Verdict::Slower, Verdict::Faster]);
        let explained = findings.iter().filter_map(|row| self.explain(row, style));
        let mut sentences: Vec<_> = explained.take(MOST_EXPLAINED).collect();
        if !self.load.is_empty() {
            let loads: Vec<_> =
                self.load.iter().take(MOST_EXPLAINED).map(|it| it.describe()).collect();
            let which = if findings.is_empty() { "The code" } else { "The other code" };
            let place = if self.load.iter().all(|it| it.name.is_some()) { " there" } else { "" };
            sentences.push(format!(
                "{which}{place} changed about alike: {}, or the machine's speed changed.",
                loads.join(", ")
            ));
        }
        sentences
    }

    /// `order_row: the change is in its calls to fetch (0 -> 63).`
    fn explain(&self, row: &Row, style: &Style) -> Option<String> {
        let cost = |value| bare(value, &self.sample_type);
        let has_callees = row.calling.is_none() && row.callees.iter().any(|it| it.name != row.name);
        let places = row.callees.iter().filter(|_| has_callees).map(|callee| {
            let place = match callee.name == row.name {
                true => "its own code".to_owned(),
                false => format!("calls to {}", style.name(&callee.name)),
            };
            format!("{place} ({} -> {})", cost(callee.before), cost(callee.after))
        });
        let inner = row.mostly_in.iter().map(|inner| match has_callees {
            true => format!("there mostly in {}", style.name(inner)),
            false => style.name(inner).to_string(),
        });
        let places: Vec<_> = places.chain(inner).collect();
        let places =
            (!places.is_empty()).then(|| format!("the change is in {}", places.join(", ")));
        let beyond_load = ((row.beyond_load / row.delta) < 0.95).then(|| {
            format!("{} of it is beyond load", amount::signed(row.beyond_load, &self.sample_type))
        });
        let parts: Vec<_> = places.into_iter().chain(beyond_load).collect();
        (!parts.is_empty()).then(|| format!("{}: {}.", style.name(&row.name), parts.join("; ")))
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
            _ if !self.load.is_empty() => format!("{others} moved only with load (--all)."),
            _ if self.rows.iter().any(|row| !row.callees.is_empty()) => {
                format!("{others} {verb} callees of these or within noise (--all).")
            }
            _ => format!("{others} {verb} within noise (--all)."),
        })
    }

    /// `A change under 12 ms would not show.`
    pub fn reach_sentence(&self, style: &Style) -> String {
        if self.before == 0.0 {
            return "Nothing was sampled before.".to_owned();
        }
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

impl Row {
    /// `render and callees`, `save calling memcpy`, with each name as `show` gives it.
    pub(crate) fn title(&self, show: impl Fn(&str) -> String) -> String {
        let mut title = show(&self.name);
        if let Some(callee) = &self.calling {
            title += &format!(" calling {}", show(callee));
        } else if self.scope == Scope::Total && !self.name.starts_with('[') {
            title += if self.holds_another { " and other callees" } else { " and callees" };
        }
        match self.includes.as_slice() {
            [] => title,
            [other] => format!("{title} (with {})", show(other)),
            several => format!("{title} (with {} that moved)", several.len()),
        }
    }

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

fn path(row: &Row, style: &Style) -> String {
    if let Some(finding) = &row.counted_in {
        return format!("the rest is counted in {}", style.name(finding));
    }
    let callers = if style.verbatim { &row.path } else { &row.under };
    callers.iter().map(|name| style.name(name)).collect::<Vec<_>>().join(" > ")
}

impl Report for Diff {
    fn blocks(&self, style: &Style) -> Vec<Block> {
        self.blocks_with_notes(&[], style)
    }

    /// Two lines close it: what it could not see, and what else limits it.
    fn blocks_with_notes(&self, notes: &[String], style: &Style) -> Vec<Block> {
        let mut blocks = vec![Block::Heading(self.headline())];
        let names = RowNames::new(self.shown_names(), style);
        if self.context.is_plain_table() {
            blocks.push(self.plain_table(&names));
        } else {
            let table = |rows: &[&Row], verdict| self.table(rows, verdict, &names, style);
            let own_verdict: fn(&Row) -> Cell = |row| row.verdict.cell();
            blocks.extend(table(
                &self.with_verdicts(&[Verdict::Slower, Verdict::Faster]),
                own_verdict,
            ));
            let unconfirmed = Vec::from_iter(&self.unconfirmed);
            blocks.extend(table(&unconfirmed, |_| Cell::Word("unconfirmed".to_owned())));
            let evidence = self.evidence_sentences(style);
            blocks.extend((!evidence.is_empty()).then_some(Block::List(evidence)));
            if !self.moves.is_empty() {
                blocks.extend([
                    Block::Heading("Moved, not slower:".to_owned()),
                    self.moves_table(&names),
                ]);
            }
            if let Some(table) = table(&self.with_verdicts(&[Verdict::Noise]), own_verdict) {
                blocks.extend([Block::Heading("Within noise:".to_owned()), table]);
            }
        }
        let unshown: usize =
            [self.context.regressions, self.context.improvements, self.moves.len()]
                .iter()
                .map(|count| count.saturating_sub(self.limit()))
                .sum();
        let unshown = (unshown > 0)
            .then(|| format!("Left out: {} (--all).", counted(unshown as u64, "smaller change")));
        let reach = (!self.context.is_plain_table() || !self.context.setup.exact)
            .then(|| self.reach_sentence(style));
        let limits = unshown.into_iter().chain(self.left_out_sentence()).chain(reach);
        let caveats = self.caveats.iter().map(ToString::to_string);
        let caveats = caveats.chain(names.remark().map(str::to_owned)).chain(notes.iter().cloned());
        for sentences in [Vec::from_iter(limits), caveats.collect()] {
            let sentences: Vec<_> = sentences.iter().map(|it| it.trim()).collect();
            blocks.extend((!sentences.is_empty()).then(|| Block::Sentence(sentences.join(" "))));
        }
        blocks
    }

    fn write_csv(&self, out: &mut dyn Write) -> io::Result<()> {
        let found = self.rows.iter().map(|row| (row, row.verdict.word()));
        let all = self.unconfirmed.iter().map(|row| (row, "unconfirmed")).chain(found);
        let all: Vec<_> = all.map(|(row, verdict)| (row, verdict, row.path.join(" > "))).collect();
        let rows = all.iter().map(|(row, verdict, path)| {
            let scope = if row.scope == Scope::Own { "self" } else { "total" };
            let [name, verdict, scope, path] = [&row.name, *verdict, scope, path].map(Field::Text);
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
