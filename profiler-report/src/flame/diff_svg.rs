//! Draws a flame graph of two sides, whatever judged its frames.

use std::io::{self, Write};

use super::layout::{self, LaidOutFrame};
use super::svg::{self, CHAR_WIDTH, Rgb};
use crate::amount;
use crate::diff::pair::{AFTER, BEFORE};
use crate::shorten::{keep_end, shorter_ends};

const WIDTH: f64 = 1200.0;
const ROW: usize = 17;
const HEADER: usize = 100;
const FOOTER: usize = 34;
/// So many findings are listed above the graph.
const MOST_LISTED: usize = 5;

/// From the least change to a frame that is all new or all gone. They differ for the colour-blind too.
pub(super) const SLOWER: [Rgb; 2] = [[253, 219, 199], [232, 84, 66]];
pub(super) const FASTER: [Rgb; 2] = [[209, 229, 244], [74, 148, 214]];
pub(super) const MOVED: Rgb = [226, 214, 150];
pub(super) const NOISE: Rgb = [226, 226, 230];

/// How a graph is drawn.
#[derive(Clone, Copy, Debug, Default)]
pub struct Drawing<'a> {
    pub title: &'a str,
    /// Whether long names stay whole.
    pub verbatim: bool,
    /// Whether stacks start at their leaf.
    pub inverted: bool,
}

/// The words above a graph.
pub(super) struct Heading<'a> {
    pub(super) headline: &'a str,
    /// Of the two sides.
    pub(super) names: &'a [String; 2],
    pub(super) caveat: &'static str,
    /// What colours and outlines stand for.
    pub(super) key: &'static str,
    pub(super) legend: &'a [(Rgb, &'static str)],
    pub(super) findings: Vec<String>,
}

/// How one frame looks.
pub(super) struct Look<'a> {
    pub(super) name: &'a str,
    pub(super) label: String,
    pub(super) tip: String,
    pub(super) colour: Rgb,
    pub(super) shows_change: bool,
    pub(super) is_cause: bool,
}

/// `rates` are the total costs of each frame.
pub(super) fn write<'a>(
    heading: &Heading,
    drawing: Drawing,
    (frames, rates): (&[LaidOutFrame], &[[f64; 2]]),
    look: impl Fn(usize) -> Look<'a>,
    out: &mut dyn Write,
) -> io::Result<()> {
    let findings = &heading.findings[..heading.findings.len().min(MOST_LISTED)];
    let rows = frames.iter().map(|frame| frame.depth + 1).max().unwrap_or(1);
    let height = HEADER + (findings.len() + rows) * ROW + FOOTER;
    write_header(heading, drawing, height, out)?;
    for (at, finding) in findings.iter().enumerate() {
        let (top, text) = (HEADER + 6 + at * ROW, svg::escape(&keep_end(finding, 160)));
        writeln!(out, r#"<text class="finding" x="1%" y="{top}">{text}</text>"#)?;
    }
    writeln!(out, r#"<svg id="frames" x="1%" width="98%">"#)?;
    let widths = layout::widths_of_sides(frames, rates);
    // For each frame, where its next callee starts.
    let mut free = vec![0.0; widths.len()];
    for (at, frame) in frames.iter().enumerate() {
        let (left, width) = (free[frame.parent], 100.0 * widths[at] / widths[0]);
        free[frame.parent] += width;
        free[at] = left;
        let top = height - FOOTER - (frame.depth + 1) * ROW;
        write_frame(look(at), [rates[at], rates[0]], [left, width], top, out)?;
    }
    writeln!(
        out,
        "</svg>\n<script><![CDATA[\n{}]]></script>\n</svg>",
        include_str!("differential.js")
    )
}

/// The colour of a change in a legend.
pub(super) fn shade([from, to]: [Rgb; 2]) -> Rgb {
    svg::blend(from, to, 0.4)
}

fn write_header(
    heading: &Heading,
    drawing: Drawing,
    height: usize,
    out: &mut dyn Write,
) -> io::Result<()> {
    let Heading { caveat, key, .. } = heading;
    let [before, after] = heading.names.each_ref().map(|name| svg::escape(&keep_end(name, 50)));
    let (title, headline) =
        (svg::escape(&keep_end(drawing.title, 90)), svg::escape(heading.headline));
    let width = if drawing.inverted { "Callers above." } else { "Width: the larger side." };
    let (legend, bottom) = (svg::legend(heading.legend, 86), height - 12);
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
<text x="1%" y="86" fill="#444">{width} {key}</text>
{legend}
<text id="details" x="1%" y="{bottom}"> </text>
<text id="matched" x="99%" y="{bottom}" text-anchor="end"> </text>"##
    )
}

fn write_frame(
    Look { name, label, tip, colour, shows_change, is_cause }: Look,
    [rates, whole]: [[f64; 2]; 2],
    [left, width]: [f64; 2],
    top: usize,
    out: &mut dyn Write,
) -> io::Result<()> {
    let change = if shows_change { format!(" ({})", relative(rates)) } else { String::new() };
    let room = ((width / 100.0 * WIDTH * 0.98 - 6.0) / CHAR_WIDTH) as usize;
    let shown = svg::escape(&fit(&label, &change, room));
    let [before, after] = [BEFORE, AFTER].map(|side| 100.0 * rates[side] / whole[side]);
    writeln!(
        out,
        r##"<g data-name="{}" data-label="{}" data-change="{change}" data-shares="{before:.3} {after:.3}"><title>{}</title><rect x="{left:.4}%" y="{top}" width="{width:.4}%" height="{}" rx="1" fill="{}"{}/><text x="{left:.4}%" dx="3" y="{}">{shown}</text></g>"##,
        svg::escape(name),
        svg::escape(&label),
        svg::escape(&tip),
        ROW - 1,
        svg::hex(colour),
        match (is_cause, room) {
            (true, _) => r##" class="cause" stroke="#000" stroke-width="1.2""##,
            (false, 1..) => r##" stroke="#fff" stroke-width="0.6""##,
            (false, 0) => "",
        },
        top + 12,
    )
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

pub(super) fn relative(rates: [f64; 2]) -> String {
    match rates {
        [0.0, _] => "new".to_owned(),
        [_, 0.0] => "gone".to_owned(),
        [before, after] if after >= 4.0 * before => format!("{:.1}x", after / before),
        [before, after] => format!("{}%", amount::change(after / before - 1.0)),
    }
}
