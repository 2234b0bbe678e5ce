//! Picks the frames that are wide enough to see, and puts them in drawing order.

use crate::tree::{Node, ROOT, Tree};

/// A fifth of a pixel, so that one zoom still finds detail.
pub(super) const NARROWEST: f64 = 1.0 / 6000.0;
/// Deep stacks could still make more frames than a browser can draw.
const MOST_FRAMES: usize = 30_000;
/// Above what profilerd walks, with inlined frames. inferno needs text of the square of the depth.
const DEEPEST: usize = 4096;

pub(super) struct LaidOutFrame {
    pub(super) node: Node,
    /// The index of its caller in the list; the root's own.
    pub(super) parent: usize,
    pub(super) depth: usize,
}

/// The root, then each frame before its callees, siblings by name.
pub(super) fn visible(tree: &Tree, widths: &[f64]) -> Vec<LaidOutFrame> {
    widest(tree, widths, widths[ROOT] * NARROWEST, MOST_FRAMES)
}

/// As [`visible`], for at most `most` frames that are wider than `narrowest`.
pub(super) fn widest(
    tree: &Tree,
    widths: &[f64],
    narrowest: f64,
    most: usize,
) -> Vec<LaidOutFrame> {
    let mut nodes: Vec<Node> = (1..widths.len()).filter(|&node| widths[node] > narrowest).collect();
    if nodes.len() > most {
        // The sort is stable, so no frame is kept without its caller.
        nodes.sort_by(|&a, &b| widths[b].total_cmp(&widths[a]));
        nodes.truncate(most);
    }
    let key =
        |node| tree.split(node).map_or((ROOT, ""), |(parent, name)| (parent, tree.name(name)));
    nodes.sort_unstable_by_key(|&node| key(node));

    let mut placed = Vec::with_capacity(nodes.len() + 1);
    let mut waiting = vec![LaidOutFrame { node: ROOT, parent: 0, depth: 0 }];
    while let Some(frame) = waiting.pop() {
        let start = nodes.partition_point(|&node| key(node).0 < frame.node);
        let end = nodes.partition_point(|&node| key(node).0 <= frame.node);
        let (parent, depth) = (placed.len(), frame.depth + 1);
        let callees = if depth > DEEPEST { &[] } else { &nodes[start..end] };
        waiting.extend(callees.iter().rev().map(|&node| LaidOutFrame { node, parent, depth }));
        placed.push(frame);
    }
    placed
}

/// For each frame, the part of its cost that no visible callee has.
pub(super) fn uncovered(frames: &[LaidOutFrame], total: impl Fn(usize) -> f64) -> Vec<f64> {
    let mut rest: Vec<f64> = (0..frames.len()).map(&total).collect();
    for (at, frame) in frames.iter().enumerate().skip(1) {
        rest[frame.parent] = (rest[frame.parent] - total(at)).max(0.0);
    }
    rest
}

/// For frames with a total cost on each of two sides: each stack is as wide as its larger side.
pub(super) fn widths_of_sides(frames: &[LaidOutFrame], rates: &[[f64; 2]]) -> Vec<f64> {
    let [before, after] = [0, 1].map(|side| uncovered(frames, |at| rates[at][side]));
    let mut widths: Vec<f64> =
        before.iter().zip(after).map(|(before, after)| before.max(after)).collect();
    for (at, frame) in frames.iter().enumerate().skip(1).rev() {
        widths[frame.parent] += widths[at];
    }
    widths
}
