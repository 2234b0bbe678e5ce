//! Writes folded stacks, sorted and with equal lines added up.

use std::io::{self, Write};

use super::{escape, suffix};
use crate::{Cost, Measure, Profile, Sample, Table, UNKNOWN, Unit, label};

/// The size of the pieces in which the text is handed on.
const CHUNK: usize = 1 << 16;

pub fn write(profile: &Profile, out: &mut dyn Write) -> io::Result<()> {
    let words = Words::new(profile);
    let paths = Paths::new(profile, &words);
    let entry = |sample: Sample| {
        let path = paths.of_stack[sample.stack.index()];
        let process = words.processes[sample.labels.index()];
        Entry { process, position: paths.positions[path as usize], path, cost: sample.cost }
    };
    let mut entries: Vec<_> = profile.samples().map(entry).collect();
    entries.sort_unstable_by_key(|entry| (entry.process, entry.position));

    let mut text = Vec::with_capacity(2 * CHUNK);
    for of_process in entries.chunk_by(|a, b| a.process == b.process) {
        let mut line = Line::new(of_process[0].process.map(|rank| &*words.sorted[rank as usize]));
        for same in of_process.chunk_by(|a, b| a.path == b.path) {
            let stack = line.move_to(same[0].path, &paths, &words);
            // The line would read as a comment.
            if stack.starts_with('#') {
                text.push(b'\\');
            }
            text.extend_from_slice(stack.as_bytes());
            write_count(profile.measure(), same.iter().map(|entry| entry.cost).sum(), &mut text)?;
            if text.len() >= CHUNK {
                out.write_all(&text)?;
                text.clear();
            }
        }
    }
    out.write_all(&text)
}

/// A sample, with the numbers that sort it among the lines.
struct Entry {
    process: Option<u32>,
    position: u32,
    path: u32,
    cost: Cost,
}

/// The text of one stack after another. Sorted lines share most of their start, which stays.
struct Line {
    text: String,
    /// The nodes that it goes through from the root, each with the end of its `word;`.
    ends: Vec<(u32, usize)>,
    missing: Vec<(u32, u32)>,
}

impl Line {
    fn new(process: Option<&str>) -> Self {
        let text = process.map(|name| format!("{name};")).unwrap_or_default();
        Self { ends: vec![(0, text.len())], text, missing: Vec::new() }
    }

    fn move_to(&mut self, mut node: u32, paths: &Paths, words: &Words) -> &str {
        // Callers have lower numbers, so the higher of the two cannot be common to both.
        while let Some(&(last, _)) = self.ends.last().filter(|&&(last, _)| last != node) {
            if last > node {
                self.ends.pop();
            } else {
                let (parent, word) = paths.nodes.values()[node as usize];
                self.missing.push((std::mem::replace(&mut node, parent), word));
            }
        }
        self.text.truncate(self.ends.last().map_or(0, |&(_, end)| end));
        while let Some((node, word)) = self.missing.pop() {
            self.text.extend([&words.sorted[word as usize], ";"]);
            self.ends.push((node, self.text.len()));
        }
        self.text.strip_suffix(';').unwrap_or(UNKNOWN)
    }
}

/// The tree of stacks by their words alone. Sorting its nodes is far quicker than sorting lines.
struct Paths {
    /// (parent, word); the root is 0, and parents come first.
    nodes: Table<(u32, u32)>,
    of_stack: Vec<u32>,
    /// For each node, its position among the sorted lines.
    positions: Vec<u32>,
}

impl Paths {
    fn new(profile: &Profile, words: &Words) -> Self {
        let (mut nodes, mut of_stack) = (Table::default(), vec![0]);
        nodes.intern(&(0, u32::MAX), Clone::clone);
        for (parent, frame) in profile.stack_ids().filter_map(|stack| profile.split_leaf(stack)) {
            let parent = of_stack[parent.index()];
            of_stack.push(nodes.intern_child(parent, (parent, words.frames[frame.index()])));
        }
        let edges = || nodes.values().iter().copied().enumerate().skip(1);
        let mut sizes = vec![1; nodes.values().len()];
        edges().rev().for_each(|(node, (parent, _))| sizes[parent as usize] += sizes[node]);
        let has_siblings =
            |&(node, (parent, _)): &(usize, (u32, u32))| sizes[parent as usize] > sizes[node] + 1;
        let mut siblings: Vec<_> = edges().filter(has_siblings).collect();
        siblings
            .sort_unstable_by_key(|&(_, (parent, word))| u64::from(parent) << 32 | u64::from(word));
        // A node's children follow it in order, each with all that lies below it.
        let mut positions = vec![0; sizes.len()];
        for &[(earlier, (parent, _)), (node, (own_parent, _))] in siblings.array_windows() {
            if parent == own_parent {
                positions[node] = positions[earlier] + sizes[earlier];
            }
        }
        edges().for_each(|(node, (parent, _))| positions[node] += positions[parent as usize] + 1);
        Self { nodes, of_stack, positions }
    }
}

fn write_count(measure: &Measure, cost: Cost, text: &mut Vec<u8>) -> io::Result<()> {
    let value = measure.mean(cost.value);
    match (&measure.sample_type.unit, measure.period) {
        (Unit::Nanoseconds, Some(_)) => writeln!(text, " {}", cost.count),
        (Unit::Nanoseconds, None) => writeln!(text, " {}", value.saturating_add(500) / 1000),
        _ if measure.decimals == 0 => writeln!(text, " {value}"),
        _ => writeln!(text, " {}", value as f64 / 10f64.powi(measure.decimals.into())),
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
                let (name, kind) = (profile.function(id).name, profile.frame_kind(id));
                *known
                    .entry((name, kind))
                    .or_insert_with(|| intern(escape(profile.string(name)) + suffix(kind)))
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
        order.iter().zip(0..).for_each(|(&at, position)| rank[at] = position);
        for word in frames.iter_mut().chain(processes.iter_mut().flatten()) {
            *word = rank[*word as usize];
        }
        Self { sorted: order.iter().map(|&at| words[at].clone()).collect(), frames, processes }
    }
}
