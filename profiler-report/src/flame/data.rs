//! The flame graph of one profile as data, for a viewer that draws it itself.

use profiler_model::{FrameId, FrameKind, Profile, SampleType, label};
use regex::Regex;
use serde::Serialize;

use super::columns::{Amounts, Drawn, Shape};
use super::grow::{FrameNames, Grown, View, grow};
use super::layout;
use crate::amount;
use crate::functions::{declared_location, first_location};
use crate::group::FrameText;
use crate::shorten::without_generics;
use crate::tree::{Name, ROOT, Tree};

#[derive(Debug, Serialize)]
pub struct Graph {
    #[serde(flatten, serialize_with = "amount::json_type")]
    sample_type: SampleType,
    functions: Vec<GraphFunction>,
    frames: Frames,
    /// Whether no frame below the zoomed one is left out.
    complete: bool,
}

#[derive(Debug, Serialize)]
struct GraphFunction {
    #[serde(flatten)]
    drawn: Drawn,
    kind: &'static str,
    module: String,
    file: String,
    line: u32,
}

#[derive(Debug, Serialize)]
struct Frames {
    #[serde(flatten)]
    shape: Shape,
    total: Amounts,
    /// The cost of the stacks that end at the frame.
    #[serde(rename = "self")]
    own: Amounts,
}

/// The widest frames of a view.
pub fn graph(profile: &Profile, view: View) -> Graph {
    let Grown { tree, totals, own, is_whole } = grow(profile, frame_names(profile), view);
    let placed = layout::widest(&tree, &totals, 0.0, view.most_frames);
    let (shape, names) = Shape::of(&tree, &placed);
    let [total, own] =
        [totals, own].map(|costs| placed.iter().map(|frame| costs[frame.node]).collect());
    Graph {
        sample_type: profile.measure().sample_type.clone(),
        functions: describe(profile, &tree, &names),
        frames: Frames { shape, total, own },
        complete: is_whole && placed.len() == tree.node_count(),
    }
}

/// The cost of the stacks with a frame whose whole or short name matches. Each counts once.
pub fn matched(profile: &Profile, pattern: &Regex) -> f64 {
    let mut tree = Tree::default();
    let found = |name: &str| {
        (pattern.is_match(name) || pattern.is_match(&without_generics(name))).then_some("")
    };
    let leaves = tree.add(
        profile,
        |labels| found(profile.label(labels, label::COMM)?),
        |frame| found(profile.function_name(frame)),
    );
    leaves.iter().filter(|leaf| leaf.node != ROOT).fold(0.0, |sum, leaf| sum + leaf.value)
}

/// Functions of one name are drawn apart where their kind or binary differs.
fn key(profile: &Profile, frame: FrameId) -> String {
    let kind = match profile.frame_kind(frame) {
        FrameKind::Native => "native",
        FrameKind::Inlined => "inlined",
        FrameKind::Kernel => "kernel",
        FrameKind::Jit => "jit",
    };
    let FrameText { function, module, .. } = FrameText::of(profile, frame);
    format!("{function}\0{kind}\0{}", module.replace('\0', ""))
}

fn frame_names(profile: &Profile) -> FrameNames {
    let mut tree = Tree::default();
    let by_frame = profile.frame_ids().map(|frame| tree.intern(&key(profile, frame))).collect();
    let process = |labels| Some(format!("{}\0process\0", profile.label(labels, label::COMM)?));
    let by_labels = profile.label_set_ids().map(|set| Some(tree.intern(&process(set)?))).collect();
    FrameNames { tree, by_frame, by_labels }
}

fn describe(profile: &Profile, tree: &Tree, names: &[Option<Name>]) -> Vec<GraphFunction> {
    let mut locations = vec![("", 0); tree.name_count()];
    for frame in profile.frame_ids() {
        if let Some(name) = tree.find(&key(profile, frame)) {
            locations[name] = first_location(locations[name], profile, frame);
        }
    }
    let describe = |&name: &Option<Name>| {
        let key = name.map_or("all\0root\0", |name| tree.name(name));
        let mut parts = key.rsplitn(3, '\0');
        let [module, kind, function] = [(); 3].map(|()| parts.next().unwrap_or_default());
        let kinds = ["root", "process", "inlined", "kernel", "jit"];
        let (file, line) =
            declared_location(function, name.map_or(("", 0), |name| locations[name]));
        GraphFunction {
            drawn: Drawn::new(key, function),
            kind: kinds.into_iter().find(|&known| known == kind).unwrap_or("native"),
            module: module.to_owned(),
            file: file.to_owned(),
            line,
        }
    };
    names.iter().map(describe).collect()
}
