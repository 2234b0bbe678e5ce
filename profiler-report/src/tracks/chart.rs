//! A flame chart: one thread's stacks in order of time.

use foldhash::HashMap;
use profiler_model::{FrameId, FrameKind, Profile, StackId, Table};
use serde::Serialize;

use super::grid::{Grid, parts};
use crate::group::FrameText;
use crate::shorten::without_generics;
use crate::tree::{Node, Tree};

/// Deeper frames are not drawn.
const MOST_DEPTH: usize = 256;

#[derive(Default, Serialize)]
pub struct Chart {
    pub functions: Vec<ChartFunction>,
    /// Each is `[depth, first column, column after the last, index into functions]`.
    pub boxes: Vec<[u32; 4]>,
    /// Whether some columns have several stacks, of which the one with the most time is drawn.
    pub condensed: bool,
}

#[derive(Serialize)]
pub struct ChartFunction {
    pub name: String,
    pub short_name: String,
    pub kind: &'static str,
    pub module: String,
}

pub fn chart(profile: &Profile, grid: &Grid, tid: u32) -> Chart {
    let (mut tree, interval) = (Tree::default(), profile.sampling_interval().unwrap_or(0));
    let nodes = tree.add_stacks(profile);
    let mut columns = vec![HashMap::<Node, (f64, StackId)>::default(); grid.columns];
    for event in profile.events.iter().filter(|event| event.tid == tid) {
        let is_shown = event.series == Default::default() || event.kind.is_wait();
        // A sample only stands for its interval, and must not cover a wait that was timed.
        let trust = if event.kind.lasts() { 2.0 } else { 1.0 };
        for (column, part) in
            grid.extent(&event, interval).filter(|_| is_shown).into_iter().flat_map(parts)
        {
            columns[column].entry(nodes[event.stack.index()]).or_insert((0.0, event.stack)).0 +=
                trust * part;
        }
    }
    let mut chart = Chart { condensed: columns.iter().any(|it| it.len() > 2), ..Chart::default() };
    let mut names = Table::default();
    // By depth, the node and the box that reach the column before.
    let mut open: Vec<(Node, usize)> = Vec::new();
    for (column, stacks) in (0..).zip(&columns) {
        let path = most_time(profile, &nodes, stacks);
        let is_same = |(&(node, _), &(own, _)): (&(Node, usize), &(Node, FrameId))| node == own;
        open.truncate(open.iter().zip(&path).take_while(|&pair| is_same(pair)).count());
        open.iter().for_each(|&(_, at)| chart.boxes[at][2] = column + 1);
        for &(node, frame) in &path[open.len()..] {
            let function = names.intern(&tree.name_of(node), |&name| name);
            if function as usize == chart.functions.len() {
                chart.functions.push(describe(profile, frame));
            }
            chart.boxes.push([open.len() as u32, column, column + 1, function]);
            open.push((node, chart.boxes.len() - 1));
        }
    }
    chart
}

/// From the root, the callee with the most time at each depth. The single stack with the most time
/// would favour code that has few different stacks.
fn most_time(
    profile: &Profile,
    nodes: &[Node],
    stacks: &HashMap<Node, (f64, StackId)>,
) -> Vec<(Node, FrameId)> {
    let with_path = |&(time, stack): &(f64, StackId)| {
        let step = |it: StackId| Some((nodes[it.index()], profile.split_leaf(it)?.1));
        let mut path: Vec<_> = profile.stacks_from_leaf(stack).filter_map(step).collect();
        path.reverse();
        (time, path)
    };
    let mut left: Vec<_> = stacks.values().map(with_path).collect();
    for depth in 0..MOST_DEPTH {
        let node = |path: &[(Node, FrameId)]| path.get(depth).map(|&(node, _)| node);
        left.sort_by_key(|(_, path)| node(path));
        let time = |group: &[(f64, _)]| group.iter().map(|(time, _)| time).sum::<f64>();
        let groups = left.chunk_by(|a, b| node(&a.1) == node(&b.1));
        let best = groups.max_by(|a, b| time(a).total_cmp(&time(b))).and_then(|it| node(&it[0].1));
        left.retain(|(_, path)| node(path) == best);
        if best.is_none() || left.len() == 1 {
            break;
        }
    }
    let mut path = left.pop().map(|(_, path)| path).unwrap_or_default();
    path.truncate(MOST_DEPTH);
    path
}

fn describe(profile: &Profile, frame: FrameId) -> ChartFunction {
    let FrameText { function, module, .. } = FrameText::of(profile, frame);
    ChartFunction {
        name: function.to_owned(),
        short_name: without_generics(function).into_owned(),
        kind: match profile.frame_kind(frame) {
            FrameKind::Native => "native",
            FrameKind::Inlined => "inlined",
            FrameKind::Kernel => "kernel",
            FrameKind::Jit => "jit",
        },
        module: module.to_owned(),
    }
}
