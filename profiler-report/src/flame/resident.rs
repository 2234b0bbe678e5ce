//! The flame graph of a diff of resident memory: each program, and above it its parts.

use std::io::{self, Write};

use profiler_model::resident::PARTS;

use super::diff_svg::{self, Drawing, FASTER, Heading, Look, NOISE, SLOWER, relative, shade};
use super::{layout, svg};
use crate::amount::bytes;
use crate::memory::{ResidentDiff, verdict};
use crate::tree::{Leaf, ROOT, Tree};

/// `diff` must have all its rows.
pub fn write_resident_diff(
    diff: &ResidentDiff,
    drawing: Drawing,
    out: &mut dyn Write,
) -> io::Result<()> {
    let (mut tree, mut leaves) = (Tree::default(), Vec::new());
    for row in &diff.rows {
        for (at, part) in PARTS.into_iter().enumerate() {
            let mut path = [tree.intern(&row.name), tree.intern(part)];
            if drawing.inverted {
                path.reverse();
            }
            let node = path.into_iter().fold(ROOT, |node, name| tree.child(node, name));
            leaves.push(row.parts.map(|side| Leaf { node, value: side[at] }));
        }
    }
    let [before, after] = [0, 1].map(|side| tree.node_totals(leaves.iter().map(|it| it[side])));
    let larger =
        Vec::from_iter(before.iter().zip(&after).map(|(before, &after)| before.max(after)));
    let frames = layout::visible(&tree, &larger);
    let sizes = Vec::from_iter(frames.iter().map(|frame| [before[frame.node], after[frame.node]]));
    let look = |at: usize| {
        let name = tree.name_of(frames[at].node).map_or("all", |name| tree.name(name));
        let [before, after] = sizes[at];
        let [from, to] = if after > before { SLOWER } else { FASTER };
        let shows_change = verdict(sizes[at]) != "same";
        let strength = ((after - before).abs() / before.max(after)).powf(0.7);
        let colour = if shows_change { svg::blend(from, to, strength) } else { NOISE };
        let tip = format!("{name}: {}, {}", describe(sizes[at]), verdict(sizes[at]));
        Look { name, label: name.to_owned(), tip, colour, shows_change, is_cause: false }
    };
    let changed = diff.rows.iter().filter(|row| row.verdict != "same").map(|row| {
        format!(
            "{}: {}, {}",
            row.verdict,
            row.name,
            describe([row.before as f64, row.after as f64])
        )
    });
    let heading = Heading {
        headline: &diff.headline,
        names: &diff.names,
        caveat: "",
        key: "Colour: a change of 1 MiB and 2% or more.",
        legend: &[
            (shade(SLOWER), "grew"),
            (SLOWER[1], "new"),
            (shade(FASTER), "shrank"),
            (FASTER[1], "gone"),
            (NOISE, "same"),
        ],
        findings: changed.collect(),
    };
    diff_svg::write(&heading, drawing, (&frames, &sizes), look, out)
}

/// `100 MiB → 120 MiB, +20%`
fn describe(sizes: [f64; 2]) -> String {
    format!("{} → {}, {}", bytes(sizes[0]), bytes(sizes[1]), relative(sizes))
}
