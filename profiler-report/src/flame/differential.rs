//! The flame graph of a diff, coloured by the change in each frame's total cost.
//!
//! A stack is as wide as the larger of its two sides, so code that vanished is drawn too.

use std::io::{self, Write};

use foldhash::HashMap;

use super::layout::{self, LaidOutFrame};
use super::svg::{self, CHAR_WIDTH, Rgb};
use crate::amount;
use crate::diff::pair::{AFTER, BEFORE};
use crate::diff::stats::{Estimate, Noise, discoveries};
use crate::diff::{Comparison, Listing, Move, Verdict};
use crate::render::Style;
use crate::shorten::keep_end;
use crate::tree::Name;

const WIDTH: f64 = 1200.0;
const ROW: usize = 17;
const HEADER: usize = 100;
const FOOTER: usize = 34;
/// The rate of false discoveries among frames.
const FALSE_RATE: f64 = 0.02;

/// From the least change to a frame that is all new or all gone. They differ for the colour-blind too.
const SLOWER: [Rgb; 2] = [[253, 219, 199], [232, 84, 66]];
const FASTER: [Rgb; 2] = [[209, 229, 244], [74, 148, 214]];
const MOVED: Rgb = [226, 214, 150];
const NOISE: Rgb = [226, 226, 230];

pub fn write_diff(
    comparison: &Comparison,
    title: &str,
    verbatim: bool,
    out: &mut dyn Write,
) -> io::Result<()> {
    let graph = JudgedFrames::new(comparison, Style { verbatim, ..Style::default() });
    let rows = graph.frames.iter().map(|frame| frame.depth + 1).max().unwrap_or(1);
    let height = HEADER + rows * ROW + FOOTER;
    write_header(comparison, title, height, out)?;
    writeln!(out, r#"<svg id="frames" x="1%" width="98%">"#)?;
    let widths = graph.widths();
    // For each frame, where its next callee starts.
    let mut free = vec![0.0; widths.len()];
    for (at, frame) in graph.frames.iter().enumerate() {
        let (left, width) = (free[frame.parent], 100.0 * widths[at] / widths[0]);
        free[frame.parent] += width;
        free[at] = left;
        graph.write_frame(at, [left, width], height - FOOTER - (frame.depth + 1) * ROW, out)?;
    }
    writeln!(
        out,
        "</svg>\n<script><![CDATA[\n{}]]></script>\n</svg>",
        include_str!("differential.js")
    )
}

fn write_header(
    comparison: &Comparison,
    title: &str,
    height: usize,
    out: &mut dyn Write,
) -> io::Result<()> {
    let diff = comparison.report(Listing::default());
    let [before, after] =
        comparison.setup.names.each_ref().map(|name| svg::escape(&keep_end(name, 50)));
    let caveat = if diff.within_one_run {
        " One recording of each: repeat them to rule out chance."
    } else {
        ""
    };
    let (title, headline) = (svg::escape(&keep_end(title, 90)), svg::escape(&diff.headline()));
    let shade = |[from, to]: [Rgb; 2]| svg::blend(from, to, 0.4);
    let legend = [
        (shade(SLOWER), "slower after"),
        (SLOWER[1], "new"),
        (shade(FASTER), "faster after"),
        (FASTER[1], "gone"),
        (MOVED, "moved"),
        (NOISE, "within noise"),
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
<text x="1%" y="86" fill="#444">Width: the larger side. Colour: the change, callees included.</text>
{legend}
<text id="details" x="1%" y="{bottom}"> </text>
<text id="matched" x="99%" y="{bottom}" text-anchor="end"> </text>"##
    )
}

pub(super) struct JudgedFrames<'a> {
    comparison: &'a Comparison,
    style: Style,
    pub(super) frames: Vec<LaidOutFrame>,
    /// By frame, its total cost.
    pub(super) estimates: Vec<Estimate>,
    changed: Vec<bool>,
    /// The moves, by the name that holds the cost now.
    moves: HashMap<Name, &'a Move>,
}

impl<'a> JudgedFrames<'a> {
    pub(super) fn new(comparison: &'a Comparison, style: Style) -> Self {
        let pair = &comparison.pair;
        let mut larger = pair.tree.node_totals(pair.leaves(BEFORE));
        larger
            .iter_mut()
            .zip(pair.tree.node_totals(pair.leaves(AFTER)))
            .for_each(|(a, b)| *a = a.max(b));
        let frames = layout::visible(&pair.tree, &larger);
        drop(larger);

        let estimates = estimate_frames(comparison, &frames);
        let mut changed = vec![false; frames.len()];
        for at in discoveries(&estimates, &pair.design, estimates[0].rates[BEFORE], FALSE_RATE) {
            changed[at] = true;
        }
        // What the table blames is coloured where its change lies, so that the two agree.
        let culprits = comparison.blame.culprits.iter();
        let blamed: HashMap<_, _> = culprits.map(|one| (one.name, one.estimate.delta())).collect();
        for (at, frame) in frames.iter().enumerate().skip(1) {
            let part = blamed
                .get(&pair.tree.name_of(frame.node))
                .map(|delta| estimates[at].delta() / delta);
            changed[at] |=
                part.is_some_and(|part| part > 0.5 || part > 0.0 && estimates[at].stands_out());
        }
        let moves = comparison.moves.iter().rev().map(|one| (one.holder(), one)).collect();
        Self { comparison, style, frames, estimates, changed, moves }
    }

    pub(super) fn verdict(&self, at: usize) -> Verdict {
        let name = self.comparison.pair.tree.name_of(self.frames[at].node);
        match (self.changed[at], self.estimates[at].delta() > 0.0) {
            (true, true) => Verdict::Slower,
            (true, false) => Verdict::Faster,
            _ if name.is_some_and(|name| self.moves.contains_key(&name)) => Verdict::Moved,
            _ => Verdict::Noise,
        }
    }

    pub(super) fn widths(&self) -> Vec<f64> {
        let [before, after] = [BEFORE, AFTER]
            .map(|side| layout::uncovered(&self.frames, |at| self.estimates[at].rates[side]));
        let mut widths: Vec<f64> =
            before.iter().zip(after).map(|(before, after)| before.max(after)).collect();
        for (at, frame) in self.frames.iter().enumerate().skip(1).rev() {
            widths[frame.parent] += widths[at];
        }
        widths
    }

    fn write_frame(
        &self,
        at: usize,
        [left, width]: [f64; 2],
        top: usize,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        let tree = &self.comparison.pair.tree;
        let name = tree.name_of(self.frames[at].node);
        let moved = name.and_then(|name| self.moves.get(&name));
        let name = name.map_or("all", |name| tree.name(name));
        let estimate = &self.estimates[at];
        let strength =
            (estimate.delta().abs() / estimate.rates[BEFORE].max(estimate.rates[AFTER])).powf(0.7);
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
        let label = self.style.name(name);
        let change =
            if self.changed[at] { format!(" ({})", relative(estimate)) } else { String::new() };
        let room = ((width / 100.0 * WIDTH * 0.98 - 6.0) / CHAR_WIDTH) as usize;
        let shown = svg::escape(&fit(&label, &change, room));
        let [before, after] = [BEFORE, AFTER]
            .map(|side| 100.0 * estimate.rates[side] / self.estimates[0].rates[side]);
        writeln!(
            out,
            r##"<g data-name="{}" data-label="{}" data-change="{change}" data-shares="{before:.3} {after:.3}"><title>{}</title><rect x="{left:.4}%" y="{top}" width="{width:.4}%" height="{}" rx="1" fill="{}"{}/><text x="{left:.4}%" dx="3" y="{}">{shown}</text></g>"##,
            svg::escape(name),
            svg::escape(&label),
            svg::escape(&tip),
            ROW - 1,
            svg::hex(colour),
            if room > 0 { r##" stroke="#fff" stroke-width="0.6""## } else { "" },
            top + 12,
        )
    }

    /// `418 ms -> 503 ms a run, +20%, slower`.
    fn describe(&self, at: usize) -> String {
        let (setup, estimate) = (&self.comparison.setup, &self.estimates[at]);
        let verdict = match self.verdict(at) {
            Verdict::Slower => "slower",
            Verdict::Faster => "faster",
            Verdict::Moved | Verdict::Noise => "within noise",
        };
        let before = amount::bare(estimate.rates[BEFORE], &setup.sample_type);
        let after = amount::with_unit(estimate.rates[AFTER], &setup.sample_type);
        format!("{before} → {after}{}, {}, {verdict}", setup.per(), relative(estimate))
    }
}

/// What of a name and its change fits `room` characters. The script does the same after a zoom.
fn fit(name: &str, change: &str, room: usize) -> String {
    let ends = [name].into_iter().chain(name.match_indices("::").map(|(at, _)| &name[at + 2..]));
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

fn relative(estimate: &Estimate) -> String {
    match estimate.rates {
        [0.0, _] => "new".to_owned(),
        [_, 0.0] => "gone".to_owned(),
        [before, after] if after >= 4.0 * before => format!("{:.1}x", after / before),
        [before, after] => format!("{}%", amount::change(after / before - 1.0)),
    }
}

fn estimate_frames(comparison: &Comparison, frames: &[LaidOutFrame]) -> Vec<Estimate> {
    let pair = &comparison.pair;
    // By node, the frame that shows it: its own, or its nearest visible caller's.
    let mut shown_in = vec![0u32; pair.tree.node_count()];
    frames.iter().zip(0..).for_each(|(frame, at)| shown_in[frame.node] = at);
    for (node, parent, _) in pair.tree.edges() {
        shown_in[node] = shown_in[node].max(shown_in[parent]);
    }
    let moments = pair.measure(|leaves| {
        let mut totals = vec![0.0; frames.len()];
        leaves.iter().for_each(|leaf| totals[shown_in[leaf.node] as usize] += leaf.value);
        for (at, frame) in frames.iter().enumerate().skip(1).rev() {
            totals[frame.parent] += totals[at];
        }
        totals
    });
    let noise = Noise::fit(pair.design, &moments);
    moments.iter().map(|both| noise.estimate(both)).collect()
}
