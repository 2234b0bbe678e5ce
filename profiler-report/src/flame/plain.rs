//! The flame graph of one profile, which inferno draws.

use std::collections::{BTreeSet, HashMap};
use std::hash::BuildHasher;
use std::io::{self, Write};

use inferno::flamegraph::color::{BackgroundColor, Color, PaletteMap};
use inferno::flamegraph::{self, Options};
use profiler_model::format::{folded, printable};
use profiler_model::{FrameKind, Language, Profile, Quality, UNKNOWN, Unit, label};

use super::diff_svg::Drawing;
use super::layout::{self, LaidOutFrame};
use super::svg::{self, Rgb};
use crate::amount;
use crate::shorten::without_generics;
use crate::tree::{Leaf, ROOT, Tree};

/// What a colour stands for, and the two ends of its shades.
type Hue = (&'static str, Rgb, Rgb);

const NATIVE: Hue = ("native", [244, 140, 84], [252, 196, 104]);
const INLINED: Hue = ("inlined", [250, 216, 160], [252, 232, 178]);
const KERNEL: Hue = ("kernel", [128, 176, 228], [168, 204, 240]);
const JIT: Hue = ("JIT", [128, 200, 136], [176, 222, 150]);
const PYTHON: Hue = ("Python", [120, 198, 130], [170, 220, 146]);
const JVM: Hue = ("JVM", [110, 200, 188], [160, 222, 208]);
const JAVASCRIPT: Hue = ("JavaScript", [184, 204, 96], [212, 224, 134]);
const RUBY: Hue = ("Ruby", [226, 140, 168], [240, 178, 196]);
const PHP: Hue = ("PHP", [176, 156, 226], [204, 188, 240]);
const PERL: Hue = ("Perl", [112, 196, 216], [164, 220, 230]);
const UNNAMED: Hue = ("no name", [200, 200, 204], [216, 216, 220]);

const STYLE: &str = "#search { opacity: 0.55 } #frames rect { rx: 1px; stroke: #fff; stroke-width: 0.4 } #frames g:hover rect { stroke: #000 }";

/// Draws `profile`, with long names shortened unless `verbatim`.
pub fn write(
    profile: &Profile,
    title: &str,
    verbatim: bool,
    out: &mut dyn Write,
) -> io::Result<()> {
    let drawing = Drawing { title, verbatim, inverted: false };
    write_with_quality(profile, profile.quality().as_ref(), drawing, out)
}

/// As [`write()`], for a profile whose stacks were shortened after their quality was counted.
pub fn write_with_quality(
    profile: &Profile,
    quality: Option<&Quality>,
    Drawing { title, verbatim, inverted }: Drawing,
    out: &mut dyn Write,
) -> io::Result<()> {
    let mut tree = Tree::default();
    let process = |labels| profile.label(labels, label::COMM).map(folded::escape);
    let mut languages = HashMap::new();
    let leaves = tree.add(profile, process, |frame| {
        let name = profile.function_name(frame);
        let name = if verbatim { name.into() } else { without_generics(name) };
        let name = folded::escape(&name) + folded::suffix(profile.frame_kind(frame));
        let hue = match profile.function(frame).language {
            Language::Python => Some(PYTHON),
            Language::Jvm => Some(JVM),
            Language::JavaScript => Some(JAVASCRIPT),
            Language::Ruby => Some(RUBY),
            Language::Php => Some(PHP),
            Language::Perl => Some(PERL),
            _ => None,
        };
        if let Some(hue) = hue {
            languages.insert(name.clone(), hue);
        }
        Some(name)
    });
    let (tree, leaves) = if inverted { upside_down(&tree, leaves) } else { (tree, leaves) };
    let totals = tree.node_totals(leaves);
    if totals[ROOT] == 0.0 {
        return write_empty(title, out);
    }
    let frames = layout::visible(&tree, &totals);
    let (palette, hues) = &mut palette(&tree, &frames, &languages);

    let mut options = Options::default();
    options.title = printable(title).into_owned();
    options.subtitle = Some(" ".to_owned());
    options.bgcolors = Some(BackgroundColor::Flat(Color::new(255, 255, 255)));
    options.palette_map = Some(palette);
    options.min_width = 0.0;
    options.font_width = svg::CHAR_WIDTH / 11.5;
    // Keeps our order of the lines, which inferno then reads from the last.
    options.flame_chart = true;
    let measure = profile.measure();
    let (count_name, factor) = match measure.sample_type.unit {
        Unit::Nanoseconds if totals[ROOT] >= 1e10 => ("ms", 1e-6),
        Unit::Nanoseconds => ("us", 1e-3),
        _ => (measure.sample_type.unit_word(), measure.resolution()),
    };
    options.count_name = printable(count_name).into_owned();
    options.factor = factor;
    let lines = lines(&tree, &frames, |at| totals[frames[at].node] / measure.resolution());
    let mut drawing = Vec::new();
    flamegraph::from_lines(&mut options, lines.iter().rev().map(String::as_str), &mut drawing)?;

    out.write_all(drawing.strip_suffix(b"</svg>").unwrap_or(&drawing))?;
    let legend: Vec<_> =
        [NATIVE, INLINED, KERNEL, PYTHON, JVM, JAVASCRIPT, RUBY, PHP, PERL, JIT, UNNAMED]
            .into_iter()
            .filter(|hue| hues.contains(hue))
            .map(|(meaning, from, to)| (svg::blend(from, to, 0.5), meaning))
            .collect();
    let caption = format!(
        "{}. {}",
        amount::total(profile),
        quality.and_then(Quality::summary).unwrap_or_default()
    );
    let (caption, legend) = (svg::escape(&caption), svg::legend(&legend, 48));
    writeln!(
        out,
        r##"<style>{STYLE}</style><text x="10" y="48" fill="#444">{caption}</text>{legend}</svg>"##
    )
}

/// The same stacks, each from its leaf.
fn upside_down(tree: &Tree, mut leaves: Vec<Leaf>) -> (Tree, Vec<Leaf>) {
    let mut inverted = Tree::default();
    for leaf in &mut leaves {
        leaf.node = tree.names_from_leaf(leaf.node).fold(ROOT, |node, name| {
            let name = inverted.intern(tree.name(name));
            inverted.child(node, name)
        });
    }
    (inverted, leaves)
}

/// Folded lines, in which a frame also has the cost of callees that are too narrow to draw.
fn lines(tree: &Tree, frames: &[LaidOutFrame], total: impl Fn(usize) -> f64) -> Vec<String> {
    let mut lines = Vec::new();
    let mut path = Vec::new();
    for (frame, rest) in frames.iter().zip(layout::uncovered(frames, total)) {
        if rest >= 0.5 {
            path.clear();
            path.extend(tree.names_from_leaf(frame.node).map(|name| tree.name(name)));
            path.reverse();
            let stack = if frame.depth == 0 { UNKNOWN.to_owned() } else { path.join(";") };
            lines.push(format!("{stack} {rest:.0}"));
        }
    }
    lines
}

/// A colour for each name, the same in every graph, and the hues that are in use.
fn palette(
    tree: &Tree,
    frames: &[LaidOutFrame],
    languages: &HashMap<String, Hue>,
) -> (PaletteMap, BTreeSet<Hue>) {
    let (mut palette, mut hues) = (PaletteMap::default(), BTreeSet::new());
    palette.insert("", Color::new(232, 232, 236));
    for (_, name) in frames.iter().filter_map(|frame| tree.split(frame.node)) {
        let name = tree.name(name);
        let is = |kind| name.ends_with(folded::suffix(kind));
        let hue = match () {
            () if let Some(&hue) = languages.get(name) => hue,
            () if is(FrameKind::Kernel) => KERNEL,
            () if is(FrameKind::Jit) => JIT,
            () if is(FrameKind::Inlined) => INLINED,
            () if name.starts_with('[') && name.ends_with(']') => UNNAMED,
            () => NATIVE,
        };
        let shade = foldhash::quality::FixedState::default().hash_one(name) % 256;
        let [red, green, blue] = svg::blend(hue.1, hue.2, shade as f64 / 255.0);
        palette.insert(name, Color::new(red, green, blue));
        hues.insert(hue);
    }
    (palette, hues)
}

fn write_empty(title: &str, out: &mut dyn Write) -> io::Result<()> {
    writeln!(
        out,
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="1200" height="60"><text x="10" y="35" font-family="monospace">{}: no samples</text></svg>"#,
        svg::escape(title)
    )
}
