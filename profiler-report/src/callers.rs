//! Who calls a function, and whom it calls.

use std::io::{self, Write};

use foldhash::HashMap;
use profiler_model::{Profile, SampleType};
use serde::Serialize;

use crate::render::{Block, Cell, Field, Report, RowNames, Style, Table, write_csv};
use crate::top::cost_cells;
use crate::tree::{Name, Tree};
use crate::{By, Error, amount};

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Callers {
    #[serde(flatten, serialize_with = "amount::json_type")]
    pub sample_type: SampleType,
    pub function: String,
    #[serde(rename = "self", serialize_with = "amount::json")]
    pub own: f64,
    #[serde(serialize_with = "amount::json")]
    pub total: f64,
    /// The callers of its outermost call in each stack, so that they add up to its total.
    pub callers: Vec<Neighbour>,
    /// The callees of its innermost call in each stack, so that they add up to its total less its self cost.
    pub callees: Vec<Neighbour>,
    pub left_out: usize,
    #[serde(skip)]
    whole: f64,
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Neighbour {
    pub name: String,
    #[serde(serialize_with = "amount::json")]
    pub cost: f64,
}

/// `function` is a whole name, as [`crate::find_function`] gives it. `limit` holds for each list.
pub fn callers(profile: &Profile, function: &str, limit: usize) -> Result<Callers, Error> {
    let found = callers_of_each(profile, &[function], limit).pop();
    found.ok_or_else(|| Error::NoSuchFunction(function.to_owned()))
}

/// What is summed for one function.
#[derive(Default)]
struct Sums {
    own: f64,
    total: f64,
    above: HashMap<Name, f64>,
    below: HashMap<Name, f64>,
    /// The last stack that was counted in `below`, and in `above`.
    last_below: Option<usize>,
    last_above: Option<usize>,
}

/// As [`callers`] for those of `functions` that were sampled, in one pass.
pub fn callers_of_each(profile: &Profile, functions: &[&str], limit: usize) -> Vec<Callers> {
    let (tree, leaves) = By::Function.tree(profile);
    let wanted: Vec<Name> = functions.iter().filter_map(|function| tree.find(function)).collect();
    let mut sums: Vec<Option<Box<Sums>>> = (0..tree.name_count()).map(|_| None).collect();
    wanted.iter().for_each(|&name| sums[name] = Some(Box::default()));
    let (mut whole, mut stack) = (0.0, Vec::new());
    for (number, leaf) in leaves.into_iter().enumerate() {
        whole += leaf.value;
        stack.clear();
        stack.extend(tree.names_from_leaf(leaf.node));
        let is_first = |counted: &mut Option<usize>| counted.replace(number) != Some(number);
        for (at, &name) in stack.iter().enumerate() {
            if let Some(sums) = &mut sums[name]
                && is_first(&mut sums.last_below)
            {
                sums.total += leaf.value;
                match stack[..at].last() {
                    Some(&callee) => *sums.below.entry(callee).or_default() += leaf.value,
                    None => sums.own += leaf.value,
                }
            }
        }
        for (at, &name) in stack.iter().enumerate().rev() {
            if let Some(sums) = &mut sums[name]
                && is_first(&mut sums.last_above)
                && let Some(&caller) = stack.get(at + 1)
            {
                *sums.above.entry(caller).or_default() += leaf.value;
            }
        }
    }
    let report = |name: Name| {
        let Sums { own, total, above, below, .. } = *sums[name].take()?;
        let left_out = above.len().saturating_sub(limit) + below.len().saturating_sub(limit);
        let [callers, callees] = [above, below].map(|costs| neighbours(&tree, costs, limit));
        let sample_type = profile.measure().sample_type.clone();
        let function = tree.name(name).to_owned();
        Some(Callers { sample_type, function, own, total, callers, callees, left_out, whole })
    };
    wanted.into_iter().filter_map(report).collect()
}

fn neighbours(tree: &Tree, costs: HashMap<Name, f64>, limit: usize) -> Vec<Neighbour> {
    let paid = costs.into_iter().filter(|&(_, cost)| cost > 0.0);
    let mut list: Vec<_> =
        paid.map(|(name, cost)| Neighbour { name: tree.name(name).to_owned(), cost }).collect();
    list.sort_by(|a, b| b.cost.total_cmp(&a.cost).then_with(|| a.name.cmp(&b.name)));
    list.truncate(limit);
    list
}

/// `app::parse: 1.20 s (31.0% of all), of which 200 ms its own.`
pub(crate) fn function_headline(
    name: &str,
    [own, total, whole]: [f64; 3],
    sample_type: &SampleType,
) -> Block {
    let share = amount::share(total, whole);
    let (own, total) = (amount::with_unit(own, sample_type), amount::with_type(total, sample_type));
    Block::Heading(format!("{name}: {total} ({share} of all), of which {own} its own."))
}

impl Report for Callers {
    fn blocks(&self, style: &Style) -> Vec<Block> {
        let costs = [self.own, self.total, self.whole];
        let neighbours = self.callers.iter().chain(&self.callees).map(|one| &one.name);
        let names = RowNames::new([&self.function].into_iter().chain(neighbours), style);
        let mut blocks =
            vec![function_headline(&names.of(&self.function), costs, &self.sample_type)];
        for (title, list) in [("caller", &self.callers), ("callee", &self.callees)] {
            let rows = list.iter().map(|neighbour| {
                let cost = cost_cells(neighbour.cost, self.total, &self.sample_type);
                cost.into_iter().chain([Cell::Name(names.of(&neighbour.name))]).collect()
            });
            blocks.push(match list.len() {
                0 => Block::Sentence(format!("No {title} was sampled.")),
                _ => Block::Table(Table::new(&["cost", "%", title], rows)),
            });
        }
        blocks.extend(names.note());
        blocks.extend(Block::left_out(self.left_out));
        blocks
    }

    fn write_csv(&self, out: &mut dyn Write) -> io::Result<()> {
        let callers = self.callers.iter().map(|one| ("caller", &one.name, one.cost));
        let callees = self.callees.iter().map(|one| ("callee", &one.name, one.cost));
        let rows = callers.chain([("self", &self.function, self.own)]).chain(callees);
        let rows = rows
            .map(|(role, name, cost)| [Field::Text(role), Field::Text(name), Field::Number(cost)]);
        write_csv(["role", "name", "cost"], rows, out)
    }
}
