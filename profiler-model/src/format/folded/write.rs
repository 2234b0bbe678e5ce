//! Writes folded stacks, sorted and with equal lines added up.

use std::io::{self, Write};

use super::{escape, suffix};
use crate::{Cost, Meta, Profile, Sample, Table, UNKNOWN, Unit, label};

/// The size of the pieces in which the text is handed on.
const CHUNK: usize = 1 << 16;

pub fn write(profile: &Profile, out: &mut dyn Write) -> io::Result<()> {
    let words = Words::new(profile);
    let paths = Paths::new(profile, &words);
    let line = |sample: Sample| {
        let path = paths.of_stack[sample.stack.index()];
        ((words.processes[sample.labels.index()], paths.places[path as usize], path), sample.cost)
    };
    let mut lines: Vec<_> = profile.samples().map(line).collect();
    lines.sort_unstable_by_key(|&(key, _)| key);

    let (mut text, mut from_leaf) = (Vec::with_capacity(2 * CHUNK), Vec::new());
    for same in lines.chunk_by(|a, b| a.0 == b.0) {
        let ((process, _, path), cost) = (same[0].0, same.iter().map(|line| line.1).sum());
        from_leaf.clear();
        from_leaf.extend(paths.words_from_leaf(path).chain(process));
        for (depth, &rank) in from_leaf.iter().rev().enumerate() {
            let word = &words.sorted[rank as usize];
            // The line would read as a comment.
            if depth == 0 && word.starts_with('#') {
                text.push(b'\\');
            }
            text.extend_from_slice(word.as_bytes());
            text.push(b';');
        }
        if from_leaf.is_empty() {
            text.extend_from_slice(UNKNOWN.as_bytes());
        } else {
            text.pop();
        }
        write_count(&profile.meta, cost, &mut text)?;
        if text.len() >= CHUNK {
            out.write_all(&text)?;
            text.clear();
        }
    }
    out.write_all(&text)
}

/// The tree of stacks by their words alone. Sorting its nodes is far quicker than sorting lines.
struct Paths {
    /// (parent, word); the root is 0, and parents come first.
    nodes: Table<(u32, u32)>,
    of_stack: Vec<u32>,
    /// For each node, its place among the sorted lines.
    places: Vec<u32>,
}

impl Paths {
    fn new(profile: &Profile, words: &Words) -> Self {
        let (mut nodes, mut of_stack) = (Table::default(), vec![0]);
        nodes.intern(&(0, u32::MAX), Clone::clone);
        for (parent, frame) in profile.stack_ids().filter_map(|stack| profile.split_leaf(stack)) {
            let parent = of_stack[parent.index()];
            of_stack.push(nodes.intern_child(parent, (parent, words.frames[frame.index()])));
        }
        let mut edges: Vec<_> = nodes.values().iter().copied().zip(0..).skip(1).collect();
        let mut sizes = vec![1; nodes.values().len()];
        edges.iter().rev().for_each(|&((parent, _), node)| sizes[parent as usize] += sizes[node]);
        edges.sort_unstable();
        // A node's children follow it in order, each with all that lies below it.
        let mut places = vec![0; sizes.len()];
        for children in edges.chunk_by(|a, b| a.0.0 == b.0.0) {
            let mut next = places[children[0].0.0 as usize] + 1;
            for &(_, node) in children {
                places[node] = next;
                next += sizes[node];
            }
        }
        Self { nodes, of_stack, places }
    }

    fn words_from_leaf(&self, path: u32) -> impl Iterator<Item = u32> {
        let node = |path: u32| (path != 0).then(|| self.nodes.values()[path as usize]);
        std::iter::successors(node(path), move |&(parent, _)| node(parent)).map(|(_, word)| word)
    }
}

fn write_count(meta: &Meta, cost: Cost, text: &mut Vec<u8>) -> io::Result<()> {
    match (&meta.unit, meta.period) {
        (Unit::Nanoseconds, Some(_)) => writeln!(text, " {}", cost.count),
        (Unit::Nanoseconds, None) => writeln!(text, " {}", cost.value.saturating_add(500) / 1000),
        _ if meta.decimals == 0 => writeln!(text, " {}", cost.value),
        _ => writeln!(text, " {}", cost.value as f64 / 10f64.powi(meta.decimals.into())),
    }
}

/// The text of every frame and process, numbered in sorted order so that lines sort as numbers.
struct Words {
    sorted: Vec<String>,
    frames: Vec<u32>,
    processes: Vec<Option<u32>>,
}

impl Words {
    fn new(profile: &Profile) -> Self {
        let mut table = Table::<String>::default();
        let mut intern = |word: String| table.intern(word.as_str(), str::to_owned);
        let mut known = foldhash::HashMap::default();
        let mut frames: Vec<u32> = profile
            .frame_ids()
            .map(|id| {
                let frame = profile.frame(id);
                *known
                    .entry((frame.function, frame.kind))
                    .or_insert_with(|| intern(escape(profile.function(id)) + suffix(frame.kind)))
            })
            .collect();
        let mut processes: Vec<Option<u32>> = profile
            .label_set_ids()
            .map(|labels| profile.label(labels, label::COMM).map(|comm| intern(escape(comm))))
            .collect();

        let words = table.values();
        let mut order: Vec<usize> = (0..words.len()).collect();
        order.sort_unstable_by_key(|&at| &words[at]);
        let mut rank = vec![0; order.len()];
        order.iter().zip(0..).for_each(|(&at, place)| rank[at] = place);
        for word in frames.iter_mut().chain(processes.iter_mut().flatten()) {
            *word = rank[*word as usize];
        }
        Self { sorted: order.iter().map(|&at| words[at].clone()).collect(), frames, processes }
    }
}
