//! The flame graph of a diff, coloured where the change of its findings lies.
//!
//! A stack is as wide as the larger of its two sides, so code that vanished is drawn too.

use std::io::{self, Write};

use super::judged::JudgedFrames;
use super::svg::{self, CHAR_WIDTH, Rgb};
use crate::amount;
use crate::diff::pair::{AFTER, BEFORE};
use crate::diff::{Comparison, Diff, Listing, Verdict};
use crate::render::Style;
use crate::shorten::{keep_end, shorter_ends};

const WIDTH: f64 = 1200.0;
const ROW: usize = 17;
const HEADER: usize = 100;
const FOOTER: usize = 34;
/// So many findings are listed above the graph.
const MOST_LISTED: usize = 5;

/// From the least change to a frame that is all new or all gone. They differ for the colour-blind too.
const SLOWER: [Rgb; 2] = [[253, 219, 199], [232, 84, 66]];
const FASTER: [Rgb; 2] = [[209, 229, 244], [74, 148, 214]];
const MOVED: Rgb = [226, 214, 150];
const NOISE: Rgb = [226, 226, 230];

/// How a graph is drawn.
#[derive(Clone, Copy, Debug, Default)]
pub struct Drawing<'a> {
    pub title: &'a str,
    /// Whether long names stay whole.
    pub verbatim: bool,
    /// Whether stacks start at their leaf.
    pub inverted: bool,
}

pub fn write_diff(
    comparison: &Comparison,
    drawing: Drawing,
    out: &mut dyn Write,
) -> io::Result<()> {
    let style = Style { verbatim: drawing.verbatim, ..Style::default() };
    let diff = comparison.report(Listing::default());
    let findings = findings(&diff, &style);
    let graph = JudgedFrames::new(comparison, drawing.inverted);
    let rows = graph.frames.iter().map(|frame| frame.depth + 1).max().unwrap_or(1);
    let height = HEADER + (findings.len() + rows) * ROW + FOOTER;
    write_header(comparison, &diff, drawing, height, out)?;
    for (at, finding) in findings.iter().enumerate() {
        let (top, text) = (HEADER + 6 + at * ROW, svg::escape(&keep_end(finding, 160)));
        writeln!(out, r#"<text class="finding" x="1%" y="{top}">{text}</text>"#)?;
    }
    writeln!(out, r#"<svg id="frames" x="1%" width="98%">"#)?;
    let widths = graph.widths();
    // For each frame, where its next callee starts.
    let mut free = vec![0.0; widths.len()];
    for (at, frame) in graph.frames.iter().enumerate() {
        let (left, width) = (free[frame.parent], 100.0 * widths[at] / widths[0]);
        free[frame.parent] += width;
        free[at] = left;
        graph.write_frame(
            at,
            [left, width],
            height - FOOTER - (frame.depth + 1) * ROW,
            &style,
            out,
        )?;
    }
    writeln!(
        out,
        "</svg>\n<script><![CDATA[\n{}]]></script>\n</svg>",
        include_str!("differential.js")
    )
}

/// `slower: checksum, 112 ms → 135 ms, +21% (+14 to +29)` for the first rows of the table.
fn findings(diff: &Diff, style: &Style) -> Vec<String> {
    let found = diff.rows.iter().filter(|row| row.verdict < Verdict::Moved);
    let found = found.map(|row| (row.verdict.word(), row));
    let rows = found.chain(diff.unconfirmed.iter().map(|row| ("unconfirmed", row)));
    let lines = rows.take(MOST_LISTED).map(|(verdict, row)| {
        let [before, after] = [row.before, row.after].map(|it| amount::bare(it, &diff.sample_type));
        let title = row.title(|name| keep_end(&style.name(name), 50).into_owned());
        format!("{verdict}: {title}, {before} → {after}, {}", row.change())
    });
    lines.collect()
}

fn write_header(
    comparison: &Comparison,
    diff: &Diff,
    drawing: Drawing,
    height: usize,
    out: &mut dyn Write,
) -> io::Result<()> {
    let [before, after] =
        comparison.setup.names.each_ref().map(|name| svg::escape(&keep_end(name, 50)));
    let caveat = if diff.within_one_run {
        " One recording of each: repeat them to rule out chance."
    } else {
        ""
    };
    let (title, headline) =
        (svg::escape(&keep_end(drawing.title, 90)), svg::escape(&diff.headline()));
    let width = if drawing.inverted { "Callers above." } else { "Width: the larger side." };
    let shade = |[from, to]: [Rgb; 2]| svg::blend(from, to, 0.4);
    let legend = [
        (shade(SLOWER), "slower after"),
        (SLOWER[1], "new"),
        (shade(FASTER), "faster after"),
        (FASTER[1], "gone"),
        (MOVED, "moved"),
        (NOISE, "no finding"),
    ];
    let (legend, bottom) = (svg::legend(&legend, 86), height - 12);
    writeln!(
        out,
        r##"<?xml version="1.0" encoding="UTF-8"?>
<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}" font-family="monospace" font-size="12">
<style>#frames g, .button {{ cursor: pointer }} #frames g:hover rect {{ stroke: #000 }} .above {{ opacity: 0.5 }} .hidden {{ display: none }} .found rect {{ fill: #e07be0 }}</style>
<rect width="100%" height="100%" fill="#fff"/>
<text x="50%" y="24" text-anchor="middle" font-size="17">{title}</text>
<text id="reset" class="button hidden" x="1%" y="24">Reset zoom</text>
<text id="search" class="button" x="99%" y="24" text-anchor="end" fill="#777">Search</text>
<text x="1%" y="50" font-weight="bold">{headline}</text>
<text x="1%" y="68" fill="#444">Before: {before}. After: {after}.{caveat}</text>
<text x="1%" y="86" fill="#444">{width} Colour: the findings. Outlined: their cause.</text>
{legend}
<text id="details" x="1%" y="{bottom}"> </text>
<text id="matched" x="99%" y="{bottom}" text-anchor="end"> </text>"##
    )
}

impl JudgedFrames<'_> {
    fn write_frame(
        &self,
        at: usize,
        [left, width]: [f64; 2],
        top: usize,
        style: &Style,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        let tree = &self.comparison.pair.tree;
        let name = self.name_of(at);
        let moved = name.and_then(|name| self.moves.get(&name));
        let name = name.map_or("all", |name| tree.name(name));
        let rates = self.rates[at];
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
        let label = style.name(name);
        let change = if self.verdict(at) < Verdict::Moved {
            format!(" ({})", relative(rates))
        } else {
            String::new()
        };
        let room = ((width / 100.0 * WIDTH * 0.98 - 6.0) / CHAR_WIDTH) as usize;
        let shown = svg::escape(&fit(&label, &change, room));
        let [before, after] = [BEFORE, AFTER].map(|side| 100.0 * rates[side] / self.rates[0][side]);
        writeln!(
            out,
            r##"<g data-name="{}" data-label="{}" data-change="{change}" data-shares="{before:.3} {after:.3}"><title>{}</title><rect x="{left:.4}%" y="{top}" width="{width:.4}%" height="{}" rx="1" fill="{}"{}/><text x="{left:.4}%" dx="3" y="{}">{shown}</text></g>"##,
            svg::escape(name),
            svg::escape(&label),
            svg::escape(&tip),
            ROW - 1,
            svg::hex(colour),
            match (self.is_cause(at), room) {
                (true, _) => r##" class="cause" stroke="#000" stroke-width="1.2""##,
                (false, 1..) => r##" stroke="#fff" stroke-width="0.6""##,
                (false, 0) => "",
            },
            top + 12,
        )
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

/// What of a name and its change fits `room` characters. The script does the same after a zoom.
fn fit(name: &str, change: &str, room: usize) -> String {
    let ends = shorter_ends(name);
    let mut last = name;
    for (end, change) in
        [change, ""].into_iter().flat_map(|change| ends.clone().map(move |end| (end, change)))
    {
        if end.chars().take(room + 1).count() + change.len() <= room {
            return [end, change].concat();
        }
        last = end;
    }
    if room < 4 { String::new() } else { last.chars().take(room - 1).chain(['…']).collect() }
}

fn relative(rates: [f64; 2]) -> String {
    match rates {
        [0.0, _] => "new".to_owned(),
        [_, 0.0] => "gone".to_owned(),
        [before, after] if after >= 4.0 * before => format!("{:.1}x", after / before),
        [before, after] => format!("{}%", amount::change(after / before - 1.0)),
    }
}
