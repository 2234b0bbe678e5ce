//! The flame graph of a diff, coloured where the change of its findings lies.
//!
//! A stack is as wide as the larger of its two sides, so code that vanished is drawn too.

use std::io::{self, Write};

use super::diff_svg::{
    self, Drawing, FASTER, Heading, Look, MOVED, NOISE, SLOWER, relative, shade,
};
use super::judged::JudgedFrames;
use super::svg;
use crate::amount;
use crate::diff::pair::{AFTER, BEFORE};
use crate::diff::{Comparison, Diff, Listing, Verdict};
use crate::render::Style;
use crate::shorten::keep_end;

pub fn write_diff(
    comparison: &Comparison,
    drawing: Drawing,
    out: &mut dyn Write,
) -> io::Result<()> {
    let style = Style { verbatim: drawing.verbatim, ..Style::default() };
    let diff = comparison.report(Listing::default());
    let caveat = if diff.within_one_run {
        " One recording of each: repeat them to rule out chance."
    } else {
        ""
    };
    let legend = [
        (shade(SLOWER), "slower after"),
        (SLOWER[1], "new"),
        (shade(FASTER), "faster after"),
        (FASTER[1], "gone"),
        (MOVED, "moved"),
        (NOISE, "no finding"),
    ];
    let heading = Heading {
        headline: &diff.headline(),
        names: &comparison.setup.names,
        caveat,
        key: "Colour: the findings. Outlined: their cause.",
        legend: &legend,
        findings: findings(&diff, &style),
    };
    let graph = JudgedFrames::new(comparison, drawing.inverted);
    diff_svg::write(
        &heading,
        drawing,
        (&graph.frames, &graph.rates),
        |at| graph.look(at, &style),
        out,
    )
}

/// `slower: checksum, 112 ms → 135 ms, +21% (+14 to +29)` for the rows of the table.
fn findings(diff: &Diff, style: &Style) -> Vec<String> {
    let found = diff.rows.iter().filter(|row| row.verdict < Verdict::Moved);
    let found = found.map(|row| (row.verdict.word(), row));
    let rows = found.chain(diff.unconfirmed.iter().map(|row| ("unconfirmed", row)));
    let lines = rows.map(|(verdict, row)| {
        let [before, after] = [row.before, row.after].map(|it| amount::bare(it, &diff.sample_type));
        let title = row.title(|name| keep_end(&style.name(name), 50).into_owned());
        format!("{verdict}: {title}, {before} → {after}, {}", row.change())
    });
    lines.collect()
}

impl JudgedFrames<'_> {
    fn look(&self, at: usize, style: &Style) -> Look<'_> {
        let tree = &self.comparison.pair.tree;
        let name = self.name_of(at);
        let moved = name.and_then(|name| self.moves.get(&name));
        let name = name.map_or("all", |name| tree.name(name));
        let strength = self.strength(at).powf(0.7);
        let colour = match self.verdict(at) {
            Verdict::Slower => svg::blend(SLOWER[0], SLOWER[1], strength),
            Verdict::Faster => svg::blend(FASTER[0], FASTER[1], strength),
            Verdict::Moved => MOVED,
            Verdict::Noise => NOISE,
        };
        let mut tip = format!("{name}: {}", self.describe(at));
        if let Some(moved) = moved {
            tip += &format!("; with {} ({})", tree.name(moved.absorbed()), moved.how.describe());
        }
        let (label, shows_change) = (style.name(name), self.verdict(at) < Verdict::Moved);
        Look { name, label, tip, colour, shows_change, is_cause: self.is_cause(at) }
    }

    /// `418 ms -> 503 ms a run, +20%, slower`.
    fn describe(&self, at: usize) -> String {
        let (setup, rates) = (&self.comparison.setup, self.rates[at]);
        let verdict = match self.verdict(at) {
            Verdict::Slower => "slower",
            Verdict::Faster => "faster",
            Verdict::Moved | Verdict::Noise => "no finding",
        };
        let before = amount::bare(rates[BEFORE], &setup.sample_type);
        let after = amount::with_unit(rates[AFTER], &setup.sample_type);
        format!("{before} → {after}{}, {}, {verdict}", setup.per(), relative(rates))
    }
}
