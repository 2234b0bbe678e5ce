//! Every function with its location in the source and its cost.

use std::io::{self, Write};
use std::sync::LazyLock;

use profiler_model::{FrameId, Profile, SampleType};
use regex::Regex;
use serde::Serialize;

use crate::render::{Block, Cell, Field, Report, RowNames, Style, Table, write_csv};
use crate::shorten::without_generics;
use crate::top::cost_cells;
use crate::{By, Error, SortBy, amount};

/// The end of a closure's name, with the file and line of its declaration where it has them.
static CLOSURE: LazyLock<Regex> = LazyLock::new(|| {
    let marked = r"\{\{?(?:closure|async_block|async block|async_closure|lambda)(?:@([^{}]*):([0-9]+)|[^{}]*)\}?\}";
    let ending = format!(r"(?:{marked}(?:::operator\(\).*|:*<.*>)?|\.func[0-9.]+)$");
    Regex::new(&ending).expect("the pattern is valid")
});

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct FunctionCost {
    pub name: String,
    pub file: String,
    /// Where a closure is declared; for others, the first line that was sampled. 0 when not known.
    pub line: u32,
    #[serde(rename = "self", serialize_with = "amount::json")]
    pub own: f64,
    #[serde(serialize_with = "amount::json")]
    pub total: f64,
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Closures {
    #[serde(flatten, serialize_with = "amount::json_type")]
    pub sample_type: SampleType,
    #[serde(serialize_with = "amount::json")]
    pub total: f64,
    pub rows: Vec<FunctionCost>,
    pub left_out: usize,
}

/// Most self cost first.
pub(crate) fn functions(profile: &Profile) -> Vec<FunctionCost> {
    let (mut tree, leaves) = By::Function.tree(profile);
    let own = tree.self_costs(leaves.iter().copied());
    let total = tree.total_costs(leaves);

    let mut locations = vec![("", 0); tree.name_count()];
    for id in profile.frame_ids() {
        let location = &mut locations[tree.intern(profile.function_name(id))];
        *location = first_location(*location, profile, id);
    }

    let mut functions: Vec<_> = (0..tree.name_count())
        .filter(|&name| total[name] > 0.0)
        .map(|at| {
            let name = tree.name(at);
            let (file, line) = declared_location(name, locations[at]);
            FunctionCost {
                name: name.into(),
                file: file.into(),
                line,
                own: own[at],
                total: total[at],
            }
        })
        .collect();
    functions.sort_by(|a, b| {
        b.own.total_cmp(&a.own).then(b.total.total_cmp(&a.total)).then_with(|| a.name.cmp(&b.name))
    });
    functions
}

/// The earlier of a function's location so far and the location of one of its frames.
pub(crate) fn first_location<'a>(
    (file, line): (&'a str, u32),
    profile: &'a Profile,
    id: FrameId,
) -> (&'a str, u32) {
    let frame = profile.frame(id);
    let here = profile.string(profile.function(id).file);
    let is_earlier = file == here && frame.line > 0 && (line == 0 || frame.line < line);
    if file.is_empty() || is_earlier { (here, frame.line) } else { (file, line) }
}

/// Where a closure is declared; for other functions, their first location.
pub(crate) fn declared_location<'a>(name: &'a str, (file, line): (&'a str, u32)) -> (&'a str, u32) {
    declaration(name).map_or((file, line), |(declared_in, line)| {
        (if file.ends_with(declared_in) { file } else { declared_in }, line)
    })
}

/// The file and line in a closure's name.
fn declaration(name: &str) -> Option<(&str, u32)> {
    let parts = name.contains('@').then(|| CLOSURE.captures(name))??;
    Some((parts.get(1)?.as_str(), parts.get(2)?.as_str().parse().ok()?))
}

/// The function that `wanted` means, then the others that it could mean, the most expensive first.
///
/// A whole name goes before the end of a path, and that before any part of a name.
pub fn find_function(profile: &Profile, wanted: &str) -> Result<(String, Vec<String>), Error> {
    let mut all = functions(profile);
    all.sort_by(|a, b| b.total.total_cmp(&a.total));
    let part = wanted.trim().trim_start_matches('…').to_lowercase();
    // A scripting language's function has its file after its name: `Cart.total (shop.py)`.
    let ends_path = |name: &str| {
        let bare = name.rsplit_once(" (").map_or(name, |(bare, _)| bare);
        let mut heads = [name, bare].into_iter().filter_map(|name| name.strip_suffix(wanted));
        heads.any(|head| head.is_empty() || head.ends_with([':', '.']))
    };
    let tests: [&dyn Fn(&str) -> bool; 3] = [&|name| name == wanted, &ends_path, &|name| {
        [name, &without_generics(name)].iter().any(|name| name.to_lowercase().contains(&part))
    }];
    let found = tests.iter().find_map(|test| {
        let mut names =
            all.iter().map(|function| &function.name).filter(|name| test(name)).cloned();
        Some((names.next()?, names.collect()))
    });
    found.ok_or_else(|| Error::NoSuchFunction(wanted.to_owned()))
}

/// Closures, async blocks and lambdas.
pub fn closures(profile: &Profile, order: SortBy, limit: usize) -> Closures {
    let mut rows = functions(profile);
    rows.retain(|function| CLOSURE.is_match(&function.name));
    if order == SortBy::TotalCost {
        rows.sort_by(|a, b| b.total.total_cmp(&a.total));
    }
    let left_out = rows.len().saturating_sub(limit);
    rows.truncate(limit);
    let total = profile.total().value as f64 * profile.measure().scale();
    Closures { sample_type: profile.measure().sample_type.clone(), total, rows, left_out }
}

impl Report for Closures {
    fn blocks(&self, style: &Style) -> Vec<Block> {
        let count = amount::counted((self.rows.len() + self.left_out) as u64, "closure");
        let total = amount::with_type(self.total, &self.sample_type);
        let names = RowNames::new(self.rows.iter().map(|row| &row.name), style);
        let rows = self.rows.iter().map(|row| {
            let location =
                if row.line == 0 { row.file.clone() } else { format!("{}:{}", row.file, row.line) };
            let costs =
                [row.own, row.total].map(|cost| cost_cells(cost, self.total, &self.sample_type));
            costs
                .into_iter()
                .flatten()
                .chain([Cell::Name(names.of(&row.name)), Cell::Name(location)])
                .collect()
        });
        let table = Table::new(&["self", "%", "total", "%", "closure", "declared"], rows);
        let mut blocks = vec![Block::Heading(format!("{count} sampled. Total {total}."))];
        if !self.rows.is_empty() {
            blocks.push(Block::Table(table));
        }
        blocks.extend(names.note());
        blocks.extend(Block::left_out(self.left_out));
        blocks
    }

    fn write_csv(&self, out: &mut dyn Write) -> io::Result<()> {
        write_table(&self.rows, out)
    }
}

pub(crate) fn write_table(functions: &[FunctionCost], out: &mut dyn Write) -> io::Result<()> {
    let rows = functions.iter().map(|FunctionCost { name, file, line, own, total }| {
        let line = if *line == 0 { Field::Empty } else { Field::Number((*line).into()) };
        [Field::Text(name), Field::Text(file), line, Field::Number(*own), Field::Number(*total)]
    });
    write_csv(["function", "file", "line", "self", "total"], rows, out)
}
