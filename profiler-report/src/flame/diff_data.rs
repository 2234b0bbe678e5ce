//! The flame graph of a diff as data, for a viewer that draws it itself.

use profiler_model::SampleType;
use serde::Serialize;

use super::columns::{Amounts, Drawn, Shape};
use super::judged::JudgedFrames;
use super::layout::widths_of_sides;
use crate::amount;
use crate::diff::pair::{AFTER, BEFORE};
use crate::diff::{Comparison, Verdict};

#[derive(Debug, Serialize)]
pub struct DiffGraph {
    #[serde(flatten, serialize_with = "amount::json_type")]
    sample_type: SampleType,
    per: &'static str,
    functions: Vec<Drawn>,
    frames: DiffFrames,
    /// Whether no frame is left out.
    complete: bool,
}

#[derive(Debug, Serialize)]
struct DiffFrames {
    #[serde(flatten)]
    shape: Shape,
    width: Amounts,
    before: Amounts,
    after: Amounts,
    verdict: Vec<Verdict>,
    /// The frames that a finding names.
    causes: Vec<usize>,
}

/// The frames, widths and verdicts that [`super::write_diff`] draws.
pub fn diff_graph(comparison: &Comparison, inverted: bool) -> DiffGraph {
    let graph = JudgedFrames::new(comparison, inverted);
    let tree = graph.tree();
    let (shape, names) = Shape::of(tree, &graph.frames);
    let names = names.iter().map(|name| name.map_or("all", |name| tree.name(name)));
    let [before, after] =
        [BEFORE, AFTER].map(|side| graph.rates.iter().map(|rates| rates[side]).collect());
    let verdict = (0..graph.frames.len()).map(|at| graph.verdict(at)).collect();
    DiffGraph {
        sample_type: comparison.setup.sample_type.clone(),
        per: comparison.setup.basis.name(),
        functions: names.map(|name| Drawn::new(name, name)).collect(),
        frames: DiffFrames {
            shape,
            width: widths_of_sides(&graph.frames, &graph.rates).into_iter().collect(),
            before,
            after,
            verdict,
            causes: (0..graph.frames.len()).filter(|&at| graph.is_cause(at)).collect(),
        },
        complete: graph.is_complete,
    }
}
